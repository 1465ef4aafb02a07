"""Tests real worker processes that share only the database and Redis with the API."""

import logging
import signal
import threading

import pytest
from sqlalchemy import func, select

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab.store.access import SYSTEM
from crashlab.store.runs import events, queue, run_records, workers
from crashlab.store.runs.workers import Worker
from crashlab.store.schema import tables
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.protocol import SandboxSpec
from crashlab_worker.service.attempt import RunAttempt
from crashlab_worker.service.scheduler import RunScheduler
from tests.fixtures.processes import BackgroundCommand, start_worker
from tests.fixtures.runs import CAPACITY, WORKER, build_script_case, queue_run
from tests.fixtures.servers import RedisServer, is_alive, list_descendants, wait_until
from tests.fixtures.service import start_api

PASSING_CASE = build_script_case("print('fine')")
ABORTING_CASE = build_script_case("import os; os.write(1, b'nul \\0 and \\xff'); os.abort()")
HANGING_CASE = build_script_case("import time; time.sleep(600)", limits={"memory": "512MiB", "timeout": 900})
# Longer than any test, so that a lease expires only where a test sets a shorter one.
LEASE_SECONDS = 600


def submit_case(api, case, query=""):
    return api.admin.post(f"/v1/runs?{query}", json=case).headers["Location"]


def wait_for_run(api, run):
    return api.admin.get(f"{run}?wait=300").json()


def wait_for_state(api, run, state, attempt=1):
    wait_until(lambda: [api.admin.get(run).json()[key] for key in ("state", "attempt")] == [state, attempt])


@pytest.fixture(scope="module")
def service(postgres_server):
    with (
        RedisServer() as broker,
        start_api(
            database_url=postgres_server.create_database(), redis_url=broker.url, lease=LEASE_SECONDS
        ) as api,
        start_worker(api, "--slots", 1, "--memory", "4GiB", triage_slots=1) as worker,
    ):
        yield api, worker, broker


def test_crash_is_returned_with_log_and_recorded(service):
    api, worker, _ = service
    response = api.admin.post("/v1/runs?wait=300", json=ABORTING_CASE)
    run = response.json()
    assert (response.status_code, run["result"]["verdict"]) == (200, "crashed")
    assert (run["result"]["signature"]["kind"], run["result"]["signature"]["status"]) == ("abort", "SIGABRT")
    assert "nul \ufffd and \ufffd" in api.admin.get(f"/v1/runs/{run['id']}/artifacts/trial-1.log").text
    assert "event: progress" in api.admin.get(f"/v1/runs/{run['id']}/events").text
    assert (
        api.admin.get(f"/v1/crashes/{run['result']['signature']['fingerprint']}").json()["latest_run"]
        == run["id"]
    )
    assert worker.wait_for_record(run=run["id"], message="Finished: crashed")["attempt"] == 1


def test_pasted_report_is_parsed_and_recorded(service):
    api, _, _ = service
    text = "With DL4J I get\njava.lang.RuntimeException: Op [conv3dnew] execution failed\n"
    first, second = (
        api.admin.post(
            "/v1/runs?wait=300&completion_budget=0",
            content=text + suffix,
            headers={"Content-Type": "text/plain"},
        ).json()
        for suffix in ("", "Any ideas?")
    )
    assert (first["result"]["verdict"], first["result"]["reported"]["op"]) == ("needs_info", "conv3dnew")
    assert [similar_crash["run_id"] for similar_crash in second["similar"]] == [first["id"]]


def test_same_fault_on_windows_and_linux_is_listed_as_similar(service):
    api, _, _ = service
    log = "TensorFlow 2.18\nF tensorflow/core/framework/tensor_shape.cc:357] Check failed: d < dims() (4 vs. 4)\n"
    windows, linux = (
        api.admin.post("/v1/runs?wait=300&completion_budget=0", json={"report": log + exit_message}).json()
        for exit_message in (
            "Process finished with exit code -1073740791 (0xC0000409)",
            "Aborted (core dumped)",
        )
    )
    assert [run["result"]["reported"]["kind"] for run in (windows, linux)] == ["fail_fast", "abort"]
    (similar_crash,) = linux["similar"]
    assert (similar_crash["run_id"], bool(similar_crash["reasons"])) == (windows["id"], True)


