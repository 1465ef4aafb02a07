"""Emits runner events to the supervisor. docs/runners.md describes the protocol."""

import json
import os
from contextlib import contextmanager, suppress
from typing import Any, Iterable, Iterator

_MAX_FIELD_CHARACTERS = 300

# The prefix is removed and stdout is duplicated, since a script may print its environment or redirect stdout.
_prefix = os.environ.pop("CRASHLAB_EVENT_PREFIX", "")
# A child that Windows spawns may have no standard output.
_output_descriptor = -1
with suppress(OSError):
    _output_descriptor = os.dup(1)


def emit_event(**fields: Any) -> None:
    truncated_fields = {
        name: value[:_MAX_FIELD_CHARACTERS] if isinstance(value, str) else value
        for name, value in fields.items()
    }
    with suppress(OSError):
        os.write(_output_descriptor, f"{_prefix}{json.dumps(truncated_fields)}\n".encode())


def redirect_events(path: str) -> None:
    """Append further events to the file at `path`, which the runner relays. Called in a spawned child."""
    global _output_descriptor
    with suppress(OSError):
        os.close(_output_descriptor)
    _output_descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def relay_events(lines: Iterable[bytes]) -> None:
    for line in lines:
        with suppress(OSError):
            os.write(_output_descriptor, _prefix.encode() + line)


@contextmanager
def suppress_output() -> Iterator[None]:
    """Discard runner events, stdout and stderr, including the output of a crash."""
    saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2, _output_descriptor)}
    with open(os.devnull, "wb") as null_file:
        for descriptor in saved_descriptors:
            os.dup2(null_file.fileno(), descriptor, os.get_inheritable(descriptor))
    yield
    for descriptor, saved_descriptor in saved_descriptors.items():
        os.dup2(saved_descriptor, descriptor, os.get_inheritable(descriptor))
        os.close(saved_descriptor)


def report_unsupported_setting(setting: str) -> None:
    emit_event(difference=f"this release has no {setting} setting")
