"""Determines which posts of a thread are approved for execution."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from crashlab_api.trackers import markdown
from crashlab_api.trackers.conversation import Conversation, Person, Post
from crashlab_api.trackers.marker import find_marker

_LABEL_APPROVAL_ID = "label"
# A webhook and the API may give slightly different timestamps for one event.
_MAX_CLOCK_SKEW_SECONDS = 5


@dataclass(frozen=True)
class Approval:
    """A maintainer's label or command. It covers the thread's content as of `timestamp`."""

    id: str
    approver: Person
    timestamp: float
    triage: bool
    # The posts in the payload of the webhook that delivered this approval.
    snapshot_posts: tuple[Post, ...] = ()

    def covers_post(self, post: Post) -> bool:
        """Return whether `post` is unchanged since the approval."""
        if post.id == self.id:
            return True
        for snapshot_post in self.snapshot_posts:
            if snapshot_post.id == post.id:
                return (
                    snapshot_post.text.split() == post.text.split()
                    and (post.changed_at or 0) <= self.timestamp
                )
        # Timestamps may have one-second resolution, so an edit in the same second may have come later.
        return post.changed_at is not None and post.changed_at < self.timestamp


def get_report_posts(conversation: Conversation) -> list[Post]:
    """Return the posts that form the report: all except crashlab's own comment and internal replies."""
    replies = (post for post in conversation.replies if not post.is_internal and not find_marker(post.text))
    return [conversation.opening_post, *replies]


class ApprovalPolicy:
    """Finds the latest approval in `conversation`, and applies it to posts and files.

    `snapshots` are the partial conversations from the thread's webhook payloads.
    """

    def __init__(
        self,
        conversation: Conversation,
        snapshots: Sequence[Conversation],
        is_maintainer: Callable[[Person], bool],
    ) -> None:
        self._conversation, self._is_maintainer = conversation, is_maintainer
        approvals = {approval.id: approval for approval in self._find_approvals(conversation)}
        for snapshot in snapshots:
            for webhook_approval in self._find_approvals(snapshot):
                api_approval = approvals.get(webhook_approval.id)
                if (
                    api_approval
                    and not api_approval.snapshot_posts
                    and abs(api_approval.timestamp - webhook_approval.timestamp) <= _MAX_CLOCK_SKEW_SECONDS
                ):
                    approvals[webhook_approval.id] = replace(api_approval, snapshot_posts=snapshot.posts)
                elif (
                    webhook_approval.id == _LABEL_APPROVAL_ID
                    and conversation.has_approval_label
                    and not conversation.label_event
                ):
                    approvals[webhook_approval.id] = replace(webhook_approval, snapshot_posts=snapshot.posts)
        self.approval = max(
            approvals.values(), key=lambda candidate: (candidate.timestamp, candidate.triage), default=None
        )

    @property
    def is_invalidated(self) -> bool:
        """Whether a non-maintainer has edited a post since the approval."""
        return self.approval is not None and any(
            post.created_at < self.approval.timestamp
            and not self.approval.covers_post(post)
            and not self.is_trusted(post)
            for post in get_report_posts(self._conversation)
        )

    def is_trusted(self, post: Post) -> bool:
        """Return whether the author and all editors of `post` are maintainers."""
        return all(map(self._is_maintainer, (post.author, *post.editors)))

    def get_runnable_posts(self) -> list[Post]:
        """Return the approved or trusted posts, or an empty list if the opening post is neither."""
        opening_post, *replies = get_report_posts(self._conversation)
        if not (self._is_approved(opening_post) or self.is_trusted(opening_post)):
            return []
        # A maintainer who quotes a non-maintainer's code in a reply does not thereby approve it.
        return [opening_post] + [
            post if self._is_approved(post) else _strip_quoted_content(post)
            for post in replies
            if self._is_approved(post) or self.is_trusted(post)
        ]

    def allows_file(self, post: Post, changed_at: float, is_first_fetch: bool) -> bool:
        """Return whether a mutable linked file, last modified at `changed_at`, may be executed.

        A link posted by a maintainer approves the file's content as of that post.
        """
        if self.approval and changed_at < self.approval.timestamp:
            return True
        return (is_first_fetch or changed_at <= post.created_at) and self.is_trusted(post)

    def _is_approved(self, post: Post) -> bool:
        return self.approval is not None and self.approval.covers_post(post)

    def _find_approvals(self, conversation: Conversation) -> Iterator[Approval]:
        if (label_event := conversation.label_event) and self._is_maintainer(label_event.actor):
            yield Approval(_LABEL_APPROVAL_ID, label_event.actor, label_event.timestamp, triage=False)
        for post in conversation.posts:
            # Use `created_at`: otherwise fixing a typo in the command would approve everything posted in between.
            if (
                (command := markdown.find_command(post.text))
                and not find_marker(post.text)
                and self.is_trusted(post)
            ):
                yield Approval(post.id, post.author, post.created_at, triage=command == "triage")


def _strip_quoted_content(post: Post) -> Post:
    text = markdown.strip_quotes(post.text)
    quoted_uploads = {
        upload for upload in post.uploads if upload.reference in post.text and upload.reference not in text
    }
    return replace(
        post, text=text, uploads=tuple(upload for upload in post.uploads if upload not in quoted_uploads)
    )
