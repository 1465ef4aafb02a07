"""GitHub provider. A thread key has the form `owner/repository#12`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from crashlab_api.trackers.client import MALFORMED_DATA_ERRORS, RequestRejectedError, TrackerError
from crashlab_api.trackers.conversation import (
    UNKNOWN_PERSON,
    Conversation,
    LabelEvent,
    Person,
    Post,
    WebhookEvent,
    format_opening_text,
    format_timestamp,
    parse_timestamp,
)
from crashlab_api.trackers.markdown import find_command
from crashlab_api.trackers.tracker import Tracker

_REPOSITORY_NAME = re.compile(r"\w[\w.-]{0,99}/(?!\.+$)[\w.-]{1,100}")
# The issue is private, deleted or blocked.
_HIDDEN_STATUSES = (404, 410, 451)
_LAST_EDIT_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } }
}"""


class GitHub(Tracker):
    max_comment_length = 65_536
    redirects_renamed_projects = True
    signature_header = "x-hub-signature-256"
    # Excludes raw.githubusercontent.com: issue templates link to scripts there, which are not the reporter's code.
    attachment_hosts = ("https://github.com", "https://objects.githubusercontent.com")

    def build_auth_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.settings.token}", "X-GitHub-Api-Version": "2022-11-28"}

    def parse_event(self, payload: Any) -> WebhookEvent | None:
        if "issue" not in payload or payload["issue"].get("pull_request"):
            return None
        issue, action = payload["issue"], payload["action"]
        repository = payload["repository"]["full_name"].lower()
        if not _REPOSITORY_NAME.fullmatch(repository):
            return None
        snapshot = self._parse_conversation(repository, issue)
        if "comment" in payload:
            snapshot = replace(snapshot, replies=(_parse_post(payload["comment"]),))
        if action == "labeled" and self._is_approval_label(payload.get("label")):
            label_event = LabelEvent(
                _parse_label_actor(payload["sender"], issue), parse_timestamp(issue["updated_at"])
            )
            snapshot = replace(snapshot, label_event=label_event)
        key = f"{repository}#{int(issue['number'])}"
        return WebhookEvent(
            key, repository, payload["sender"]["login"], None if action == "deleted" else snapshot
        )

    def list_changed_threads(self, project: str, since: float | None) -> Iterator[str]:
        time_filter = {"since": format_timestamp(since)} if since else {}
        for issue in self.client.iterate_pages(
            f"/repos/{project}/issues", state="all", direction="asc", **time_filter
        ):
            if not issue.get("pull_request"):
                yield f"{_get_repository_name(issue)}#{issue['number']}"

    def fetch_conversation(self, key: str, include_history: bool = True) -> Conversation:
        issue = self.client.get_json(_build_issue_path(key))
        if issue.get("pull_request"):
            raise RequestRejectedError(f"{key} is a pull request", 404)
        conversation = replace(
            self._parse_conversation(_get_repository_name(issue), issue),
            replies=tuple(self.fetch_replies(key)),
        )
        if include_history and (
            conversation.has_approval_label or any(find_command(post.text) for post in conversation.posts)
        ):
            return self._add_history(key, issue, conversation)
        return conversation

    def fetch_replies(self, key: str) -> list[Post]:
        return [
            _parse_post(comment)
            for comment in self.client.iterate_pages(f"{_build_issue_path(key)}/comments")
        ]

    def has_maintainer_rights(self, key: str, person: Person) -> bool:
        path = f"/repos/{key.partition('#')[0]}/collaborators/{quote(person.name, safe='')}/permission"
        permissions = self.client.get_json(path)
        # `permission` reports the triage role as "read".
        return permissions.get("permission") in ("admin", "write") or permissions.get("role_name") == "triage"

    def resolve_project(self, project: str) -> str:
        return _validate_repository_name(self.client.get_json(f"/repos/{project}")["full_name"])

    def check_public_visibility(self, key: str) -> bool:
        try:
            # A transferred issue redirects to another repository, which may be private.
            issue = self.client.get_json(_build_issue_path(key))
            repository = self.client.get_json(f"/repos/{_get_repository_name(issue)}")
        except RequestRejectedError as error:
            if error.status == 404:
                return False
            # A rejection for an expired token, a token policy or a retired API version does not imply a private
            # issue.
            return self._is_readable_anonymously(key, error)
        return repository.get("private") is False and repository.get("visibility", "public") == "public"

    def _is_readable_anonymously(self, key: str, rejection: RequestRejectedError) -> bool:
        """Request the issue without the token. Raises a plain `TrackerError` if the response is inconclusive."""
        try:
            self.client.request_json("GET", _build_issue_path(key), is_anonymous=True)
        except TrackerError as error:
            if isinstance(error, RequestRejectedError) and error.status in _HIDDEN_STATUSES:
                return False
            raise TrackerError(str(rejection)) from error
        return True

    def create_comment(self, key: str, body: Any) -> str:
        return str(
            self.client.request_json("POST", f"{_build_issue_path(key)}/comments", {"body": body})["id"]
        )

    def update_comment(self, key: str, comment_id: str, body: Any) -> None:
        self.client.request_json(
            "PATCH", f"/repos/{key.partition('#')[0]}/issues/comments/{comment_id}", {"body": body}
        )

    def _is_approval_label(self, label: Any) -> bool:
        return bool(label and label["name"].lower() == self.settings.label.lower())

    def _parse_conversation(self, repository: str, issue: Any) -> Conversation:
        text = format_opening_text(issue["title"], issue.get("body"))
        # An issue's `updated_at` changes with every comment, so it is not the edit time of the text.
        opening_post = Post("issue", _parse_author(issue), text, parse_timestamp(issue["created_at"]), None)
        has_approval_label = any(map(self._is_approval_label, issue.get("labels") or ()))
        is_closed = issue.get("state") == "closed"
        return Conversation(
            repository,
            issue["html_url"],
            issue["title"],
            is_closed,
            opening_post,
            has_approval_label=has_approval_label,
        )

    def _add_history(self, key: str, issue: Any, conversation: Conversation) -> Conversation:
        """Add the label event and the opening post's edit time to `conversation`.

        They are fetched after the text, so a concurrent edit can only make the text appear newer.
        """
        repository, _, number = key.partition("#")
        owner, _, name = repository.partition("/")
        query = {
            "query": _LAST_EDIT_QUERY,
            "variables": {"owner": owner, "name": name, "number": int(number)},
        }
        with suppress(RequestRejectedError, *MALFORMED_DATA_ERRORS):
            events = list(self.client.iterate_pages(f"{_build_issue_path(key)}/events"))
            label_events = [
                entry
                for entry in events
                if entry["event"] == "labeled" and self._is_approval_label(entry["label"])
            ]
            if label_events and conversation.has_approval_label:
                label_event = LabelEvent(
                    _parse_label_actor(label_events[-1]["actor"], issue),
                    parse_timestamp(label_events[-1]["created_at"]),
                )
                conversation = replace(conversation, label_event=label_event)
            # Only GraphQL reports the edit time. On Enterprise Server its endpoint is a sibling of /api/v3.
            response = self.client.request_json(
                "POST", "/graphql", query, base_url=self.client.url.removesuffix("/v3")
            )
            edited_at = response["data"]["repository"]["issue"]["lastEditedAt"] or issue["created_at"]
            change_times = [
                edited_at,
                *(entry["created_at"] for entry in events if entry["event"] == "renamed"),
            ]
            conversation = replace(
                conversation,
                opening_post=replace(
                    conversation.opening_post, changed_at=max(map(parse_timestamp, change_times))
                ),
            )
        return conversation


