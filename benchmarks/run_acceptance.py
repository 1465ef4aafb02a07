"""Measures run submission throughput against a minimal FastAPI endpoint that commits one row.

    python -m benchmarks.run_acceptance [REQUESTS_PER_ROUND]

Each request is a small PyTorch config with a stored token that has no limits. Rounds are interleaved.
CPU time covers the server process only, and is more stable than throughput on a loaded machine.
"""

import http.client
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from crashlab.store import tokens
from crashlab.store.access import Caller
from crashlab.store.database import Database
from crashlab.store.runs import queue
from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import WORKER
from tests.fixtures.servers import PostgresServer, read_cpu_seconds

ROUND_COUNT = 5
LAYERS = [{"layer": "Conv2d", "args": [3, 8, 3]}, {"layer": "ReLU"}, {"layer": "MaxPool2d", "args": [2]}]
BODY = json.dumps({"model": LAYERS, "inputs": [{"shape": [1, 3, 64, 64]}], "limits": {"memory": "1GiB"}})


@dataclass(frozen=True)
class Server:
    address: str
    pid: int

    def measure_throughput(self, token: str, request_count: int, client_count: int) -> tuple[float, float]:
        """Return (requests per second, CPU milliseconds per request)."""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

        def post_requests(_: int) -> None:
            with closing(http.client.HTTPConnection(self.address)) as connection:
                for _ in range(request_count // client_count):
                    connection.request("POST", "/v1/runs", BODY.encode(), headers)
                    response = connection.getresponse()
                    body = response.read()
                    assert response.status == 202, body

        start_time, start_cpu_seconds = time.perf_counter(), read_cpu_seconds(self.pid)
        with ThreadPoolExecutor(client_count) as pool:
            list(pool.map(post_requests, range(client_count)))
        sent_count = request_count // client_count * client_count
        elapsed_seconds = time.perf_counter() - start_time
        cpu_seconds = read_cpu_seconds(self.pid) - start_cpu_seconds
        return sent_count / elapsed_seconds, 1000 * cpu_seconds / sent_count


def start_baseline_server(stack: ExitStack, url: str) -> Server:
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    argv = [sys.executable, "-m", "benchmarks.baseline_endpoint", str(listener.fileno()), url]
    process = stack.enter_context(subprocess.Popen(argv, pass_fds=[listener.fileno()]))
    stack.callback(process.terminate)
    return Server(f"127.0.0.1:{listener.getsockname()[1]}", process.pid)


def compare_servers(backend: str, request_count: int) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = (
            f"sqlite:///{home}/crashlab.db"
            if backend == "sqlite"
            else stack.enter_context(PostgresServer()).create_database()
        )
        database = stack.enter_context(closing(Database.open(url)))
        token = tokens.create_token(database, Caller("bench"))
        # The worker is registered but claims nothing, as in a burst during which all workers are busy.
        queue.renew_leases(database, WORKER, [], 3600)
        service = stack.enter_context(ServeCommand(home, "--no-worker", database_url=url, lease=3600))
        servers = (
            Server(service.url.removeprefix("http://"), service.get_child_pid("API")),
            start_baseline_server(stack, url),
        )
        for client_count in (1, 8):
            rounds = [
                [server.measure_throughput(token, request_count, client_count) for server in servers]
                for _ in range(ROUND_COUNT + 1)
            ][1:]
            crashlab, baseline = (
                [*map(statistics.median, zip(*samples, strict=True))] for samples in zip(*rounds, strict=True)
            )
            ratio = statistics.median(
                crashlab_round[0] / baseline_round[0] for crashlab_round, baseline_round in rounds
            )
            print(
                f"{backend:<11}{client_count:>8}{crashlab[0]:>10.0f}{baseline[0]:>8.0f}"
                f"{ratio:>7.2f}{crashlab[1]:>11.2f}{baseline[1]:>9.2f}"
            )


if __name__ == "__main__":
    print(
        f"{'database':<11}{'clients':>8}{'runs/s':>10}{'base/s':>8}{'ratio':>7}{'CPU ms':>11}{'base ms':>9}"
    )
    for database_backend in ("sqlite", "postgresql"):
        compare_servers(database_backend, int(sys.argv[1]) if sys.argv[1:] else 400)
