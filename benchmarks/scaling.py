"""Measures service time and memory at 1, 10 and 100 times a typical config, log and queue size.

    python -m benchmarks.scaling

The API and the worker's store operations run in this process, with no sandbox. Time is the median of
several rounds, and memory is the tracemalloc peak of one additional round.
"""

import json
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import measure_seconds
from crashlab.settings.schema import Settings
from crashlab.store.runs import files, queue, queue_admin
from crashlab.store.schema import tables
from crashlab_worker.host.host import Host
from crashlab_worker.service.attempt import RunAttempt
from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.runs import CAPACITY, OP_CASE, WORKER, build_op_failure, finish_next_run
from tests.fixtures.servers import PostgresServer, RedisServer
from tests.fixtures.service import ApiFixture, start_api

ROUND_COUNT = 5
NETWORK = json.loads((REPRO_CASES / "001-conv1d-cpu-mirror/model.json").read_text())
LOG_LINE = (
    "12:00:01.{0:03} [main] INFO org.deeplearning4j.optimize.ScoreListener - Score at iteration {0} is 0.69\n"
)
FAILURE = "java.lang.RuntimeException: Op [conv3dnew] execution failed\n"

Operation = Callable[[], object]


def prepare_config(api: ApiFixture, directory: Path, layer_count: int) -> Operation:
    """Return an operation that submits a DL4J config of `layer_count` layers and loads it as a worker does."""
    model = {**NETWORK, "confs": NETWORK["confs"][:1] * layer_count + NETWORK["confs"][1:]}
    parts = {"model": ("model.json", json.dumps(model, indent=2).encode()), "shape": (None, "2,2,16")}

    def run_operation() -> None:
        api.admin.post("/v1/runs", files=parts).raise_for_status()
        run_id = finish_next_run(api.service.database, build_op_failure("conv1d"))
        assert (
            len(files.load_submission(api.service.database, run_id, directory).config["confs"]) >= layer_count
        )

    return run_operation


def prepare_log(api: ApiFixture, directory: Path, line_count: int) -> Operation:
    """Return an operation that submits a log of `line_count` lines, which a worker then processes."""
    text = "".join([*map(LOG_LINE.format, range(line_count)), FAILURE]).encode()
    host = Host(Settings.load())

    def run_operation() -> None:
        run = api.admin.post("/v1/runs", content=text, headers={"Content-Type": "text/plain"}).headers[
            "Location"
        ]
        claim = queue.claim_run(api.service.database, WORKER, CAPACITY, 600)
        assert claim
        RunAttempt(api.service.database, claim).execute(host, directory)
        assert api.admin.get(run).json()["result"]["reported"]["op"] == "conv3dnew"

    return run_operation


def prepare_backlog(api: ApiFixture, _: Path, queued_count: int) -> Operation:
    """Fill the queue to `queued_count` runs and return an operation on it.

    The operation submits one run, finishes one, polls as a busy worker, and runs maintenance and /metrics.
    """
    database, failure = api.service.database, build_op_failure("conv1d")
    row = {"public": False, "state": "queued", "device": "cpu", "memory": 0, "created_at": time.time()}
    new_indexes = range(queue_admin.get_backlog(database).queued, queued_count)
    with database.begin_transaction() as connection:
        rows = [
            {**row, "id": f"run-{index}", "owner": f"owner-{index % 20}", "queue_order": index}
            for index in new_indexes
        ]
        connection.execute(tables.runs.insert(), rows)
        connection.exec_driver_sql("ANALYZE")

    def run_operation() -> None:
        api.admin.post("/v1/runs", json=OP_CASE).raise_for_status()
        finish_next_run(database, failure)
        assert (
            queue.claim_run(database, WORKER, queue.WorkerCapacity(["cpu"], 0, accepts_run=False), 600)
            is None
        )
        api.service.reject_oversized_runs()
        for path in ("/v1/runs?state=queued", "/metrics"):
            api.admin.get(path).raise_for_status()

    return run_operation


def measure_operation(run_operation: Operation) -> tuple[float, int]:
    run_operation()
    seconds = statistics.median(measure_seconds(run_operation) for _ in range(ROUND_COUNT))
    tracemalloc.start()
    run_operation()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main() -> None:
    print(f"{'database':<12}{'operation':<26}{'ms':>8}{'growth':>8}{'MB':>8}{'growth':>8}")
    with tempfile.TemporaryDirectory() as directory, RedisServer() as redis, PostgresServer() as postgres:
        for backend, url in (
            ("sqlite", f"sqlite:///{directory}/runs.db"),
            ("postgresql", postgres.create_database()),
        ):
            with start_api(database_url=url, redis_url=redis.url, lease=600) as api:
                queue.renew_leases(api.service.database, WORKER, [], 600)
                for prepare, base_size, unit in (
                    (prepare_config, 20, "layers"),
                    (prepare_log, 200, "lines"),
                    (prepare_backlog, 500, "runs"),
                ):
                    previous_measurement = None
                    for size in (base_size, 10 * base_size, 100 * base_size):
                        seconds, peak = measurement = measure_operation(prepare(api, Path(directory), size))
                        time_ratio, memory_ratio = (
                            f"{value / previous_value:.1f}x"
                            for value, previous_value in zip(
                                measurement, previous_measurement or measurement, strict=True
                            )
                        )
                        name = f"{prepare.__name__.removeprefix('prepare_')}, {size:,} {unit}"
                        print(
                            f"{backend:<12}{name:<26}{1000 * seconds:>8.1f}{time_ratio:>8}"
                            f"{peak / 1e6:>8.1f}{memory_ratio:>8}"
                        )
                        previous_measurement = measurement


if __name__ == "__main__":
    main()
