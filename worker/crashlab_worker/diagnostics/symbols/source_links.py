"""Links a crash to its source file at the release's tag, if its message or its library identifies the file."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from crashlab.domain.signature import Signature
from crashlab.domain.source_link import SourceLink
from crashlab.frameworks.registry import get_spec
from crashlab.patterns.source_layout import SourceLayout
from crashlab.primitives.errors import CouldNotRunError
from crashlab.signatures.parsers.addresses import FaultAddress
from crashlab.signatures.parsers.frames import format_native_frame
from crashlab.signatures.parsers.source_locations import find_check_location
from crashlab.signatures.parsers.stacks import MAX_FRAME_LENGTH
from crashlab_worker.diagnostics.symbols.lookup import run_lookup_program
from crashlab_worker.toolchains.index_cache import NO_EXPIRY, get_cached_value
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial

_PROGRAM_NAME = "find_source_file.py"


class SourceRecords(BaseModel, frozen=True, defer_build=True):
    """What a library records about one function. Paths are as the compiler saw them."""

    symbol: str
    # The name of the file that the function is private to, or empty.
    file_name: str
    # The library's paths that end with `file_name`, unless it has several object files of that name.
    named_paths: list[str]
    # The paths that the function's code refers to.
    referenced_paths: list[str]

    @property
    def function(self) -> str:
        return (format_native_frame(self.symbol) or "")[:MAX_FRAME_LENGTH]

    def find_repository_path(self, layout: SourceLayout) -> str | None:
        """Return the function's file, unless the records are absent or ambiguous."""
        build_paths = self.referenced_paths or self.named_paths
        if not build_paths:
            return layout.find_path_by_function(self.file_name, self.function) if self.file_name else None
        paths = set(map(layout.find_repository_path, build_paths))
        path = paths.pop() if len(paths) == 1 else None
        return path if path and (not self.file_name or path.endswith(f"/{self.file_name}")) else None


def link_failed_check(trial: Trial, signature: Signature) -> SourceLink | None:
    """Return the link to the line that printed the message of `signature`."""
    layout, version = _get_layout(trial)
    if not (layout and (location := find_check_location(trial.evidence.output, signature))):
        return None
    path = layout.find_repository_path(location.path) or ""
    url = layout.build_url(version, path, location.line)
    return SourceLink(url=url, path=path, line=location.line) if url else None


def link_function(executor: TrialExecutor, trial: Trial, address: FaultAddress) -> SourceLink | None:
    """Return the link to the file that the function at `address` was compiled from. Raises `RunCancelledError`."""
    layout, version = _get_layout(trial)
    if not (layout and layout.get_tag(version)):
        return None
    mounts = trial.launch_spec.mounts
    job = {"directories": list(map(str, mounts)), "module": address.module, "offset": address.offset}

    def read_library() -> tuple[Any, float]:
        records = run_lookup_program(
            executor, mounts, _PROGRAM_NAME, job, TypeAdapter(SourceRecords | None), address.module
        )
        return records and records.model_dump(), NO_EXPIRY

    try:
        fields = get_cached_value(executor.installer, [_PROGRAM_NAME, job], read_library)
    except CouldNotRunError as error:
        executor.progress.report(f"The faulting function's source file was not found: {error}")
        return None
    if not fields:
        return None
    records = SourceRecords.model_construct(**fields)
    path = records.find_repository_path(layout) or ""
    url = layout.build_url(version, path, None)
    return SourceLink(url=url, path=path, function=records.function or None) if url else None


def _get_layout(trial: Trial) -> tuple[SourceLayout | None, str]:
    """Return the layout of the trial's framework, and the version of its native code."""
    layout, launch_spec = get_spec(trial.submission.framework).source_layout, trial.launch_spec
    if layout is None or layout.native_package is None:
        return layout, launch_spec.version
    versions = dict(package.partition("==")[::2] for package in launch_spec.packages)
    return layout, versions.get(layout.native_package, "")
