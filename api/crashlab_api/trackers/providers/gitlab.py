"""GitLab provider.

A thread key has the form `42#12`: the project id, which survives renames, and the issue number.
"""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from crashlab.primitives.errors import InvalidInputError
from crashlab.settings.trackers import TrackerSettings
from crashlab_api.trackers.client import RequestRejectedError
from crashlab_api.trackers.conversation import (
    UNKNOWN_PERSON,
    Conversation,
    LabelEvent,
    Person,
    Post,
    TrackerUpload,
    WebhookEvent,
    format_opening_text,
    format_timestamp,
    parse_timestamp,
)
from crashlab_api.trackers.tracker import Tracker, is_equal_constant_time

_DEVELOPER_ACCESS_LEVEL = 30
_SIGNING_TOKEN_PREFIX = "whsec_"
_MAX_SIGNATURE_AGE_SECONDS = 300
_UPLOAD_PATH = re.compile(r"/uploads/([0-9a-f]{32})/(\w[^\s/\\?#)\"<>]{0,200})")
# Matches the system notes that record an edit. It includes checkbox notes, because GitLab records a text edit that
# also toggles a checkbox only as a checkbox change.
_EDIT_SYSTEM_NOTE = re.compile(
    r"changed (?:the description|title)|marked the (?:checklist item|task)|<\w+>changed title"
)


