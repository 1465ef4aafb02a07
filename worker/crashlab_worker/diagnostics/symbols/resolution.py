"""Adds the functions at the faulting offsets to the signatures of a report and a trial."""

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.report import Report
from crashlab.domain.signature import Signature
from crashlab.primitives.errors import CouldNotRunError
from crashlab.signatures import prepend_native_frames
from crashlab.signatures.parsers.addresses import FaultAddress, find_fault_address
from crashlab.signatures.parsers.frames import (
    format_native_frame,
    is_native_frame,
    normalize_module_name,
    select_specific_frames,
)
from crashlab.signatures.parsers.stacks import MAX_FRAME_LENGTH
from crashlab_worker.diagnostics.symbols.lookup import ResolvedFunction, look_up_functions
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial
lazy from crashlab.intake.report_bundle import read_bundle


def resolve_offsets(
    resolved_case: ResolvedCase,
    executor: TrialExecutor,
    trial: Trial,
    observed: Signature,
    native_stack_trial: Trial | None,
) -> tuple[Signature | None, Signature]:
    """Return the reported signature and `observed`, each with the function at its faulting offset.

    Both are unchanged unless the report has an offset in a library of which `trial` used the same build.
    Fingerprints never change. Raises only RunCancelledError.
    """
    report, submission = resolved_case.report, resolved_case.submission
    reported = report and report.signature
    # System libraries here differ from the reporter's, so their offsets cannot be resolved.
    if not (report and reported and reported.module and normalize_module_name(reported.module)):
        return reported or None, observed
    if not _is_reported_build(report, trial.launch_spec):
        return reported, observed
    report_evidence = read_bundle(submission.report_text or "", submission.attachments).evidence
    if not (reported_address := find_fault_address(report_evidence, reported.module)):
        return reported, observed
    observed_address = _find_observed_address(trial, native_stack_trial, observed, reported.module)
    addresses = [reported_address, *filter(None, [observed_address])]
    try:
        functions = look_up_functions(executor, trial.launch_spec.mounts, addresses)
    except CouldNotRunError as error:
        executor.progress.report(f"The report's offset was not resolved: {error}")
        return reported, observed
    reported_function, observed_function = (*functions, None)[:2]
    if reported_function is None or _contradicts_reported_symbol(reported_function, reported):
        return reported, observed
    # A shared helper that many ops call does not prove a match, but two different functions prove a mismatch.
    is_shared_helper = (
        reported_function == observed_function
        and reported_function.symbol
        and not _get_frames(reported_function)
    )
    if observed_function is None or is_shared_helper:
        return prepend_native_frames(reported, _get_frames(reported_function), reported.module), observed
    return _add_function(reported, reported_function), _add_function(observed, observed_function)


def _is_reported_build(report: Report, launch_spec: LaunchSpec) -> bool:
    """Return whether `launch_spec` has the version and build in `report`.

    The library's file name already distinguishes the OS and the Python version.
    """
    return (report.version, report.build) == (launch_spec.version, launch_spec.build)


def _find_observed_address(
    trial: Trial, native_stack_trial: Trial | None, observed: Signature, module: str
) -> FaultAddress | None:
    """Return the fault address in `module`, from `trial` or, for Python, from its native stack rerun."""
    if (observed.module or "").lower() != module.lower():
        return None
    addresses = (
        find_fault_address(candidate.evidence, module)
        for candidate in (trial, native_stack_trial)
        if candidate
    )
    return next(filter(None, addresses), None)


def _get_frames(function: ResolvedFunction) -> list[str]:
    """Return `function`'s frame, unless its symbol is missing or too generic to identify a crash."""
    frame = format_native_frame(function.symbol or "")
    return [frame[:MAX_FRAME_LENGTH]] if frame and select_specific_frames([frame]) else []


def _contradicts_reported_symbol(function: ResolvedFunction, reported: Signature) -> bool:
    """Return whether the report's native frames exclude `function`, which suggests another build."""
    reported_frames = select_specific_frames(filter(is_native_frame, reported.frames))
    resolved_frames = select_specific_frames(_get_frames(function))
    return bool(reported_frames and resolved_frames) and resolved_frames[0] not in reported_frames


def _add_function(signature: Signature, function: ResolvedFunction) -> Signature:
    frames = _get_frames(function)
    name = (
        select_specific_frames(frames)[0]
        if frames
        else f"{normalize_module_name(signature.module)}+{function.start:#x}"
    )
    return prepend_native_frames(signature, frames, signature.module, name)