def _build_issue_path(key: str) -> str:
    return "/repos/" + key.replace("#", "/issues/")


def _get_repository_name(issue: Any) -> str:
    """Return the repository that currently contains `issue`, after any rename or transfer."""
    return _validate_repository_name("/".join(issue["repository_url"].split("/")[-2:]))


def _validate_repository_name(name: str) -> str:
    if not _REPOSITORY_NAME.fullmatch(name):
        raise ValueError(f"{name[:200]!r} is not a repository name of the form owner/name")
    return name.lower()


def _parse_author(item: Any) -> Person:
    is_flagged_maintainer = item.get("author_association") in ("OWNER", "MEMBER", "COLLABORATOR")
    return (
        Person(item["user"]["login"], is_flagged_maintainer=is_flagged_maintainer)
        if item.get("user")
        else UNKNOWN_PERSON
    )


def _parse_label_actor(user: Any, issue: Any) -> Person:
    """Return who added a label.

    That requires the triage role, except that issue templates label as the author and bots label automatically.
    """
    if not user or user["login"] == (author := _parse_author(issue)).name:
        return author if user else UNKNOWN_PERSON
    return Person(user["login"], is_flagged_maintainer=user.get("type") == "User")


def _parse_post(comment: Any) -> Post:
    created_at, changed_at = parse_timestamp(comment["created_at"]), parse_timestamp(comment["updated_at"])
    return Post(str(comment["id"]), _parse_author(comment), comment.get("body") or "", created_at, changed_at)
