"""Times `crashlab run` with warm caches against a standalone program for the same case in `docker run`.

python -m benchmarks.run_command
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import measure_interleaved
from benchmarks.workloads import PROJECT_ROOT, Workload, build_baseline_program, list_workloads
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor

ROUND_COUNT = 5
CASES = ("DL4J small", "DL4J large", "DL4J op error, small", "PyTorch small")
SANDBOXES = ("docker", "bubblewrap")


def run_crashlab(workload: Workload, case: Path, sandbox: str) -> None:
    argv = [Path(sys.executable).with_name("crashlab"), "run", case, "--json"]
    process = subprocess.run(argv, capture_output=True, env={**os.environ, "CRASHLAB_SANDBOX": sandbox})
    result = json.loads(process.stdout)
    assert result["verdict"] == ("crashed" if workload.crash_output else "not_reproduced"), result["summary"]


def measure_workload(workload: Workload, host: Host, directory: Path) -> dict[str, float]:
    case = directory / "case.json"
    case.write_text(json.dumps(workload.build_case()))
    with TrialExecutor(host, Progress()) as executor:
        functions = {sandbox: partial(run_crashlab, workload, case, sandbox) for sandbox in SANDBOXES}
        run_baseline = partial(
            build_baseline_program(workload, executor, directory).run_in_docker, Settings.load().image
        )
        return measure_interleaved({**functions, "baseline": run_baseline}, ROUND_COUNT)


def main() -> None:
    # An installed package has precompiled bytecode.
    for package in ("core", "worker", "cli"):
        compileall.compile_dir(PROJECT_ROOT / package, quiet=1)
    print("| Case | `docker run` baseline | `crashlab run` in Docker | in bubblewrap |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, Host(Settings.load(sandbox="docker")) as host:
        for workload in (workload for workload in list_workloads() if workload.name in CASES):
            seconds = measure_workload(workload, host, Path(directory))
            cells = [
                f"{seconds[name]:.2f} s ({seconds['baseline'] / seconds[name]:.2f}x)" for name in SANDBOXES
            ]
            print(f"| {workload.name} | {seconds['baseline']:.2f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
