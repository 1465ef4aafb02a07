"""Claims runs up to the worker's capacity, and renews their leases with a heartbeat."""

import logging
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from crashlab.domain.case import Device
from crashlab.primitives.errors import CouldNotRunError
from crashlab.service.broker import Broker
from crashlab.service.periodic import PeriodicJob
from crashlab.settings.schema import Settings
from crashlab.store.access import SYSTEM
from crashlab.store.database import TRANSIENT_ERRORS, Database
from crashlab.store.runs import counters, queue, run_records, workers
from crashlab_worker.host.host import Host
from crashlab_worker.service.attempt import RunAttempt
from crashlab_worker.service.capacity import compute_capacity

_HEARTBEAT_INTERVAL_SECONDS = 1
_PROGRESS_INTERVAL_SECONDS = 0.25
_CANCEL_TIMEOUT_SECONDS = 10

log = logging.getLogger(__name__)


class RunScheduler:
    def __init__(
        self,
        settings: Settings,
        host: Host,
        database: Database,
        broker: Broker,
        scratch_directory: Path,
    ) -> None:
        if missing_devices := set(settings.queues) - host.devices:
            raise CouldNotRunError(
                f"This worker is configured for the queue {missing_devices.pop()}, "
                "but has no working device of that type. Run `crashlab doctor` for details."
            )
        self._name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._settings, self._host, self._scratch_directory = settings, host, scratch_directory
        self._database, self._broker = database, broker
        self._other_workers: list[workers.Worker] = []
        self._attempts: list[RunAttempt] = []
        self._condition = threading.Condition()
        self._is_draining = False
        self._stored_loss_count = 0
        heartbeat = PeriodicJob(
            "heartbeat", min(_HEARTBEAT_INTERVAL_SECONDS, settings.lease / 5), self._send_heartbeat
        )
        # The heartbeat detects cancelled runs, so a notification only triggers it early.
        self._cancellation_listener = PeriodicJob(
            "cancellations", 1, lambda: broker.listen_for_cancellations(heartbeat.wake)
        )
        self._jobs = [
            heartbeat,
            PeriodicJob("progress", _PROGRESS_INTERVAL_SECONDS, self._store_progress),
            PeriodicJob("counters", _HEARTBEAT_INTERVAL_SECONDS, self._store_loss_count),
            PeriodicJob("orphans", 60, host.remove_orphans),
        ]

    @property
    def worker(self) -> workers.Worker:
        """This worker's registration. It omits the `cuda` queue once every GPU is out of service."""
        devices = self._host.devices.intersection(self._settings.queues or workers.DEVICES)
        return workers.Worker(
            name=self._name,
            devices=tuple(sorted(devices)),
            memory=self._host.memory_capacity,
            gpus=self._host.gpu_specs if "cuda" in devices else (),
            takes_triage=self._settings.triage_slots > 0,
        )

    def start(self) -> None:
        self._refresh_other_workers()
        for job in (*self._jobs, self._cancellation_listener):
            job.start()

    def handle_offer(self, run_id: str, queue_name: Device, decline_count: int) -> None:
        """Claim and execute queued runs until none is left. The first need not be `run_id`.

        If nothing can be claimed, forward the offer to another worker.
        """
        if attempt := self._claim_run("celery"):
            return self._execute_attempts(attempt)
        eligible_worker_count = sum(queue_name in worker.devices for worker in self._other_workers)
        if (
            decline_count < eligible_worker_count
            and (run := run_records.get_run(self._database, run_id, SYSTEM))
            and run.state == "queued"
        ):
            self._broker.offer_run(run_id, queue_name, decline_count + 1)
        return None

    def drain(self, abort_event: threading.Event) -> None:
        """Stop claiming runs, and wait for the active ones.

        Those still active after the `drain` timeout, or when `abort_event` is set, are requeued.
        """
        deadline = time.monotonic() + self._settings.drain
        with self._condition:
            self._is_draining = True
            log.info("Stopping, with %d runs in progress", len(self._attempts))
            while self._attempts and time.monotonic() < deadline and not abort_event.is_set():
                self._condition.wait(0.1)
            for attempt in self._attempts:
                attempt.progress.cancellation.cancel()
            self._condition.wait_for(lambda: not self._attempts, _CANCEL_TIMEOUT_SECONDS)
        self._cancellation_listener.stop(timeout=0)
        for job in self._jobs:
            job.stop()
        with suppress(*TRANSIENT_ERRORS):
            self._store_loss_count()
            workers.delete_worker(self._database, self._name)

    def _get_capacity(self) -> queue.WorkerCapacity:
        claims = [attempt.claim for attempt in self._attempts]
        worker = self.worker
        return compute_capacity(
            worker, len(self._host.gpu_specs), claims, [*self._other_workers, worker], self._settings
        )

    def _claim_run(self, trigger: str) -> RunAttempt | None:
        with self._condition, suppress(*TRANSIENT_ERRORS):
            claim = not self._is_draining and queue.claim_run(
                self._database, self.worker, self._get_capacity(), self._settings.lease
            )
            if claim:
                log.info(
                    "Started", extra={"run": claim.run_id, "attempt": claim.attempt, "found_by": trigger}
                )
                self._attempts.append(RunAttempt(self._database, claim))
                return self._attempts[-1]
        return None

    def _execute_attempts(self, attempt: RunAttempt | None) -> None:
        while attempt:
            try:
                attempt.execute(self._host, self._scratch_directory)
                self._broker.publish_change(attempt.claim.run_id)
            except Exception:
                log.exception(
                    "The attempt failed; the run will be requeued when its lease expires",
                    extra={"run": attempt.claim.run_id},
                )
            finally:
                with self._condition:
                    self._attempts.remove(attempt)
                    self._condition.notify_all()
            attempt = self._claim_run("last run")

    def _send_heartbeat(self) -> None:
        attempts_by_claim = {attempt.claim: attempt for attempt in list(self._attempts)}
        for expired_claim in queue.renew_leases(
            self._database, self.worker, attempts_by_claim, self._settings.lease
        ):
            attempts_by_claim[expired_claim].progress.cancellation.cancel()
        self._refresh_other_workers()
        # Polling ensures that no run waits if Celery drops a message or stops consuming, or Redis is down.
        while attempt := self._claim_run("heartbeat"):
            threading.Thread(target=self._execute_attempts, args=(attempt,), daemon=True).start()

    def _refresh_other_workers(self) -> None:
        live_workers = workers.list_live_workers(self._database, self._settings.lease)
        self._other_workers = [worker for worker in live_workers if worker.name != self._name]

    def _store_loss_count(self) -> None:
        if increment := self._host.lost_sandbox_count - self._stored_loss_count:
            counters.increment_counter(self._database, "sandboxes_lost", increment)
            self._stored_loss_count += increment

    def _store_progress(self) -> None:
        for attempt in list(self._attempts):
            if attempt.store_progress(min_age_seconds=_PROGRESS_INTERVAL_SECONDS):
                self._broker.publish_change(attempt.claim.run_id)
