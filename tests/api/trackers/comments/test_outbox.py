import time

import httpx
import pytest

from crashlab.store.runs import queue, run_records
from crashlab.store.schema.tracker_tables import threads as thread_rows
from crashlab.store.trackers import threads
from crashlab_api.trackers.client import RateLimitError, RequestRejectedError
from tests.api.trackers.fakes.http import FakeResponse
from tests.api.trackers.fakes.tracker import BOT, MAINTAINER, REPORTER
from tests.api.trackers.harness import (
    CRASH_TEXT,
    REPORT,
    TrackerHarness,
    build_finished_run,
    format_code_block,
    parametrize_trackers,
)
from tests.fixtures.runs import CAPACITY, WORKER
from tests.fixtures.servers import wait_until
from tests.fixtures.service import ADMIN_TOKEN

FAULTS = ["429", "500", "500 after writing", "dropped request", "dropped reply"]


def fetch_page(harness, path):
    with httpx.Client(
        base_url=harness.api.url, headers={"Origin": harness.api.url}, trust_env=False
    ) as client:
        client.post("/sign-in", data={"token": ADMIN_TOKEN})
        return client.get(path, timeout=120).raise_for_status().text


@parametrize_trackers
def test_write_faults_converge_to_one_current_comment(harness, tracker):
    for fault in FAULTS:
        tracker.faults = [fault]
        issue = tracker.open_issue(REPORTER, CRASH_TEXT)
        assert "**Missing:**" in harness.get_only_comment(issue)
        assert tracker.faults == []
        tracker.faults = [fault]
        tracker.add_reply(issue, REPORTER, format_code_block())
        assert "The report has not been run yet" in harness.get_only_comment(issue)
        assert tracker.faults == []


def test_retry_after_is_honoured_across_restart(harness, tracker):
    tracker.faults, tracker.retry_after = ["429"], 4
    issues = [tracker.open_issue(REPORTER, CRASH_TEXT), tracker.open_issue(REPORTER, CRASH_TEXT)]
    wait_until(lambda: tracker.writes)
    harness.restart()
    assert all(map(harness.get_only_comment, issues))
    assert tracker.writes[1][1] - tracker.writes[0][1] >= 4


def test_writes_respect_write_every_interval(start_harness, tracker):
    harness = start_harness(write_every=0.7)
    issues = [tracker.open_issue(REPORTER, CRASH_TEXT), tracker.open_issue(REPORTER, CRASH_TEXT)]
    assert all(map(harness.get_only_comment, issues))
    assert tracker.writes[1][1] - tracker.writes[0][1] >= 0.7


@pytest.mark.parametrize("fault", ["500", "dropped reply"])
def test_pending_comment_is_posted_after_restart(start_harness, tracker, database_url, fault):
    harness = start_harness(database_url=database_url)
    tracker.faults = [fault] * 1000
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.finish_run()
    wait_until(lambda: harness.count_rows(thread_rows, thread_rows.c.error.is_not(None)))
    assert "waiting to be posted" in fetch_page(harness, "/threads").lower()
    harness.close()
    tracker.faults = []
    harness.start()
    assert harness.get_only_comment(issue).startswith("Reproduced")
    assert threads.find_thread_by_url(harness.database, tracker.get_issue_url(issue)).error is None


def test_new_database_finds_existing_comment_by_marker(harness, tracker, redis_server, tmp_path_factory):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    harness.wait_until_idle()
    harness.close()
    with TrackerHarness(tracker, tmp_path_factory.mktemp("new"), redis_server.url).start() as new_harness:
        tracker.add_reply(issue, REPORTER, format_code_block())
        assert "The report has not been run yet" in new_harness.get_only_comment(issue)


def test_two_api_processes_post_once(harness, tracker, redis_server):
    with TrackerHarness(tracker, harness.home, redis_server.url).start():
        issues = [tracker.open_issue(REPORTER, CRASH_TEXT) for _ in range(3)]
        assert all(map(harness.get_only_comment, issues))
    assert len(tracker.writes) == 3