def test_two_workers_share_queue_and_both_stop_on_bulk_cancel(service, tmp_path, monkeypatch):
    api, first, _ = service
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with start_worker(api, "--slots", 1, home=tmp_path) as second:
        run_urls = [submit_case(api, HANGING_CASE) for _ in range(2)]
        for run in run_urls:
            wait_for_state(api, run, "running")
        assert api.admin.post("/v1/queue/cancel?state=running").json() == {"cancelled": 2}
        ids = [run.rpartition("/")[2] for run in run_urls]
        for worker in (first, second):
            wait_until(
                lambda worker=worker: any(
                    worker.find_log_records(run=run_id, message="Stopped") for run_id in ids
                )
            )


def test_runs_start_and_stop_during_redis_outage_and_celery_recovers(service):
    api, worker, broker = service

    def is_delivered_by_celery():
        run = wait_for_run(api, submit_case(api, PASSING_CASE))
        assert run["result"]["verdict"] == "not_reproduced"
        return worker.find_log_records(run=run["id"], found_by="celery")

    wait_until(is_delivered_by_celery)
    broker.kill()
    assert not is_delivered_by_celery()
    hanging_run = submit_case(api, HANGING_CASE)
    wait_for_state(api, hanging_run, "running")
    worker.wait_for_record(run=api.admin.post(f"{hanging_run}/cancel").json()["id"], message="Stopped")
    broker.start()
    wait_until(is_delivered_by_celery)


