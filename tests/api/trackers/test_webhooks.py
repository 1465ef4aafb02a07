import base64
import json
import time
from urllib.parse import urlencode

import httpx
import pytest

from crashlab.primitives.errors import InvalidInputError
from crashlab.settings.schema import Settings
from crashlab.settings.trackers import TrackerSettings
from crashlab.store.schema.tracker_tables import threads, webhooks
from crashlab_api.trackers.endpoints import MAX_WEBHOOK_BYTES
from crashlab_api.trackers.providers.registry import create_tracker
from tests.api.trackers.fakes.gitlab import build_signed_headers
from tests.api.trackers.fakes.tracker import MAINTAINER, OTHER_USER, REPORTER, SECRET
from tests.api.trackers.harness import REPORT, parametrize_trackers
from tests.fixtures.servers import wait_until

SIGNING_TOKEN = "whsec_" + base64.b64encode(bytes(range(32))).decode()


def create_undelivered_webhook(harness, author=MAINTAINER):
    with harness.drop_webhooks():
        harness.tracker.open_issue(author, REPORT, days_ago=1)
    return harness.tracker.deliveries[-1]


def create_provider(kind, secret):
    settings = TrackerSettings(kind=kind, api_url="http://127.0.0.1:1", secret=secret, token="unused")
    return create_tracker("upstream", settings)


@parametrize_trackers
def test_invalid_signature_returns_401_and_stores_nothing(harness, tracker):
    event, body = create_undelivered_webhook(harness)
    assert [tracker.deliver_webhook(event, body, secret).status_code for secret in (None, "wrong")] == [
        401,
        401,
    ]
    malformed_headers = dict.fromkeys(tracker.build_webhook_headers(event, body, SECRET), "sha256=é".encode())
    assert (
        httpx.post(tracker.webhook_url, content=body, headers=malformed_headers, trust_env=False).status_code
        == 401
    )
    assert (harness.count_rows(webhooks), harness.count_rows(threads), tracker.requests) == (0, 0, [])


@parametrize_trackers
def test_signature_covers_raw_body_bytes(start_harness, tracker, kind):
    secret = SIGNING_TOKEN if kind == "gitlab" else SECRET
    harness = start_harness(secret=secret)
    event, body = create_undelivered_webhook(harness)
    reformatted_body = json.dumps(json.loads(body), indent=3).encode()
    headers = tracker.build_webhook_headers(event, body, secret)
    assert (
        httpx.post(
            tracker.webhook_url, content=reformatted_body, headers=headers, trust_env=False
        ).status_code
        == 401
    )
    assert tracker.deliver_webhook(event, reformatted_body, secret).json() == {"status": "accepted"}


def test_signature_from_github_documentation_is_accepted():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    github = create_provider("github", "It's a Secret to Everybody")
    assert github.has_valid_signature({"x-hub-signature-256": f"sha256={digest}"}, b"Hello, World!")
    assert not github.has_valid_signature({"x-hub-signature-256": f"sha256={digest}"}, b"Hello, World?")


def test_gitlab_signing_token_rejects_stale_signature_and_plain_token():
    gitlab, now = create_provider("gitlab", SIGNING_TOKEN), int(time.time())
    assert gitlab.has_valid_signature(build_signed_headers(b"{}", SIGNING_TOKEN, now), b"{}")
    assert not gitlab.has_valid_signature(build_signed_headers(b"{}", SIGNING_TOKEN, now - 3600), b"{}")
    assert not gitlab.has_valid_signature({"x-gitlab-token": SIGNING_TOKEN}, b"{}")


