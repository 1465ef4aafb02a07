"""Tests step scheduling and result passing, with stub steps and a stub executor."""

from contextlib import nullcontext

import pytest

from crashlab.domain.findings import STEPS, Findings, Leak, Rate, TriagePlan
from crashlab.primitives.errors import RunCancelledError
from crashlab_worker.reproduction.state import Reproduction, TrialRecord
from crashlab_worker.triage.budget import BudgetExceededError
from crashlab_worker.triage.context import StepResult, StepSkippedError
from crashlab_worker.triage.pipeline import run_triage
from crashlab_worker.triage.steps.registry import TRIAGE_STEPS, TriageStep
from tests.fixtures.trials import StubExecutor, build_trial, resolve_script_case

RATE = Rate(crashed=1, trials=2)
LEAK = Leak(leaking=False, bytes_per_step=0)


class StubTriageExecutor(StubExecutor):
    installer = None

    def use_progress(self, progress):
        return nullcontext()

    def run_trial(self, submission, reuse="cold", limits=None, use_data_limit=False, **options):
        return super().run_trial(submission, reuse, limits, **options)


def build_passing_reproduction():
    resolved_case = resolve_script_case()
    trial = build_trial(resolved_case.submission, "pass")
    return Reproduction(resolved_case, (TrialRecord(trial),), trial)


@pytest.fixture(autouse=True)
def _stub_export(monkeypatch):
    monkeypatch.setattr("crashlab_worker.triage.pipeline.build_export_bundle", lambda *_: None)


@pytest.fixture
def run_stub_steps(monkeypatch):
    def run_steps(executor=None, **step_functions):
        steps = [TriageStep(name, 1, function) for name, function in step_functions.items()]
        monkeypatch.setattr("crashlab_worker.triage.pipeline.TRIAGE_STEPS", steps)
        executor = executor or StubTriageExecutor()
        return run_triage(build_passing_reproduction(), executor, TriagePlan())

    return run_steps


def yield_rate(context):
    yield StepResult(Findings(rate=RATE))


def raise_budget_error(context):
    raise BudgetExceededError


def test_registry_lists_every_step_name_once():
    assert sorted(step.name for step in TRIAGE_STEPS) == sorted(STEPS)


def test_later_step_receives_earlier_findings(run_stub_steps):
    def yield_leak(context):
        assert context.findings.rate == RATE
        yield StepResult(Findings(leak=LEAK))

    findings = run_stub_steps(rate=yield_rate, leak=yield_leak).findings
    assert (findings.rate, findings.leak, findings.skipped, findings.unfinished) == (RATE, LEAK, None, None)


def test_interrupted_step_is_unfinished_with_findings_and_skipped_without(run_stub_steps):
    def yield_rate_then_exceed_budget(context):
        yield from yield_rate(context)
        raise BudgetExceededError

    findings = run_stub_steps(rate=yield_rate_then_exceed_budget, leak=raise_budget_error).findings
    assert (findings.rate, findings.unfinished) == (RATE, ["rate"])
    assert findings.skipped == {"leak": "the time budget was exhausted"}


def test_interrupted_step_resumes_with_its_own_findings(run_stub_steps):
    def finish_in_second_round(context):
        if context.findings.rate is None:
            yield from yield_rate(context)
            raise BudgetExceededError

    findings = run_stub_steps(rate=finish_in_second_round).findings
    assert (findings.rate, findings.unfinished, findings.skipped) == (RATE, None, None)


def test_skipped_step_does_not_stop_later_steps(run_stub_steps):
    def skip_step(context):
        raise StepSkippedError("the script has no loop")

    findings = run_stub_steps(leak=skip_step, rate=yield_rate).findings
    assert (findings.rate, findings.skipped) == (RATE, {"leak": "the script has no loop"})


def test_cancellation_keeps_findings_and_skips_later_steps(run_stub_steps):
    executor = StubTriageExecutor()

    def yield_rate_then_cancel(context):
        yield from yield_rate(context)
        executor.progress.cancellation.cancel()
        context.budget.check_deadline()

    outcome = run_stub_steps(executor, rate=yield_rate_then_cancel, leak=raise_budget_error)
    assert (outcome.reproduction.is_cancelled, outcome.findings.rate) == (True, RATE)
    assert outcome.findings.skipped == {"leak": "the run was cancelled"}


def run_rate_step(*trial_results):
    reproduction = build_passing_reproduction()
    outcome = run_triage(reproduction, StubTriageExecutor(*trial_results), TriagePlan(only=["rate"]))
    return reproduction, outcome


def test_rare_crash_gives_new_reproduction_and_leaves_input_unchanged():
    original_reproduction, outcome = run_rate_step("pass", *["segfault"] * 18)
    assert (original_reproduction.deciding_trial.passed, len(original_reproduction.trials)) == (True, 1)
    assert outcome.reproduction.deciding_trial.signature.status == "SIGSEGV"
    assert (outcome.findings.rate, outcome.findings.trials) == (Rate(crashed=18, trials=20), 19)


def test_hard_deadline_during_rerun_keeps_crash_and_does_not_cancel_run():
    _, outcome = run_rate_step("oom_kill", RunCancelledError(), *["oom_kill"] * 18)
    assert outcome.reproduction.deciding_trial.signature.kind == "oom_killed"
    assert not outcome.reproduction.is_cancelled
