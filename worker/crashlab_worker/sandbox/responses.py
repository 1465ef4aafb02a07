"""Validates the supervisor's untrusted response, and converts it to an `Execution`."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from crashlab.domain.evidence import ExitStatus
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import validate_file_name
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.protocol import Execution, StopReason
from crashlab_worker.sandbox.supervisor.scratch import MAX_COMPILED_BYTES


def parse_execution(response: Any) -> Execution:
    """Return the `Execution` in `response`. Raises `SandboxLostError` if it is malformed."""
    try:
        if response.get("stop_reason") not in (None, *get_args(StopReason)):
            raise ValueError(f"stop_reason={response['stop_reason']!r}")
        # A warm runner can set peak_memory through an event, so it may be any integer.
        if not 0 <= response["peak_memory"] < 2**62:
            raise ValueError(f"peak_memory={response['peak_memory']!r}")
        return Execution(
            status=parse_exit_status(response["status"]),
            output=sanitize_for_storage(response["output"]),
            seconds=float(response["seconds"]),
            peak_memory=int(response["peak_memory"]),
            oom_killed=bool(response.get("oom_killed")),
            stop_reason=response.get("stop_reason"),
            scratch_bytes=int(response.get("scratch_bytes", 0)),
            crash_files={
                re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-100:]: sanitize_for_storage(text)
                for name, text in response.get("crash_files", {}).items()
            },
            memory_samples=tuple(
                (float(seconds), int(size)) for seconds, size in response.get("memory_samples", ())
            ),
            events=tuple(_sanitize_event(event) for event in response.get("events", ())),
            runner_alive=bool(response.get("runner_alive")),
            cpu_wait_seconds=float(response.get("cpu_wait_seconds", 0)),
        )
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        # The detail may quote the response, so it is escaped and truncated.
        raise SandboxLostError(f"The sandbox sent an invalid response: {error!a:.200}") from None


def parse_compiler_outputs(response: Any) -> dict[str, bytes]:
    """Return the files in `response`, or none if one has an unsafe name or content, or they are too large."""
    try:
        outputs = {
            validate_file_name(name, "outputs"): bytes.fromhex(data) for name, data in response.items()
        }
    except AttributeError, TypeError, ValueError, InvalidInputError:
        return {}
    return outputs if sum(map(len, outputs.values())) <= MAX_COMPILED_BYTES else {}


def parse_heartbeat(response: Any) -> float | None:
    """Return the seconds that a running job has lost to other load, or None if `response` is not a heartbeat."""
    seconds = response.get("heartbeat") if isinstance(response, dict) else None
    return seconds if isinstance(seconds, float) and seconds >= 0 else None


def parse_exit_status(status_fields: Any) -> ExitStatus:
    if signal := status_fields.get("signal"):
        if not re.fullmatch(r"SIG[A-Z0-9]{1,10}", signal):
            raise ValueError(f"signal={signal!r}")
        return ExitStatus(signal=signal)
    return ExitStatus(code=int(status_fields["code"]) & 0xFFFFFFFF)


def sanitize_for_storage(text: str) -> str:
    """Replace NULs and lone surrogates, which databases reject."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def _sanitize_event(event: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: sanitize_for_storage(value) if isinstance(value, str) else value for key, value in event.items()
    }