def test_no_comment_is_posted_without_crash(harness, tracker):
    tracker.open_issue(REPORTER, "Please add a dark theme.")
    tracker.open_issue(
        REPORTER, f"How do I make this faster with onnxruntime 1.19.2?\n\n{format_code_block()}"
    )
    tracker.open_issue(MAINTAINER, f"An example for onnxruntime 1.19.2:\n\n{format_code_block()}")
    harness.finish_run(build_finished_run("not_reproduced"))
    tracker.open_issue(REPORTER, REPORT, is_closed=True)
    harness.wait_until_idle()
    assert tracker.writes == []


def test_deleted_comment_is_reposted_only_after_maintainer_command(harness, tracker):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    harness.get_only_comment(issue)
    issue.replies.clear()
    tracker.add_reply(issue, REPORTER, format_code_block())
    assert harness.get_comments(issue) == []
    tracker.add_reply(issue, MAINTAINER, "/crashlab run")
    harness.finish_run()
    assert harness.get_only_comment(issue).startswith("Reproduced")


@pytest.mark.parametrize("kind", ["discourse"])
def test_comment_pending_moderation_is_not_resent(harness, tracker):
    tracker.review_queue = []
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    harness.wait_until_idle()
    tracker.add_reply(issue, REPORTER, format_code_block())
    wait_until(lambda: harness.count_rows(thread_rows, thread_rows.c.error.contains("moderator")))
    (queued_comment,) = tracker.review_queue
    tracker.add_reply(issue, BOT, queued_comment)
    assert "The report has not been run yet" in harness.get_only_comment(issue)


def test_dry_run_shows_comment_on_site_only(start_harness, tracker):
    harness = start_harness(dry_run=True)
    issue = tracker.open_issue(MAINTAINER, REPORT)
    run_id = harness.finish_run()
    harness.wait_until_idle()
    fingerprint = threads.find_thread_by_url(harness.database, tracker.get_issue_url(issue)).fingerprint
    for path in ("/threads", f"/runs/{run_id}", f"/crashes/{fingerprint}"):
        html = fetch_page(harness, path)
        assert "dry run" in html.lower()
        assert "onnxruntime 1.19.2, Python 3.12" in html
    assert {request.method for request in tracker.requests} == {"GET"}


@pytest.mark.parametrize(
    ("response", "min_delay", "max_delay"),
    [
        (FakeResponse(429), 60, 60),
        (FakeResponse(503, headers={"Retry-After": "7"}), 7, 7),
        (FakeResponse(403, {"message": "You have exceeded a secondary rate limit"}), 60, 60),
        (FakeResponse(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 3600, 3600),
        (FakeResponse(403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": "soon"}), 800, 900),
    ],
)
def test_rate_limit_responses_set_retry_after(tracker, provider, response, min_delay, max_delay):
    if "x-ratelimit-reset" in response.headers:
        response.headers["x-ratelimit-reset"] = str(int(time.time()) + 900)
    tracker.serve_file("/limited", response)
    with pytest.raises(RateLimitError) as raised:
        provider.client.get_json("/limited")
    assert min_delay <= raised.value.retry_after <= max_delay


def test_client_does_not_follow_foreign_redirect(tracker, provider, foreign_server):
    tracker.serve_file("/moved", FakeResponse(301, headers={"Location": foreign_server.url}))
    with pytest.raises(RequestRejectedError, match="301"):
        provider.client.get_json("/moved")
    assert foreign_server.requests == []


def test_comment_waits_for_stopped_result_of_cancelled_run(harness, tracker, monkeypatch):
    monkeypatch.setattr(run_records, "STOP_TIMEOUT_SECONDS", 600)
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.wait_until_idle()
    claim = queue.claim_run(harness.database, WORKER, CAPACITY, lease_seconds=600)
    harness.api.service.cancel_runs(run_id=claim.run_id)
    assert threads.schedule_result_comments(harness.database, "upstream") == {claim.run_id}
    queue.finish_run(harness.database, claim, build_finished_run(stopped=True, match="status"))
    comment = harness.get_only_comment(issue)
    assert comment.startswith("Reproduced")
    assert "cancelled after it reached this verdict" in comment
    assert "only on the reported status or op" in comment
