"""Base of the fake trackers: issue state, user actions, webhook delivery and fault injection."""

import hashlib
import hmac
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

import httpx

from tests.api.trackers.fakes.http import DROP_CONNECTION, FakeHttpError, FakeResponse, LocalServer

SECRET, TOKEN = "the-webhooks-test-secret", "the-trackers-test-token"
MAINTAINER, REPORTER, OTHER_USER, BOT = USERS = ("maria", "sam", "bea", "crashlab-bot")


@dataclass
class FakeChange:
    actor: str
    timestamp: int


@dataclass
class FakePost:
    id: int
    author: str
    # Markdown, or an ADF document for a comment that the bot posted to Jira.
    text: object
    timestamp: int
    is_internal: bool = False
    edits: list = field(default_factory=list)

    @property
    def changed_at(self):
        return self.edits[-1].timestamp if self.edits else self.timestamp


@dataclass
class FakeIssue:
    number: int
    title: str
    opening_post: FakePost
    is_private: bool = False
    is_closed: bool = False
    label_change: FakeChange | None = None
    replies: list = field(default_factory=list)
    attachments: list = field(default_factory=list)

    @property
    def updated_at(self):
        times = [post.changed_at for post in (self.opening_post, *self.replies)]
        return max([*times, self.label_change.timestamp if self.label_change else 0])


def format_timestamp(seconds, time_format="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(seconds, UTC).strftime(time_format)


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp() if text else 0


def paginate_items(request, items):
    size = int(request.get_parameter("per_page", 20))
    return items[(int(request.get_parameter("page", 1)) - 1) * size :][:size]


def compute_hex_signature(body, secret):
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


class FakeTracker(LocalServer):
    """Subclasses supply the provider's routes, `build_webhook_payload` and `build_webhook_headers`."""

    api_path = ""

    def __init__(self):
        super().__init__()
        self.issues, self.deliveries = {}, []
        # Webhooks are delivered to this URL, and dropped while it is None.
        self.webhook_url = None
        # The faults to inject into the next writes, and the status of every response during an outage.
        self.faults, self.outage_status = [], None
        # Whether the whole project is hidden from anonymous users.
        self.is_private = False
        self.writes, self.retry_after = [], 1
        self._ids, self._clock = count(1000), 0

    def get_settings(self):
        return {"kind": self.kind, "api_url": self.url + self.api_path, "secret": SECRET, "token": TOKEN}

    def advance_clock(self):
        """Return a new timestamp in whole seconds, as trackers use. No two events get the same one."""
        self._clock = max(self._clock, int(time.time())) + 1
        return self._clock

    def wait_for_clock(self):
        """Sleep until real time reaches the fake clock, which rapid events move ahead."""
        time.sleep(max(0, self._clock - time.time()))

    def open_issue(self, author, text, title="It crashes", files=None, days_ago=0, **state):
        post = FakePost(next(self._ids), author, text, self.advance_clock() - days_ago * 86400)
        issue = self.issues[len(self.issues) + 1] = FakeIssue(len(self.issues) + 1, title, post, **state)
        self._attach_files(issue, post, files)
        self.emit_event("opened", issue, author, post)
        return issue

    def add_reply(self, issue, author, text, files=None, is_internal=False):
        post = FakePost(next(self._ids), author, text, self.advance_clock(), is_internal)
        self._attach_files(issue, post, files)
        issue.replies.append(post)
        self.emit_event("replied", issue, author, post)
        return post

    def edit_post(self, issue, post, text, actor=None):
        post.text = text
        post.edits.append(FakeChange(actor or post.author, self.advance_clock()))
        self.emit_event(
            "edited" if post is issue.opening_post else "reply edited", issue, actor or post.author, post
        )

    def add_label(self, issue, actor):
        issue.label_change = FakeChange(actor, self.advance_clock())
        self.emit_event("labelled", issue, actor, issue.opening_post)

    def get_bot_comments(self, issue):
        """Return crashlab's comments on `issue` as Markdown."""
        return [self.to_markdown(post.text) for post in issue.replies if post.author == BOT]

    def to_markdown(self, body):
        return body

    def emit_event(self, event, issue, actor, post):
        body = json.dumps(self.build_webhook_payload(event, issue, actor, post)).encode()
        self.deliveries.append((event, body))
        if self.webhook_url:
            self.deliver_webhook(event, body).raise_for_status()

    def deliver_webhook(self, event, body, secret=SECRET, url=None):
        headers = {
            "Content-Type": "application/json",
            **(self.build_webhook_headers(event, body, secret) if secret else {}),
        }
        return httpx.post(
            url or self.webhook_url, content=body, headers=headers, timeout=120, trust_env=False, verify=False
        )

    def handle_request(self, request):
        return (
            FakeResponse(self.outage_status, {"message": "Unavailable"})
            if self.outage_status
            else super().handle_request(request)
        )

    def find_issue(self, request, number):
        issue = self.issues.get(int(number))
        if not issue or ((self.is_private or issue.is_private) and not self.is_authenticated(request)):
            raise FakeHttpError(404, {"message": "Not Found"})
        return issue

    def add_comment(self, request, number, body, serialize):
        issue = self.find_issue(request, number)
        return self._apply_write(
            request, lambda: FakeResponse(201, serialize(self.add_reply(issue, BOT, body)))
        )

    def change_comment(self, request, comment_id, body, serialize):
        replies = {post.id: (issue, post) for issue in self.issues.values() for post in issue.replies}
        if int(comment_id) not in replies:
            return FakeResponse(404, {"message": "Not Found"})
        issue, post = replies[int(comment_id)]
        return self._apply_write(request, lambda: self.edit_post(issue, post, body, BOT) or serialize(post))

    def _apply_write(self, request, write):
        if not self.is_authenticated(request):
            return FakeResponse(401, {"message": "Unauthorized"})
        fault = self.faults.pop(0) if self.faults else None
        self.writes.append((fault, time.time()))
        if fault == "429":
            return FakeResponse(429, {"message": "Too Many Requests"}, {"Retry-After": str(self.retry_after)})
        response = None if fault in ("500", "dropped request") else write()
        if fault:
            return (
                DROP_CONNECTION
                if fault.startswith("dropped")
                else FakeResponse(500, {"message": "Server Error"})
            )
        return response

    def _attach_files(self, issue, post, files):
        for name, content in (files or {}).items():
            post.text += "\n\n" + self.store_upload(issue, post, next(self._ids), name, content)
