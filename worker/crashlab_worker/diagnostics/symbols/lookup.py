"""Looks up addresses in a toolchain's library. It is parsed in a sandbox, because the case chooses the packages."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.files import Files
from crashlab.primitives.units import MiB
from crashlab.signatures.parsers.addresses import FaultAddress
from crashlab_worker.host.bootstrap import install_supervisor
from crashlab_worker.sandbox.protocol import Command, SandboxSpec
from crashlab_worker.trials.executor import TrialExecutor

_PROGRAMS: Files = {
    name: Path(__file__).with_name(name) for name in ("find_functions.py", "find_source_file.py")
}
_MAX_MEMORY_BYTES = 256 * MiB
_TIMEOUT_SECONDS = 60


class ResolvedFunction(BaseModel, frozen=True):
    start: int = Field(ge=0, lt=2**64)
    symbol: str | None


def look_up_functions(
    executor: TrialExecutor, mounts: tuple[Path, ...], addresses: Sequence[FaultAddress]
) -> list[ResolvedFunction | None]:
    """Return the function at each of `addresses`, which are in one library under `mounts`.

    Raises CouldNotRunError if the library cannot be parsed.
    """
    job = {"directories": list(map(str, mounts)), "addresses": [address._asdict() for address in addresses]}
    output_type = Annotated[
        list[ResolvedFunction | None], Field(min_length=len(addresses), max_length=len(addresses))
    ]
    return run_lookup_program(
        executor,
        mounts,
        "find_functions.py",
        job,
        TypeAdapter[list[ResolvedFunction | None]](output_type),
        addresses[0].module,
    )


def run_lookup_program[Output](
    executor: TrialExecutor,
    mounts: tuple[Path, ...],
    program_name: str,
    job: Mapping[str, object],
    output_adapter: TypeAdapter[Output],
    module: str,
) -> Output:
    """Run one of `_PROGRAMS` on the library `module`. Raises CouldNotRunError if its output is invalid."""
    command = Command((install_supervisor(executor.installer).argv[0], "-E", "-S", program_name))
    memory_bytes = min(_MAX_MEMORY_BYTES, executor.max_memory_bytes)
    with (
        executor.host.reserve_memory(memory_bytes, executor.progress),
        closing(executor.host.open_sandbox(SandboxSpec(mounts), memory_bytes, executor.progress)) as sandbox,
    ):
        sandbox.set_memory_limit(memory_bytes, _PROGRAMS)
        sandbox.load_files(_PROGRAMS, executor.progress)
        execution = sandbox.run_job(command, job, _TIMEOUT_SECONDS, executor.progress)
    try:
        return output_adapter.validate_json(execution.output)
    except ValidationError:
        raise CouldNotRunError(
            f"{module} could not be parsed ({execution.status}).", execution.output
        ) from None
