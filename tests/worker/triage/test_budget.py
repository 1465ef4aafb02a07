import pytest

from crashlab.primitives.errors import RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_worker.triage.budget import BudgetExceededError, TimeBudget


def test_step_starts_no_trial_after_soft_deadline_and_stops_at_hard_deadline():
    now = [0]
    budget = TimeBudget(100, Progress(), lambda: now[0])
    with budget.allocate_fraction(0.2):
        now[0] = 19
        budget.check_deadline()
        now[0] = 59
        budget.progress.raise_if_cancelled()
        with pytest.raises(BudgetExceededError):
            budget.check_deadline()

    def exceed_deadline():
        now[0] = 90
        budget.progress.raise_if_cancelled()

    with pytest.raises(BudgetExceededError), budget.allocate_fraction(0.5):
        exceed_deadline()
    assert budget.remaining_seconds == 10


def test_cancellation_is_not_reported_as_budget_exceeded():
    run_progress = Progress()
    budget = TimeBudget(100, run_progress)

    def cancel_run():
        run_progress.cancellation.cancel()
        budget.progress.raise_if_cancelled()

    with pytest.raises(RunCancelledError), budget.allocate_fraction(1):
        cancel_run()
