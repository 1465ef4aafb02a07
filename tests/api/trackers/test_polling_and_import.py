"""Tests polling for changes whose webhooks were dropped, and `crashlab import`."""

import json
import time

from crashlab.store.schema.tracker_tables import threads, trackers
from tests.api.trackers.fakes.tracker import MAINTAINER, OTHER_USER, REPORTER
from tests.api.trackers.harness import CRASH_TEXT, REPORT, format_code_block, parametrize_trackers
from tests.fixtures.servers import wait_until


@parametrize_trackers
def test_polling_finds_report_and_approval_without_webhooks(start_harness, tracker):
    old_issue = tracker.open_issue(MAINTAINER, REPORT, days_ago=3)
    harness = start_harness(projects=[tracker.project], poll_every=0.5)
    with harness.drop_webhooks():
        issue = tracker.open_issue(REPORTER, REPORT)
        wait_until(lambda: tracker.get_bot_comments(issue))
        tracker.add_label(issue, MAINTAINER)
        wait_until(harness.list_runs)
        harness.finish_run()
        assert harness.get_only_comment(issue).startswith("Reproduced")
    assert (len(harness.list_runs()), tracker.get_bot_comments(old_issue)) == (1, [])


def test_polling_resumes_from_cursor_after_outage(start_harness, tracker):
    harness = start_harness(projects=[tracker.project])
    wait_until(lambda: tracker.requests)
    harness.close()
    with harness.database.begin_transaction() as connection:
        connection.execute(trackers.update().values(poll_cursors={tracker.project: time.time() - 2 * 86400}))
    missed_issue = tracker.open_issue(REPORTER, REPORT, days_ago=1)
    tracker.outage_status, tracker.requests = 500, []
    harness.restart(poll_every=0.2)
    wait_until(lambda: len(tracker.requests) > 1)
    tracker.outage_status = None
    assert wait_until(lambda: tracker.get_bot_comments(missed_issue))


@parametrize_trackers
def test_import_indexes_duplicates_without_running_or_posting(harness, tracker, run_crashlab):
    with harness.drop_webhooks():
        tracker.open_issue(OTHER_USER, "Please add a dark theme.", days_ago=40)
        old_issue = tracker.open_issue(
            MAINTAINER, "It dies.", "Division kills it", days_ago=30, is_closed=True
        )
        tracker.add_reply(old_issue, OTHER_USER, REPORT)
    env = {"CRASHLAB_HOME": str(harness.home), "no_proxy": "127.0.0.1"}
    process = run_crashlab("import", "upstream", tracker.project, "--json", env=env)
    assert json.loads(process.stdout) == {"crash": 1, "no_crash": 1, "known": 0, "unreadable": 0}
    assert (harness.list_runs(), tracker.writes) == ([], [])
    comment = harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))
    assert f"[Report]({tracker.get_issue_url(old_issue)}): `Division kills it` (the same crash)" in comment
    assert tracker.get_bot_comments(old_issue) == []


def test_import_skips_known_threads_and_reports_failure(harness, tracker, run_crashlab):
    tracker.open_issue(REPORTER, CRASH_TEXT)
    harness.wait_until_idle()
    env = {"CRASHLAB_HOME": str(harness.home), "no_proxy": "127.0.0.1"}
    assert "1 known already" in run_crashlab("import", env=env).stdout
    tracker.outage_status = 401
    failed_process = run_crashlab("import", env=env)
    assert (failed_process.returncode, "returned 401" in failed_process.stderr) == (1, True)


@parametrize_trackers
def test_thread_and_reply_lists_are_fully_paginated(start_harness, tracker, provider):
    issues = [tracker.open_issue(OTHER_USER, "A question.", days_ago=9) for _ in range(105)]
    assert len(set(provider.list_changed_threads(tracker.project, None))) == len(issues)
    for _ in range(104):
        tracker.add_reply(issues[0], OTHER_USER, "Me too.")
    harness = start_harness()
    tracker.add_reply(issues[0], REPORTER, f"{CRASH_TEXT}\n\n{format_code_block()}")
    assert "The report has not been run yet" in harness.get_only_comment(issues[0])
    assert harness.count_rows(threads) == 1