class GitLab(Tracker):
    redirects_renamed_projects = True
    max_comment_length = 1_000_000
    api_path = "/api/v4"

    def __init__(self, name: str, settings: TrackerSettings) -> None:
        super().__init__(name, settings)
        self._signing_key = None
        if settings.secret.startswith(_SIGNING_TOKEN_PREFIX):
            try:
                self._signing_key = base64.b64decode(
                    settings.secret.removeprefix(_SIGNING_TOKEN_PREFIX), validate=True
                )
            except ValueError:
                raise InvalidInputError(
                    f"trackers.{name}.secret", "the part after whsec_ must be base64"
                ) from None

    def build_auth_headers(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.settings.token}

    def has_valid_signature(self, headers: Mapping[str, str], body: bytes) -> bool:
        """Verify the signature if `secret` is a signing token, and otherwise the legacy plain-token header."""
        if self._signing_key is None:
            return is_equal_constant_time(headers.get("x-gitlab-token", ""), self.settings.secret)
        sent_at = headers.get("webhook-timestamp", "")
        if (
            not re.fullmatch(r"[0-9]{1,12}", sent_at)
            or abs(time.time() - int(sent_at)) > _MAX_SIGNATURE_AGE_SECONDS
        ):
            return False
        signed_content = f"{headers.get('webhook-id', '')}.{sent_at}.".encode() + body
        expected = base64.b64encode(hmac.digest(self._signing_key, signed_content, hashlib.sha256)).decode()
        return any(
            is_equal_constant_time(signature, f"v1,{expected}")
            for signature in headers.get("webhook-signature", "").split()
        )

    def parse_event(self, payload: Any) -> WebhookEvent | None:
        is_note, subject = payload.get("object_kind") == "note", payload.get("object_attributes")
        if not ("issue" in payload if is_note else payload.get("object_kind") in ("issue", "work_item")):
            return None
        issue, project, user = payload["issue"] if is_note else subject, payload["project"], payload["user"]
        key, sender = f"{int(project['id'])}#{int(issue['iid'])}", _parse_person(user)
        author = (
            sender
            if str(issue.get("author_id")) == sender.id
            else Person("", str(issue.get("author_id", "")))
        )
        url = issue.get("url") or f"{project['web_url']}/-/issues/{issue['iid']}"
        snapshot = self._parse_conversation(
            key, issue, author, url, [label["title"] for label in issue.get("labels") or ()]
        )
        labels = payload.get("changes", {}).get("labels", {})
        before, after = (
            [label["title"] for label in labels.get(version) or ()] for version in ("previous", "current")
        )
        if is_note and subject.get("action", "create") == "create":
            snapshot = replace(
                snapshot, replies=(_parse_post(key, {**subject, "author": user, "body": subject["note"]}),)
            )
        elif self._has_label(after) and not self._has_label(before):
            snapshot = replace(
                snapshot,
                has_approval_label=True,
                label_event=LabelEvent(sender, parse_timestamp(issue["updated_at"])),
            )
        return WebhookEvent(
            key, snapshot.project, sender.name, snapshot, project.get("path_with_namespace", "")
        )

    def list_changed_threads(self, project: str, since: float | None) -> Iterator[str]:
        time_filter = {"updated_after": format_timestamp(since)} if since else {}
        path = f"/projects/{quote(project, safe='')}/issues"
        for issue in self.client.iterate_pages(path, scope="all", sort="asc", **time_filter):
            yield f"{issue['project_id']}#{issue['iid']}"

    def fetch_conversation(self, key: str, include_history: bool = True) -> Conversation:
        issue = self.client.get_json(_build_issue_path(key))
        conversation = self._parse_conversation(
            key, issue, _parse_person(issue["author"]), issue["web_url"], issue.get("labels", [])
        )
        notes = self._fetch_notes(key)
        edits = [note for note in notes if note.get("system") and _EDIT_SYSTEM_NOTE.match(note["body"])]
        opening_post = replace(
            conversation.opening_post,
            changed_at=max(parse_timestamp(item["created_at"]) for item in [issue, *edits]),
            editors=tuple(_parse_person(note["author"]) for note in edits),
        )
        label_event = (
            self._fetch_label_event(key) if include_history and conversation.has_approval_label else None
        )
        return replace(
            conversation,
            opening_post=opening_post,
            replies=tuple(_parse_replies(key, notes)),
            label_event=label_event,
        )

    def fetch_replies(self, key: str) -> list[Post]:
        return _parse_replies(key, self._fetch_notes(key))

    def has_maintainer_rights(self, key: str, person: Person) -> bool:
        member = self.client.get_json(
            f"/projects/{key.partition('#')[0]}/members/all/{quote(person.id, safe='')}"
        )
        return bool(member["access_level"] >= _DEVELOPER_ACCESS_LEVEL)

    def check_public_visibility(self, key: str) -> bool:
        # An anonymous request accounts for project visibility, issue access level and confidentiality.
        return (
            self.client.request_json("GET", _build_issue_path(key), is_anonymous=True).get("confidential")
            is False
        )

    def create_comment(self, key: str, body: Any) -> str:
        return str(self.client.request_json("POST", f"{_build_issue_path(key)}/notes", {"body": body})["id"])

    def update_comment(self, key: str, comment_id: str, body: Any) -> None:
        self.client.request_json("PUT", f"{_build_issue_path(key)}/notes/{comment_id}", {"body": body})

    def _fetch_notes(self, key: str) -> list[Any]:
        return list(
            self.client.iterate_pages(f"{_build_issue_path(key)}/notes", sort="asc", order_by="created_at")
        )

    def _has_label(self, labels: list[str]) -> bool:
        return self.settings.label.lower() in map(str.lower, labels)

    def _fetch_label_event(self, key: str) -> LabelEvent | None:
        latest_event = None
        with suppress(RequestRejectedError):
            for event in self.client.iterate_pages(f"{_build_issue_path(key)}/resource_label_events"):
                if (
                    event["action"] == "add"
                    and event.get("label")
                    and self._has_label([event["label"]["name"]])
                ):
                    latest_event = LabelEvent(
                        _parse_person(event["user"]), parse_timestamp(event["created_at"])
                    )
        return latest_event

    def _parse_conversation(
        self, key: str, issue: Any, author: Person, url: str, labels: list[str]
    ) -> Conversation:
        text = format_opening_text(issue["title"], issue.get("description"))
        opening_post = Post(
            "issue",
            author,
            text,
            parse_timestamp(issue["created_at"]),
            None,
            uploads=_find_uploads(key, text),
        )
        is_closed, has_approval_label = issue.get("state") == "closed", self._has_label(labels)
        project, is_restricted = key.partition("#")[0], issue.get("confidential") is not False
        return Conversation(
            project,
            url,
            issue["title"],
            is_closed,
            opening_post,
            is_restricted=is_restricted,
            has_approval_label=has_approval_label,
        )


def _build_issue_path(key: str) -> str:
    return "/projects/" + key.replace("#", "/issues/")


def _parse_person(user: Any) -> Person:
    return Person(user["username"], str(user.get("id", ""))) if user else UNKNOWN_PERSON


def _find_uploads(key: str, text: str) -> tuple[TrackerUpload, ...]:
    uploads_path = f"/projects/{key.partition('#')[0]}/uploads"
    named_matches = (
        (upload_match, unquote(upload_match[2]).replace("/", "_"))
        for upload_match in _UPLOAD_PATH.finditer(text)
    )
    return tuple(
        TrackerUpload(name, f"{uploads_path}/{upload_match[1]}/{quote(name)}", upload_match[0])
        for upload_match, name in named_matches
    )


def _parse_replies(key: str, notes: list[Any]) -> list[Post]:
    return [_parse_post(key, note) for note in notes if not note.get("system")]


def _parse_post(key: str, note: Any) -> Post:
    times = parse_timestamp(note["created_at"]), parse_timestamp(note["updated_at"])
    is_internal = bool(note.get("internal") or note.get("confidential"))
    uploads = _find_uploads(key, note["body"])
    return Post(
        str(note["id"]),
        _parse_person(note["author"]),
        note["body"],
        *times,
        uploads=uploads,
        is_internal=is_internal,
    )
