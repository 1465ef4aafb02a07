"""Finds the source link of a reproduction's crash."""

from contextlib import suppress

from crashlab.domain.signature import Kind
from crashlab.domain.source_link import SourceLink
from crashlab.primitives.errors import RunCancelledError
from crashlab.signatures.parsers.addresses import FaultAddress, find_fault_address
from crashlab.signatures.parsers.frames import normalize_module_name
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor
lazy from crashlab_worker.diagnostics.memory_checkers.function_names import list_kernel_frames
lazy from crashlab_worker.diagnostics.memory_checkers.guard_report import read_guard_report
lazy from crashlab_worker.diagnostics.symbols.source_links import link_failed_check, link_function

_CHECK_KINDS: frozenset[Kind] = frozenset({"abort", "fail_fast", "native_op_error", "device_fault"})
# Heap corruption is omitted: its stack shows only where it was detected.
_FAULT_KINDS: frozenset[Kind] = frozenset({"access_violation", "arithmetic_fault", "illegal_instruction"})


def find_source_link(reproduction: Reproduction, executor: TrialExecutor) -> SourceLink | None:
    """Return the link to the failed check or the faulting function, or None if its file is not known."""
    trial = reproduction.crash_trial
    if trial.signature is None:
        return None
    # A registered interpreter is not a release, whatever its name.
    if trial.launch_spec.version in executor.installer.settings.interpreters.get(
        trial.submission.framework, {}
    ):
        return None
    if trial.signature.kind in _CHECK_KINDS:
        return link_failed_check(trial, trial.signature)
    if (
        trial.signature.kind not in _FAULT_KINDS
        or trial.launch_spec.os != "linux"
        or reproduction.is_cancelled
    ):
        return None
    with suppress(RunCancelledError):
        if address := _find_faulting_address(reproduction):
            return link_function(executor, trial, address)
    return None


def _find_faulting_address(reproduction: Reproduction) -> FaultAddress | None:
    if reproduction.crash_trial is not reproduction.deciding_trial:
        report = read_guard_report(reproduction.crash_trial.execution.events)
        frames = report.access_stack if report and report.error.detected_by == "access" else ()
        frame = next((frame for frame in frames if list_kernel_frames([frame])), None)
        return FaultAddress(frame.module, frame.offset) if frame else None
    module = reproduction.observed and reproduction.observed.module
    if not (module and normalize_module_name(module)):
        return None
    reruns = (record.trial for record in reversed(reproduction.trials))
    trials = (
        reproduction.deciding_trial,
        *(trial for trial in reruns if trial.runner_report.has_native_stack),
    )
    return next(filter(None, (find_fault_address(trial.evidence, module) for trial in trials)), None)
