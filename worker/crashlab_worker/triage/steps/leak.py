"""The `leak` step: measures memory growth per step, and predicts when memory runs out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from crashlab.domain.findings import Findings, Leak
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.units import GiB, MiB, format_size
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.runner_events import LoopEvent, StepEvent
from crashlab_worker.triage.algorithms.leak_detection import (
    MIN_SAMPLE_COUNT,
    LinearGrowth,
    MemorySample,
    detect_linear_growth,
)
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext
from crashlab_worker.triage.exceeded_limit import find_exceeded_limit
from crashlab_worker.triage.variant_result import VariantResult

MIN_TRACKED_STEP_COUNT = 200
_MIN_TRACKING_SECONDS = 30
# Above this step count, a runner emits events for only some steps.
_MAX_FULLY_REPORTED_STEP_COUNT = 500
# One large allocation also grows steadily while its pages are touched, but faster and more briefly than a leak.
_MAX_LEAK_BYTES_PER_SECOND = 100 * MiB
_MIN_LEAK_SECONDS = 5

_Metric = Literal["memory", "gpu_memory"]


@dataclass
class _MemorySeries:
    """The readings of one metric over a model's steps, or over the iterations of one loop."""

    metric: _Metric
    # A description of one step, for a script.
    step_description: str | None = None
    samples: list[MemorySample] = field(default_factory=list)
    timestamps: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.timestamps[-1] - self.timestamps[0]


def run_leak_step(context: TriageContext) -> Iterator[StepResult]:
    case, baseline = context.submission.case, context.baseline
    if baseline.signature and not baseline.is_out_of_memory:
        raise StepSkippedError("the crash is not an out-of-memory error")
    if case.action == "load" and not case.script:
        raise StepSkippedError("a case that only loads has no steps")
    leak = Leak(leaking=False, bytes_per_step=0, steps=0)
    if case.script or not _is_oom_in_first_step(context):
        metrics = _select_metrics(context)
        result = _run_tracked_trial(context)
        yield StepResult(passes_with_more_memory=result.passed)
        leak = (_analyze_script if case.script else _analyze_steps)(context, result, metrics)
    yield StepResult(Findings(leak=leak))
    context.runner.report_progress(
        f"The case leaks {format_size(leak.bytes_per_step)} per step"
        if leak.leaking
        else "The case does not leak"
    )


def _count_completed_steps(result: VariantResult) -> int:
    return int(max((sample.step for sample in _read_step_series(result, "memory").samples), default=0))


def _is_oom_in_first_step(context: TriageContext) -> bool:
    return (
        context.baseline.is_out_of_memory
        and not _count_completed_steps(context.baseline)
        and context.submission.case.steps <= _MAX_FULLY_REPORTED_STEP_COUNT
    )


def _select_metrics(context: TriageContext) -> list[_Metric]:
    """Return the metric that ran out or, if the case did not crash, all that the runner reports."""
    signature = context.deciding_trial.signature
    has_gpu_readings = context.submission.case.device == "cuda" and context.adapter.reports_gpu_memory
    if signature is None:
        return ["memory", "gpu_memory"] if has_gpu_readings else ["memory"]
    if signature.kind != "device_oom":
        return ["memory"]
    if not has_gpu_readings:
        raise StepSkippedError(
            f"GPU memory is not tracked for {get_spec(context.submission.framework).title}"
        )
    return ["gpu_memory"]


def _run_tracked_trial(context: TriageContext) -> VariantResult:
    """Run the case with memory tracking. Raises StepSkippedError if it fails other than by running out of memory."""
    baseline, budget = context.baseline, context.budget
    limits = _raise_memory_limits(context) if baseline.is_out_of_memory else context.deciding_trial.limits
    timeout = min(
        limits.timeout, max(_MIN_TRACKING_SECONDS, 4 * baseline.seconds), max(1, budget.remaining_seconds)
    )
    context.runner.report_progress("Tracking memory at each step")
    # Without a GPU limit nothing is reserved, so all GPU memory in use belongs to the case.
    limits = replace(limits, timeout=timeout, gpu_memory=None)
    result = context.runner.run_variant(context.reproduction, _build_tracked_variant(context), "cold", limits)
    if result.outcome == "could_not_run" or (result.signature and not result.is_out_of_memory):
        budget.check_deadline()
        failure = result.signature.title if result.signature else result.reason
        raise StepSkippedError(f"the case failed with memory tracking: {failure}")
    if result.outcome == "timed_out" and result.seconds < baseline.seconds:
        budget.check_deadline()
    return result


def _build_tracked_variant(context: TriageContext) -> Submission:
    variant = context.submission
    if not variant.case.script:
        reached_step_count = min(_count_completed_steps(context.baseline), variant.case.steps)
        variant = variant.with_fields(steps=max(MIN_TRACKED_STEP_COUNT, reached_step_count))
    return context.adapter.add_memory_tracking(variant)


