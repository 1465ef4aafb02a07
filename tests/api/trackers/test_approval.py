import pytest

from crashlab.store.trackers import threads
from crashlab_api.trackers.markdown import find_command
from tests.api.trackers.fakes.tracker import MAINTAINER, OTHER_USER, REPORTER
from tests.api.trackers.harness import (
    CRASH_TEXT,
    FRAMELESS_CRASH_TEXT,
    OTHER_REPORT,
    OTHER_SCRIPT,
    REPORT,
    SCRIPT,
    format_code_block,
    parametrize_trackers,
)

CHANGED_CONTENT = b"[9, 9, 9]"
GIST_HOSTS = ["gist.github.com"]


def approve_issue(tracker, issue, approval_method):
    return (
        tracker.add_label(issue, MAINTAINER)
        if approval_method == "label"
        else tracker.add_reply(issue, MAINTAINER, approval_method)
    )


def was_changed_text_run(harness):
    return any(
        CHANGED_CONTENT in content
        for run in harness.list_runs()
        for content in harness.read_submitted_files(run).values()
    )


@parametrize_trackers
def test_non_maintainer_report_runs_only_after_maintainer_approval(harness, tracker):
    issue = tracker.open_issue(REPORTER, REPORT)
    tracker.add_reply(issue, REPORTER, "/crashlab run")
    tracker.add_label(issue, REPORTER)
    tracker.add_reply(issue, MAINTAINER, "> /crashlab run\n\nOnly maintainers can say that.")
    assert harness.list_runs() == []
    assert "Arithmetic fault" in harness.get_only_comment(issue)
    assert "add the label `crashlab`, or reply `/crashlab run`" in harness.get_only_comment(issue)

    tracker.add_reply(issue, MAINTAINER, "/crashlab run")
    (run,) = harness.list_runs()
    assert (run.triage, run.source_url, run.title) == (None, tracker.get_issue_url(issue), issue.title)
    harness.finish_run()
    tracker.add_reply(issue, OTHER_USER, "Thank you!")
    assert len(harness.list_runs()) == 1
    assert "A maintainer can" not in harness.get_only_comment(issue)

    tracker.add_reply(issue, MAINTAINER, "/crashlab triage")
    assert [run.triage is not None for run in harness.list_runs()] == [False, True]


@parametrize_trackers
@pytest.mark.parametrize("approval_method", ["label", "/crashlab run"])
def test_approval_excludes_later_edit_regardless_of_webhook_order(harness, tracker, approval_method):
    late_edit_issue = tracker.open_issue(REPORTER, REPORT)
    approve_issue(tracker, late_edit_issue, approval_method)
    harness.finish_run()
    tracker.edit_post(late_edit_issue, late_edit_issue.opening_post, OTHER_REPORT)
    assert "The latest changes have not been run" in harness.get_only_comment(late_edit_issue)

    # The edit precedes the processing of the approval: once with the approval's webhook delivered, once with it
    # dropped.
    with harness.drop_webhooks():
        issue_with_webhook = tracker.open_issue(REPORTER, REPORT)
        issue_without_webhook = tracker.open_issue(REPORTER, REPORT)
        approve_issue(tracker, issue_without_webhook, approval_method)
        approve_issue(tracker, issue_with_webhook, approval_method)
        approval = tracker.deliveries[-1]
        tracker.edit_post(issue_with_webhook, issue_with_webhook.opening_post, OTHER_REPORT)
    tracker.deliver_webhook(*approval)
    tracker.edit_post(issue_without_webhook, issue_without_webhook.opening_post, OTHER_REPORT)
    for issue in (issue_with_webhook, issue_without_webhook):
        assert "Not run: the text or a file changed after it was approved" in harness.get_only_comment(issue)
    assert len(harness.list_runs()) == 1
    assert not was_changed_text_run(harness)

    tracker.add_reply(issue_with_webhook, MAINTAINER, "/crashlab run")
    assert was_changed_text_run(harness)


