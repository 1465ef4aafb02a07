"""Compares the host memory checker with valgrind's memcheck, in the same sandbox and on the same toolchains.

python -m benchmarks.memory_errors_valgrind [--fork] [NAME_PATTERN]

Each tool starts a new process for each case, and stops at its first error. With --fork, valgrind imports a Python
framework once and forks for each case, which takes minutes instead of an hour, and times only the first case.
"""

import argparse
import os
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.memory_errors import describe_error, load_cases
from crashlab.domain.submission import Submission
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab_worker.diagnostics.memory_checkers.guard_library import install_guard_library
from crashlab_worker.diagnostics.memory_checkers.guarded_trial import disable_memory_pools
from crashlab_worker.diagnostics.memory_checkers.host import check_host_memory
from crashlab_worker.host.host import Host
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from crashlab_worker.trials.trial import Trial

_SUPPRESSIONS_PATH = Path(__file__).with_name("memory_errors_cases") / "valgrind.supp"
_VALGRIND_OPTIONS = (
    *("--tool=memcheck", "--quiet", "--exit-on-first-error=yes", "--error-exitcode=99"),
    # These save time on work that the host checker does not do either.
    *("--undef-value-errors=no", "--leak-check=no", "--read-inline-info=no", "--show-mismatched-frees=no"),
    # The default of 16 bytes misses an overrun that lands in the next block.
    "--redzone-size=256",
    f"--suppressions={_SUPPRESSIONS_PATH}",
)
_VALGRIND_TIMEOUT_SECONDS = 1800
_VALGRIND_OVERHEAD_BYTES = 2 * GiB
_VALGRIND_ERROR = re.compile(
    r"^==\d+== (Invalid \w+|Jump to the invalid).*\n((?:==\d+== +(?:at|by) .*\n)+)", re.M
)
_VALGRIND_FRAME = re.compile(r"0x\w+: (?!.*(?:vg_replace|vgpreload))(.+)")


@dataclass(frozen=True)
class Measurement:
    is_found: bool
    detail: str
    wall_seconds: float = 0
    cpu_seconds: float = 0


def read_cpu_seconds() -> float:
    """Return the CPU time of this process and its descendants, including those that have exited."""
    ticks_by_pid, children_by_pid = {}, defaultdict(list)
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            pid, fields = int(path.parent.name), path.read_text().rpartition(")")[2].split()
            ticks_by_pid[pid] = sum(map(int, fields[11:15]))
            children_by_pid[int(fields[1])].append(pid)

    def sum_ticks(pid: int) -> int:
        return ticks_by_pid[pid] + sum(map(sum_ticks, children_by_pid[pid]))

    return sum_ticks(os.getpid()) / os.sysconf("SC_CLK_TCK")


@contextmanager
def open_executor() -> Iterator[TrialExecutor]:
    # A Docker container's processes are not descendants of this one.
    with Host(Settings.load(sandbox="bubblewrap")) as host, TrialExecutor(host, Progress()) as executor:
        yield executor


def describe_outcome(trial: Trial) -> str:
    return f"{trial.outcome_name} {trial.signature.title if trial.signature else trial.reason}"[:150]


def run_checker(executor: TrialExecutor, submission: Submission) -> Measurement:
    result = check_host_memory(executor, submission, executor.resolve_limits(submission))
    if result.error:
        return Measurement(True, describe_error(result.error))
    return Measurement(False, describe_outcome(result.trial))


def install_valgrind(executor: TrialExecutor) -> Path:
    return ensure_conda_environment(executor.installer, "valgrind", ["valgrind >=3.27"])


