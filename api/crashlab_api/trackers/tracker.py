"""The interface that every tracker provider implements."""

import hashlib
import hmac
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

lazy import httpx

from crashlab.rendering import markup
from crashlab.settings.trackers import TrackerSettings
from crashlab_api.trackers.client import RequestRejectedError, TrackerClient
from crashlab_api.trackers.conversation import Conversation, Person, Post, WebhookEvent
from crashlab_api.trackers.marker import render_markdown_with_marker

# Anonymous access to these hosts implies public visibility. Any other host may be behind a firewall.
_PUBLIC_HOST_SUFFIXES = (".api.github.com", ".gitlab.com", ".atlassian.net")
# Substitute for the id of a comment that awaits moderation. Such a comment must not be posted again.
PENDING_MODERATION_ID = "held"


class Tracker(ABC):
    """Base class of providers.

    `key` identifies a thread within the tracker. Any request may raise `TrackerError`.
    """

    max_comment_length: ClassVar[int]
    signature_header: ClassVar[str]
    # The hosts that serve the tracker's attachments, in addition to the host of `site_url`.
    attachment_hosts: ClassVar[tuple[str, ...]] = ()
    api_path: ClassVar[str] = ""
    # Whether the tracker's API redirects the paths of a renamed project. If false, the client follows no
    # redirects.
    redirects_renamed_projects: ClassVar[bool] = False

    def __init__(self, name: str, settings: TrackerSettings) -> None:
        self.name, self.settings = name, settings
        self.site_url = settings.api_url.removesuffix(self.api_path)
        self.client = TrackerClient(
            self.site_url + self.api_path, self.build_auth_headers(), self.redirects_renamed_projects
        )

    @property
    def may_be_cited_elsewhere(self) -> bool:
        configured_value = self.settings.cite_elsewhere
        return (
            f".{httpx.URL(self.site_url).host}".endswith(_PUBLIC_HOST_SUFFIXES)
            if configured_value is None
            else configured_value
        )

    def is_project_enabled(self, *project_names: str) -> bool:
        """Return whether the `projects` setting is empty or lists one of `project_names`."""
        enabled_projects = {project.lower() for project in self.settings.projects}
        return not enabled_projects or any(name.lower() in enabled_projects for name in project_names)

    def has_valid_signature(self, headers: Mapping[str, str], body: bytes) -> bool:
        expected = hmac.new(self.settings.secret.encode(), body, hashlib.sha256).hexdigest()
        return is_equal_constant_time(headers.get(self.signature_header, ""), f"sha256={expected}")

    def is_maintainer(self, key: str, person: Person) -> bool:
        if not (person.name or person.id):
            return False
        if person.name.lower() in map(str.lower, self.settings.maintainers):
            return True
        try:
            return self.has_maintainer_rights(key, person)
        except RequestRejectedError:
            return person.is_flagged_maintainer

    def is_public(self, key: str) -> bool:
        """Query the tracker for the thread's visibility. A rejected request counts as private."""
        try:
            return self.check_public_visibility(key)
        except RequestRejectedError:
            return False

    def resolve_project(self, project: str) -> str:
        """Return the current name of `project`, for providers whose thread keys change on a rename."""
        return project

    def is_visible_to_members(self, key: str, project: str) -> bool:
        """Query the tracker for whether every user who can read `project` can read the thread."""
        try:
            conversation = self.fetch_conversation(key, include_history=False)
        except RequestRejectedError:
            return False
        return conversation.project == project and not conversation.is_restricted

    def render_comment(self, comment: markup.Comment, marker: str) -> Any:
        return render_markdown_with_marker(comment, marker)

    @abstractmethod
    def build_auth_headers(self) -> dict[str, str]:
        """Return the headers that authenticate a request."""

    @abstractmethod
    def parse_event(self, payload: Any) -> WebhookEvent | None:
        """Parse a webhook's `payload` without making requests or using headers.

        Return None if it is not about a thread.
        """

    @abstractmethod
    def list_changed_threads(self, project: str, since: float | None) -> Iterator[str]:
        """Yield the keys of the threads in `project` that changed after `since`, or of all if it is None."""

    @abstractmethod
    def fetch_conversation(self, key: str, include_history: bool = True) -> Conversation:
        """Fetch a thread. `include_history` adds what approval needs: editors, edit times and the label event."""

    @abstractmethod
    def fetch_replies(self, key: str) -> list[Post]:
        """Fetch all replies, including crashlab's own comment."""

    @abstractmethod
    def has_maintainer_rights(self, key: str, person: Person) -> bool:
        """Query whether `person` has maintainer permissions in the thread's project."""

    @abstractmethod
    def check_public_visibility(self, key: str) -> bool:
        """Query whether anonymous users can read the thread. May raise `RequestRejectedError` if they cannot."""

    @abstractmethod
    def create_comment(self, key: str, body: Any) -> str:
        """Post `body` and return the new comment's id, or `PENDING_MODERATION_ID`."""

    @abstractmethod
    def update_comment(self, key: str, comment_id: str, body: Any) -> None:
        """Replace the content of comment `comment_id` with `body`."""


def is_equal_constant_time(actual: str, expected: str) -> bool:
    """Compare `actual` with `expected` in constant time.

    Both are encoded first, because a header may contain non-ASCII characters.
    """
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode())
