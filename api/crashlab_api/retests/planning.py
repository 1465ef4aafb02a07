"""Builds the runs that determine whether a release fixes a case."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crashlab import signatures
from crashlab.cases.release_changes import move_to_release, unpin_dependencies
from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.domain.result import Result
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.store.access import SYSTEM, Caller
from crashlab.store.database import Database
from crashlab.store.runs import files, run_records
from crashlab.store.runs.run_records import Run, RunRequest

# A token name cannot contain a colon, so the name of `RETEST_CALLER` cannot collide with a token's.
RETEST_CALLER = Caller("crashlab:retests")
# The number of trials that must pass on the newer release. The control run must crash in a single trial, so an
# intermittent crash is rarely marked fixed by chance.
REQUIRED_PASS_COUNT = 10


@dataclass(frozen=True)
class RetestPlan:
    """A case is fixed if every candidate shows a fix on the newer release and `control` crashes on the older one."""

    candidates: list[RunRequest]
    control: RunRequest
    # The result in which the case crashed.
    crash_result: Result

    def shows_fix(self, result: Result | None, version: str) -> bool:
        """Return whether a candidate's `result` is a pass or a rejection on exactly `version`.

        A worker that cannot install `version` runs the nearest release. A case that had a memory error must pass
        under the memory checker.
        """
        crash = self.crash_result
        if result is None or result.environment.version != version or result.findings.memory_error:
            return False
        if result.verdict == "not_reproduced":
            return bool(result.findings.memory_checked or not crash.findings.memory_error)
        return bool(
            crash.signature
            and signatures.find_rejection(result.validation_errors, crash.signature, crash.crash_position)
        )


@contextmanager
def open_retest_plan(database: Database, run_id: str | None, version: str) -> Iterator[RetestPlan | None]:
    """Yield the plan for retesting run `run_id` on `version`. Its files exist until the context exits.

    Yields None if the run's files have expired or its case is no longer valid.
    """
    run = run_records.get_run(database, run_id, SYSTEM) if run_id else None
    with tempfile.TemporaryDirectory(prefix="crashlab-retest-") as directory:
        plan = None
        if run:
            with suppress(FileNotFoundError, CouldNotRunError, InvalidInputError):
                plan = _build_plan(
                    run, files.load_completed_submission(database, run.id, Path(directory)), version
                )
        yield plan


def _build_plan(run: Run, original_submission: Submission, version: str) -> RetestPlan:
    """Return the plan that retests `original_submission` on `version`, with the visibility of `run`.

    The requests keep the submission's form, which may be only a report. Completion is disabled, so that every
    release runs the case that crashed.
    """
    assert run.result
    environment, has_memory_error = run.result.environment, run.result.findings.memory_error is not None
    assert environment.version
    resolved_submission = resolve_case(
        original_submission, parse_submission_report(original_submission)
    ).submission
    # Without a subject, the worker extracted the case from an archive, and chose the build.
    build = resolved_submission.case.build if resolved_submission.case.subject else environment.build
    resolved_submission = resolved_submission.with_fields(
        framework=environment.framework, version=environment.version, build=build
    )
    resolved_submission = get_spec(resolved_submission.framework).pin_build(resolved_submission, environment)

    def build_run_request(release_submission: Submission, trial_count: int) -> RunRequest:
        case = release_submission.case
        changes: dict[str, Any] = {"version": case.version, "build": case.build, "runtime": case.runtime}
        if case.packages:
            changes["packages"] = case.packages
        if has_memory_error:
            changes["memory_check"] = True
        default_build = get_spec(release_submission.framework).default_build
        if build and not case.build and default_build and not original_submission.case.subject:
            # Set `build` explicitly: if it were absent, it would be parsed from the report again.
            changes["build"] = default_build
        key = f"{run.id} {version} {case.version} {case.build} {run.public}"
        submission = original_submission.with_fields(**changes, trials=trial_count)
        return RunRequest(
            submission, RETEST_CALLER, None, run.public, run.title, run.source_url, key, completion_budget=0
        )

    return RetestPlan(
        [
            build_run_request(release_submission, REQUIRED_PASS_COUNT)
            for release_submission in move_to_release(resolved_submission, version)
        ],
        build_run_request(unpin_dependencies(resolved_submission, environment.version), 1),
        run.result,
    )
