"""The provider-independent model of a tracker thread. All text is Markdown."""

from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Person:
    # The identifier used in the `maintainers` setting.
    name: str
    id: str = ""
    # The thread's own data marks them as a maintainer. Used when the tracker rejects the permission query.
    is_flagged_maintainer: bool = False


UNKNOWN_PERSON = Person("")


@dataclass(frozen=True)
class TrackerUpload:
    """An immutable file stored by the tracker."""

    name: str
    # Relative to the tracker's API URL.
    path: str
    # The substring of the post's text that refers to the file.
    reference: str = ""
    needs_token: bool = True


@dataclass(frozen=True)
class Post:
    id: str
    author: Person
    text: str
    created_at: float
    # None if the tracker does not report edit times.
    changed_at: float | None
    editors: tuple[Person, ...] = ()
    uploads: tuple[TrackerUpload, ...] = ()
    # Hidden from some of the users who can read the thread.
    is_internal: bool = False


@dataclass(frozen=True)
class LabelEvent:
    actor: Person
    timestamp: float


@dataclass(frozen=True)
class Conversation:
    project: str
    url: str
    title: str
    is_closed: bool
    opening_post: Post
    replies: tuple[Post, ...] = ()
    # Hidden from some of the users who can read the project's other threads.
    is_restricted: bool = False
    has_approval_label: bool = False
    # The most recent addition of the approval label, if the label is still present.
    label_event: LabelEvent | None = None

    @property
    def posts(self) -> tuple[Post, ...]:
        return self.opening_post, *self.replies


@dataclass(frozen=True)
class WebhookEvent:
    """The thread that a webhook payload refers to."""

    key: str
    project: str
    sender: str
    # The part of the thread contained in the payload, as of the time of the webhook.
    snapshot: Conversation | None = None
    # Another name for the project that the `projects` setting may use.
    project_alias: str = ""


def format_opening_text(title: str, body: str | None) -> str:
    """Return the opening post's text. It includes `title`, so that an approval covers both."""
    return f"# {title}\n\n{body or ''}"


def parse_timestamp(text: str) -> float:
    # Older GitLab webhooks use the format "2013-12-03 17:15:43 UTC".
    return datetime.fromisoformat(text.replace(" UTC", "Z")).timestamp()


def format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
