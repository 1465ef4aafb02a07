"""Times four training runs that are submitted together over REST, against the same four in bare processes.

python -m benchmarks.concurrent_runs [NAME_PATTERN [ROUND_COUNT [STEP_COUNT]]]    # a round takes about five minutes
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.harness import BaselineProgram, measure_interleaved
from benchmarks.networks import DL4J, LENET, build_dl4j_config, build_pytorch_config
from benchmarks.workloads import Workload, build_baseline_program, submit_workload
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.processes import ServeCommand
from tests.fixtures.python_frameworks import PYTORCH

RUN_COUNT = 4
CORES = sorted(os.sched_getaffinity(0))


def submit_together(service: ServeCommand, workload: Workload) -> None:
    with ThreadPoolExecutor(RUN_COUNT) as pool:
        list(pool.map(partial(submit_workload, service, workload), range(RUN_COUNT)))


def run_bare_processes(program: BaselineProgram, partition_count: int) -> None:
    """Run `program` RUN_COUNT times, with one process at a time on each of `partition_count` sets of cores."""

    def run_partition(index: int) -> None:
        cores = CORES[index::partition_count]
        pinned_program = replace(
            program,
            argv=["taskset", "--cpu-list", ",".join(map(str, cores)), *program.argv],
            env={**program.env, "OMP_NUM_THREADS": str(len(cores))},
        )
        for _ in range(RUN_COUNT // partition_count):
            (pinned_program if partition_count > 1 else program).run_on_host()

    with ThreadPoolExecutor(partition_count) as pool:
        list(pool.map(run_partition, range(partition_count)))


def measure_workload(
    workload: Workload, executor: TrialExecutor, service: ServeCommand, round_count: int
) -> tuple[float, float, float]:
    """Return the median seconds of crashlab, of serial bare processes, and of the best fixed split of the cores."""
    with tempfile.TemporaryDirectory() as directory:
        single_step_workload = replace(workload, step_count=1)
        # These fill the page cache and JavaCPP's cache, and start the service's warm sandboxes.
        build_baseline_program(single_step_workload, executor, Path(directory)).run_on_host()
        submit_together(service, single_step_workload)
        program = build_baseline_program(workload, executor, Path(directory))
        functions: dict[str, Callable[[], None]] = {
            f"{partition_count} at a time": partial(run_bare_processes, program, partition_count)
            for partition_count in (1, 2, 4)
            if partition_count <= len(CORES)
        }
        functions["crashlab"] = partial(submit_together, service, workload)
        seconds = measure_interleaved(functions, round_count, warmup_count=0)
    return seconds.pop("crashlab"), seconds["1 at a time"], min(seconds.values())


def main(name_pattern: str = "", round_count: str = "3", step_count: str = "200") -> None:
    print("| Case | crashlab | Bare, serial | Bare, best split | Serial / crashlab | crashlab / best split |")
    print("|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as home,
        Host(Settings.load()) as host,
        TrialExecutor(host, Progress()) as executor,
        ServeCommand(Path(home)) as service,
    ):
        for release, build_config in ((DL4J, build_dl4j_config), (PYTORCH, build_pytorch_config)):
            workload = Workload(
                "small", release, build_config(LENET), LENET.shape, step_count=int(step_count)
            )
            if re.search(name_pattern, workload.name):
                crashlab_seconds, serial_seconds, split_seconds = measure_workload(
                    workload, executor, service, int(round_count)
                )
                print(
                    f"| {workload.name} | {crashlab_seconds:.1f} s | {serial_seconds:.1f} s | {split_seconds:.1f} s "
                    f"| {serial_seconds / crashlab_seconds:.2f}x | {crashlab_seconds / split_seconds:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
