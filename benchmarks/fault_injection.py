"""Submits real runs while killing each service component, and counts lost and duplicated runs.

    python -m benchmarks.fault_injection [RUN_COUNT]

Every kill uses SIGKILL, and a worker is killed while it executes a run. Half of the runs crash; gdb reruns are off.
"""

import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import docker
import httpx

from crashlab_worker.sandbox.backends.docker import ENGINE_ERRORS, WORKER_LABEL
from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import build_script_case
from tests.fixtures.servers import PostgresServer, is_alive, list_descendants, wait_until

CASES = {
    "crashed": build_script_case("import os, time; time.sleep(0.1); os.abort()"),
    "not_reproduced": build_script_case("import time; time.sleep(0.1)"),
}
# Limits the submission rate to the worker's, so that kills interrupt requests as well as runs.
MAX_QUEUED_RUNS = 4


@dataclass
class FaultStatistics:
    killed_components: list[str] = field(default_factory=list)
    lost_count: int = 0
    duplicate_count: int = 0
    wrong_verdict_count: int = 0
    restart_count: int = 0
    max_restart_seconds: float = 0
    # Processes, and containers in any state, that remain after shutdown.
    leaked_count: int = 0


class FaultInjector:
    def __init__(self, service: ServeCommand, postgres: PostgresServer | None) -> None:
        self.service, self.postgres = service, postgres
        self.statistics = FaultStatistics()
        self._expected_verdicts: dict[str, str] = {}
        self._worker_pids: set[int] = set()
        self._child_pids: set[int] = set()
        self._worker_kill_times: list[float] = []
        self.kill_actions: dict[str, Callable[[], None]] = {
            "worker": self._kill_worker,
            "API": lambda: self._kill_child("API"),
            "Redis": lambda: self._kill_child("Redis"),
            **({"database": self._kill_database} if postgres else {}),
            "serve": self._kill_serve,
        }

    def run(self, run_count: int, round_count: int) -> FaultStatistics:
        submitter = threading.Thread(target=self._submit_runs, args=(run_count,), daemon=True)
        submitter.start()
        kill_schedule = list(self.kill_actions) * round_count
        for number, component in enumerate(kill_schedule, 1):
            threshold = number * run_count // (len(kill_schedule) + 1)
            wait_until(lambda threshold=threshold: len(self._expected_verdicts) >= threshold, 300)
            self.kill_actions[component]()
            self.statistics.killed_components.append(component)
        submitter.join()
        wait_until(lambda: not self._count_unfinished_runs(), 300)
        self._collect_statistics(run_count)
        self._record_processes()
        self.service.process.terminate()
        self.service.process.wait()
        self._record_leaked_count()
        return self.statistics

    def _request_json(self, method: str, path: str, **options: Any) -> Any:
        """Return the response's JSON, retrying on transport errors and status 503 but not on other errors."""

        def try_request() -> httpx.Response | None:
            with suppress(httpx.TransportError):
                response = self.service.admin.request(method, path, **options)
                return None if response.status_code == 503 else response.raise_for_status()
            return None

        return wait_until(try_request, 300).json()

    def _count_unfinished_runs(self) -> int:
        time.sleep(0.05)
        queue = self._request_json("GET", "/v1/queue")
        return int(queue["queued"] + queue["running"])

    def _submit_runs(self, run_count: int) -> None:
        for number in range(run_count):
            wait_until(
                lambda: self._request_json("GET", "/v1/queue")["queued"] < MAX_QUEUED_RUNS or time.sleep(0.1),
                300,
            )
            verdict = list(CASES)[number % len(CASES)]
            run = self._request_json(
                "POST", "/v1/runs", json=CASES[verdict], headers={"Idempotency-Key": str(number)}
            )
            self._expected_verdicts[run["id"]] = verdict

    def _record_processes(self) -> None:
        self._worker_pids.add(self.service.get_child_pid("worker"))
        self._child_pids.update(list_descendants(self.service.process.pid))

    def _kill_child(self, name: str) -> None:
        pid = self.service.get_child_pid(name)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.service.get_child_pid(name) != pid)

    def _prepare_worker_kill(self) -> None:
        # The API also counts a dead worker's runs as running, so only the log shows that this one has a run.
        started_count = len(self.service.find_log_records(message="Started"))
        wait_until(
            lambda: (
                len(self.service.find_log_records(message="Started")) > started_count
                or not self._count_unfinished_runs()
            ),
            300,
        )
        self._record_processes()
        self._worker_kill_times.append(time.time())

    def _kill_worker(self) -> None:
        self._prepare_worker_kill()
        self._kill_child("worker")

    def _kill_database(self) -> None:
        assert self.postgres
        self.postgres.kill()
        self.postgres.start()

    def _kill_serve(self) -> None:
        self._prepare_worker_kill()
        self.service.kill()
        self.service.start()

    def _collect_statistics(self, run_count: int) -> None:
        runs, page = [], {"next": ""}
        while page["next"] is not None:
            page = self._request_json("GET", "/v1/runs", params={"after": page["next"], "limit": 500})
            runs += page["items"]
        verdicts = {run["id"]: run["result"]["verdict"] for run in runs if run["result"]}
        recorded_count = sum(crash["runs"] for crash in self._request_json("GET", "/v1/crashes")["items"])
        statistics = self.statistics
        statistics.lost_count = run_count - len(self._expected_verdicts.keys() & verdicts.keys())
        statistics.duplicate_count = (
            len(runs) - len(self._expected_verdicts) + recorded_count - Counter(verdicts.values())["crashed"]
        )
        statistics.wrong_verdict_count = sum(
            verdict != self._expected_verdicts.get(run_id) for run_id, verdict in verdicts.items()
        )
        for run in runs:
            if run["attempt"] > 1:
                created_at, started_at = (
                    datetime.fromisoformat(run[key]).timestamp() for key in ("created_at", "started_at")
                )
                killed_at = min(
                    (kill_time for kill_time in self._worker_kill_times if kill_time > created_at),
                    default=started_at,
                )
                statistics.restart_count += 1
                statistics.max_restart_seconds = max(statistics.max_restart_seconds, started_at - killed_at)

    def _record_leaked_count(self) -> None:
        with suppress(AssertionError):
            wait_until(lambda: not self._count_leaked_resources(), 30)
        self.statistics.leaked_count = self._count_leaked_resources()

    def _count_leaked_resources(self) -> int:
        return sum(map(is_alive, self._child_pids)) + len(self._list_containers())

    def _list_containers(self) -> list[Any]:
        with suppress(*ENGINE_ERRORS):
            containers = docker.from_env().containers.list(
                all=True, filters={"label": WORKER_LABEL}, ignore_removed=True
            )
            return [
                container
                for container in containers
                if int(container.labels[WORKER_LABEL]) in self._worker_pids
            ]
        return []


def inject_faults(database: str, run_count: int, round_count: int = 1, **settings: Any) -> FaultStatistics:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(PostgresServer()) if database == "postgresql" else None
        if postgres:
            settings["database_url"] = postgres.create_database()
        return FaultInjector(
            stack.enter_context(ServeCommand(home, debugger=False, **settings)), postgres
        ).run(run_count, round_count)


def main(run_count: int) -> None:
    for database in ("sqlite", "postgresql"):
        start_time = time.monotonic()
        statistics = inject_faults(database, run_count, round_count=2)
        print(f"{database}: {run_count} runs in {time.monotonic() - start_time:.0f} s")
        print(f"  killed {', '.join(statistics.killed_components)}")
        print(f"  lost {statistics.lost_count}, duplicated {statistics.duplicate_count}")
        print(f"  wrong verdict {statistics.wrong_verdict_count}")
        print(
            f"  restarted {statistics.restart_count}, at most {statistics.max_restart_seconds:.0f} s after the kill"
        )
        print(f"  leaked processes and containers {statistics.leaked_count}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
