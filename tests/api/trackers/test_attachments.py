import pytest

from crashlab.intake.report_parser import read_report
from crashlab.store.trackers import threads
from crashlab_api.trackers.attachments import MAX_ATTACHMENTS, AttachmentCollector
from crashlab_api.trackers.client import TrackerError
from crashlab_api.trackers.conversation import UNKNOWN_PERSON, Post
from tests.api.trackers.fakes.http import FakeResponse
from tests.api.trackers.fakes.tracker import MAINTAINER, REPORTER, TOKEN
from tests.api.trackers.harness import CRASH_TEXT, LOG, SCRIPT, parametrize_trackers
from tests.fixtures.encodings import LEGACY_LOGS


@pytest.fixture
def collect_attachments(provider, tmp_path):
    def collect_from_text(text, raise_on_transient_error=False, **settings):
        provider.settings = provider.settings.model_copy(update=settings)
        collector = AttachmentCollector(provider, tmp_path, raise_on_transient_error)
        collector.collect_from_post(Post("1", UNKNOWN_PERSON, text, 0, 0))
        return [attachment.name for attachment in collector.attachments], " ".join(collector.missing)

    return collect_from_text


def build_redirect(address):
    return FakeResponse(302, headers={"Location": address})


@parametrize_trackers
def test_report_includes_replies_uploads_and_gists(start_harness, tracker, gist_server):
    harness = start_harness(attachment_hosts=["gist.github.com"], gist_api_url=gist_server.url)
    issue = tracker.open_issue(REPORTER, "It dies with onnxruntime 1.19.2.", files={"screen.png": b"\x89PNG"})
    assert harness.get_comments(issue) == []
    tracker.add_reply(issue, REPORTER, "The log:", {"crash.log": LOG.encode()})
    assert "Arithmetic fault" in harness.get_only_comment(issue)
    tracker.add_reply(issue, REPORTER, f"The code: {gist_server.set_gist('abc123', {'repro.py': SCRIPT})}")
    tracker.add_reply(issue, MAINTAINER, "/crashlab run")
    submitted_files = harness.read_submitted_files(harness.list_runs()[0])
    assert submitted_files.keys() == {"thread.md", "crash.log", "repro.py"}
    assert (submitted_files["crash.log"], submitted_files["repro.py"]) == (LOG.encode(), SCRIPT.encode())
    assert not any(TOKEN in str(request.headers) for request in gist_server.requests)


def test_link_to_disallowed_host_is_listed_as_missing(harness, tracker, foreign_server):
    link = foreign_server.serve_file("/repro.py", SCRIPT.encode())
    comment = harness.get_only_comment(
        tracker.open_issue(REPORTER, f"{CRASH_TEXT}\n\nSee [my code]({link}).")
    )
    assert f"- `{link}` was not fetched: crashlab does not fetch from that host" in comment
    assert foreign_server.requests == []


def test_redirect_is_followed_only_to_allowed_host(collect_attachments, tracker, foreign_server):
    link = tracker.serve_file("/repro.py", build_redirect(foreign_server.serve_file("/stored", b"pass")))
    names, missing = collect_attachments(link)
    assert (names, foreign_server.requests) == ([], [])
    assert "the redirect's target host" in missing
    assert collect_attachments(link, attachment_hosts=[foreign_server.url]) == (["repro.py"], "")
    assert (
        "5 or more times"
        in collect_attachments(tracker.serve_file("/loop.py", build_redirect("/loop.py")))[1]
    )


@pytest.mark.parametrize("kind", ["jira"])
def test_redirect_drops_auth_headers(start_harness, tracker, foreign_server):
    harness = start_harness(attachment_hosts=[foreign_server.url])
    with harness.drop_webhooks():
        issue = tracker.open_issue(REPORTER, "It dies.", files={"crash.log": b""})
    tracker.serve_file(
        f"/media/{issue.attachments[0]['id']}",
        build_redirect(foreign_server.serve_file("/log", LOG.encode())),
    )
    tracker.deliver_webhook(*tracker.deliveries[0])
    assert "Arithmetic fault" in harness.get_only_comment(issue)
    assert {request.headers["Authorization"] for request in foreign_server.requests} == {None}


def test_attachments_share_total_size_limit(collect_attachments, tracker, tmp_path):
    sizes = {"a.log": 600, "large.log": 600, "b.log": 400}
    links = [tracker.serve_file(f"/{name}", b"x" * size) for name, size in sizes.items()]
    names, missing = collect_attachments(" ".join(links), attachment_size=1024)
    assert names == ["a.log", "b.log"]
    assert missing == f"`{links[1]}` was not fetched: a report's files may total at most 1 KiB."
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) == 1000


def test_attachment_count_is_limited(collect_attachments, tracker):
    names, missing = collect_attachments(
        " ".join(tracker.serve_file(f"/{index}.log", b"x") for index in range(MAX_ATTACHMENTS + 2))
    )
    assert len(names) == len(tracker.requests) == MAX_ATTACHMENTS
    assert missing.count(f"may have at most {MAX_ATTACHMENTS} files") == 2


def test_web_pages_cross_references_and_log_urls_are_skipped(collect_attachments, tracker):
    page = tracker.serve_file("/help.html", FakeResponse(200, b"<p>", {"Content-Type": "text/html"}))
    ignored_links = (
        f"{tracker.url}/acme/engine/issues/3 {tracker.url}/a.png\n\n```\n{tracker.url}/in-a.log\n```"
    )
    assert collect_attachments(f"{page} {ignored_links}") == (
        [],
        f"`{page}` was not fetched: the URL is a web page.",
    )
    assert [request.path for request in tracker.requests] == ["/help.html"]


def test_transient_download_error_raises_only_when_requested(collect_attachments, tracker):
    link = tracker.serve_file("/crash.log", FakeResponse(503))
    with pytest.raises(TrackerError):
        collect_attachments(link, raise_on_transient_error=True)
    assert "returned 503" in collect_attachments(link)[1]
    assert "returned 404" in collect_attachments(f"{tracker.url}/gone.log", raise_on_transient_error=True)[1]


@pytest.mark.parametrize(("legacy", "utf8"), LEGACY_LOGS)
def test_legacy_encoded_attachment_parses_like_utf8(harness, tracker, legacy, utf8):
    issue = tracker.open_issue(REPORTER, "See the log.", files={"crash.log": legacy.read_bytes()})
    harness.wait_until_idle()
    expected = read_report(utf8.read_text(encoding="utf-8")).signature.message
    assert (
        threads.find_thread_by_url(harness.database, tracker.get_issue_url(issue)).state.signature.message
        == expected
    )
