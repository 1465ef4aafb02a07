"""Fake of Jira Cloud's webhooks, which use wiki markup, and of version 3 of its REST API, which uses ADF."""

import base64
import re
import time
import uuid

from tests.api.trackers.fakes.http import FakeHttpError, FakeResponse, route
from tests.api.trackers.fakes.tracker import (
    MAINTAINER,
    TOKEN,
    FakeTracker,
    compute_hex_signature,
    format_timestamp,
)

API_PATH = "/rest/api/3"
ISSUE_PATH = rf"{API_PATH}/issue/ENG-(\d+)"
EMAIL = "bot@example.com"
EVENTS = {"opened": "jira:issue_created", "replied": "comment_created", "reply edited": "comment_updated"}
# Jira may return fewer items than `maxResults`.
PAGE_SIZE = 50
CODE_FENCE = re.compile(r"```\w*\n(.*?)\n?```", re.DOTALL)


def format_date(seconds):
    return format_timestamp(seconds, "%Y-%m-%dT%H:%M:%S.000+0000")


def serialize_account(name):
    return {"accountId": f"712020:{name}", "displayName": name.title(), "accountType": "atlassian"}


def build_document(text):
    if isinstance(text, dict):
        return text
    content = []
    for index, part in enumerate(CODE_FENCE.split(text)):
        for paragraph in [part] if index % 2 else filter(None, map(str.strip, part.split("\n\n"))):
            kind = "codeBlock" if index % 2 else "paragraph"
            node = {"type": kind, "content": [{"type": "text", "text": paragraph.removeprefix("> ")}]}
            content.append({"type": "blockquote", "content": [node]} if paragraph.startswith("> ") else node)
    return {"version": 1, "type": "doc", "content": content}


def flatten_nodes(node):
    return [node, *(descendant for child in node.get("content", ()) for descendant in flatten_nodes(child))]


def is_valid_document(body):
    """Apply Jira's validation: no plain string, no empty text node, and no mark on code other than a link."""
    if not isinstance(body, dict) or (body.get("type"), body.get("version")) != ("doc", 1):
        return False
    texts = [node for node in flatten_nodes(body) if node["type"] == "text"]
    marks = [{mark["type"] for mark in node.get("marks", ())} for node in texts]
    return all(node["text"] for node in texts) and all(
        mark_types <= {"code", "link"} for mark_types in marks if "code" in mark_types
    )


