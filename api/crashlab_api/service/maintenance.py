"""Periodic maintenance: lease recovery, retention and fingerprint migration."""

import logging
import time

from crashlab.store.crashes import fingerprint_migration
from crashlab.store.runs import queue, retention, workers
from crashlab_api.service.service import Service

log = logging.getLogger(__name__)


class LeaseRecovery:
    """Periodic job that requeues runs whose lease has expired, and rejects runs that no worker can fit."""

    def __init__(self, service: Service) -> None:
        self._service = service
        # Workers cannot renew leases during a database outage, so they get a grace period after it.
        self._grace_seconds = min(5, service.settings.lease / 2)
        self._database_up_since: float | None = None

    def __call__(self) -> None:
        up_since, self._database_up_since = self._database_up_since, None
        self._service.reject_oversized_runs()
        if up_since and time.monotonic() - up_since >= self._grace_seconds:
            for run_id in queue.requeue_expired_runs(self._service.database):
                log.warning("Lease expired: the run's worker stopped responding", extra={"run": run_id})
                self._service.broker.publish_change(run_id)
        self._database_up_since = up_since or time.monotonic()


def schedule_maintenance(service: Service) -> None:
    settings, database = service.settings, service.database

    def clean_up_store() -> None:
        retention.apply_retention(database, settings.retention_days * 86400, settings.storage)
        workers.delete_stale_workers(database, 10 * settings.lease)
        if migrated_count := fingerprint_migration.migrate_fingerprints(database):
            log.info("Migrated %d stored crash signatures to the current fingerprint version", migrated_count)

    service.add_periodic_job(min(2, settings.lease / 3), "lease recovery", LeaseRecovery(service))
    service.add_periodic_job(60, "store cleanup", clean_up_store)
