"""Fake of GitLab's webhooks and REST API."""

import base64
import hmac
import time
import uuid

from tests.api.trackers.fakes.http import FakeResponse, route
from tests.api.trackers.fakes.tracker import (
    MAINTAINER,
    TOKEN,
    USERS,
    FakePost,
    FakeTracker,
    format_timestamp,
    paginate_items,
    parse_timestamp,
)

PROJECT_PATH = "/api/v4/projects/(?:42|acme/engine)"
ISSUE_PATH = rf"{PROJECT_PATH}/issues/(\d+)"
API_TIME_FORMAT, WEBHOOK_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S UTC"
LABEL = {"id": 206, "title": "crashlab", "color": "#eeeeee", "project_id": 42, "type": "ProjectLabel"}
GUEST_ACCESS_LEVEL, DEVELOPER_ACCESS_LEVEL = 10, 30


def serialize_user(name):
    return {"id": USERS.index(name) + 1, "username": name, "name": name.title()}


def build_signed_headers(body, signing_token, timestamp):
    identifier, key = str(uuid.uuid4()), base64.b64decode(signing_token.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{identifier}.{timestamp}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": identifier, "webhook-timestamp": str(timestamp), "webhook-signature": signature}


class FakeGitLab(FakeTracker):
    kind, project, api_path = "gitlab", "acme/engine", "/api/v4"

    def __init__(self):
        super().__init__()
        self._uploads = {}

    def get_issue_url(self, issue):
        return f"{self.url}/acme/engine/-/issues/{issue.number}"

    def is_authenticated(self, request):
        return request.headers["PRIVATE-TOKEN"] == TOKEN

    def build_webhook_headers(self, event, body, secret):
        event_header = {"X-Gitlab-Event": "Note Hook" if event.startswith("repl") else "Issue Hook"}
        if secret.startswith("whsec_"):
            return {**event_header, **build_signed_headers(body, secret, int(time.time()))}
        return {**event_header, "X-Gitlab-Token": secret}

    def build_webhook_payload(self, event, issue, actor, post):
        labels = [LABEL] if issue.label_change else []
        attributes = {
            **self._serialize_common_fields(issue, WEBHOOK_TIME_FORMAT),
            "author_id": serialize_user(issue.opening_post.author)["id"],
            "url": self.get_issue_url(issue),
            "labels": labels,
        }
        project = {"id": 42, "path_with_namespace": self.project, "web_url": f"{self.url}/acme/engine"}
        kind = "issue" if post is issue.opening_post else "note"
        common_fields = {
            "object_kind": kind,
            "event_type": kind,
            "user": serialize_user(actor),
            "project": project,
        }
        if kind == "issue":
            changes = {"labels": {"previous": [], "current": labels}} if event == "labelled" else {}
            action = "open" if event == "opened" else "update"
            return {
                **common_fields,
                "object_attributes": {**attributes, "action": action},
                "changes": changes,
            }
        note = {
            "id": post.id,
            "note": post.text,
            "noteable_type": "Issue",
            "system": False,
            "author_id": serialize_user(post.author)["id"],
            "internal": post.is_internal,
            "created_at": format_timestamp(post.timestamp, WEBHOOK_TIME_FORMAT),
            "updated_at": format_timestamp(post.changed_at, WEBHOOK_TIME_FORMAT),
            "action": "create" if event == "replied" else "update",
        }
        return {**common_fields, "project_id": 42, "object_attributes": note, "issue": attributes}

    def store_upload(self, issue, post, number, name, content):
        self._uploads[f"{number:032x}/{name}"] = content
        return f"[{name}](/uploads/{number:032x}/{name})"

    @route("GET", f"{PROJECT_PATH}/uploads/(.+)")
    def download_upload(self, request, path):
        return (
            self._uploads[path]
            if self.is_authenticated(request)
            else FakeResponse(401, {"message": "401 Unauthorized"})
        )

    @route("GET", f"{PROJECT_PATH}/issues")
    def list_issues(self, request):
        since = parse_timestamp(request.get_parameter("updated_after"))
        return paginate_items(
            request,
            [
                self._serialize_issue(candidate)
                for candidate in self.issues.values()
                if candidate.updated_at >= since
            ],
        )

    @route("GET", ISSUE_PATH)
    def get_issue(self, request, number):
        return self._serialize_issue(self.find_issue(request, number))

    @route("GET", f"{ISSUE_PATH}/notes")
    def list_notes(self, request, number):
        issue = self.find_issue(request, number)
        edits = [
            FakePost(edit.timestamp, edit.actor, "changed the description", edit.timestamp)
            for edit in issue.opening_post.edits
        ]
        notes = [
            *map(self._serialize_note, issue.replies),
            *({**self._serialize_note(edit), "system": True} for edit in edits),
        ]
        notes.sort(key=lambda note: note["created_at"], reverse=request.get_parameter("sort") != "asc")
        return paginate_items(request, notes)

    @route("GET", f"{ISSUE_PATH}/resource_label_events")
    def list_label_events(self, request, number):
        if not (label_change := self.find_issue(request, number).label_change):
            return []
        event = {"id": 1, "action": "add", "resource_type": "Issue", "label": {"id": 206, "name": "crashlab"}}
        return [
            {
                **event,
                "user": serialize_user(label_change.actor),
                "created_at": format_timestamp(label_change.timestamp, API_TIME_FORMAT),
            }
        ]

    @route("GET", rf"{PROJECT_PATH}/members/all/(\d+)")
    def get_member(self, request, number):
        name = USERS[int(number) - 1]
        return {
            **serialize_user(name),
            "access_level": DEVELOPER_ACCESS_LEVEL if name == MAINTAINER else GUEST_ACCESS_LEVEL,
        }

    @route("POST", f"{ISSUE_PATH}/notes")
    def create_note(self, request, number):
        return self.add_comment(request, number, request.json["body"], self._serialize_note)

    @route("PUT", rf"{ISSUE_PATH}/notes/(\d+)")
    def update_note(self, request, _, note_id):
        return self.change_comment(request, note_id, request.json["body"], self._serialize_note)

    def _serialize_common_fields(self, issue, time_format):
        return {
            "id": issue.opening_post.id,
            "iid": issue.number,
            "project_id": 42,
            "confidential": issue.is_private,
            "title": issue.title,
            "description": issue.opening_post.text,
            "created_at": format_timestamp(issue.opening_post.timestamp, time_format),
            "updated_at": format_timestamp(issue.updated_at, time_format),
            "state": "closed" if issue.is_closed else "opened",
        }

    def _serialize_issue(self, issue):
        return {
            **self._serialize_common_fields(issue, API_TIME_FORMAT),
            "author": serialize_user(issue.opening_post.author),
            "web_url": self.get_issue_url(issue),
            "labels": ["crashlab"] if issue.label_change else [],
        }

    def _serialize_note(self, post):
        return {
            "id": post.id,
            "body": post.text,
            "author": serialize_user(post.author),
            "noteable_type": "Issue",
            "system": False,
            "internal": post.is_internal,
            "confidential": post.is_internal,
            "created_at": format_timestamp(post.timestamp, API_TIME_FORMAT),
            "updated_at": format_timestamp(post.changed_at, API_TIME_FORMAT),
        }
