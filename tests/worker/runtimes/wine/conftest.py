import pytest


@pytest.fixture
def run_until_timeout(run_submission):
    """A function that runs `hanging_case` with twice the duration of `terminating_case` as its timeout.

    A relative timeout keeps the test reliable on a loaded machine.
    """

    def run_hanging_case(terminating_case, hanging_case):
        baseline_seconds = run_submission(terminating_case).trials[0].seconds
        return run_submission({**hanging_case, "limits": {"timeout": 2 * baseline_seconds + 2}})

    return run_hanging_case