def run_valgrind(executor: TrialExecutor, submission: Submission, reuse: ProcessReuse) -> Measurement:
    prefix, limits = install_valgrind(executor), executor.resolve_limits(submission)

    def start_under_valgrind(launch_spec: LaunchSpec) -> LaunchSpec:
        launch_spec = disable_memory_pools(submission, launch_spec)
        program, *arguments = launch_spec.runner.argv
        if not launch_spec.framework_module:
            # Under valgrind, the loader does not resolve a link to `java` when it expands $ORIGIN.
            program = str(Path(program).resolve())
        argv = (str(prefix / "bin/valgrind"), *_VALGRIND_OPTIONS, program, *arguments)
        return replace(
            launch_spec,
            mounts=(*launch_spec.mounts, prefix, _SUPPRESSIONS_PATH.parent),
            runner=replace(launch_spec.runner, argv=argv),
        )

    extended_limits = replace(
        limits,
        memory=min(limits.memory + _VALGRIND_OVERHEAD_BYTES, executor.max_memory_bytes),
        timeout=_VALGRIND_TIMEOUT_SECONDS,
        default_heap=limits.java_heap,
    )
    trial = executor.run_trial(submission, reuse, extended_limits, transform_spec=start_under_valgrind)
    error = _VALGRIND_ERROR.search(trial.execution.output)
    if trial.phase == "start":
        raise RuntimeError(f"valgrind stopped before the case started:\n{trial.execution.output[-3000:]}")
    if error is None:
        return Measurement(False, describe_outcome(trial))
    frame = _VALGRIND_FRAME.search(error[2])
    return Measurement(True, f"{error[1]} in {re.sub(r'/.*/', '', frame[1])[:150] if frame else None}")


def measure_tool(
    run_tool: Callable[[TrialExecutor, Submission], Measurement],
    executor: TrialExecutor,
    submission: Submission,
) -> Measurement:
    """Time `run_tool`. `executor` must have no sandbox yet, so that the time includes its start."""
    start_time, start_cpu_seconds = time.perf_counter(), read_cpu_seconds()
    measurement = run_tool(executor, submission)
    return replace(
        measurement,
        wall_seconds=time.perf_counter() - start_time,
        cpu_seconds=read_cpu_seconds() - start_cpu_seconds,
    )


def compare_tools(
    cases: Sequence[tuple[str, Submission]],
) -> Iterator[tuple[str, tuple[Measurement, Measurement]]]:
    """Run both tools on `cases`, which have one release. valgrind is timed on the first, and forks for the rest."""
    with open_executor() as executor:
        # Neither tool is charged for installs or for a cold page cache.
        install_valgrind(executor)
        install_guard_library(executor.installer)
        executor.run_trial(cases[0][1])
    run_memcheck = partial(run_valgrind, reuse="warm" if len(cases) > 1 else "cold")
    with open_executor() as valgrind_executor:
        for index, (name, submission) in enumerate(cases):
            with open_executor() as executor:
                checker = measure_tool(run_checker, executor, submission)
            if index:
                yield name, (checker, run_memcheck(valgrind_executor, submission))
            else:
                yield name, (checker, measure_tool(run_memcheck, valgrind_executor, submission))


def print_summary(results: dict[str, tuple[Measurement, Measurement]]) -> None:
    checker_names = {name for name, (checker, _) in results.items() if checker.is_found}
    valgrind_names = {name for name, (_, valgrind) in results.items() if valgrind.is_found}
    shared_names = checker_names & valgrind_names
    print(f"{len(results)} cases. crashlab found {len(shared_names)} of valgrind's {len(valgrind_names)}.")
    print(f"Only valgrind: {sorted(valgrind_names - checker_names)}")
    print(f"Only crashlab: {sorted(checker_names - valgrind_names)}")
    timed_results = [results[name] for name in shared_names if results[name][1].cpu_seconds]
    for clock in ("wall_seconds", "cpu_seconds") if timed_results else ():
        ratios = [getattr(valgrind, clock) / getattr(checker, clock) for checker, valgrind in timed_results]
        print(
            f"{clock}, valgrind / crashlab: median {statistics.median(ratios):.1f}, minimum {min(ratios):.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fork", action="store_true")
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    cases = load_cases("errors") | load_cases("unscreened")
    groups = defaultdict(list)
    for name in sorted(filter(re.compile(options.pattern).search, cases)):
        case = cases[name].case
        groups[(case.framework, case.version) if options.fork else name].append((name, cases[name]))
    results = {}
    for name, measurements in chain.from_iterable(map(compare_tools, groups.values())):
        results[name] = measurements
        print(name)
        for tool, result in zip(("crashlab", "valgrind"), measurements, strict=True):
            times = (
                f"{result.wall_seconds:.1f} s, CPU {result.cpu_seconds:.1f} s: " if result.cpu_seconds else ""
            )
            print(f"  {tool}: {times}{result.detail}", flush=True)
    print_summary(results)


if __name__ == "__main__":
    main()
