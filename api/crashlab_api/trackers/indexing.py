"""Records a thread as an occurrence of its crash, without running or posting anything."""

from pathlib import Path

from crashlab.domain.signature import Signature
from crashlab.signatures import FINGERPRINT_VERSION
from crashlab.store.access import Caller
from crashlab.store.crashes import occurrences
from crashlab.store.crashes.evidence import build_report_evidence
from crashlab.store.database import Database
from crashlab.store.trackers import threads
from crashlab.store.trackers.threads import TrackerThread
from crashlab_api.trackers.approval import get_report_posts
from crashlab_api.trackers.attachments import AttachmentCollector
from crashlab_api.trackers.conversation import Conversation
from crashlab_api.trackers.report_content import ReportContent, serialize_without_fingerprint
from crashlab_api.trackers.tracker import Tracker


def get_project_caller(tracker: str, project: str) -> Caller:
    """Return the caller that owns the reports visible to all members of `project`. No token can have its name."""
    return Caller(f"{tracker}: {project}")


def collect_report_content(
    tracker: Tracker, conversation: Conversation, directory: Path, raise_on_transient_error: bool
) -> tuple[ReportContent, AttachmentCollector]:
    collector = AttachmentCollector(tracker, directory, raise_on_transient_error)
    posts = get_report_posts(conversation)
    for post in posts:
        collector.collect_from_post(post)
    return ReportContent.from_posts(posts, collector.attachments), collector


def index_thread(
    database: Database,
    thread: TrackerThread,
    conversation: Conversation,
    content: ReportContent,
    is_public: bool,
) -> None:
    """Store the report in `content` under its crash, and update the metadata and visibility of `thread`."""
    if thread.url and thread.url != conversation.url:
        threads.set_thread_visibility(database, thread, False)
        occurrences.delete_report(database, thread.url)
    thread.url, report = conversation.url, content.report
    threads.set_thread_visibility(database, thread, is_public)
    state = thread.state
    # Keep the stored signature if only its fingerprint differs. Otherwise a reply could change the fingerprint,
    # and detach the report from the state and merges that a maintainer set.
    if _has_current_fingerprint(state.signature) and serialize_without_fingerprint(
        state.signature
    ) == serialize_without_fingerprint(report.signature):
        report = report.model_copy(update={"signature": state.signature})
    author = f"{thread.tracker}:{conversation.opening_post.author.name}"
    fingerprint = occurrences.index_report(
        database,
        report,
        build_report_evidence(content.text, content.files),
        source_url=conversation.url,
        owner=author
        if conversation.is_restricted
        else get_project_caller(thread.tracker, conversation.project).name,
        public=is_public,
        title=conversation.title,
        seen_at=conversation.opening_post.created_at,
    )
    if (
        thread.fingerprint
        and not is_public
        and (conversation.is_restricted or conversation.project != thread.project)
    ):
        threads.withdraw_citations(database, thread)
    state.signature, state.is_closed = report.signature, conversation.is_closed
    state.framework, state.version = report.framework, report.version
    metadata = {"url": conversation.url, "title": conversation.title, "project": conversation.project}
    threads.save_thread(database, thread, fingerprint=fingerprint, **metadata)


def _has_current_fingerprint(signature: Signature | None) -> bool:
    return signature is not None and signature.fingerprint.startswith(f"v{FINGERPRINT_VERSION}-")