class FakeJira(FakeTracker):
    kind, project = "jira", "ENG"

    def get_settings(self):
        return {**super().get_settings(), "user": EMAIL}

    def get_issue_url(self, issue):
        return f"{self.url}/browse/ENG-{issue.number}"

    def to_markdown(self, body):
        """Convert the ADF `body` to Markdown, so that tests can use the same assertions for every tracker."""
        text = "".join(map(self.to_markdown, body.get("content", ()))) or body.get("text", "")
        for mark in body.get("marks", ()):
            mark_formats = {"code": "`{}`", "strong": "**{}**", "link": "[{}]({href})"}
            text = mark_formats.get(mark["type"], "{}").format(text, **mark.get("attrs", {}))
        return text + "\n" * (body["type"] == "paragraph")

    def is_authenticated(self, request):
        return (
            request.headers["Authorization"]
            == "Basic " + base64.b64encode(f"{EMAIL}:{TOKEN}".encode()).decode()
        )

    def build_webhook_headers(self, event, body, secret):
        return {
            "X-Atlassian-Webhook-Identifier": str(uuid.uuid4()),
            "X-Hub-Signature": compute_hex_signature(body, secret),
        }

    def build_webhook_payload(self, event, issue, actor, post):
        common_fields = {
            "timestamp": self._clock * 1000,
            "webhookEvent": EVENTS.get(event, "jira:issue_updated"),
        }
        wiki_text = CODE_FENCE.sub(r"{code}\n\1\n{code}", self._to_plain_text(post.text))
        issue_json = self._serialize_issue(issue)
        if post is issue.opening_post:
            issue_json["fields"]["description"] = wiki_text
            return {**common_fields, "user": serialize_account(actor), "issue": issue_json}
        issue_json["fields"] = {name: issue_json["fields"][name] for name in ("summary", "project", "status")}
        return {
            **common_fields,
            "comment": {**self._serialize_comment(post), "body": wiki_text},
            "issue": issue_json,
        }

    def store_upload(self, issue, post, number, name, content):
        metadata = {
            "id": str(number),
            "filename": name,
            "size": len(content),
            "created": format_date(post.timestamp),
        }
        issue.attachments.append({**metadata, "author": serialize_account(post.author)})
        self.serve_file(f"/media/{number}", content)
        return ""

    @route("GET", rf"{API_PATH}/attachment/content/(\d+)")
    def download_attachment(self, request, number):
        redirect = FakeResponse(303, headers={"Location": f"{self.url}/media/{number}"})
        return (
            redirect
            if self.is_authenticated(request)
            else FakeResponse(403, {"errorMessages": ["No permission"]})
        )

    @route("GET", f"{API_PATH}/search/jql")
    def search_issues(self, request):
        jql_match = re.fullmatch(
            r'project = "ENG"(?: AND updated >= "-(\d+)m")? ORDER BY .+', request.get_parameter("jql")
        )
        if not jql_match:
            return FakeResponse(400, {"errorMessages": ["Error in the JQL Query"]})
        since = time.time() - 60 * int(jql_match[1]) if jql_match[1] else 0
        keys = [{"key": f"ENG-{entry.number}"} for entry in self.issues.values() if entry.updated_at >= since]
        start = int(request.get_parameter("nextPageToken", 0))
        pagination = {"nextPageToken": str(start + PAGE_SIZE)} if keys[start + PAGE_SIZE :] else {}
        return {"issues": keys[start:][:PAGE_SIZE], "isLast": not pagination, **pagination}

    @route("GET", ISSUE_PATH)
    def get_issue(self, request, number):
        return self._serialize_issue(self.find_issue(request, number))

    @route("GET", f"{ISSUE_PATH}/comment")
    def list_comments(self, request, number):
        return self._paginate_items(
            request, "comments", [*map(self._serialize_comment, self.find_issue(request, number).replies)]
        )

    @route("GET", f"{ISSUE_PATH}/changelog")
    def get_changelog(self, request, number):
        issue = self.find_issue(request, number)
        changes = [(edit, {"field": "description"}) for edit in issue.opening_post.edits]
        if issue.label_change:
            changes.append(
                (issue.label_change, {"field": "labels", "fromString": "", "toString": "crashlab"})
            )
        values = [
            {
                "author": serialize_account(entry.actor),
                "created": format_date(entry.timestamp),
                "items": [item],
            }
            for entry, item in changes
        ]
        return self._paginate_items(request, "values", values)

    @route("GET", f"{API_PATH}/user/groups")
    def list_groups(self, request):
        is_maintainer = request.get_parameter("accountId") == serialize_account(MAINTAINER)["accountId"]
        return [{"name": "jira-users-acme"}, *[{"name": "administrators"}] * is_maintainer]

    @route("POST", f"{ISSUE_PATH}/comment")
    def create_comment(self, request, number):
        return self.add_comment(request, number, self._validate_body(request), self._serialize_comment)

    @route("PUT", rf"{ISSUE_PATH}/comment/(\d+)")
    def update_comment(self, request, _, comment_id):
        return self.change_comment(request, comment_id, self._validate_body(request), self._serialize_comment)

    def _validate_body(self, request):
        if not is_valid_document(request.json["body"]):
            raise FakeHttpError(400, {"errors": {"comment": "Comment body is not valid!"}})
        return request.json["body"]

    def _to_plain_text(self, text):
        return self.to_markdown(text) if isinstance(text, dict) else text

    def _paginate_items(self, request, name, items):
        start = int(request.get_parameter("startAt", 0))
        return {
            "startAt": start,
            "maxResults": PAGE_SIZE,
            "total": len(items),
            name: items[start:][:PAGE_SIZE],
        }

    def _serialize_issue(self, issue):
        post = issue.opening_post
        fields = {
            "summary": issue.title,
            "description": build_document(post.text),
            "environment": None,
            "creator": serialize_account(post.author),
            "reporter": serialize_account(post.author),
            "created": format_date(post.timestamp),
            "project": {"key": "ENG"},
            "attachment": issue.attachments,
            "labels": ["crashlab"] if issue.label_change else [],
            "status": {"statusCategory": {"key": "done" if issue.is_closed else "new"}},
            "security": {"name": "Staff"} if issue.is_private else None,
        }
        return {"id": str(post.id), "key": f"ENG-{issue.number}", "fields": fields}

    def _serialize_comment(self, post):
        editor = post.edits[-1].actor if post.edits else post.author
        return {
            "id": str(post.id),
            "author": serialize_account(post.author),
            "updateAuthor": serialize_account(editor),
            "body": build_document(post.text),
            "created": format_date(post.timestamp),
            "updated": format_date(post.changed_at),
            **({"visibility": {"type": "role", "value": "Administrators"}} if post.is_internal else {}),
            "jsdPublic": True,
        }