def test_cancellation_does_not_wait_for_heartbeat(api, host, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("crashlab_worker.service.scheduler._HEARTBEAT_INTERVAL_SECONDS", LEASE_SECONDS)
    caplog.set_level(logging.INFO, "crashlab_worker")
    run = submit_case(api, HANGING_CASE)
    settings = Settings.load(lease=5 * LEASE_SECONDS, drain=1)
    scheduler = RunScheduler(settings, host, api.service.database, api.service.broker, tmp_path)
    scheduler.start()
    try:
        wait_until(lambda: events.list_events(api.service.database, run.rpartition("/")[2]))
        api.admin.post(f"{run}/cancel")
        wait_until(lambda: "Stopped" in caplog.messages)
    finally:
        scheduler.drain(threading.Event())


def test_lost_sandbox_is_logged_and_counted(api, tmp_path, caplog):
    settings = Settings.load()
    with Host(settings) as host:
        scheduler = RunScheduler(settings, host, api.service.database, api.service.broker, tmp_path)
        scheduler.start()
        try:
            with pytest.raises(SandboxLostError):
                host.open_sandbox(SandboxSpec(mounts=(tmp_path / "missing",)), GiB, Progress())
            wait_until(lambda: "crashlab_sandboxes_lost_total 1.0" in api.admin.get("/metrics").text)
        finally:
            scheduler.drain(threading.Event())
    assert sum(message.startswith("A sandbox was lost") for message in caplog.messages) == 1


def test_triage_does_not_block_short_run_and_cancel_frees_its_slot(service):
    api, worker, _ = service
    first_triage, second_triage = (submit_case(api, HANGING_CASE, "triage=true") for _ in range(2))
    wait_for_state(api, first_triage, "running")
    assert wait_for_run(api, submit_case(api, PASSING_CASE))["result"]["verdict"] == "not_reproduced"
    assert api.admin.get(second_triage).json()["state"] == "queued"
    for run in (first_triage, second_triage):
        wait_for_state(api, run, "running")
        assert api.admin.post(f"{run}/cancel").json()["state"] == "cancelled"
        worker.wait_for_record(run=run.rpartition("/")[2], message="Stopped")
        assert wait_for_run(api, run)["result"] is None


def test_cuda_run_waits_only_while_gpu_worker_is_alive(service):
    api, _, _ = service
    gpu_worker = Worker(name="gpu", devices=("cuda",), memory=8 * GiB)
    queue.renew_leases(api.service.database, gpu_worker, [], LEASE_SECONDS)
    # After two heartbeats, the CPU worker has read the GPU worker's record.
    for _ in range(2):
        previous_time = get_last_heartbeat_time(api)
        wait_until(lambda previous_time=previous_time: get_last_heartbeat_time(api) != previous_time)
    run = submit_case(api, {**PASSING_CASE, "device": "cuda"})
    wait_for_run(api, submit_case(api, PASSING_CASE))
    assert api.admin.get(run).json()["state"] == "queued"
    workers.delete_worker(api.service.database, "gpu")
    result = wait_for_run(api, run)["result"]
    assert (result["verdict"], result["cpu_result"]["verdict"]) == ("could_not_run", "not_reproduced")


def get_last_heartbeat_time(api):
    with api.service.database.connect() as connection:
        return connection.scalar(select(func.max(tables.workers.c.heartbeat_at)))


def test_model_rejected_by_framework_is_could_not_run(service):
    api, _, _ = service
    parts = {
        "model": ("broken.onnx", b"\x08\x07 not a model"),
        "version": (None, "1.19.2"),
        "shape": (None, "1"),
    }
    assert api.admin.post("/v1/runs?wait=300", files=parts).json()["result"]["verdict"] == "could_not_run"


def test_worker_disk_error_is_reported_as_could_not_run(database, host, tmp_path):
    run = queue_run(database)
    RunAttempt(database, queue.claim_run(database, WORKER, CAPACITY, LEASE_SECONDS)).execute(
        host, tmp_path / "missing"
    )
    result = run_records.get_run(database, run.id, SYSTEM).result
    assert result.verdict == "could_not_run"
    assert "The worker failed (No such file or directory)" in result.summary


def test_attempt_with_expired_lease_cannot_store_progress(database):
    run = queue_run(database)
    stale_attempt = RunAttempt(database, queue.claim_run(database, WORKER, CAPACITY, lease_seconds=-1))
    queue.requeue_expired_runs(database)
    current_attempt = RunAttempt(database, queue.claim_run(database, WORKER, CAPACITY, LEASE_SECONDS))

    def store_message(attempt, message):
        attempt.progress.report(message)
        return attempt.store_progress(min_age_seconds=0)

    assert (store_message(stale_attempt, "Stale"), store_message(current_attempt, "Fresh")) == (False, True)
    run_records.cancel_runs(database, run_id=run.id)
    assert not store_message(current_attempt, "Too late")
    messages = [event.message for event in events.list_events(database, run.id)]
    assert messages == ["The worker's lease expired, so the run was requeued", "Fresh"]


def test_run_is_requeued_when_worker_is_killed_or_stopped(database_url, redis_server):
    with start_api(database_url=database_url, redis_url=redis_server.url, lease=5) as api:
        with start_worker(api) as first:
            run = submit_case(api, HANGING_CASE)
            wait_for_state(api, run, "running")
            children = list_descendants(first.process.pid)
            first.kill()
        wait_until(lambda: not any(map(is_alive, children)))
        with start_worker(api, drain=600) as second:
            wait_for_state(api, run, "running", attempt=2)
            short_run = submit_case(api, build_script_case("import time; time.sleep(1)"))
            wait_until(lambda: api.admin.get(short_run).json()["state"] != "queued")
            second.process.send_signal(signal.SIGTERM)
            wait_until(lambda: "Stopping" in second.read_log())
            late_run = submit_case(api, PASSING_CASE)
            assert wait_for_run(api, short_run)["result"]["verdict"] == "not_reproduced"
            second.process.send_signal(signal.SIGTERM)
            assert second.process.wait() == 0
        assert [api.admin.get(run_url).json()["state"] for run_url in (run, late_run)] == ["queued", "queued"]
        assert api.admin.get("/v1/queue").json()["workers"] == []


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        ([], {"redis_url": ""}, "CRASHLAB_REDIS_URL"),
        (["--queues", "tpu"], {}, "queues"),
        ([], {"sandbox": "docker"}, "Docker"),
    ],
)
def test_misconfigured_worker_exits_with_cause(
    tmp_path, redis_server, monkeypatch, arguments, settings, cause
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    settings = {"home": tmp_path, "redis_url": redis_server.url, **settings}
    with BackgroundCommand(tmp_path / "log", "worker", *arguments, **settings) as worker:
        assert worker.process.wait() in (1, 2)
    assert cause in worker.read_log()
    assert "Traceback" not in worker.read_log()
