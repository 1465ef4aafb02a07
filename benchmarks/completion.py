"""Times `crashlab run` on incomplete reports against one cold trial of each report's solution.

Each subdirectory of DIRECTORY has `report.md`, and `solution.py` or `Solution.java`. The solution runs on the
release and with the packages and limits that completion found. A first, untimed round installs the toolchains.

python -m benchmarks.completion DIRECTORY [--rounds N] [NAME...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import measure_seconds, wait_until_idle
from crashlab.cases.case_loader import load_path
from crashlab.cases.completed_cases import COMPLETED_DIRECTORY
from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.domain.submission import Submission
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor


def run_report(report_path: Path, *options: str) -> str:
    """Run the report with the `crashlab` executable, and return its verdict."""
    argv = [Path(sys.executable).with_name("crashlab"), "run", report_path, "--json", *options]
    return str(json.loads(subprocess.run(argv, capture_output=True).stdout)["verdict"])


def load_solution(case_directory: Path, output_directory: Path) -> Submission:
    """Return the solution in `case_directory`, with the other fields of the run saved in `output_directory`."""
    completed_directory = output_directory / COMPLETED_DIRECTORY
    source = completed_directory if completed_directory.exists() else case_directory / "report.md"
    submission = load_path(source, {}, {})
    case = resolve_case(submission, parse_submission_report(submission)).submission.case
    fields = case.model_dump(
        include={"framework", "version", "build", "packages", "limits"}, exclude_none=True
    )
    script_path = next(case_directory.glob("[Ss]olution.*"))
    return validate_submission({**fields, "script": script_path.name}, {script_path.name: script_path})


def run_cold_trial(solution: Submission) -> None:
    with Host(Settings.load()) as host, TrialExecutor(host, Progress()) as executor:
        executor.run_trial(solution, "cold")


def measure_report(case_directory: Path, round_count: int) -> tuple[float, float] | None:
    """Return the median seconds of the report and of its solution, or None if the report gives no crash."""
    report_path = case_directory / "report.md"
    with tempfile.TemporaryDirectory() as output_directory:
        if run_report(report_path, "--out", output_directory) not in ("reproduced", "crashed"):
            return None
        solution = load_solution(case_directory, Path(output_directory))
    functions = (partial(run_report, report_path), partial(run_cold_trial, solution))
    samples: tuple[list[float], list[float]] = ([], [])
    for _ in range(round_count):
        wait_until_idle()
        for function, seconds in zip(functions, samples, strict=True):
            seconds.append(measure_seconds(function))
    return statistics.median(samples[0]), statistics.median(samples[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.names or sorted(path.parent.name for path in arguments.directory.glob("*/report.md"))
    print("| Report | `crashlab run` | Cold trial of the solution | Ratio |\n|---|---|---|---|")
    ratios = []
    for name in names:
        if (seconds := measure_report(arguments.directory / name, arguments.rounds)) is None:
            print(f"| {name} | not reproduced | | |", flush=True)
            continue
        ratios.append(seconds[0] / seconds[1])
        print(f"| {name} | {seconds[0]:.1f} s | {seconds[1]:.1f} s | {ratios[-1]:.1f} |", flush=True)
    if ratios:
        print(f"\nMedian ratio: {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
