"""The run operations and shared connections that the REST API, the site and the tracker bots use."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from crashlab.cases.resolution import parse_submission_report
from crashlab.cases.routing import choose_device, get_gpu_requirement
from crashlab.domain.case import Device
from crashlab.domain.report import Report
from crashlab.service.broker import Broker
from crashlab.service.periodic import PeriodicJob
from crashlab.settings.schema import Settings
from crashlab.store.access import SYSTEM
from crashlab.store.database import Database
from crashlab.store.runs import queue, run_records, workers
from crashlab.store.runs.run_records import Run, RunRequest
from crashlab_api.http.auth import TokenAuthenticator
from crashlab_api.http.parse_rate_limit import ParseRateLimiter
from crashlab_api.service.run_notifications import RunNotifier

# A worker claims its next run without an offer, so offers for runs behind a longer queue are redundant.
_MAX_PENDING_OFFERS = 32

log = logging.getLogger(__name__)


class Service:
    """Owns the database, the broker and the periodic jobs. Its methods block, so call them from a thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.broker = Broker(settings.redis_url)
        self.database = Database.open(settings.database_url)
        self.authenticator = TokenAuthenticator(self.database, settings.token)
        self.run_notifier = RunNotifier(self.broker.url)
        self.parse_limiter = ParseRateLimiter()
        self._cached_workers: list[workers.Worker] = []
        self._jobs: list[PeriodicJob] = []
        self._offers: deque[tuple[str, Device]] = deque(maxlen=_MAX_PENDING_OFFERS)
        # Offers are sent from their own thread, so that an unresponsive Redis delays no request.
        self._offer_job = self.add_periodic_job(60, "offers", self._send_offers)

    def add_periodic_job(
        self, interval_seconds: float, name: str, callback: Callable[[], object]
    ) -> PeriodicJob:
        """Register `callback`, before `start`. Several API processes may run it concurrently."""
        self._jobs.append(PeriodicJob(name, interval_seconds, callback))
        return self._jobs[-1]

    def start(self) -> None:
        for job in self._jobs:
            job.start()

    def close(self) -> None:
        for job in self._jobs:
            job.stop()
        self.broker.close()
        self.database.close()

    def list_live_workers(self) -> list[workers.Worker]:
        self._cached_workers = workers.list_live_workers(self.database, self.settings.lease)
        return self._cached_workers

    def submit_run(self, run_request: RunRequest, report: Report | None = None) -> Run:
        """Commit a run to the database and offer it to a worker.

        Pass `report` if the request's report is already parsed. Raises `InvalidInputError` and
        `QuotaExceededError`.
        """
        live_workers = self._cached_workers or self.list_live_workers()
        case = run_request.submission.case
        # The report determines the device of a case without a subject, and the GPU of any CUDA case.
        if not case.subject or (case.report and case.device == "cuda"):
            run_records.check_quota(self.database, run_request)
            report = report or parse_submission_report(run_request.submission)
        if report and not case.subject:
            run_request = replace(run_request, title=run_request.title or case.title or _get_title(report))
        device = choose_device(case, report)
        run, queued_ahead_count = run_records.add_run(
            self.database, run_request, device, get_gpu_requirement(case, report)
        )
        log.info("Accepted", extra={"run": run.id, "owner": run.owner})
        if not live_workers or run.state != "queued":
            return run
        memory = case.limits.memory or 0
        if (
            memory > (workers.get_max_memory(device, live_workers) or 0)
            and run.id in self.reject_oversized_runs()
        ):
            return run_records.get_run(self.database, run.id, SYSTEM) or run
        if queued_ahead_count < _MAX_PENDING_OFFERS:
            self._offers.append((run.id, workers.select_queue(device, live_workers)))
            self._offer_job.wake()
        return run

    def cancel_runs(self, **filters: Any) -> list[str]:
        """Cancel the runs that match `filters`, and return their ids. The caller must check authorization."""
        cancelled_ids = run_records.cancel_runs(self.database, **filters)
        for run_id in cancelled_ids:
            log.info("Cancelled", extra={"run": run_id})
        if cancelled_ids:
            self.broker.publish_cancellation()
        # Waiters on the remaining runs of a large batch detect the change at their next poll.
        for run_id in cancelled_ids[:_MAX_PENDING_OFFERS]:
            self.broker.publish_change(run_id)
        return cancelled_ids

    def reject_oversized_runs(self) -> list[str]:
        """End the queued runs that need more memory than any live worker has, and return their ids."""
        live_workers = self.list_live_workers()
        return [
            run_id
            for device in workers.DEVICES
            if (max_memory := workers.get_max_memory(device, live_workers))
            for run_id in queue.reject_oversized_runs(self.database, device, max_memory)
        ]

    def _send_offers(self) -> None:
        while self._offers:
            self.broker.offer_run(*self._offers.popleft())


def _get_title(report: Report) -> str | None:
    return report.title or (report.signature.title if report.signature else None)


async def _get_service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


ServiceDependency = Annotated[Service, Depends(_get_service)]
