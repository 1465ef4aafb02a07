"""Jira Cloud provider. A thread key is the issue key, such as `DL-12`."""

import base64
import math
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crashlab.rendering.markup import Comment
from crashlab_api.trackers.client import PAGE_SIZE
from crashlab_api.trackers.conversation import (
    UNKNOWN_PERSON,
    Conversation,
    LabelEvent,
    Person,
    Post,
    TrackerUpload,
    WebhookEvent,
    format_opening_text,
    parse_timestamp,
)
from crashlab_api.trackers.providers import adf
from crashlab_api.trackers.tracker import Tracker

_ISSUE_KEY = re.compile(r"([A-Z][A-Z0-9_]{0,99})-[0-9]{1,12}")
_TEXT_FIELDS = ("summary", "description", "environment")
_FIELDS = ",".join((*_TEXT_FIELDS, "creator", "created", "labels", "status", "attachment", "security"))


class Jira(Tracker):
    max_comment_length = 32_767
    signature_header = "x-hub-signature"
    attachment_hosts = ("https://api.media.atlassian.com",)
    api_path = "/rest/api/3"

    def build_auth_headers(self) -> dict[str, str]:
        user_and_token = ":".join(filter(None, (self.settings.user, self.settings.token)))
        basic_header = f"Basic {base64.b64encode(user_and_token.encode()).decode()}"
        return {"Authorization": basic_header if ":" in user_and_token else f"Bearer {user_and_token}"}

    def parse_event(self, payload: Any) -> WebhookEvent | None:
        if not (key_match := _ISSUE_KEY.fullmatch(payload.get("issue", {}).get("key", ""))):
            return None
        comment = payload.get("comment")
        sender = _parse_person(
            comment.get("updateAuthor") or comment.get("author") if comment else payload.get("user")
        )
        # The payload of a comment webhook contains only a few of the issue's fields.
        is_new = payload.get("webhookEvent") == "jira:issue_created"
        return WebhookEvent(
            key_match[0],
            key_match[1],
            sender.name,
            self._parse_conversation(payload["issue"]) if is_new else None,
        )

    def list_changed_threads(self, project: str, since: float | None) -> Iterator[str]:
        # Use a relative time, because Jira interprets an absolute date in the account's time zone.
        time_filter = f' AND updated >= "-{math.ceil((time.time() - since) / 60)}m"' if since else ""
        query = {"jql": f'project = "{project}"{time_filter} ORDER BY created ASC', "fields": "key"}
        while True:
            page = self.client.get_json("/search/jql", maxResults=PAGE_SIZE, **query)
            yield from (issue["key"] for issue in page["issues"])
            if not page.get("nextPageToken") or not page["issues"]:
                return
            query["nextPageToken"] = page["nextPageToken"]

    def fetch_conversation(self, key: str, include_history: bool = True) -> Conversation:
        issue = self.client.get_json(f"/issue/{key}", fields=_FIELDS)
        comments = self.fetch_replies(key)
        # Jira does not link an attachment to a comment, so it is internal if its author has any internal comment.
        internal_authors = {post.author for post in comments if post.is_internal}
        files = [
            _parse_attachment(attachment, internal_authors)
            for attachment in issue["fields"].get("attachment") or ()
        ]
        replies = sorted([*comments, *files], key=lambda post: post.created_at)
        conversation = replace(self._parse_conversation(issue), replies=tuple(replies))
        return self._add_history(key, conversation) if include_history else conversation

    def fetch_replies(self, key: str) -> list[Post]:
        return [
            _parse_post(comment) for comment in self._fetch_all_pages(f"/issue/{key}/comment", "comments")
        ]

    def has_maintainer_rights(self, key: str, person: Person) -> bool:
        groups = {
            group["name"].lower() for group in self.client.get_json("/user/groups", accountId=person.name)
        }
        return not groups.isdisjoint(map(str.lower, self.settings.maintainer_groups))

    def check_public_visibility(self, key: str) -> bool:
        issue = self.client.request_json(
            "GET", f"/issue/{key}", query={"fields": "security"}, is_anonymous=True
        )
        return issue["key"] == key and not issue.get("fields", {}).get("security")

    def render_comment(self, comment: Comment, marker: str) -> Any:
        return adf.build_document(comment, marker)

    def create_comment(self, key: str, body: Any) -> str:
        return str(self.client.request_json("POST", f"/issue/{key}/comment", {"body": body})["id"])

    def update_comment(self, key: str, comment_id: str, body: Any) -> None:
        self.client.request_json("PUT", f"/issue/{key}/comment/{comment_id}", {"body": body})

    def _fetch_all_pages(self, path: str, field: str) -> list[Any]:
        items: list[Any] = []
        while True:
            page = self.client.get_json(path, startAt=len(items), maxResults=PAGE_SIZE)
            items += page[field]
            if not page[field] or len(items) >= page.get("total", 0):
                return items

    def _has_label(self, labels: str | None) -> bool:
        return self.settings.label.lower() in (labels or "").lower().split()

    def _adds_label(self, change_item: Any) -> bool:
        return self._has_label(change_item["toString"]) and not self._has_label(change_item["fromString"])

    def _parse_conversation(self, issue: Any) -> Conversation:
        key, fields = issue["key"], issue["fields"]
        body = "\n\n".join(adf.to_markdown(fields.get(name)) for name in _TEXT_FIELDS[1:])
        # Use `creator`, because `reporter` can be set to any user.
        author = _parse_person(fields.get("creator"))
        text = format_opening_text(fields["summary"], body)
        return Conversation(
            project=key.rpartition("-")[0],
            url=f"{self.settings.web_url or self.site_url}/browse/{key}",
            title=fields["summary"],
            is_closed=(fields.get("status") or {}).get("statusCategory", {}).get("key") == "done",
            opening_post=Post("issue", author, text, parse_timestamp(fields["created"]), None),
            is_restricted=bool(fields.get("security")),
            has_approval_label=self._has_label(" ".join(fields.get("labels") or ())),
        )

    def _add_history(self, key: str, conversation: Conversation) -> Conversation:
        opening_post = replace(conversation.opening_post, changed_at=conversation.opening_post.created_at)
        label_event = None
        changes = sorted(
            self._fetch_all_pages(f"/issue/{key}/changelog", "values"),
            key=lambda entry: parse_timestamp(entry["created"]),
        )
        for change in changes:
            actor, timestamp = _parse_person(change.get("author")), parse_timestamp(change["created"])
            for item in change["items"]:
                field = item["field"].lower()
                if field in _TEXT_FIELDS:
                    opening_post = replace(
                        opening_post, changed_at=timestamp, editors=(*opening_post.editors, actor)
                    )
                elif field == "labels" and self._adds_label(item):
                    label_event = LabelEvent(actor, timestamp)
        return replace(
            conversation,
            opening_post=opening_post,
            label_event=label_event if conversation.has_approval_label else None,
        )


def _parse_person(user: Any) -> Person:
    return Person(user["accountId"]) if user else UNKNOWN_PERSON


def _parse_post(comment: Any) -> Post:
    return Post(
        str(comment["id"]),
        _parse_person(comment.get("author")),
        adf.to_markdown(comment.get("body")),
        parse_timestamp(comment["created"]),
        parse_timestamp(comment["updated"]),
        editors=(_parse_person(comment.get("updateAuthor") or comment.get("author")),),
        is_internal=bool(comment.get("visibility")) or comment.get("jsdPublic") is False,
    )


def _parse_attachment(attachment: Any, internal_authors: set[Person]) -> Post:
    author = _parse_person(attachment.get("author"))
    timestamp = parse_timestamp(attachment["created"])
    attachment_id = int(attachment["id"])
    upload = TrackerUpload(attachment["filename"], f"/attachment/content/{attachment_id}")
    return Post(
        f"attachment {attachment_id}",
        author,
        "",
        timestamp,
        timestamp,
        uploads=(upload,),
        is_internal=author in internal_authors,
    )
