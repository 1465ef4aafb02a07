"""The scheduler of one tracker: polls its projects, synchronizes threads and writes comments."""

import logging
import secrets
import threading
import time
from collections.abc import Callable

from crashlab.store.database import TRANSIENT_ERRORS
from crashlab.store.runs.quotas import QuotaExceededError
from crashlab.store.trackers import leases, threads, webhooks
from crashlab.store.trackers.threads import ThreadTask, TrackerThread
from crashlab_api.service.service import Service
from crashlab_api.trackers import polling
from crashlab_api.trackers.client import RateLimitError, RequestRejectedError, TrackerError
from crashlab_api.trackers.comments.outbox import Outbox
from crashlab_api.trackers.thread_sync import ThreadSynchronizer
from crashlab_api.trackers.tracker import Tracker

_MAX_BACKOFF_SECONDS = 3600
# With backoff, this many attempts take about a day. A rejection that lasts that long is treated as permanent: the
# thread is probably locked or deleted.
_MAX_REJECTED_ATTEMPTS = 35

log = logging.getLogger(__name__)


class TrackerBot:
    """Makes one request to `tracker` at a time, and only in the API process that holds the tracker's lease."""

    def __init__(self, service: Service, tracker: Tracker, outbox: Outbox) -> None:
        self.tracker = tracker
        self._service, self._database, self._outbox = service, service.database, outbox
        self._name, self._lease_owner = tracker.name, secrets.token_hex(8)
        self._work_lock, self._is_stopped = threading.Lock(), False
        self._next_poll_at = self._next_write_at = 0.0
        self._awaited_run_ids: set[str] = set()
        service.run_notifier.listeners.append(self._handle_run_change)
        self.job = service.add_periodic_job(
            min(1, tracker.settings.write_every), f"tracker {self._name}", self._process_due_tasks
        )
        service.add_periodic_job(service.settings.lease / 3, f"lease on {self._name}", self._renew_lease)

    def stop(self) -> None:
        """Stop processing and release the lease, unless a request to the tracker is still in progress."""
        self._is_stopped = True
        if self._work_lock.acquire(timeout=2):
            leases.update_tracker(self._database, self._name, self._lease_owner, lease_until=0)
            self.tracker.client.http.close()
            self._work_lock.release()

    def _handle_run_change(self, run_id: str) -> None:
        if run_id in self._awaited_run_ids:
            self.job.wake()

    def _renew_lease(self) -> None:
        if not self._is_stopped and leases.acquire_lease(
            self._database, self._name, self._lease_owner, self._service.settings.lease
        ):
            self.job.wake()

    def _process_due_tasks(self) -> None:
        with self._work_lock:
            try:
                while (
                    self._run_step(self._poll_projects)
                    | self._run_step(self._sync_next_thread)
                    | self._run_step(self._write_next_comment)
                ):
                    pass
            except RateLimitError as limit_error:
                log.info("Rate-limited: %s", limit_error, extra={"tracker": self._name})
                leases.update_tracker(
                    self._database,
                    self._name,
                    self._lease_owner,
                    resume_at=time.time() + limit_error.retry_after,
                )

    def _run_step(self, step: Callable[[leases.TrackerState], bool]) -> bool:
        """Run `step` if this process holds the lease and is not rate-limited.

        Return whether it processed a thread.
        """
        state = (
            None
            if self._is_stopped
            else leases.get_tracker_state(self._database, self._name, self._lease_owner)
        )
        return state is not None and state.resume_at <= time.time() and step(state)

    def _poll_projects(self, state: leases.TrackerState) -> bool:
        if time.monotonic() < self._next_poll_at:
            return False
        self._next_poll_at = time.monotonic() + self.tracker.settings.poll_every
        polling.rename_projects(self._database, self.tracker)
        poll_cursors = polling.poll_changes(self._database, self.tracker, state.poll_cursors)
        leases.update_tracker(self._database, self._name, self._lease_owner, poll_cursors=poll_cursors)
        webhooks.delete_old_webhooks(self._database, self._name)
        polling.restore_public_threads(self._database, self.tracker)
        polling.hide_private_projects(self._database, self.tracker)
        return False

    def _sync_next_thread(self, _: leases.TrackerState) -> bool:
        return self._process_next_thread(
            "read_at", lambda thread: ThreadSynchronizer(self._service, self.tracker, thread).synchronize()
        )

    def _write_next_comment(self, _: leases.TrackerState) -> bool:
        def write_comment(thread: TrackerThread) -> None:
            if self._outbox.write_comment(thread):
                self._next_write_at = time.monotonic() + self.tracker.settings.write_every
            threads.clear_pending_write(self._database, thread)

        self._awaited_run_ids = threads.schedule_result_comments(self._database, self._name)
        return time.monotonic() >= self._next_write_at and self._process_next_thread(
            "write_at", write_comment
        )

    def _process_next_thread(self, task: ThreadTask, handler: Callable[[TrackerThread], None]) -> bool:
        """Call `handler` on the next thread whose `task` is due. Return False if there is none."""
        thread = threads.find_next_due_thread(self._database, self._name, task)
        if thread is None:
            return False
        try:
            handler(thread)
        except (RateLimitError, *TRANSIENT_ERRORS):
            raise
        except QuotaExceededError as limit_error:
            threads.save_thread(self._database, thread, **{task: time.time() + limit_error.retry_after})
        # An error in one thread must not block the others.
        except Exception as error:
            self._schedule_retry(thread, task, error)
        else:
            if thread.state.failures.pop(task, None):
                threads.save_thread(
                    self._database, thread, error=thread.error if thread.state.failures else None
                )
        return True

    def _schedule_retry(self, thread: TrackerThread, task: ThreadTask, error: Exception) -> None:
        """Record `error` and reschedule `task` with exponential backoff, or drop it if the error is permanent."""
        is_tracker_error = isinstance(error, TrackerError)
        log.warning("%s: %s", thread.key, error, extra={"tracker": self._name}, exc_info=not is_tracker_error)
        failure_count = thread.state.failures[task] = thread.state.failures.get(task, 0) + 1
        is_permanent = failure_count >= _MAX_REJECTED_ATTEMPTS and (
            isinstance(error, RequestRejectedError) or not is_tracker_error
        )
        delay = min(self.tracker.settings.write_every * 2 ** min(failure_count, 30), _MAX_BACKOFF_SECONDS)
        message = (
            str(error)
            if is_tracker_error
            else "a response from the tracker could not be processed; see the service's log"
        )
        threads.save_thread(
            self._database, thread, error=message, **{task: None if is_permanent else time.time() + delay}
        )
