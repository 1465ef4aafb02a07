"""Tests which worker claims a CUDA run. The workers exist only as database records, so no GPU is needed."""

import threading
from contextlib import closing
from pathlib import Path

import pytest

from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.units import GiB
from crashlab.service.broker import Broker
from crashlab.settings.schema import Settings
from crashlab.store.database import Database
from crashlab.store.runs import queue, workers
from crashlab.store.runs.workers import Worker
from crashlab_worker.host.gpus.pool import GpuPool
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.protocol import GpuDevice
from crashlab_worker.service.capacity import compute_capacity
from crashlab_worker.service.process import retire_unusable_gpus
from crashlab_worker.service.scheduler import RunScheduler
from tests.fixtures.runs import OP_CASE, queue_run
from tests.fixtures.servers import wait_until

CPU_WORKER, CUDA_WORKER, MIXED_WORKER = (
    Worker(name="+".join(devices), devices=devices, memory=64 * GiB)
    for devices in (("cpu",), ("cuda",), ("cpu", "cuda"))
)
ABSENT_GPU_SPEC = GpuSpec(name="absent GPU", memory=16 * GiB, compute_capability=(7, 5), cuda_version=(13, 0))
ABSENT_GPU = GpuDevice("GPU-00000000-0000-0000-0000-000000000000", ABSENT_GPU_SPEC, 250, Path("/usr/lib"))


@pytest.mark.parametrize(
    ("worker", "gpu_count", "other_workers", "expected_devices"),
    [
        (CPU_WORKER, 0, [], ["cuda", "cuda", "cuda", "cpu"]),
        (CPU_WORKER, 0, [CUDA_WORKER], ["cpu"]),
        (CUDA_WORKER, 1, [CPU_WORKER], ["cuda"]),
        (CUDA_WORKER, 2, [CPU_WORKER], ["cuda", "cuda"]),
        (MIXED_WORKER, 1, [], ["cuda", "cpu"]),
    ],
)
def test_worker_claims_one_cuda_run_per_gpu_or_all_when_no_worker_has_a_gpu(
    database, worker, gpu_count, other_workers, expected_devices
):
    for device in ("cuda", "cuda", "cuda", "cpu"):
        queue_run(database, device=device)
    settings, claims = Settings.load(run_slots=8), []
    while claim := queue.claim_run(
        database, worker, compute_capacity(worker, gpu_count, claims, [*other_workers, worker], settings), 600
    ):
        claims.append(claim)
    assert [claim.device for claim in claims] == expected_devices


def test_cuda_run_uses_cuda_queue_only_while_gpu_worker_is_alive(api):
    def get_queue_length(queue_name):
        with api.service.broker.celery.connection() as connection:
            return connection.default_channel.client.llen(queue_name)

    for worker, queue_name in ((CPU_WORKER, "cpu"), (CUDA_WORKER, "cuda")):
        queue.renew_leases(api.service.database, worker, [], 600)
        api.admin.get("/healthz")
        previous_length = get_queue_length(queue_name)
        api.admin.post("/v1/runs", json={**OP_CASE, "device": "cuda"})
        wait_until(
            lambda queue_name=queue_name, previous_length=previous_length: (
                get_queue_length(queue_name) == previous_length + 1
            )
        )


def test_worker_leaves_cuda_queue_when_gpu_health_check_fails(tmp_path, redis_server):
    with (
        Host(Settings.load()) as host,
        closing(Database.open(f"sqlite:///{tmp_path}/runs.db")) as database,
        closing(Broker(redis_server.url)) as broker,
    ):
        host.gpus = GpuPool([ABSENT_GPU], tmp_path)
        scheduler = RunScheduler(Settings.load(), host, database, broker, tmp_path)
        scheduler.start()
        try:
            wait_until(
                lambda: workers.select_queue("cuda", workers.list_live_workers(database, 600)) == "cuda"
            )
            retire_unusable_gpus(host)
            wait_until(
                lambda: [worker.devices for worker in workers.list_live_workers(database, 600)] == [("cpu",)]
            )
        finally:
            scheduler.drain(threading.Event())
        with pytest.raises(CouldNotRunError, match="no working device"):
            RunScheduler(Settings.load(queues="cuda"), host, database, broker, tmp_path)
