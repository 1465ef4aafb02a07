"""Times `crashlab triage` against release d49f53b, with the same steps, and checks that no finding is worse.

python -m benchmarks.triage REPORT [--cases NAME...] [--rounds N]

REPORT is the text of the forum thread that repro_cases/003-dilated-causal-conv was written from. Each side first
runs once without timing, to install its toolchains.
"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import wait_until_idle
from benchmarks.workloads import PROJECT_ROOT
from crashlab.settings.schema import Settings

BASELINE_COMMIT = "d49f53b"
REPORT_NAME = "report-003"
# The steps that both sides have.
ALL_STEPS = "rate,leak,memory,switches,reduce,releases"
# A search of PyTorch's releases would install about 40 GB for each side.
STEPS_BY_CASE = {
    REPORT_NAME: ALL_STEPS,
    "001-conv1d-cpu-mirror": ALL_STEPS,
    "003-dilated-causal-conv": ALL_STEPS,
    "pytorch-ctc-loss-label": ALL_STEPS.removesuffix(",releases"),
}
# Both sides print this once they have the verdict.
_VERDICT_MESSAGE = "Investigating"
# The baseline has no outcome `rejected`.
_EQUIVALENT_OUTCOMES = {"rejected": "different_crash"}


@dataclass(frozen=True)
class Measurement:
    verdict_seconds: float
    total_seconds: float
    cpu_seconds: float
    result: Mapping[str, Any]


@dataclass(frozen=True)
class Installation:
    executable: Path
    cache_directory: Path

    def run_triage(self, source: Path, steps: str) -> Measurement:
        argv = [str(self.executable), "triage", str(source), "--only", steps, "--budget", "30m", "--json"]
        # Both sides then try the same releases, from PyPI.
        env = {**os.environ, "CRASHLAB_CACHE": str(self.cache_directory), "CRASHLAB_PROJECT_INDEXES": "off"}
        start_time, start_cpu_seconds, verdict_time = time.perf_counter(), _read_busy_seconds(), None
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(argv, stdout=output, stderr=subprocess.PIPE, env=env, text=True) as process,
        ):
            assert process.stderr
            for line in process.stderr:
                if verdict_time is None and line.startswith(_VERDICT_MESSAGE):
                    verdict_time = time.perf_counter()
            process.wait()
            end_time, cpu_seconds = time.perf_counter(), _read_busy_seconds() - start_cpu_seconds
            output.seek(0)
            result = json.load(output)
        if verdict_time is None:
            raise RuntimeError(f"{self.executable} found no crash in {source}: {result}")
        return Measurement(verdict_time - start_time, end_time - start_time, cpu_seconds, result)


def _read_busy_seconds() -> float:
    """Return the machine's CPU time. `getrusage` omits the processes that are killed with their sandbox."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def install_baseline(directory: Path) -> Path:
    """Install BASELINE_COMMIT in `directory`, and return its executable."""
    archive = subprocess.run(
        ["git", "archive", BASELINE_COMMIT], cwd=PROJECT_ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "--extract"], cwd=directory, input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "venv", ".venv"], cwd=directory, check=True)
    pip_argv = [".venv/bin/pip", "install", "--quiet", "--constraint", "constraints.txt", "."]
    subprocess.run(pip_argv, cwd=directory, check=True)
    return directory / ".venv/bin/crashlab"


def create_baseline_cache(cache_directory: Path, shared_cache_directory: Path) -> None:
    """Create a separate cache, which starts with hard links to the packages that have been downloaded."""
    if cache_directory.exists():
        return
    cache_directory.mkdir(parents=True)
    if (downloads := shared_cache_directory / "downloads").exists():
        shutil.copytree(downloads, cache_directory / downloads.name, symlinks=True, copy_function=os.link)


def list_regressions(baseline: Mapping[str, Any], current: Mapping[str, Any]) -> Iterator[str]:
    """Yield each way in which the result `current` says less than `baseline`, or contradicts it."""
    if current["verdict"] != baseline["verdict"]:
        yield f"verdict: {current['verdict']}, not {baseline['verdict']}"
    old_findings, new_findings = baseline["findings"], current["findings"]
    if unfinished_steps := new_findings.get("unfinished"):
        yield f"unfinished: {unfinished_steps}"
    for name in (
        old_findings.keys()
        & {"rate", "leak", "memory", "switches", "reduced", "releases"} - new_findings.keys()
    ):
        yield f"{name}: missing"
    for name in old_findings.keys() & {"trigger", "fixed_in", "introduced_in"}:
        if new_findings.get(name) != old_findings[name]:
            yield f"{name}: {new_findings.get(name)}, not {old_findings[name]}"
    if new_findings.get("rate", {}).get("trials", 0) < min(5, old_findings.get("rate", {}).get("trials", 0)):
        yield f"rate: {new_findings.get('rate')}, not {old_findings['rate']}"
    old_reduction, new_reduction = old_findings.get("reduced", {}), new_findings.get("reduced", {})
    for name in ("layers", "statements", "input_elements"):
        if old_reduction.get(name) and (new_reduction.get(name) or sys.maxsize) > old_reduction[name]:
            yield f"reduced.{name}: {new_reduction.get(name)}, not {old_reduction[name]}"
    old_outcomes, new_outcomes = _read_outcomes(old_findings), _read_outcomes(new_findings)
    for variant, outcome in old_outcomes.items():
        if outcome in ("crashed", "different_crash", "passed") and new_outcomes.get(variant) != outcome:
            yield f"{variant}: {new_outcomes.get(variant, 'not tried')}, not {outcome}"


