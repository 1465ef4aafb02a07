"""Tests the leak step on synthetic GPU memory readings. tests/gpu covers it on a real GPU."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, MiB
from crashlab.rendering.findings import describe_leak
from crashlab.signatures import classify_crash
from crashlab.validation.submissions import validate_submission
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.runner_events import LoopEvent, RunnerReport
from crashlab_worker.triage.budget import TimeBudget
from crashlab_worker.triage.context import StepSkippedError, TriageContext
from crashlab_worker.triage.steps.leak import run_leak_step
from crashlab_worker.triage.variant_runner import VariantRunner
from crashlab_worker.trials.outcomes import Crashed
from tests.core.signatures.samples import format_traceback
from tests.fixtures.trials import build_trial

OUT_OF_MEMORY = Evidence(
    format_traceback("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB."),
    ExitStatus(code=1),
    on_gpu=True,
)


def measure_leak(gpu_growth, host_growth=0, crashes=True, framework="pytorch"):
    """Return the finding for a loop that grows by the given bytes per iteration, limited to 2 of 80 GiB."""
    submission = validate_submission(
        {"framework": framework, "device": "cuda", "script": "for _ in steps:\n  pass"}
    )
    loop_events = tuple(
        LoopEvent(1, index, index, GiB + index * host_growth, GiB + index * gpu_growth)
        for index in range(200)
    )

    def run_trial(variant, reuse, limits, use_data_limit):
        assert limits.gpu_memory is None
        return replace(build_trial(variant, "pass"), runner_report=RunnerReport(loops=loop_events))

    trial = build_trial(submission, "pass", TrialLimits(gpu_memory=2 * GiB))
    trial = replace(trial, gpu=SimpleNamespace(free_memory=80 * GiB))
    if crashes:
        trial = trial.with_outcome(Crashed(classify_crash(OUT_OF_MEMORY), OUT_OF_MEMORY))
    executor = SimpleNamespace(run_trial=run_trial, max_memory_bytes=16 * GiB)
    runner = VariantRunner(executor, TimeBudget(60, Progress()))
    *_, result = run_leak_step(TriageContext(Reproduction(ResolvedCase(submission), (), trial), runner))
    return result.findings.leak


@pytest.mark.parametrize("crashes", [True, False])
def test_gpu_leak_exhaustion_uses_case_gpu_memory_limit(crashes):
    leak = measure_leak(8 * MiB, crashes=crashes)
    assert (leak.on_gpu, leak.bytes_per_step, leak.steps_to_exhaustion) == (True, 8 * MiB, 128)
    assert describe_leak(leak).startswith("The case leaks 8 MiB of GPU memory a step")


def test_host_memory_growth_is_ignored_for_gpu_oom():
    assert describe_leak(measure_leak(0, host_growth=8 * MiB)) == "GPU memory does not grow over 199 steps."


def test_step_is_skipped_for_framework_without_gpu_readings():
    with pytest.raises(StepSkippedError, match="GPU memory is not tracked for TensorFlow"):
        measure_leak(8 * MiB, framework="tensorflow")
