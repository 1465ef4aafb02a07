import pytest

from crashlab.store.access import PUBLIC
from crashlab.store.runs import run_records
from crashlab.store.schema.tracker_tables import threads as thread_rows
from crashlab.store.trackers import threads
from crashlab_api.trackers import polling
from crashlab_api.trackers.client import RequestRejectedError, TrackerError
from crashlab_api.trackers.importing import import_thread
from tests.api.trackers.fakes.http import FakeResponse
from tests.api.trackers.fakes.tracker import MAINTAINER, REPORTER
from tests.api.trackers.harness import (
    CRASH_TEXT,
    OTHER_REPORT,
    REPORT,
    SITE_URL,
    build_finished_run,
    parametrize_trackers,
)
from tests.fixtures.runs import queue_run
from tests.fixtures.servers import wait_until

parametrize_confidential_trackers = pytest.mark.parametrize("kind", ["gitlab", "jira", "discourse"])


def test_only_public_runs_are_cited(harness, tracker):
    queue_run(harness.database, title="A customer's model")
    harness.finish_run(build_finished_run())
    assert "duplicates" not in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))
    tracker.edit_post(tracker.issues[1], tracker.issues[1].opening_post, "Never mind.")
    public_run = queue_run(harness.database, public=True)
    harness.finish_run(build_finished_run())
    comment = harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))
    assert f"[Run]({SITE_URL}/runs/{public_run.id})" in comment
    assert "customer" not in comment


@parametrize_trackers
def test_confidential_report_gets_comment_but_is_not_cited(harness, tracker):
    confidential_issue = tracker.open_issue(MAINTAINER, REPORT, "Embargoed", is_private=True)
    run_id = harness.finish_run()
    assert harness.get_only_comment(confidential_issue).startswith("Reproduced")
    assert run_records.get_run(harness.database, run_id, PUBLIC) is None
    assert "duplicates" not in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))


@parametrize_confidential_trackers
def test_citations_are_removed_when_report_becomes_confidential(harness, tracker):
    first = tracker.open_issue(MAINTAINER, REPORT, "Embargoed")
    run_id = harness.finish_run()
    second = tracker.open_issue(REPORTER, CRASH_TEXT)
    assert "Embargoed" in harness.get_only_comment(second)
    assert run_records.get_run(harness.database, run_id, PUBLIC)
    first.is_private = True
    tracker.add_reply(first, MAINTAINER, "This is a vulnerability.")
    assert "Embargoed" not in harness.get_only_comment(second)
    assert run_records.get_run(harness.database, run_id, PUBLIC) is None


@parametrize_confidential_trackers
def test_report_hidden_without_webhook_is_not_cited(harness, tracker):
    first = tracker.open_issue(REPORTER, CRASH_TEXT, "Embargoed")
    harness.wait_until_idle()
    first.is_private = True
    assert "Embargoed" not in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))


@pytest.mark.parametrize("kind", ["gitlab"])
@pytest.mark.parametrize("was_private", [True, False])
@pytest.mark.parametrize(
    ("text", "expected_public_flags"),
    [(f"{REPORT}\n\nswordfish", [True]), (REPORT, [False]), (OTHER_REPORT, [False, True])],
    ids=["unchanged", "words removed", "another script"],
)
def test_publishing_report_publishes_only_run_of_current_text(
    harness, tracker, was_private, text, expected_public_flags
):
    issue = tracker.open_issue(MAINTAINER, f"{REPORT}\n\nswordfish", "Once secret", is_private=was_private)
    harness.finish_run()
    for is_private in (True, False):
        issue.is_private = is_private
        tracker.edit_post(issue, issue.opening_post, text)
        harness.wait_until_idle()
    assert [run.public for run in harness.list_runs()] == expected_public_flags
    assert "Once secret" in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))


def test_runs_become_private_with_repository(start_harness, tracker):
    harness = start_harness(poll_every=0.5)
    issue = tracker.open_issue(MAINTAINER, REPORT, days_ago=1)
    (run,) = harness.list_runs()
    assert run.public
    issue.is_private = True
    assert wait_until(lambda: run_records.get_run(harness.database, run.id, PUBLIC) is None)


@parametrize_confidential_trackers
def test_internal_note_can_approve_but_is_excluded_from_report(harness, tracker):
    issue = tracker.open_issue(REPORTER, REPORT)
    tracker.add_reply(
        issue, MAINTAINER, "The password is swordfish.", {"internal.txt": b"swordfish"}, is_internal=True
    )
    tracker.add_reply(issue, MAINTAINER, "/crashlab run", is_internal=True)
    (run,) = harness.list_runs()
    assert not any(b"swordfish" in content for content in harness.read_submitted_files(run).values())


@parametrize_trackers
def test_private_project_citations_require_cite_within_project(harness, tracker, kind):
    tracker.is_private = True
    first = tracker.open_issue(REPORTER, CRASH_TEXT, "The first")
    assert "duplicates" not in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))
    harness.restart(cite_within_project=True)
    last_issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    assert "The first" in harness.get_only_comment(last_issue)
    if kind != "github":
        first.is_private = True
        tracker.add_reply(first, MAINTAINER, "This is a vulnerability.")
        assert "The first" not in harness.get_only_comment(last_issue)


