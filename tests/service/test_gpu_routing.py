"""Tests which GPU worker claims a run. The GPUs exist only as database records."""

import io
import os
import random
import sys
import zipfile

import pytest

from crashlab.domain.findings import TriagePlan
from crashlab.domain.gpus import GpuRequirement, GpuSpec
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab.store.runs import queue, run_records, workers
from crashlab.store.runs.workers import Worker
from crashlab.store.schema import tables
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.gpus.pool import GpuPool
from crashlab_worker.host.host import Host
from crashlab_worker.service.attempt import RunAttempt
from crashlab_worker.service.capacity import compute_capacity
from crashlab_worker.service.gpu_monitor import GpuMonitor
from tests.fixtures.cases import PROJECT_ROOT
from tests.fixtures.processes import BackgroundCommand
from tests.fixtures.runs import OP_CASE, SUBMITTER
from tests.fixtures.servers import wait_until
from tests.service.test_routing import ABSENT_GPU, CPU_WORKER

SCRIPT = "import torch\nprint(torch.ones(3, device='cuda').sum())\n"
OUT_OF_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. "
    "GPU 0 has a total capacity of 39.39 GiB\n"
)
VOLTA_FAULT = "RuntimeError: CUDA error: misaligned address\nIt fails on a V100 but works on an A100.\n"


def make_worker(name, size_gib, capability, memory=64 * GiB, **fields):
    gpu = GpuSpec(name=name, memory=int(size_gib * GiB), compute_capability=capability, cuda_version=(13, 0))
    return Worker(name=name, devices=("cuda",), memory=memory, gpus=(gpu,), **fields)


T4 = make_worker("T4", 14.6, (7, 5))
V100 = make_worker("V100", 15.77, (7, 0))
RTX_3090 = make_worker("3090", 23.6, (8, 6))
H100 = make_worker("H100", 79.1, (9, 0))
FLEET = [T4, V100, RTX_3090, H100]


def queue_cuda_run(database, requirement, case=None, **request_fields):
    request = run_records.RunRequest(
        validate_submission({**OP_CASE, "device": "cuda", **(case or {})}), SUBMITTER, **request_fields
    )
    return run_records.add_run(database, request, "cuda", requirement).run


def claim_run(database, worker, live_workers):
    settings = Settings.load(triage_slots=int(worker.takes_triage))
    return queue.claim_run(
        database, worker, compute_capacity(worker, len(worker.gpus), [], live_workers, settings), 600
    )


def list_eligible_workers(database, live_workers):
    """Return the names of the workers that may claim the only queued run."""
    names = []
    for worker in live_workers:
        if claim := claim_run(database, worker, live_workers):
            queue.release_claim(database, claim)
            names.append(worker.name)
    return names


def test_run_is_routed_to_best_matching_gpu(database):
    for fields, expected in [
        ({}, ["T4", "V100", "3090", "H100"]),
        ({"memory": 16 * GiB}, ["V100", "3090", "H100"]),
        ({"memory": 24 * GiB}, ["3090", "H100"]),
        ({"memory": 24 * GiB, "is_memory_required": True}, ["H100"]),
        ({"memory": 25 * GiB}, ["H100"]),
        ({"memory": 140 * GiB}, ["H100"]),
        ({"memory": 8 * GiB, "compute_capability": (8, 6)}, ["3090"]),
        ({"memory": 32 * GiB, "compute_capability": (7, 0)}, ["V100"]),
        ({"memory": 32 * GiB, "compute_capability": (7, 0), "is_memory_required": True}, ["H100"]),
        ({"memory": 20 * GiB, "compute_capability": (12, 0)}, ["3090", "H100"]),
    ]:
        run = queue_cuda_run(database, GpuRequirement(**fields))
        assert list_eligible_workers(database, FLEET) == expected, fields
        run_records.cancel_runs(database, run_id=run.id)


def test_run_routed_to_another_worker_does_not_block_queue(database):
    queue_cuda_run(database, GpuRequirement(memory=40 * GiB))
    small_run = queue_cuda_run(database, GpuRequirement(memory=6 * GiB))
    assert claim_run(database, T4, FLEET).run_id == small_run.id


def test_run_is_rerouted_to_next_best_gpu_when_worker_dies(database):
    queue_cuda_run(database, GpuRequirement(memory=40 * GiB))
    for worker in FLEET:
        queue.renew_leases(database, worker, [], 600)
    assert list_eligible_workers(database, workers.list_live_workers(database, 600)) == ["H100"]
    with database.begin_transaction() as connection:
        connection.execute(tables.workers.update().filter_by(name="H100").values(heartbeat_at=0))
    assert list_eligible_workers(database, workers.list_live_workers(database, 600)) == ["3090"]


