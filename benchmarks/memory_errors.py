"""Runs the host memory checker on cases with a memory error, or on valid cases.

python benchmarks/memory_errors.py errors|valid|unscreened [NAME_PATTERN]
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path

import yaml

from crashlab.cases.case_loader import load_path
from crashlab.domain.findings import MemoryAccessError
from crashlab.domain.submission import Submission
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.diagnostics.memory_checkers.host import check_host_memory
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor

PROJECT_ROOT = Path(__file__).parent.parent


def load_cases(group: str) -> dict[str, Submission]:
    cases = yaml.safe_load(
        Path(__file__).with_name("memory_errors_cases").joinpath(f"{group}.yaml").read_bytes()
    )
    return {name: _load_case(case) for name, case in cases.items()}


def _load_case(case: str | dict[str, object]) -> Submission:
    if isinstance(case, str):
        return load_path(PROJECT_ROOT / case, {}, {})
    if isinstance(model := case.get("model"), str):
        case = {**case, "model": yaml.safe_load((PROJECT_ROOT / model).read_bytes())}
    return validate_submission(case)


def describe_error(error: MemoryAccessError) -> str:
    return (
        f"{error.type} {error.access} in {error.function}, op {error.op}, line {error.script_line}, "
        f"offset {error.offset} of {error.allocation_size}, allocated at {error.allocated_at[:2]}, "
        f"freed at {error.freed_at[:2]}"
    )


def measure_case(executor: TrialExecutor, name: str, submission: Submission) -> str:
    """Run `submission` under the memory checker, print one result line and return its category."""
    start_time = time.perf_counter()
    check_result = check_host_memory(executor, submission, executor.resolve_limits(submission))
    seconds = time.perf_counter() - start_time
    if error := check_result.error:
        is_silent = executor.run_trial(submission).outcome_name == "passed"
        category = "reported, silent without the checker" if is_silent else "reported"
        detail = describe_error(error)
    else:
        trial = check_result.trial
        category, detail = trial.outcome_name, trial.signature.title if trial.signature else trial.reason
    print(f"{name}: {category} ({seconds:.1f} s) {detail}", flush=True)
    return category


def main(group: str, pattern: str = "") -> None:
    cases = {name: case for name, case in load_cases(group).items() if re.search(pattern, name)}
    with Host(Settings.load()) as host, TrialExecutor(host, Progress()) as executor:
        print(dict(Counter(measure_case(executor, name, case) for name, case in cases.items())))


if __name__ == "__main__":
    main(*sys.argv[1:])