@parametrize_trackers
def test_approval_covers_only_earlier_replies_and_files(harness, tracker):
    issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    assert "**Missing:**" in harness.get_only_comment(issue)
    reply = tracker.add_reply(issue, REPORTER, "Here it is.", {"repro.py": SCRIPT.encode()})
    with harness.drop_webhooks():
        command = tracker.add_reply(issue, MAINTAINER, "/crashlab run")
    tracker.add_reply(issue, REPORTER, format_code_block(OTHER_SCRIPT), {"repro.py": OTHER_SCRIPT.encode()})
    (run,) = harness.list_runs()
    assert harness.read_submitted_files(run)["repro.py"] == SCRIPT.encode()
    tracker.edit_post(issue, reply, format_code_block(OTHER_SCRIPT))
    tracker.edit_post(issue, command, "Let us see.\n\n/crashlab run")
    assert not was_changed_text_run(harness)


@parametrize_trackers
def test_maintainer_edit_reruns_report_without_non_maintainer_content(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.wait_until_idle()
    tracker.add_reply(issue, REPORTER, format_code_block(OTHER_SCRIPT), {"other.py": OTHER_SCRIPT.encode()})
    tracker.add_reply(issue, MAINTAINER, "> numbers = [9, 9, 9]\n\nWhy these?")
    assert len(harness.list_runs()) == 1
    tracker.edit_post(issue, issue.opening_post, REPORT.replace("[8, 6, 4]", "[1, 1, 1]"))
    assert [run.state for run in harness.list_runs()] == ["cancelled", "queued"]
    assert not was_changed_text_run(harness)


def test_reply_to_frameless_crash_keeps_run_and_fingerprint(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, f"{FRAMELESS_CRASH_TEXT}\n\n{format_code_block()}")
    harness.wait_until_idle()
    original_fingerprint = threads.find_thread_by_url(
        harness.database, tracker.get_issue_url(issue)
    ).fingerprint
    tracker.add_reply(issue, MAINTAINER, "I will look into it next week.")
    assert len(harness.list_runs()) == 1
    assert (
        threads.find_thread_by_url(harness.database, tracker.get_issue_url(issue)).fingerprint
        == original_fingerprint
    )


@pytest.mark.parametrize("kind", ["gitlab", "jira", "discourse"])
def test_maintainer_report_edited_by_non_maintainer_is_not_run(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.wait_until_idle()
    tracker.edit_post(issue, issue.opening_post, OTHER_REPORT, actor=REPORTER)
    assert not was_changed_text_run(harness)


@pytest.mark.parametrize("link", ["gist", "file"])
def test_approval_excludes_later_changes_to_linked_files(start_harness, tracker, foreign_server, link):
    def publish_script(script):
        if link == "gist":
            return tracker.set_gist("abc123", {"repro.py": script})
        return foreign_server.serve_file("/repro.py", script.encode())

    harness = start_harness(attachment_hosts=[*GIST_HOSTS, foreign_server.url])
    issue = tracker.open_issue(REPORTER, f"{CRASH_TEXT}\n\nThe code is at {publish_script(SCRIPT)}")
    assert "The report has not been run yet" in harness.get_only_comment(issue)
    tracker.add_label(issue, MAINTAINER)
    assert harness.read_submitted_files(harness.list_runs()[0])["repro.py"] == SCRIPT.encode()
    tracker.wait_for_clock()
    publish_script(OTHER_SCRIPT)
    tracker.add_reply(issue, REPORTER, "Any news?")
    assert len(harness.list_runs()) == 1
    tracker.add_reply(issue, MAINTAINER, "/crashlab run")
    assert was_changed_text_run(harness)


@pytest.mark.parametrize("setting", [{"run_strangers": True}, {"maintainers": [REPORTER.upper()]}])
def test_trust_settings_run_report_without_approval(start_harness, tracker, setting):
    harness = start_harness(**setting)
    tracker.open_issue(REPORTER, REPORT)
    assert len(harness.list_runs()) == 1


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/crashlab run", "run"),
        ("Thanks.\r\n/Crashlab  Triage.\r\n", "triage"),
        ("```\n/crashlab run\n```", None),
        ("    /crashlab run", None),
        ("`/crashlab run`", None),
        ("Do not say /crashlab run", None),
        ("/crashlab runs", None),
        ("> They wrote\n/crashlab run", None),
        (">>>\n\n/crashlab run\n\n>>>", None),
        ('[quote="sam"]\n\n/crashlab run\n\n[/quote]', None),
        ("{quote}\n/crashlab run\n{quote}", None),
        ("<!--\n/crashlab run\n-->", None),
        ("> It crashes\n\n/crashlab run", "run"),
    ],
)
def test_command_must_be_unquoted_line(text, command):
    assert find_command(text) == command