def test_every_fleet_has_an_eligible_worker(database):
    generator = random.Random(20)
    capabilities = [(7, 5), (8, 6), (9, 0)]
    for _ in range(25):
        fleet = [
            make_worker(
                f"worker-{index}",
                generator.uniform(10, 26),
                generator.choice(capabilities),
                memory=64 * GiB if index == 0 else generator.choice([4, 64]) * GiB,
                takes_triage=index == 0 or generator.random() < 0.5,
            )
            for index in range(3)
        ]
        requirement = GpuRequirement(
            memory=generator.randrange(8, 32) * GiB,
            is_memory_required=generator.random() < 0.5,
            compute_capability=generator.choice([None, *capabilities]),
        )
        triage = generator.choice([None, TriagePlan()])
        run = queue_cuda_run(database, requirement, {"limits": {"memory": "8GiB"}}, triage=triage)
        assert list_eligible_workers(database, fleet), (fleet, requirement)
        run_records.cancel_runs(database, run_id=run.id)


def test_api_routes_by_case_and_report(api):
    script_case = {"script": SCRIPT, "device": "cuda"}
    incomplete_code = "```python\nimport torch\nprint(torch.relu(batch.cuda()))\n```\n"
    for case, expected in [
        ({"report": f"```python\n{SCRIPT}```\n{OUT_OF_MEMORY}"}, ["H100"]),
        ({"report": f"```python\n{SCRIPT}```\n{VOLTA_FAULT}"}, ["V100"]),
        ({"report": incomplete_code + VOLTA_FAULT}, ["V100"]),
        ({**script_case, "report": OUT_OF_MEMORY}, ["H100"]),
        ({**script_case, "report": OUT_OF_MEMORY, "limits": {"gpu_memory": "20g"}}, ["3090", "H100"]),
        ({**script_case, "report": OUT_OF_MEMORY, "device": "cpu"}, ["cpu"]),
    ]:
        run_id = api.admin.post("/v1/runs", json=case).raise_for_status().json()["id"]
        assert list_eligible_workers(api.service.database, [CPU_WORKER, *FLEET]) == expected, case
        api.service.cancel_runs(run_id=run_id)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_worker_reroutes_report_whose_archive_names_its_gpu(database, host, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("repro.py", SCRIPT)
        members.writestr("output.log", OUT_OF_MEMORY)
    files = {"report.txt": b"It crashes; see the archive.\n", "repro.zip": archive.getvalue()}
    run_records.add_run(
        database,
        run_records.RunRequest(validate_submission({"report": "report.txt"}, files), SUBMITTER),
        "cpu",
    )
    RunAttempt(database, claim_run(database, CPU_WORKER, [CPU_WORKER, *FLEET])).execute(host, tmp_path)
    assert list_eligible_workers(database, [CPU_WORKER, *FLEET]) == ["H100"]
    # The second attempt computes the same route, so the run is not queued a third time.
    requirement = GpuRequirement(memory=int(39.39 * GiB))
    assert not queue.reroute_run(database, claim_run(database, H100, FLEET), "cuda", requirement)


def test_worker_advertises_gpu_and_exits_when_access_is_revoked(api, tmp_path, redis_server, monkeypatch):
    control_node = tmp_path / "nvidiactl"
    control_node.touch()
    monkeypatch.setenv("PYTHONPATH", str(PROJECT_ROOT))
    settings = {
        "home": tmp_path,
        "redis_url": redis_server.url,
        "database_url": api.service.settings.database_url,
    }
    program = (sys.executable, "-m", "tests.service.worker_with_absent_gpu")
    with BackgroundCommand(tmp_path / "log", "worker", program=program, **settings) as worker:
        worker.wait_for_record(message="Ready")
        [advertised_worker] = wait_until(lambda: api.admin.get("/v1/queue").json()["workers"])
        assert advertised_worker["gpus"] == [ABSENT_GPU.spec.model_dump(mode="json")]
        control_node.unlink()
        assert worker.process.wait(90) == os.EX_TEMPFAIL
    assert "access to the GPUs was revoked" in worker.read_log()
    assert api.admin.get("/v1/queue").json()["workers"] == []


@pytest.mark.parametrize(
    ("queues", "expects_restart"), [(["cuda"], True), (["cpu", "cuda"], False), ([], False)]
)
def test_worker_without_healthy_gpu_exits_unless_it_serves_cpu_queue(tmp_path, queues, expects_restart):
    with Host(Settings.load()) as host:
        host.gpus = GpuPool([ABSENT_GPU], tmp_path)
        monitor = GpuMonitor(host, queues)
        assert monitor.get_restart_reason() is None
        host.gpus.retire_gpu(ABSENT_GPU, "the driver cannot reach it")
        assert bool(monitor.get_restart_reason()) is expects_restart
