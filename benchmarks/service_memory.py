"""Measures the RSS of each `crashlab serve` process, excluding sandboxes: idle, over many runs, and after an upload.

    python -m benchmarks.service_memory [RUN_COUNT]

One run in 40 crashes in a real sandbox. The others are reports without a runnable case, so their
latency is the service's own overhead.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import build_script_case
from tests.fixtures.servers import read_process_memory

CRASH = build_script_case("import os; os.abort()")
REPORT = "DL4J 1.0.0-M2 stops with\njava.lang.RuntimeException: Op [op{}] execution failed\n"
UPLOAD_BYTES = 300 * 2**20


def print_memory(service: ServeCommand, label: str, field: str = "VmRSS") -> None:
    pids = {
        "serve": service.process.pid,
        **{name: service.get_child_pid(name) for name in ("API", "worker", "Redis")},
    }
    print(
        f"{label:<34}",
        ", ".join(f"{name} {read_process_memory(pid, field) / 1e6:.0f} MB" for name, pid in pids.items()),
    )


def main(run_count: int) -> None:
    with tempfile.TemporaryDirectory() as directory, ServeCommand(Path(directory), debugger=False) as service:
        service.wait_for_record(message="Ready")
        service.admin.get("/healthz").raise_for_status()
        print_memory(service, "idle")
        seconds = []
        for number in range(1, run_count + 1):
            uses_sandbox = number % 40 == 1
            start_time = time.perf_counter()
            case = CRASH if uses_sandbox else {"report": REPORT.format(number % 50)}
            run = service.admin.post("/v1/runs?wait=600", json=case).json()
            seconds += [] if uses_sandbox else [time.perf_counter() - start_time]
            assert run["result"]["verdict"] == ("crashed" if uses_sandbox else "needs_info"), run
            if number % (run_count // 4) == 0:
                print_memory(service, f"after {number} runs")
        with Path(directory, "weights.bin").open("w+b") as large_file:
            large_file.truncate(UPLOAD_BYTES)
            run = service.admin.post(
                "/v1/runs?wait=600",
                data={"case": json.dumps(CRASH | {"limits": {}})},
                files={"files": large_file},
            ).json()
            assert run["result"]["verdict"] == "crashed", run
        print_memory(service, "peak, with an upload of 300 MiB", "VmHWM")
        print(f"From request to verdict with no sandbox: median {1000 * statistics.median(seconds):.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
