"""Creates or updates crashlab's one comment on a thread.

The comment is composed at send time, so that it cites only what is public then.
"""

import json
from collections.abc import Mapping
from typing import Any

from crashlab.domain.result import Result
from crashlab.domain.signature import Signature
from crashlab.frameworks.release_order import is_at_least
from crashlab.primitives.files import compute_digest
from crashlab.rendering import markup
from crashlab.store import retests
from crashlab.store.access import PUBLIC, SYSTEM
from crashlab.store.crashes.similar import SimilarCrash, find_similar_crashes
from crashlab.store.database import Database
from crashlab.store.retests import Retest
from crashlab.store.runs import run_records
from crashlab.store.runs.run_records import Run
from crashlab.store.trackers import threads
from crashlab.store.trackers.threads import TrackerThread
from crashlab_api.trackers.client import RequestRejectedError, TrackerError
from crashlab_api.trackers.comments.composition import CommentContext, compose_comment, should_post_comment
from crashlab_api.trackers.indexing import get_project_caller
from crashlab_api.trackers.marker import find_marker
from crashlab_api.trackers.tracker import PENDING_MODERATION_ID, Tracker

_MAX_DUPLICATE_COUNT = 3
_MIN_DUPLICATE_SCORE = 0.5


class Outbox:
    def __init__(self, database: Database, trackers: Mapping[str, Tracker], site_url: str | None) -> None:
        self._database, self._trackers, self._site_url = database, trackers, site_url

    def write_comment(self, thread: TrackerThread) -> bool:
        """Send the current comment for `thread`, and return whether a write was made. Raises `TrackerError`."""
        tracker, state = self._trackers[thread.tracker], thread.state
        run = run_records.get_run(self._database, thread.run_id, SYSTEM) if thread.run_id else None
        if not (state.may_have_posted or should_post_comment(thread, run)):
            threads.save_thread(self._database, thread, comment=None, delivery="none")
            return False
        comment, body = truncate_comment(
            tracker, compose_comment(self._build_context(thread, run)), state.marker
        )
        digest = compute_digest(json.dumps(body).encode())
        if digest == state.sent_digest:
            return False
        dry_run = tracker.settings.dry_run
        text = markup.render_markdown(comment)
        threads.save_thread(
            self._database, thread, comment=text, delivery="dry_run" if dry_run else "waiting"
        )
        if dry_run:
            return False
        # Clear `sent_digest` during the request, because the tracker may then have either the old or the new text.
        state.sent_digest = None
        self._send_comment(tracker, thread, body)
        state.sent_digest = digest
        threads.save_thread(self._database, thread, delivery="posted")
        return True

    def _send_comment(self, tracker: Tracker, thread: TrackerThread, body: Any) -> None:
        state = thread.state
        if state.comment_id in (None, PENDING_MODERATION_ID):
            state.comment_id = _find_comment(tracker, thread) or state.comment_id
        if state.comment_id == PENDING_MODERATION_ID:
            raise RequestRejectedError("the comment awaits a moderator's approval and cannot be updated", 202)
        state.may_have_posted = True
        threads.save_thread(self._database, thread)
        if state.comment_id is None:
            state.comment_id = tracker.create_comment(thread.key, body)
            return
        try:
            tracker.update_comment(thread.key, state.comment_id, body)
        except RequestRejectedError as error:
            # A user deleted the comment, so it is not posted again.
            if error.status not in (404, 410):
                raise

    def _build_context(self, thread: TrackerThread, run: Run | None) -> CommentContext:
        result = run.result if run else None
        observed = result.signature if result else None
        reported = thread.state.signature or (result.reported if result else None)
        signatures = [signature for signature in (observed, reported) if signature]
        duplicates = self._find_citable_duplicates(thread, signatures)
        fix = self._find_citable_fix(thread, signatures[0], result) if signatures else None
        label = self._trackers[thread.tracker].settings.label
        fix_run = run_records.get_run(self._database, fix.newer_run_id, SYSTEM) if fix else None
        is_rejection = bool(fix_run and fix_run.result and fix_run.result.validation_errors)
        return CommentContext(thread, run, duplicates, fix, label, self._site_url, is_rejection)

    def _find_citable_duplicates(
        self, thread: TrackerThread, signatures: list[Signature]
    ) -> list[SimilarCrash]:
        """Return the best matches of `signatures` that `thread` may link to, one per report or run."""
        audience = PUBLIC
        if self._trackers[thread.tracker].settings.cite_within_project:
            audience = get_project_caller(thread.tracker, thread.project)
        similar_crashes = find_similar_crashes(
            self._database, signatures, audience, source_url=thread.url or "", limit=2 * _MAX_DUPLICATE_COUNT
        )
        best_by_source = {
            crash.source_url or crash.run_id: crash
            for crash in reversed(similar_crashes)
            if crash.score >= _MIN_DUPLICATE_SCORE
        }
        duplicates = reversed(best_by_source.values())
        citable_duplicates = [crash for crash in duplicates if self._may_cite(thread, crash.source_url)]
        return citable_duplicates[:_MAX_DUPLICATE_COUNT]

    def _find_citable_fix(
        self, thread: TrackerThread, signature: Signature, result: Result | None
    ) -> Retest | None:
        """Return a retest that shows `signature` fixed, if it applies to `thread` and may be cited there."""
        url = thread.url or ""
        fix = retests.find_fix(self._database, signature.fingerprint, url)
        if fix is None or _has_crashed_since(fix.newer_version, thread, result):
            return None
        if fix.source_url == url:
            return fix
        # If the thread's own case has crashed, only a retest of that case can show a fix.
        if result and result.signature:
            return None
        return fix if self._may_cite(thread, fix.source_url) else None

    def _may_cite(self, citing_thread: TrackerThread, url: str | None) -> bool:
        """Return whether `citing_thread` may link to `url`, which the index lists as visible to it.

        The tracker is queried too, because the webhook for a visibility change may not have been delivered.
        """
        cited_thread = threads.find_thread_by_url(self._database, url) if url else None
        if cited_thread is None:
            return True
        tracker = self._trackers.get(cited_thread.tracker)
        if tracker is None or not (
            cited_thread.tracker == citing_thread.tracker or tracker.may_be_cited_elsewhere
        ):
            return False
        try:
            if not tracker.is_public(cited_thread.key):
                threads.set_thread_visibility(self._database, cited_thread, False)
        except TrackerError:
            if cited_thread.tracker == citing_thread.tracker:
                raise
            return False
        may_cite_within_project = (
            cited_thread.tracker == citing_thread.tracker and tracker.settings.cite_within_project
        )
        return cited_thread.public or (
            may_cite_within_project and tracker.is_visible_to_members(cited_thread.key, citing_thread.project)
        )


