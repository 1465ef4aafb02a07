"""End-to-end tests: from a signed webhook, through a real worker and sandbox, to the comment."""

import pytest

from tests.api.trackers.fakes.tracker import MAINTAINER, REPORTER
from tests.api.trackers.harness import (
    FRAMELESS_CRASH_TEXT,
    SCRIPT,
    SITE_URL,
    format_code_block,
    parametrize_trackers,
)
from tests.fixtures.cases import build_zip
from tests.fixtures.processes import start_worker
from tests.fixtures.servers import wait_until

REPORT = f"{FRAMELESS_CRASH_TEXT}\n\n{format_code_block()}"


def wait_for_last_run(harness):
    wait_until(lambda: harness.list_runs()[-1].ended, 500)
    return harness.list_runs()[-1]


@parametrize_trackers
def test_report_gets_exactly_one_comment_with_run_verdict(harness, tracker, foreign_server):
    with start_worker(harness.api):
        maintainer_issue = tracker.open_issue(MAINTAINER, REPORT)
        run = wait_for_last_run(harness)
        assert run.result.verdict == "reproduced", run.result.summary
        comment = harness.get_only_comment(maintainer_issue)
        assert comment.startswith("Reproduced on ONNX Runtime 1.19.2")
        assert "onnxruntime 1.19.2, Python 3." in comment
        assert f"({SITE_URL}/runs/{run.id})" in comment
        assert len(tracker.writes) == 1

        tracker.faults = ["429", "500", "dropped reply", "500 after writing"]
        faulty_issue = tracker.open_issue(MAINTAINER, REPORT)
        wait_for_last_run(harness)
        assert harness.get_only_comment(faulty_issue).startswith("Reproduced on ONNX Runtime 1.19.2")
        assert tracker.faults == []

        reporter_issue = tracker.open_issue(
            REPORTER, f"{FRAMELESS_CRASH_TEXT}\n\nMy data is at {foreign_server.url}/data.csv"
        )
        tracker.add_reply(
            reporter_issue, REPORTER, "Here it is.", {"bug.zip": build_zip({"bug/repro.py": SCRIPT})}
        )
        assert "The report has not been run yet" in harness.get_only_comment(reporter_issue)
        tracker.add_label(reporter_issue, MAINTAINER)
        result = wait_for_last_run(harness).result
        assert result.verdict == "reproduced", result.summary
        assert [f"{foreign_server.url}/data.csv` was not fetched" in line for line in result.missing] == [
            True
        ]
        comment = harness.get_only_comment(reporter_issue)
        assert comment.startswith("Reproduced on ONNX Runtime 1.19.2")
        assert "data.csv` was not fetched" in comment
        assert f"({tracker.get_issue_url(maintainer_issue)})" in comment
    assert len(harness.list_runs()) == 3
    assert foreign_server.requests == []


@pytest.mark.sweep
def test_retest_discovers_newest_release_and_comments_on_fix(start_harness, tracker):
    harness = start_harness(service={"look_for_releases": 60})
    version_dependent_script = SCRIPT.replace("[2, 0, 1]", '[2, onnxruntime.__version__ != "1.19.2", 1]')
    with start_worker(harness.api):
        issue = tracker.open_issue(
            MAINTAINER, f"{FRAMELESS_CRASH_TEXT}\n\n{format_code_block(version_dependent_script)}"
        )
        assert wait_for_last_run(harness).result.verdict == "reproduced"
        wait_until(
            lambda: tracker.get_bot_comments(issue) and "**Fixed.**" in tracker.get_bot_comments(issue)[0],
            550,
        )
    assert "still crashes on `1.19.2`" in harness.get_only_comment(issue)
