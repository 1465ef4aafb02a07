"""The `memory` step: finds the memory that the case needs, and the largest batch that fits its limits."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.domain.findings import Findings, LimitName, Memory
from crashlab.domain.submission import Submission
from crashlab.primitives.units import format_size
from crashlab_worker.reduction.tensors import dump_tensors, get_permuted_shape
from crashlab_worker.triage.algorithms.thresholds import (
    InconclusiveTrialError,
    LimitBracket,
    search_max_batch,
    search_min_limit,
)
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext
from crashlab_worker.triage.exceeded_limit import find_exceeded_limit
from crashlab_worker.triage.variant_result import VariantResult

_MAX_GPU_LIMIT_FACTOR = 16


def run_memory_step(context: TriageContext) -> Iterator[StepResult]:
    target = context.require_crash_oracle().target
    if not context.baseline.is_out_of_memory:
        raise StepSkippedError("the crash is not an out-of-memory error")
    leak = context.findings.leak
    if leak and leak.leaking and context.submission.case.script and not context.passes_with_more_memory:
        raise StepSkippedError("the case leaks, so more memory only delays the crash")
    limit_name, limit_bytes = find_exceeded_limit(target, context.deciding_trial.limits)
    finding, peak_memory = Memory(limit=limit_name), None
    if limit_bytes:
        finding, peak_memory = yield from _search_limit(
            context, limit_name, limit_bytes, target.requested_bytes or 0
        )
    try:
        largest_batch = _search_batch(context, peak_memory if limit_name == "memory" else None)
        finding = finding.model_copy(update={"largest_batch": largest_batch})
    except InconclusiveTrialError as error:
        note = finding.note or f"With a batch of {error.size}, {_describe_failure(error.result)}"
        finding = finding.model_copy(update={"note": note})
    if limit_bytes is None and finding.largest_batch is None:
        raise StepSkippedError("the case exhausts the GPU's memory, and has no batch size to reduce")
    yield StepResult(Findings(memory=finding))


def _search_limit(
    context: TriageContext, limit_name: LimitName, failing_bytes: int, requested_bytes: int
) -> Generator[StepResult, None, tuple[Memory, int | None]]:
    """Raise the limit from `failing_bytes` until the case passes, yielding each improved bracket.

    Returns the finding and the peak memory of a passing trial.
    """
    limits, runner = context.deciding_trial.limits, context.runner
    is_gpu_limit = limit_name == "gpu_memory"
    # `limits.memory` contains the other host limits, so it must grow by the same amount.
    host_headroom = context.executor.max_memory_bytes - limits.memory
    max_bytes = failing_bytes * _MAX_GPU_LIMIT_FACTOR if is_gpu_limit else failing_bytes + host_headroom

    def run_with_limit(size: int) -> VariantResult:
        memory_limit = limits.memory + (0 if is_gpu_limit else size - failing_bytes)
        changes: dict[str, Any] = {"memory": memory_limit, limit_name: size}
        runner.report_progress(f"Trying limits.{limit_name} at {format_size(size)}")
        result = runner.measure_memory(
            context.reproduction, context.submission, replace(limits, **changes), cache_key="limit"
        )
        runner.report_progress(f"With limits.{limit_name} at {format_size(size)}: {_format_outcome(result)}")
        return result

    bracket = initial_bracket = LimitBracket(failing_bytes)
    note = None
    try:
        for bracket in search_min_limit(
            run_with_limit, failing_bytes, max_bytes, requested_bytes, limit_name == "memory"
        ):
            if bracket != initial_bracket:
                yield StepResult(Findings(memory=_build_finding(limit_name, bracket)))
        if bracket.passes_at is None:
            note = f"It needs more than the {format_size(max_bytes)} that this worker can provide."
    except InconclusiveTrialError as error:
        note = f"With {format_size(error.size)}, {_describe_failure(error.result)}"
    finding = _build_finding(limit_name, bracket, note)
    if bracket != initial_bracket:
        yield StepResult(Findings(memory=finding))
    return finding, bracket.peak


def _build_finding(limit_name: LimitName, bracket: LimitBracket, note: str | None = None) -> Memory:
    return Memory(limit=limit_name, fails_at=bracket.fails_at, passes_at=bracket.passes_at, note=note)


def _search_batch(context: TriageContext, peak_memory: int | None) -> int | None:
    """Return the largest batch size that passes under the case's limits, or None if the case has no batch.

    `peak_memory` is what the original batch needs, if known. Raises InconclusiveTrialError.
    """
    submission, limits = context.submission, context.deciding_trial.limits
    inputs = context.adapter.get_inputs(submission)
    if not inputs or any(tensor.file for tensor in inputs):
        return None
    original_batch = _get_batch_size(inputs[0])
    if not original_batch:
        return None

    def run_with_batch(batch_size: int) -> VariantResult:
        variant = _replace_batch_size(submission, inputs, original_batch, batch_size)
        result = context.runner.measure_memory(context.reproduction, variant, limits, cache_key=batch_size)
        context.runner.report_progress(f"With a batch of {batch_size}: {_format_outcome(result)}")
        return result

    return search_max_batch(run_with_batch, original_batch, limits.memory, peak_memory)


def _replace_batch_size(
    submission: Submission, inputs: Sequence[Tensor], original_batch: int, batch_size: int
) -> Submission:
    """Return `submission` with `batch_size`. Only an op's first input has a batch; the others are weights."""

    def resize_tensors(tensors: Sequence[Tensor], batched_count: int) -> list[dict[str, Any]]:
        documents = dump_tensors(tensors)
        for tensor, document in zip(tensors[:batched_count], documents, strict=False):
            if _get_batch_size(tensor) == original_batch:
                document["shape"][tensor.permute[0] if tensor.permute else 0] = batch_size
        return documents

    case = submission.case
    variant = submission.with_fields(inputs=resize_tensors(inputs, 1 if case.op else len(inputs)))
    if case.op and case.op.outputs:
        return variant.with_fields(op={**case.to_dict()["op"], "outputs": resize_tensors(case.op.outputs, 1)})
    return variant


def _get_batch_size(tensor: Tensor) -> int | None:
    return next(iter(get_permuted_shape(tensor) or ()), None)


def _format_outcome(result: VariantResult) -> str:
    return "out of memory" if result.is_out_of_memory else result.outcome.replace("_", " ")


def _describe_failure(result: VariantResult) -> str:
    if result.signature:
        return f"the case failed in another way: {result.signature.title}"
    return f"the case could not run. {result.reason}" if result.reason else "the case timed out."
