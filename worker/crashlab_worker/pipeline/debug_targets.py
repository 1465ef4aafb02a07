"""Selects the trial of a finished run that `crashlab debug` repeats under gdb."""

from crashlab.domain.result import CRASH_VERDICTS, FinishedRun
from crashlab.domain.signature import MEMORY_CORRUPTION
from crashlab.primitives.errors import CouldNotRunError
from crashlab.rendering.findings import describe_memory_error
from crashlab_worker.diagnostics.debugger.session import DebugTarget
from crashlab_worker.reproduction.crash_rates import count_trials_for_rate
from crashlab_worker.reproduction.heap_corruption import may_be_heap_corruption
from crashlab_worker.reproduction.reruns.memory_check import run_memory_check
from crashlab_worker.reproduction.results.builder import ReproducedRun
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.python.runner.signals import FAULT_SIGNALS
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial

_MIN_ATTEMPT_COUNT = 3


class NoFaultError(Exception):
    """The case ran, but it raises no signal that gdb could stop at."""


def select_debug_target(finished_run: FinishedRun, executor: TrialExecutor) -> DebugTarget:
    """Return the trial to debug, after running the memory checker if it may locate the fault better.

    Raises `NoFaultError`, or `CouldNotRunError` if the case did not run or gdb cannot trace its build.
    """
    result = finished_run.result
    if result.cpu_result:
        raise CouldNotRunError("The case needs a GPU. To debug it on the CPU, add --device cpu.")
    if not isinstance(finished_run, ReproducedRun) or result.verdict == "could_not_run":
        raise CouldNotRunError("There is nothing to debug, since the case could not be run.")
    reproduction = _select_linux_trial(finished_run.reproduction)
    trial = reproduction.deciding_trial
    if trial.launch_spec.device == "cpu" and (trial.passed or may_be_heap_corruption(reproduction)):
        try:
            check = run_memory_check(reproduction, executor).memory_check
        except CouldNotRunError as error:
            executor.progress.report(f"The memory checker could not run: {error}")
        else:
            if check and check.error:
                executor.progress.report(describe_memory_error(check.error) or "")
                return DebugTarget(check.trial, True, _MIN_ATTEMPT_COUNT)
    if _is_signal_crash(trial):
        crash_rate = 1 / (reproduction.sample_pass_count + 1)
        attempt_count = count_trials_for_rate(crash_rate) if crash_rate < 1 else 1
        return DebugTarget(trial, False, max(attempt_count, _MIN_ATTEMPT_COUNT))
    if trial.signature:
        raise NoFaultError(
            f"The case ends with {trial.signature.kind}, not with a signal that gdb could stop at."
        )
    if result.verdict in CRASH_VERDICTS:
        raise NoFaultError("The case crashes only under Wine or compute-sanitizer, where gdb cannot stop it.")
    raise NoFaultError(
        f"The case {'timed out' if trial.timed_out else 'did not crash'}, so there is no fault to stop at."
    )


def _select_linux_trial(reproduction: Reproduction) -> Reproduction:
    """Return `reproduction` with a deciding trial of a Linux build. Raises `CouldNotRunError` if it has none."""
    if reproduction.deciding_trial.launch_spec.os == "linux":
        return reproduction
    samples = [record.trial for record in reproduction.trials if record.purpose is None]
    for trial in reversed(samples):
        if trial.launch_spec.os == "linux":
            return reproduction.with_deciding_trial(trial)
    raise CouldNotRunError(
        "gdb cannot debug a Windows build under Wine. To debug the Linux build, add --os linux."
    )


def _is_signal_crash(trial: Trial) -> bool:
    """Return whether a process of `trial` died of a fault. A library may report its worker's as an exception."""
    if trial.signature is None:
        return False
    status = trial.evidence.status
    return bool(status and status.signal in FAULT_SIGNALS) or trial.signature.kind in MEMORY_CORRUPTION
