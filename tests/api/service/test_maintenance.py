import time
from contextlib import closing

import pytest

from crashlab.settings.schema import Settings
from crashlab.store.database import TRANSIENT_ERRORS
from crashlab.store.runs import queue, queue_admin
from crashlab_api.service.maintenance import LeaseRecovery
from crashlab_api.service.service import Service
from tests.fixtures.runs import CAPACITY, OP_CASE, WORKER, queue_run
from tests.fixtures.service import start_api

LEASE_SECONDS = 0.2


def test_database_outage_returns_503_and_preserves_worker_leases(postgres_server, redis_server):
    shared_settings = {"redis_url": redis_server.url}
    settings = Settings.load(
        database_url=postgres_server.create_database(), lease=LEASE_SECONDS, **shared_settings
    )
    with (
        closing(Service(settings)) as service,
        start_api(database_url=postgres_server.create_database(), **shared_settings) as api,
    ):
        recover_leases = LeaseRecovery(service)
        recover_leases()
        queue_run(service.database)
        queue.claim_run(service.database, WORKER, CAPACITY, LEASE_SECONDS)
        # This commit also flushes the claim to disk.
        queue_run(service.database)
        postgres_server.kill()
        try:
            with pytest.raises(TRANSIENT_ERRORS):
                recover_leases()
            response = api.admin.post("/v1/runs", json=OP_CASE)
            assert (response.status_code, "Retry-After" in response.headers) == (503, True)
            assert api.admin.get("/healthz").status_code == 503
            time.sleep(LEASE_SECONDS)
        finally:
            postgres_server.start()
        assert api.admin.post("/v1/runs", json=OP_CASE).status_code == 202
        recover_leases()
        assert queue_admin.get_backlog(service.database).running == 1
        time.sleep(LEASE_SECONDS)
        recover_leases()
        assert queue_admin.get_backlog(service.database).running == 0
