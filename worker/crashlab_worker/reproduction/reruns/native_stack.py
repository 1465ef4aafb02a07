"""Reruns a crash by signal that left no native frames, to get its native stack.

The rerun never becomes the deciding trial. Its frames are added to that trial's signature, and can produce a match.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crashlab import signatures
from crashlab.domain.signature import MEMORY_CORRUPTION, Signature
from crashlab.primitives.units import GiB
from crashlab.signatures.parsers.frames import is_native_frame
from crashlab_worker.diagnostics.debugger.gdb import install_gdb, wrap_with_gdb
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial

_SIGNAL_KINDS = MEMORY_CORRUPTION | {"illegal_instruction", "arithmetic_fault", "stack_overflow"}
_MAX_SLOWDOWN = 3
_SIGNAL_HANDLER_OVERHEAD_SECONDS = 10
_GDB_OVERHEAD_SECONDS = 60
_GDB_OVERHEAD_BYTES = GiB


def _needs_native_stack(reproduction: Reproduction, context: RerunContext) -> bool:
    trial, reported = reproduction.deciding_trial, reproduction.reported
    signature, signal = trial.signature, trial.execution.status.signal
    if not (
        context.executor.is_debugger_enabled and signature and signal and trial.launch_spec.os == "linux"
    ):
        return False
    if (
        signature.kind not in _SIGNAL_KINDS
        or trial.execution.crash_files
        or any(map(is_native_frame, signature.frames))
    ):
        return False
    if not get_adapter(trial.submission.case).runtime.handles_fault_signals:
        return True
    # This runtime uses the other signals internally, so gdb cannot determine which of them is fatal.
    if signal != "SIGABRT":
        return False
    # The stack of heap corruption shows only where it was detected. Run gdb only if that may produce a match.
    return signature.kind != "heap_corruption" or bool(
        reported and (reported.frames or reported.module) and not reproduction.matches_report(trial)
    )


def _rerun_for_native_stack(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    """Rerun with the runner's signal handler and, if that gives no frames, under gdb.

    The handler needs an intact heap and some stack space.
    """
    trial, rerun = reproduction.deciding_trial, None
    assert trial.signature
    if (
        get_adapter(trial.submission.case).runtime.prints_native_stack
        and trial.signature.kind != "heap_corruption"
    ):
        rerun = _run_with_signal_handler(trial, context.executor)
        reproduction = reproduction.with_rerun(rerun, "for the native stack")
        yield reproduction
    if rerun is None or not (rerun.passed or rerun.runner_report.has_native_stack):
        rerun = _run_under_gdb(trial, context.executor)
        reproduction = reproduction.with_rerun(rerun, "under a debugger")
    is_same_status = rerun.execution.status == trial.execution.status
    if rerun.signature and is_same_status:
        reproduction = replace(
            reproduction, enriched_signature=_merge_native_frames(trial.signature, rerun.signature)
        )
    yield reproduction


def _run_with_signal_handler(trial: Trial, executor: TrialExecutor) -> Trial:
    executor.progress.report("Running again, for the native stack")
    return executor.run_trial(
        trial.submission,
        "ready",
        replace(trial.limits, timeout=_estimate_seconds_to_crash(trial) + _SIGNAL_HANDLER_OVERHEAD_SECONDS),
        transform_spec=lambda launch_spec: launch_spec.with_job_options(native_stack=True),
    )


def _run_under_gdb(trial: Trial, executor: TrialExecutor) -> Trial:
    limits = replace(
        trial.limits,
        timeout=_estimate_seconds_to_crash(trial) + _GDB_OVERHEAD_SECONDS,
        memory=min(trial.limits.memory + _GDB_OVERHEAD_BYTES, executor.max_memory_bytes),
        default_heap=trial.limits.java_heap,
    )
    gdb_prefix = install_gdb(executor.installer)
    executor.progress.report("Running again under a debugger, for the native stack")
    return executor.run_trial(
        trial.submission, "cold", limits, transform_spec=partial(wrap_with_gdb, gdb_prefix)
    )


def _estimate_seconds_to_crash(trial: Trial) -> float:
    return min(trial.limits.timeout, _MAX_SLOWDOWN * trial.execution.seconds)


def _merge_native_frames(original_signature: Signature, rerun: Signature) -> Signature | None:
    """Prepend the native frames of `rerun` to `original_signature`. Return None for another crash or no new frame.

    The fingerprint is unchanged, so that it does not depend on whether a debugger was available.
    """
    if rerun.kind != original_signature.kind or (
        original_signature.frames and not signatures.is_same_crash(original_signature, rerun)
    ):
        return None
    native_frames = [frame for frame in rerun.frames if frame not in original_signature.frames]
    if not (native_frames or rerun.module):
        return None
    changes = {
        "frames": [*native_frames, *original_signature.frames],
        "module": rerun.module or original_signature.module,
    }
    if not (original_signature.op or original_signature.message) and " in " not in original_signature.title:
        changes["title"] = rerun.title
    return original_signature.model_copy(update=changes)


POLICY = RerunPolicy(
    subject="a rerun for the native stack",
    applies=_needs_native_stack,
    run=_rerun_for_native_stack,
    is_required=False,
)
