"""Polls trackers for changes whose webhooks were not delivered: edits, renames and visibility."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from crashlab.store.database import Database
from crashlab.store.trackers import threads
from crashlab_api.trackers.client import MALFORMED_DATA_ERRORS, RateLimitError, TrackerError
from crashlab_api.trackers.importing import import_thread
from crashlab_api.trackers.tracker import Tracker

# Allows for clock skew, and for the lag of a tracker's search index.
_OVERLAP_SECONDS = 120
_MAX_HIDDEN_PER_POLL = 200
_MAX_RESTORED_PER_POLL = 50
_MAX_STILL_PRIVATE_PER_POLL = 3

log = logging.getLogger(__name__)


def poll_changes(
    database: Database, tracker: Tracker, previous_cursors: dict[str, float]
) -> dict[str, float]:
    """Schedule a read of each changed thread, and return the new cursors.

    A cursor is the time up to which a project has been polled. A new project's cursor starts at the current
    time.
    """
    projects = tracker.settings.projects or threads.list_projects(database, tracker.name)
    cursors = {project: previous_cursors.get(project, time.time()) for project in projects}
    for project in projects:
        started_at = time.time()
        with _log_poll_errors(tracker, project):
            changed_keys = tracker.list_changed_threads(project, cursors[project] - _OVERLAP_SECONDS)
            threads.schedule_reads(database, tracker.name, project, changed_keys)
            cursors[project] = started_at
    return cursors


def rename_projects(database: Database, tracker: Tracker) -> None:
    """Apply project renames. Otherwise an issue would be indexed twice, and cited as its own duplicate."""
    for project in threads.list_projects(database, tracker.name):
        with _log_poll_errors(tracker, project):
            if (current_name := tracker.resolve_project(project)) != project:
                threads.rename_project(database, tracker.name, project, current_name)


def restore_public_threads(database: Database, tracker: Tracker) -> None:
    """Recheck hidden reports in rotation, because a transient rejection can look like a private thread."""
    for project in threads.list_projects(database, tracker.name):
        private_count = 0
        with _log_poll_errors(tracker, project):
            for thread in threads.list_hidden_reports(
                database, tracker.name, project, _MAX_RESTORED_PER_POLL
            ):
                # Saving moves `thread` to the end of the rotation, even if the check raises.
                threads.save_thread(database, thread)
                if not tracker.is_public(thread.key):
                    private_count += 1
                elif thread.state.conversation_digest is None:
                    # The thread was only imported, so it gets no run and no comment.
                    import_thread(database, tracker, thread.key)
                else:
                    threads.schedule_reads(database, tracker.name, project, [thread.key])
                if private_count == _MAX_STILL_PRIVATE_PER_POLL:
                    break


def hide_private_projects(database: Database, tracker: Tracker) -> None:
    """Hide each project's newest threads until one is still public.

    Making a project private does not mark its threads as changed, so `poll_changes` would miss it.
    """
    for project in threads.list_projects(database, tracker.name):
        with _log_poll_errors(tracker, project):
            for _ in range(_MAX_HIDDEN_PER_POLL):
                thread = threads.find_latest_public_thread(database, tracker.name, project)
                if thread is None or tracker.is_public(thread.key):
                    break
                threads.set_thread_visibility(database, thread, False)


@contextmanager
def _log_poll_errors(tracker: Tracker, project: str) -> Iterator[None]:
    """Log and suppress errors other than rate limits, so that other projects are polled. The next poll retries."""
    try:
        yield
    except RateLimitError:
        raise
    except (TrackerError, *MALFORMED_DATA_ERRORS) as error:
        log.warning("%s could not be polled: %s", project, error, extra={"tracker": tracker.name})