def _has_crashed_since(release: str, thread: TrackerThread, result: Result | None) -> bool:
    """Return whether the report or `result` shows the crash on `release` or a later one."""
    crashing_releases = [(thread.state.framework, thread.state.version)]
    if result and result.signature:
        crashing_releases.append((result.environment.framework, result.environment.version))
    return any(is_at_least(framework, version, release) for framework, version in crashing_releases)


def truncate_comment(tracker: Tracker, comment: markup.Comment, marker: str) -> tuple[markup.Comment, Any]:
    """Drop the last blocks before the footer until the body fits `max_comment_length`. Return comment and body."""
    while (
        len(json.dumps(body := tracker.render_comment(comment, marker))) > tracker.max_comment_length
        and len(comment) > 2
    ):
        comment = [*comment[:-2], comment[-1]]
    return comment, body


def _find_comment(tracker: Tracker, thread: TrackerThread) -> str | None:
    """Return the id of the comment with this thread's marker, or None.

    A post may have succeeded although no response arrived, so after an attempt a rejected lookup raises.
    """
    try:
        replies = tracker.fetch_replies(thread.key)
    except RequestRejectedError:
        if thread.state.may_have_posted:
            raise
        return None
    marked_posts = [post for post in replies if find_marker(post.text) == thread.state.marker]
    # Choose the earliest post, because a user can copy the marker only after crashlab has posted it.
    return min(marked_posts, key=lambda post: post.changed_at or 0).id if marked_posts else None
