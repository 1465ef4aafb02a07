"""The `switches` step: finds the single changes that make the case pass."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from crashlab.domain.findings import Findings, SwitchTrial
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.frameworks.switches import Switch
from crashlab_worker.reduction.tensors import dump_tensors, make_contiguous
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext
from crashlab_worker.triage.steps.sanitize import check_memory_fault
from crashlab_worker.triage.variant_result import VariantResult


class _Candidate(NamedTuple):
    switch: Switch
    # The case with `switch` applied.
    variant: Submission


def run_switches_step(context: TriageContext) -> Iterator[StepResult]:
    context = yield from check_memory_fault(context)
    context.require_oracle()
    baseline = context.baseline
    candidates = list(_iter_candidates(context))
    if not candidates:
        raise StepSkippedError("none of the framework's switches would change what this case does")
    switches = [switch for switch, _ in candidates]
    results: dict[str, VariantResult] = {}
    for switch, unchecked_result in _test_switches(context, candidates):
        results[switch.change] = result = unchecked_result.discard_if_refused(baseline).discard_if_altered(
            baseline
        )
        yield StepResult(_build_findings(switches, results, baseline.is_out_of_memory))
        context.runner.report_progress(f"With {switch.change}: {result.outcome.replace('_', ' ')}")


def _test_switches(
    context: TriageContext, candidates: Sequence[_Candidate]
) -> Iterator[tuple[Switch, VariantResult]]:
    """Yield each switch with its result. Cold trials come last, so that they can run ahead meanwhile.

    A switch that changes the runner's command needs a new process in any case, so it gets no warm trial.
    """
    warm_candidates, cold_candidates, unconfirmed_candidates = (list[_Candidate]() for _ in range(3))
    for candidate in candidates:
        is_warm = context.executor.has_same_runner(context.submission, candidate.variant)
        (warm_candidates if is_warm else cold_candidates).append(candidate)
    with (
        context.run_ahead(warm_candidates[1:], _probe_switch),
        context.run_ahead(cold_candidates, _confirm_switch),
    ):
        for candidate in warm_candidates:
            result = _probe_switch(context, candidate)
            if result.passed or (result.is_warm and result.outcome not in ("crashed", "timed_out")):
                unconfirmed_candidates.append(candidate)
            else:
                yield candidate.switch, result
        with context.run_ahead(unconfirmed_candidates, _confirm_switch):
            for candidate in (*unconfirmed_candidates, *cold_candidates):
                yield candidate.switch, _confirm_switch(context, candidate)


def _probe_switch(context: TriageContext, candidate: _Candidate) -> VariantResult:
    return context.require_oracle().probe_variant(candidate.variant)


def _confirm_switch(context: TriageContext, candidate: _Candidate) -> VariantResult:
    return context.confirm_variant(candidate.variant)


def _iter_candidates(context: TriageContext) -> Iterator[_Candidate]:
    """Yield each applicable switch with the variant that applies it."""
    submission = context.submission
    adapter, is_out_of_memory = context.adapter, context.baseline.is_out_of_memory
    for switch in (
        *adapter.list_switches(submission, is_out_of_memory),
        *_iter_common_switches(context),
        *adapter.list_script_switches(submission, is_out_of_memory),
    ):
        yield _Candidate(switch, switch.apply_to(submission))
    if submission.case.device == "cuda":
        with suppress(CouldNotRunError):
            cpu_rewrite, _ = context.adapter.rewrite_for_cpu(submission)
            yield _Candidate(
                Switch("the CPU as device", {"device": "cpu"}, "CUDA"),
                cpu_rewrite.with_fields(device="cpu"),
            )


def _iter_common_switches(context: TriageContext) -> Iterator[Switch]:
    """Yield the switches that apply to every framework."""
    case = context.submission.case
    contiguous_inputs = dump_tensors([*map(make_contiguous, case.inputs)])
    if contiguous_inputs != dump_tensors(case.inputs):
        yield Switch("contiguous inputs", {"inputs": contiguous_inputs}, "inputs that are not contiguous")
    if case.concurrency > 1 and not case.script:
        yield Switch("one caller at a time", {"concurrency": 1}, "calls from several threads at once")
    if context.deciding_trial.launch_spec.os == "windows":
        yield Switch("the Linux build", {"os": "linux"}, "the Windows build")
    elif case.device == "cpu" and "cuda" in context.executor.devices and not case.script:
        yield Switch("CUDA as device", {"device": "cuda", "build": None}, "the CPU backend")


def _build_findings(
    switches: Sequence[Switch], results: Mapping[str, VariantResult], is_out_of_memory: bool
) -> Findings:
    """Return the `results` so far, in the order of `switches`."""
    tested_switches = [(switch, results[switch.change]) for switch in switches if switch.change in results]
    passing_switches = [switch for switch, result in tested_switches if result.passed]
    return Findings(
        switches=[
            SwitchTrial(
                change=switch.change, outcome=result.outcome, fields=dict(switch.fields), note=result.note
            )
            for switch, result in tested_switches
        ],
        # A switch that saves memory is a workaround, but the feature that it disables is not the cause.
        trigger=None if is_out_of_memory else _describe_trigger(passing_switches),
    )


def _describe_trigger(passing_switches: Sequence[Switch]) -> str | None:
    """Describe the cause of the crash. If several switches each avoid the crash, the cause combines all their
    `suspect` values.
    """
    joint_counts = Counter(switch.joint_suspect for switch in passing_switches if switch.joint_suspect)
    suspects = (
        [switch.suspect for switch in passing_switches if switch.is_root_cause]
        or [suspect for suspect, switch_count in joint_counts.items() if switch_count > 1]
        or [switch.suspect for switch in passing_switches]
    )
    return " together with ".join(dict.fromkeys(filter(None, suspects))) or None