def test_expired_token_does_not_hide_indexed_reports(start_harness, tracker):
    harness = start_harness(poll_every=0.2)
    tracker.open_issue(REPORTER, CRASH_TEXT, "The first", days_ago=1)
    harness.wait_until_idle()
    tracker.outage_status, tracker.requests = 401, []
    wait_until(lambda: len(tracker.requests) > 4)
    tracker.outage_status = None
    assert "The first" in harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))


def count_public_threads(harness):
    return harness.count_rows(thread_rows, thread_rows.c.public)


def test_renamed_repository_keeps_its_index(start_harness, tracker, database_url):
    harness = start_harness(database_url=database_url)
    first = tracker.open_issue(REPORTER, CRASH_TEXT, "The first", days_ago=1)
    harness.wait_until_idle()
    tracker.rename_repository("acme/motor")
    # A bot polls as soon as it starts.
    harness.restart()
    wait_until(lambda: threads.list_projects(harness.database, "upstream") == ["acme/motor"])
    second = tracker.open_issue(REPORTER, CRASH_TEXT, "The second")
    assert "The first" in harness.get_only_comment(second)
    tracker.add_reply(first, REPORTER, "Any news?")
    assert "The first" not in harness.get_only_comment(first)
    assert (harness.count_rows(thread_rows), count_public_threads(harness)) == (2, 2)


def test_renamed_repository_is_accessible_under_former_name(tracker, provider):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    tracker.rename_repository("acme/motor")
    assert list(provider.list_changed_threads("acme/engine", None)) == ["acme/motor#1"]
    provider.create_comment("acme/engine#1", "A comment")
    assert (provider.is_public("acme/engine#1"), tracker.get_bot_comments(issue)) == (True, ["A comment"])


def test_thread_read_under_both_names_is_indexed_once(harness, tracker, provider):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT, "The only")
    harness.wait_until_idle()
    tracker.rename_repository("acme/motor")
    tracker.add_reply(issue, REPORTER, "Any news?")
    harness.wait_until_idle()
    polling.rename_projects(harness.database, provider)
    assert "duplicates" not in harness.get_only_comment(issue)
    assert harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT)).count("The only") == 1


@pytest.mark.parametrize("is_private", [False, True])
def test_transferred_issue_has_visibility_of_new_repository(tracker, provider, is_private):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    transferred_issue = {
        **tracker.get_issue(None, issue.number),
        "repository_url": f"{tracker.url}/repos/acme/other",
    }
    tracker.serve_file("/repos/acme/other", {"private": is_private})
    location = tracker.serve_file("/repositories/8/issues/5", transferred_issue)
    tracker.serve_file("/repos/acme/engine/issues/1", FakeResponse(301, headers={"Location": location}))
    assert provider.is_public("acme/engine#1") is not is_private


def test_redirect_to_another_origin_is_not_followed(tracker, provider, foreign_server):
    tracker.serve_file(
        "/repos/acme/engine/issues/1", FakeResponse(301, headers={"Location": f"{foreign_server.url}/issue"})
    )
    with pytest.raises(RequestRejectedError, match="301"):
        provider.fetch_conversation("acme/engine#1")
    assert foreign_server.requests == []


@pytest.mark.parametrize("status", [401, 403, 410])
@pytest.mark.parametrize("is_private", [False, True])
def test_visibility_falls_back_to_anonymous_request_when_token_is_rejected(
    tracker, provider, status, is_private
):
    tracker.open_issue(REPORTER, CRASH_TEXT, is_private=is_private)
    tracker.token_error_status = status
    assert provider.is_public("acme/engine#1") is not is_private


def test_visibility_check_raises_when_all_requests_are_rejected(tracker, provider):
    tracker.open_issue(REPORTER, CRASH_TEXT)
    tracker.outage_status = 403
    with pytest.raises(TrackerError, match="403"):
        provider.is_public("acme/engine#1")


@parametrize_confidential_trackers
def test_threads_hidden_by_transient_rejection_are_restored_unless_private(start_harness, tracker, provider):
    harness = start_harness(poll_every=0.1)
    with harness.drop_webhooks():
        imported_issue = tracker.open_issue(REPORTER, CRASH_TEXT, "Imported", days_ago=9)
    (key,) = provider.list_changed_threads(tracker.project, None)
    import_thread(harness.database, provider, key)
    tracker.open_issue(MAINTAINER, REPORT, "Answered", days_ago=1)
    confidential_issue = tracker.open_issue(REPORTER, CRASH_TEXT, "Embargoed", days_ago=1)
    (run,) = harness.list_runs()
    tracker.outage_status = 403
    wait_until(lambda: count_public_threads(harness) == 0)
    confidential_issue.is_private, tracker.outage_status = True, None
    wait_until(
        lambda: count_public_threads(harness) == 2 and run_records.get_run(harness.database, run.id, PUBLIC)
    )
    comment = harness.get_only_comment(tracker.open_issue(REPORTER, CRASH_TEXT))
    assert "Imported" in comment
    assert not threads.find_thread_by_url(harness.database, tracker.get_issue_url(confidential_issue)).public
    assert (tracker.get_bot_comments(imported_issue), len(harness.list_runs())) == ([], 1)
