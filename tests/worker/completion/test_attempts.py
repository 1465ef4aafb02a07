"""Tests how attempts are classified and ranked."""

from types import SimpleNamespace

import pytest

from crashlab.primitives.errors import CouldNotRunError, InvalidScriptError
from crashlab.primitives.progress import Progress
from crashlab_worker.completion.attempts import Attempt
from crashlab_worker.completion.results import select_furthest_attempt
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.trials.classification import classify_trial
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.completion import build_error, build_script_submission
from tests.fixtures.trials import StubExecutor, build_executed_case

GUARDED_SCRIPT = """\
import onnxruntime
is_enabled = {is_enabled}
if is_enabled:
    onnxruntime.InferenceSession(b"invalid").run(None, {{}})
options = onnxruntime.SessionOptions()
providers = onnxruntime.get_available_providers()
device = onnxruntime.get_device()
"""


@pytest.mark.parametrize(
    ("error", "expected"),
    [(InvalidScriptError("no statements were found."), False), (CouldNotRunError("No such release."), True)],
)
def test_invalid_script_is_not_host_failure(error, expected):
    assert Attempt(None, error).is_host_failure is expected


def test_attempt_that_fails_in_computation_is_further_than_one_that_skips_it(host):
    case = SimpleNamespace(reporter_lines=range(1, 8), source=SimpleNamespace(draft=None))
    submissions = [
        build_script_submission(GUARDED_SCRIPT.format(is_enabled=is_enabled)).with_fields(version="1.19.2")
        for is_enabled in (False, True)
    ]
    with TrialExecutor(host, Progress(), None, None) as executor:
        skipping, failing = [
            Attempt(case, executor.run_trial(submission, "warm")) for submission in submissions
        ]
    assert skipping.trial_progress >= failing.trial_progress
    assert select_furthest_attempt([skipping, failing]) is failing


def test_failure_message_has_no_color_codes():
    submission = build_script_submission("import onnxruntime\n")
    executed_case = build_executed_case(
        submission,
        LaunchSpec("1.0", None, "3.12", (), Command(("runner",)), {}),
        build_error("ValueError: \x1b[1mInvalid input shape\x1b[0m"),
        StubExecutor().resolve_limits(submission),
    )
    attempt = Attempt(None, classify_trial(executed_case, None))
    assert attempt.describe_failure() == "ValueError: Invalid input shape"
