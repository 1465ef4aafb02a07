"""Timing functions for the benchmarks, and a baseline program that runs in a crashlab toolchain."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

_MAX_IDLE_WAIT_SECONDS = 30
_MIN_IDLE_FRACTION = 0.85


def _read_cpu_ticks() -> tuple[int, int]:
    """Return (idle ticks, total ticks) from /proc/stat."""
    ticks = [int(field_text) for field_text in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def wait_until_idle() -> None:
    """Wait until the CPUs are idle, so that background work from one measurement does not slow the next."""
    deadline = time.monotonic() + _MAX_IDLE_WAIT_SECONDS
    while time.monotonic() < deadline:
        idle, total = _read_cpu_ticks()
        time.sleep(0.4)
        later_idle, later_total = _read_cpu_ticks()
        if later_idle - idle >= _MIN_IDLE_FRACTION * (later_total - total):
            return


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_interleaved(
    functions: Mapping[str, Callable[[], object]], round_count: int, warmup_count: int = 1
) -> dict[str, float]:
    """Return each function's median seconds over `round_count` interleaved rounds, after the warm-up rounds."""
    times: dict[str, list[float]] = {name: [] for name in functions}
    for function in [*functions.values()] * warmup_count:
        function()
    for _ in range(round_count):
        for name, function in functions.items():
            wait_until_idle()
            times[name].append(measure_seconds(function))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


@dataclass(frozen=True)
class BaselineProgram:
    """A standalone program that runs without crashlab. Its output must contain `expected_output`."""

    argv: Sequence[str]
    directory: Path
    toolchain: Sequence[Path]
    expected_output: str
    env: Mapping[str, str] = field(default_factory=dict)

    def run_on_host(self) -> None:
        self.require_expected_output(self.start_process().communicate()[0])

    def run_in_docker(self, image: str) -> None:
        volumes = [f"{self.directory}:{self.directory}", *(f"{path}:{path}:ro" for path in self.toolchain)]
        options = [f"--volume={volume}" for volume in volumes] + [f"--env={name}" for name in self.env]
        limits = ["--rm", "--network=none", "--memory=4g", f"--workdir={self.directory}"]
        replace(self, argv=["docker", "run", *limits, *options, image, *self.argv]).run_on_host()

    def start_process(self) -> subprocess.Popen[str]:
        """Start the program with a pipe for its input, and one for all its output."""
        return subprocess.Popen(
            self.argv,
            cwd=self.directory,
            env={**os.environ, **self.env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def require_expected_output(self, output: str) -> None:
        if self.expected_output not in output:
            raise RuntimeError(f"{self.argv[0]} did not print {self.expected_output!r}:\n{output}")
