import itertools

import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.speculation.scope import SpeculationScope


@pytest.fixture
def failing_trial_numbers():
    """An initially empty collection of the numbers of the `numbered_trials` that raise `CouldNotRunError`."""
    return set()


@pytest.fixture
def numbered_trials(monkeypatch, failing_trial_numbers):
    """Set $TRIAL to each trial's 1-based number, since trials share no other state."""
    numbers, run_trial = itertools.count(1), TrialExecutor.run_trial

    def run_numbered_trial(executor, submission, *args, **kwargs):
        if (number := next(numbers)) in failing_trial_numbers:
            raise CouldNotRunError("The sandbox exited.")
        return run_trial(executor, submission.with_fields(env={"TRIAL": str(number)}), *args, **kwargs)

    monkeypatch.setattr(TrialExecutor, "run_trial", run_numbered_trial)
    # A speculative trial would take a number out of order, so speculative tasks do nothing.
    monkeypatch.setattr(
        SpeculationScope, "start_task", lambda scope, *_: scope.submit_task(lambda _: None, 0)
    )
