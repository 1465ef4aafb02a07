"""Synchronizes a changed thread: indexes it, submits its approved content and schedules its comment.

A webhook only identifies the thread. Content comes from the API, so webhooks may be duplicated, late or dropped.
"""

import hashlib
import hmac
import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from crashlab.domain.findings import TriagePlan
from crashlab.primitives.files import compute_digest
from crashlab.store.access import Caller
from crashlab.store.crashes import occurrences
from crashlab.store.runs.run_records import RunRequest
from crashlab.store.trackers import threads, webhooks
from crashlab.store.trackers.threads import LinkedFile, TrackerThread
from crashlab_api.service.service import Service
from crashlab_api.trackers import indexing
from crashlab_api.trackers.approval import ApprovalPolicy, get_report_posts
from crashlab_api.trackers.attachments import Attachment, AttachmentCollector
from crashlab_api.trackers.client import RequestRejectedError
from crashlab_api.trackers.conversation import Conversation, Person, Post
from crashlab_api.trackers.marker import find_marker
from crashlab_api.trackers.report_content import ReportContent
from crashlab_api.trackers.tracker import PENDING_MODERATION_ID, Tracker

_MAX_DOWNLOAD_ATTEMPTS = 3


class ThreadSynchronizer:
    def __init__(self, service: Service, tracker: Tracker, thread: TrackerThread) -> None:
        self._service, self._database, self._tracker = service, service.database, tracker
        self._thread, self._state = thread, thread.state
        self._webhooks = webhooks.list_webhooks(self._database, thread)
        events = (tracker.parse_event(webhook.payload) for webhook in self._webhooks)
        self._snapshots = [event.snapshot for event in events if event and event.snapshot]

    def synchronize(self) -> None:
        """Fetch and process the thread.

        Idempotent, even if interrupted. Raises `TrackerError` and `QuotaExceededError`.
        """
        conversation, is_public = self._fetch_conversation()
        if is_public and not self._thread.public:
            self._state.conversation_digest = None
        threads.set_thread_visibility(self._database, self._thread, is_public)
        user_replies = tuple(post for post in conversation.replies if not find_marker(post.text))
        is_maintainer: Callable[[Person], bool] = cache(
            partial(self._tracker.is_maintainer, self._thread.key)
        )
        policy = ApprovalPolicy(conversation, self._snapshots, is_maintainer)
        digest = compute_digest(
            ascii([replace(conversation, replies=user_replies), policy.approval]).encode()
        )
        if digest != self._state.conversation_digest:
            with tempfile.TemporaryDirectory(prefix="crashlab-thread-") as directory:
                self._process_conversation(conversation, policy, is_public, Path(directory))
            self._state.conversation_digest = digest
            threads.save_thread(self._database, self._thread, write_at=self._thread.write_at or time.time())
        webhooks.mark_webhooks_handled(self._database, self._thread, self._webhooks)

    def _fetch_conversation(self) -> tuple[Conversation, bool]:
        """Return the conversation and whether it is public."""
        try:
            conversation = self._tracker.fetch_conversation(self._thread.key)
        except RequestRejectedError:
            threads.set_thread_visibility(self._database, self._thread, False)
            threads.withdraw_citations(self._database, self._thread)
            if self._state.was_readable or not self._snapshots:
                raise
            # If the token can comment but not read, respond to the content of the latest webhook.
            return self._snapshots[-1], False
        self._state.was_readable = True
        return conversation, self._tracker.is_public(self._thread.key)

    def _process_conversation(
        self, conversation: Conversation, policy: ApprovalPolicy, is_public: bool, directory: Path
    ) -> None:
        state, thread = self._state, self._thread
        raise_on_transient_error = state.failures.get("read_at", 0) < _MAX_DOWNLOAD_ATTEMPTS
        full_content, collector = indexing.collect_report_content(
            self._tracker, conversation, directory, raise_on_transient_error
        )
        indexing.index_thread(self._database, thread, conversation, full_content, is_public)
        state.missing = [*full_content.report.missing, *collector.missing]
        state.marker = state.marker or self._derive_marker(conversation.opening_post)
        new_approval = (
            policy.approval if policy.approval and policy.approval.timestamp > state.approved_at else None
        )
        if full_content.can_run or full_content.report.signature or new_approval:
            approved_content, is_invalidated = self._select_approved_content(
                conversation, policy, full_content, collector
            )
            is_runnable = (
                approved_content
                and (approved_content.can_run or approved_content.report.signature)
                and not conversation.is_closed
            )
            if (
                approved_content
                and not is_invalidated
                and (new_approval or (is_runnable and approved_content.digest != state.run_digest))
            ):
                self._submit_run(conversation, policy, approved_content, collector.missing)
            state.is_approval_invalidated = is_invalidated and (
                new_approval is not None or state.is_approval_invalidated
            )
        if (
            is_public
            and thread.run_id
            and state.run_text_digest == _compute_text_digest(conversation, full_content)
        ):
            occurrences.publish_run(self._database, thread.run_id)
        if new_approval:
            state.approved_at = new_approval.timestamp
            if state.was_readable and all(post.id != state.comment_id for post in conversation.replies):
                self._reset_deleted_comment()
        threads.save_thread(
            self._database,
            thread,
            awaiting_approval=full_content.can_run and full_content.digest != state.run_digest,
        )

    def _select_approved_content(
        self,
        conversation: Conversation,
        policy: ApprovalPolicy,
        full_content: ReportContent,
        collector: AttachmentCollector,
    ) -> tuple[ReportContent | None, bool]:
        """Return the content that may be executed, and whether approved content has changed since its approval."""
        if self._tracker.settings.run_strangers:
            return full_content, False
        posts = {post.id: post for post in policy.get_runnable_posts()}
        files, is_invalidated = [], policy.is_invalidated
        for attachment in collector.attachments:
            last_change = self._get_last_change(attachment) if attachment.is_mutable else None
            post = posts.get(attachment.post_id)
            if post is None or attachment.reference not in post.text:
                continue
            if last_change is None or policy.allows_file(post, *last_change):
                files.append(attachment)
            else:
                is_invalidated = True
        if list(posts.values()) == get_report_posts(conversation) and files == collector.attachments:
            return full_content, is_invalidated
        return ReportContent.from_posts(posts.values(), files) if posts else None, is_invalidated

    def _get_last_change(self, attachment: Attachment) -> tuple[float, bool]:
        """Return the modification time of `attachment`, and whether it is only the time of the first download.

        If the host gives no timestamp, changes are detected by digest.
        """
        if attachment.changed_at is not None:
            return attachment.changed_at, False
        file_key, digest = f"{attachment.reference} {attachment.name}", compute_digest(attachment.file)
        linked_file = self._state.linked_files.get(file_key)
        if linked_file is None or linked_file.digest != digest:
            linked_file = LinkedFile(
                digest=digest, first_fetched_at=time.time(), has_changed=linked_file is not None
            )
            self._state.linked_files[file_key] = linked_file
        return linked_file.first_fetched_at, not linked_file.has_changed

    def _submit_run(
        self,
        conversation: Conversation,
        policy: ApprovalPolicy,
        content: ReportContent,
        download_failures: list[str],
    ) -> None:
        settings, thread, approval = self._tracker.settings, self._thread, policy.approval
        person = approval.approver if approval else conversation.opening_post.author
        triage = TriagePlan() if settings.always_triage or (approval and approval.triage) else None
        request_identity = [
            conversation.url,
            thread.run_id,
            content.text,
            content.digest,
            download_failures,
            thread.public,
        ]
        run_request = RunRequest(
            content.build_submission(download_failures),
            Caller(
                f"{thread.tracker}:{person.name}", "submitter", settings.runs_per_minute, settings.max_queued
            ),
            triage,
            thread.public,
            conversation.title,
            conversation.url,
            # After a restart between submission and save, this key resolves to the same run.
            idempotency_key=compute_digest(
                ascii([*request_identity, triage, settings.completion_budget]).encode()
            ),
            completion_budget=settings.completion_budget,
        )
        run = self._service.submit_run(run_request, content.report)
        if thread.run_id:
            self._service.cancel_runs(run_id=thread.run_id)
        self._state.run_digest = content.digest
        self._state.run_text_digest = _compute_text_digest(conversation, content)
        self._state.approved_at = approval.timestamp if approval else self._state.approved_at
        threads.save_thread(self._database, thread, run_id=run.id, awaiting_run=True)

    def _derive_marker(self, opening_post: Post) -> str:
        """Return the comment marker, an HMAC of `opening_post` with the key `secret`.

        The marker is unpredictable without `secret`, and stable if the thread is transferred or the database is
        recreated.
        """
        thread_identity = f"{opening_post.author.name} {opening_post.created_at}".encode(errors="replace")
        signature = hmac.new(self._tracker.settings.secret.encode(), thread_identity, hashlib.sha256)
        return signature.hexdigest()[:16]

    def _reset_deleted_comment(self) -> None:
        """Reset the comment state, so that a new approval reposts a deleted comment.

        The old marker is public by now, so a new one is generated.
        """
        state = self._state
        if state.comment_id not in (None, PENDING_MODERATION_ID):
            state.marker = secrets.token_hex(8)
            state.comment_id, state.sent_digest, state.may_have_posted = None, None, False


def _compute_text_digest(conversation: Conversation, content: ReportContent) -> str:
    """Return a digest of the title, full text and files.

    Equal digests mean that a run has the thread's current content.
    """
    return compute_digest(ascii([conversation.title, content.text, content.digest]).encode())
