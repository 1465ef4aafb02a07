"""Indexes a tracker's existing reports, so that duplicates are detected from the start."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, cast

lazy import tenacity

from crashlab.primitives.progress import Progress
from crashlab.store.database import Database
from crashlab.store.trackers import threads
from crashlab_api.trackers import indexing
from crashlab_api.trackers.client import (
    MALFORMED_DATA_ERRORS,
    RateLimitError,
    RequestRejectedError,
    TrackerError,
)
from crashlab_api.trackers.tracker import Tracker

ImportOutcome = Literal["crash", "no_crash", "known", "unreadable"]

_MAX_ATTEMPTS = 4


def import_project(
    database: Database, tracker: Tracker, project: str, progress: Progress
) -> Iterator[ImportOutcome]:
    """Index each thread of `project` and yield its outcome. Nothing is run or posted.

    Known threads are skipped, so a second call resumes an interrupted import.
    """
    keys = _call_with_retries(
        lambda: list(dict.fromkeys(tracker.list_changed_threads(project, None))), tracker, progress
    )
    progress.report(f"{project} has {len(keys):,} threads")
    for key in keys:
        if threads.find_thread_by_key(database, tracker.name, key):
            yield "known"
            continue
        try:
            yield _call_with_retries(partial(import_thread, database, tracker, key), tracker, progress)
        except (RequestRejectedError, *MALFORMED_DATA_ERRORS) as error:
            progress.report(f"{key} was skipped: {error}")
            yield "unreadable"


def import_thread(database: Database, tracker: Tracker, key: str) -> ImportOutcome:
    conversation = tracker.fetch_conversation(key, include_history=False)
    with tempfile.TemporaryDirectory(prefix="crashlab-thread-") as directory:
        content, _ = indexing.collect_report_content(
            tracker, conversation, Path(directory), raise_on_transient_error=False
        )
        is_public = content.report.signature is not None and tracker.is_public(key)
        with database.begin_transaction() as connection:
            threads.ensure_thread(connection, tracker.name, key, conversation.project)
        thread = threads.find_thread_by_key(database, tracker.name, key)
        assert thread
        indexing.index_thread(database, thread, conversation, content, is_public)
    return "crash" if content.report.signature else "no_crash"


def _call_with_retries[Value](function: Callable[[], Value], tracker: Tracker, progress: Progress) -> Value:
    """Call `function` up to `_MAX_ATTEMPTS` times, with exponential backoff after each `TrackerError`.

    A `RequestRejectedError` is not retried. A rate limit is awaited, and does not count as an attempt.
    """

    def report_retry(retry_state: tenacity.RetryCallState) -> None:
        progress.report(f"Retrying in {retry_state.upcoming_sleep:.0f} s: {_get_error(retry_state)}")

    retry_rate_limits = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(RateLimitError),
        wait=lambda retry_state: cast(RateLimitError, _get_error(retry_state)).retry_after,
        before_sleep=report_retry,
    )
    retry_failures = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TrackerError)
        & tenacity.retry_if_not_exception_type(RequestRejectedError),
        stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS),
        wait=tenacity.wait_exponential(multiplier=2 * tracker.settings.write_every),
        before_sleep=report_retry,
        reraise=True,
    )
    return retry_failures(lambda: retry_rate_limits(function))


def _get_error(retry_state: tenacity.RetryCallState) -> BaseException | None:
    return retry_state.outcome.exception() if retry_state.outcome else None