@parametrize_trackers
def test_redelivery_is_idempotent(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.finish_run()
    comment = harness.get_only_comment(issue)
    webhook_count = harness.count_rows(webhooks)
    request_count = len(tracker.requests)
    for delivery in tracker.deliveries:
        response = tracker.deliver_webhook(*delivery)
        assert (response.status_code, response.json()) == (200, {"status": "duplicate"})
    assert (harness.get_only_comment(issue), harness.count_rows(webhooks), len(tracker.requests)) == (
        comment,
        webhook_count,
        request_count,
    )
    assert len(harness.list_runs()) == 1


def test_webhook_is_stored_during_outage_and_processed_after_restart(harness, tracker):
    tracker.outage_status = 503
    issue = tracker.open_issue(REPORTER, REPORT, days_ago=1)
    assert harness.count_rows(webhooks) == 1
    harness.close()
    tracker.outage_status = None
    harness.start()
    assert "Arithmetic fault" in harness.get_only_comment(issue)


@parametrize_trackers
def test_irrelevant_signed_webhook_returns_200_and_is_not_stored(start_harness, tracker):
    harness = start_harness(projects=["another"])
    bodies = [
        b'{"zen": "A ping", "ping": "OK"}',
        b"[]",
        b"\xff",
        b'{"issue": 1, "post": 1}',
        create_undelivered_webhook(harness)[1],
    ]
    responses = [tracker.deliver_webhook("opened", body) for body in bodies]
    assert {(response.status_code, response.json()["status"]) for response in responses} == {(200, "ignored")}
    assert harness.count_rows(webhooks) == 0


def test_pull_requests_unknown_trackers_and_oversized_webhooks_are_not_stored(harness, tracker):
    event, body = create_undelivered_webhook(harness)
    payload = json.loads(body)
    payload["issue"]["pull_request"] = {"url": f"{tracker.url}/pulls/1"}
    assert tracker.deliver_webhook(event, json.dumps(payload).encode()).json() == {"status": "ignored"}
    assert tracker.deliver_webhook(event, body, url=f"{harness.api.url}/v1/hooks/other").status_code == 404
    assert tracker.deliver_webhook(event, body + b" " * MAX_WEBHOOK_BYTES).status_code == 413
    assert harness.count_rows(webhooks) == 0


def test_github_form_encoded_payload_is_parsed(harness, tracker):
    event, body = create_undelivered_webhook(harness, REPORTER)
    assert tracker.deliver_webhook(event, urlencode({"payload": body}).encode()).json() == {
        "status": "accepted"
    }
    assert "Arithmetic fault" in harness.get_only_comment(tracker.issues[1])


@parametrize_trackers
def test_hosts_in_payload_are_never_requested(harness, tracker, foreign_server):
    event, body = create_undelivered_webhook(harness, REPORTER)
    tracker.deliver_webhook(event, body.replace(tracker.url.encode(), foreign_server.url.encode()))
    assert "Arithmetic fault" in harness.get_only_comment(tracker.issues[1])
    assert foreign_server.requests == []


def test_webhook_rate_limit_is_per_sender(start_harness, tracker, database_url):
    harness = start_harness(hooks_per_minute=2, database_url=database_url)
    rate_limited_issues = [tracker.open_issue(REPORTER, REPORT) for _ in range(5)]
    other_issue = tracker.open_issue(OTHER_USER, REPORT)
    wait_until(lambda: all(map(tracker.get_bot_comments, [*rate_limited_issues[:2], other_issue])))
    with harness.database.connect() as connection:
        due_times = [
            row.due_at for row in connection.execute(webhooks.select().where(webhooks.c.sender == REPORTER))
        ]
    due_times.sort()
    assert [
        round(later_time - earlier_time) >= 60
        for earlier_time, later_time in zip(due_times, due_times[2:], strict=False)
    ] == [True] * 3
    assert tracker.get_bot_comments(rate_limited_issues[4]) == []


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ('api_url = "api.github.com"', r"api_url.*https://"),
        ('api_url = "https://api.github.com"\ndryrun = true', "dry_run"),
        ('api_url = "https://api.github.com"\nattachment_size = "2GiB"', "attachment_size"),
    ],
)
def test_invalid_setting_error_names_key_without_secrets(tmp_path, monkeypatch, line, expected_message):
    table = f'[trackers.upstream]\nkind = "github"\nsecret = "hidden"\ntoken = "hidden"\n{line}\n'
    (tmp_path / "crashlab.toml").write_text(table)
    monkeypatch.setenv("CRASHLAB_HOME", str(tmp_path))
    with pytest.raises(InvalidInputError, match=expected_message) as raised:
        Settings.load().validate_groups("trackers")
    assert "hidden" not in str(raised.value)