def _raise_memory_limits(context: TriageContext) -> TrialLimits:
    """Return up to four times the case's limits, so that memory use that is large but bounded levels off."""
    limits = context.deciding_trial.limits
    memory = min(4 * limits.memory, limits.memory + 4 * GiB, context.executor.max_memory_bytes)
    heap, off_heap = (size and size * memory // limits.memory for size in (limits.heap, limits.off_heap))
    return replace(limits, memory=memory, heap=heap, off_heap=off_heap)


def _analyze_steps(context: TriageContext, result: VariantResult, metrics: Sequence[_Metric]) -> Leak:
    """Return the finding for a model or an op."""
    all_series = [_read_step_series(result, metric) for metric in metrics]
    leaks = [
        _build_finding(context, series, detect_linear_growth(series.samples), result.seconds)
        for series in all_series
        if len(series.samples) >= MIN_SAMPLE_COUNT
    ]
    if not leaks:
        raise StepSkippedError(f"only {len(all_series[0].samples)} steps could be measured")
    return _select_leak(leaks)


def _analyze_script(context: TriageContext, result: VariantResult, metrics: Sequence[_Metric]) -> Leak:
    leaks = [
        _analyze_loops(context, loops) for metric in metrics if (loops := _read_loop_series(result, metric))
    ]
    if leaks:
        return _select_leak(leaks)
    if context.baseline.passed or "memory" not in metrics:
        raise StepSkippedError("the script has no loop whose iterations could be measured")
    return _analyze_timeline(context, result)


def _select_leak(leaks: Sequence[Leak]) -> Leak:
    """Return the first of `leaks` that is leaking, or else the first."""
    return next((leak for leak in leaks if leak.leaking), leaks[0])


def _analyze_loops(context: TriageContext, loops: Sequence[_MemorySeries]) -> Leak:
    """Return the finding for the outermost leaking loop or, if none leaks, for the longest-running loop."""
    growths = [(loop, detect_linear_growth(loop.samples)) for loop in loops]
    flat_loops = [loop for loop, growth in growths if growth is None]
    # A loop that only loads data grows too, but a loop with constant memory then follows it.
    leaking_loops = [
        (loop, growth)
        for loop, growth in growths
        if growth and not any(_is_later_phase(flat_loop, loop) for flat_loop in flat_loops)
    ]
    # The outermost loop has the fewest iterations.
    loop, growth = min(leaking_loops, key=lambda pair: pair[0].samples[-1].step, default=(None, None))
    loop = loop or max(flat_loops, key=lambda flat_loop: flat_loop.seconds)
    return _build_finding(context, loop, growth, loop.seconds)


def _is_later_phase(candidate: _MemorySeries, loop: _MemorySeries) -> bool:
    """Return whether `candidate` starts after `loop` ends and runs for more than 2% of its duration."""
    return candidate.timestamps[0] >= loop.timestamps[-1] and candidate.seconds > loop.seconds / 50


def _analyze_timeline(context: TriageContext, result: VariantResult) -> Leak:
    """Return the growth per second, for a script whose loops, if any, are inside the framework."""
    series = _MemorySeries(
        "memory", "one second", [MemorySample(*sample) for sample in result.memory_samples]
    )
    may_leak = not result.passed and result.seconds >= _MIN_LEAK_SECONDS
    growth = detect_linear_growth(series.samples) if may_leak else None
    if growth is None or growth.bytes_per_step > _MAX_LEAK_BYTES_PER_SECOND:
        return Leak(leaking=False, bytes_per_step=0)
    return _build_finding(context, series, growth, result.seconds)


def _build_finding(
    context: TriageContext, series: _MemorySeries, growth: LinearGrowth | None, seconds: float
) -> Leak:
    step_count = max(1, int(series.samples[-1].step))
    is_on_gpu = series.metric == "gpu_memory"
    if growth is None:
        return Leak(
            leaking=False, bytes_per_step=0, on_gpu=is_on_gpu, steps=step_count, step=series.step_description
        )
    headroom = _compute_headroom(context, series.metric, growth.initial_bytes)
    steps_to_exhaustion = max(1, round(headroom / growth.bytes_per_step))
    return Leak(
        leaking=True,
        bytes_per_step=round(growth.bytes_per_step),
        on_gpu=is_on_gpu,
        steps_to_exhaustion=steps_to_exhaustion,
        seconds_to_exhaustion=round(steps_to_exhaustion * seconds / step_count, 1),
        steps=step_count,
        step=series.step_description,
    )


def _compute_headroom(context: TriageContext, metric: _Metric, initial_bytes: float) -> float:
    """Return how many bytes can leak before the case reaches its own limit."""
    trial = context.deciding_trial
    if metric == "gpu_memory":
        assert trial.gpu
        return (trial.limits.gpu_memory or trial.gpu.free_memory) - initial_bytes
    if trial.signature:
        limit_name, limit_bytes = find_exceeded_limit(trial.signature, trial.limits)
        # `initial_bytes` covers the whole process, so it does not count against a heap or off-heap limit.
        if limit_bytes and limit_name != "memory":
            return limit_bytes
    return trial.limits.memory - initial_bytes


def _get_reading(event: StepEvent | LoopEvent, metric: _Metric) -> int | None:
    return event.gpu_memory if metric == "gpu_memory" else event.memory


def _read_step_series(result: VariantResult, metric: _Metric) -> _MemorySeries:
    samples = [
        MemorySample(event.step, reading)
        for event in result.runner_report.steps
        if (reading := _get_reading(event, metric)) is not None
    ]
    return _MemorySeries(metric, samples=samples)


def _read_loop_series(result: VariantResult, metric: _Metric) -> list[_MemorySeries]:
    """Return one series per loop that has at least MIN_SAMPLE_COUNT readings."""
    series_by_line: dict[int, _MemorySeries] = {}
    for event in result.runner_report.loops:
        if (reading := _get_reading(event, metric)) is not None:
            series = series_by_line.setdefault(
                event.line, _MemorySeries(metric, f"one iteration of the loop at line {event.line}")
            )
            series.samples.append(MemorySample(event.iterations, reading))
            series.timestamps.append(event.seconds)
    return [series for series in series_by_line.values() if len(series.samples) >= MIN_SAMPLE_COUNT]
