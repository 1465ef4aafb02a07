"""Times a warm trial over REST against the case's own work in a hot process.

python -m benchmarks.warm_trials [NAME_PATTERN [ROUND_COUNT]]    # all cases take about seven minutes
"""

import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from benchmarks.harness import BaselineProgram, measure_interleaved
from benchmarks.workloads import (
    PROGRAM_DIRECTORY,
    Workload,
    build_baseline_program,
    list_workloads,
    submit_workload,
)
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.processes import ServeCommand

HOT_PROCESS_WARMUP_COUNT = 3
# The target: the overhead is at most this many seconds, or this fraction of the work.
MAX_OVERHEAD_SECONDS, MAX_OVERHEAD_FRACTION = 0.1, 0.1


@contextmanager
def start_hot_process(workload: Workload, program: BaselineProgram) -> Iterator[Callable[[], None]]:
    """Yield a function that repeats `program` in a process that has already run it."""
    *argv_prefix, main, model, shape, step_count = program.argv
    repeat_arguments = (
        ["RepeatTraining"] if workload.is_dl4j else [str(PROGRAM_DIRECTORY / "repeat_program.py"), main]
    )
    with replace(
        program, argv=[*argv_prefix, *repeat_arguments, model, shape, step_count]
    ).start_process() as process:

        def repeat_program() -> None:
            assert process.stdout
            print(file=process.stdin, flush=True)
            program.require_expected_output("".join(takewhile("finished\n".__ne__, process.stdout)))

        for _ in range(HOT_PROCESS_WARMUP_COUNT):
            repeat_program()
        yield repeat_program


def measure_workload(
    workload: Workload, program: BaselineProgram, service: ServeCommand, round_count: int
) -> tuple[float, float]:
    """Return the median seconds over REST and in a hot process.

    A script dies of a signal, so it cannot be repeated. Its work counts as 0, which overstates the overhead.
    """
    functions: dict[str, Callable[[], None]] = {"REST": partial(submit_workload, service, workload)}
    with ExitStack() as stack:
        if not workload.script:
            functions["work"] = stack.enter_context(start_hot_process(workload, program))
        seconds = measure_interleaved(functions, round_count)
    return seconds["REST"], seconds.get("work", 0)


def main(name_pattern: str = "", round_count: str = "5") -> None:
    print("| Case | REST | Work in a hot process | Overhead | Target |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as directory,
        Host(Settings.load()) as host,
        TrialExecutor(host, Progress()) as executor,
        ServeCommand(Path(home)) as service,
    ):
        for workload in list_workloads():
            if re.search(name_pattern, workload.name):
                program = build_baseline_program(workload, executor, Path(directory))
                rest_seconds, work_seconds = measure_workload(workload, program, service, int(round_count))
                target_seconds = max(MAX_OVERHEAD_SECONDS, MAX_OVERHEAD_FRACTION * work_seconds)
                times = (rest_seconds, work_seconds, rest_seconds - work_seconds, target_seconds)
                cells = " | ".join(f"{seconds * 1000:,.0f} ms" for seconds in times)
                print(f"| {workload.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