def _read_outcomes(findings: Mapping[str, Any]) -> dict[str, str]:
    """Return the outcome of each switch and release. A switch is identified by its fields, as its name may differ."""
    outcomes = {
        json.dumps(switch["fields"], sort_keys=True): switch["outcome"]
        for switch in findings.get("switches", ())
    }
    for release in findings.get("releases", ()):
        outcomes[f"{release['version']} {release['build'] or ''}".strip()] = release["outcome"]
    return {variant: _EQUIVALENT_OUTCOMES.get(outcome, outcome) for variant, outcome in outcomes.items()}


def format_row(title: str, baseline_seconds: Sequence[float], current_seconds: Sequence[float]) -> str:
    baseline_median, current_median = statistics.median(baseline_seconds), statistics.median(current_seconds)
    return f"| {title} | {baseline_median:.1f} s | {current_median:.1f} s | {baseline_median / current_median:.2f}x |"


def compare_case(
    name: str, source: Path, steps: str, sides: Sequence[Installation], round_count: int
) -> bool:
    """Print the rows of one case for `sides`, the baseline and this checkout. Return whether no finding is worse."""
    old_runs, new_runs = list[Measurement](), list[Measurement]()
    for _ in range(round_count):
        for installation, measurements in zip(sides, (old_runs, new_runs), strict=True):
            wait_until_idle()
            measurements.append(installation.run_triage(source, steps))
    for title, field in (
        ("verdict", "verdict_seconds"),
        ("triage", "total_seconds"),
        ("CPU time", "cpu_seconds"),
    ):
        print(
            format_row(
                f"{name}, {title}", *([getattr(run, field) for run in runs] for runs in (old_runs, new_runs))
            ),
            flush=True,
        )
    regressions = {
        regression
        for old_run, new_run in zip(old_runs, new_runs, strict=True)
        for regression in list_regressions(old_run.result, new_run.result)
    }
    for regression in sorted(regressions):
        print(f"{name} has a worse finding: {regression}", file=sys.stderr)
    return not regressions


def parse_arguments(shared_cache_directory: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--cases", nargs="+", choices=STEPS_BY_CASE, default=list(STEPS_BY_CASE))
    parser.add_argument("--only", help="The steps for both sides. Default: those in STEPS_BY_CASE.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--no-warm-up", action="store_true", help="Both sides' toolchains are already installed."
    )
    parser.add_argument(
        "--baseline", type=Path, help=f"An executable of {BASELINE_COMMIT}. Default: install one."
    )
    # The baseline loses its sandboxes, and is unfairly slow, if its cache is in the temporary directory.
    default_cache_directory = shared_cache_directory.with_name(f"crashlab-{BASELINE_COMMIT}")
    parser.add_argument(
        "--baseline-cache", type=Path, default=default_cache_directory, help="It is kept for later runs."
    )
    return parser.parse_args()


def main() -> None:
    cache_directory = Settings.load().cache
    arguments = parse_arguments(cache_directory)
    create_baseline_cache(arguments.baseline_cache, cache_directory)
    # An installed package has precompiled bytecode.
    for package in ("core", "worker", "cli"):
        compileall.compile_dir(PROJECT_ROOT / package, quiet=1)
    print(f"| Work | {BASELINE_COMMIT} | This checkout | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        sides = (
            Installation(arguments.baseline or install_baseline(Path(directory)), arguments.baseline_cache),
            Installation(Path(sys.executable).with_name("crashlab"), cache_directory),
        )
        checks = []
        for name in arguments.cases:
            source = arguments.report if name == REPORT_NAME else PROJECT_ROOT / "repro_cases" / name
            steps = arguments.only or STEPS_BY_CASE[name]
            for installation in () if arguments.no_warm_up else sides:
                installation.run_triage(source, steps)
            checks.append(compare_case(name, source, steps, sides, arguments.rounds))
    sys.exit(not all(checks))


if __name__ == "__main__":
    main()
