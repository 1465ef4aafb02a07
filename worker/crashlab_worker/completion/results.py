"""Builds the summary, questions and artifacts of a completion's result."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crashlab.cases.completed_cases import render_completed_case
from crashlab.domain.result import FinishedRun, Result
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.intake.questions import format_language_request
from crashlab.primitives.formatting import format_count, format_list
from crashlab_worker.completion.attempts import Attempt
from crashlab_worker.completion.candidate_cases import CandidateCase
from crashlab_worker.completion.engine import CompletionOutcome
from crashlab_worker.completion.failures import is_missing_api
from crashlab_worker.completion.verification import CompletedCase
from crashlab_worker.reproduction.results.builder import build_finished_run
from crashlab_worker.reproduction.results.questions import build_version_question
from crashlab_worker.reproduction.sampling import Samples
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.completion import Stub

BUDGET_EXHAUSTED_SENTENCE = "The search ran out of time. A larger completion budget would let it continue."

_MAX_NAMED_STUB_COUNT = 6
_MAX_QUOTED_LINE_CHARACTERS = 100
_UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined|symbol: +\w+ (\w+)|No module named '(\w+)'")
_MEMORY_EVIDENCE_SENTENCE = (
    "Any input that is large enough runs out of memory, so stubs cannot confirm this report."
)
_MEMORY_EVIDENCE_QUESTION = (
    "The size of the allocation that failed, or the memory limit and the error's stack."
)
_ERROR_CASE_SENTENCE = (
    "crashlab rebuilt the failing call from the error message alone, so the case does not show how the reporter's "
    "program reached that call."
)
_OUTPUT_QUESTION = "The whole output of a failing run, as text, and its exit status."


def attach_completed_case(
    finished_run: FinishedRun, completed: CompletedCase, original: Submission
) -> FinishedRun:
    """Return `finished_run` with the completed case as artifacts. `original` is the submission that the user sent."""
    case = completed.case.submission.case
    version = case.version or completed.reproduction.deciding_trial.launch_spec.version
    # If only the release was inferred, the code remains in the report, so a rerun treats it as the reporter's.
    submission = original if completed.case.source.is_original else completed.case.submission
    submission = submission.with_fields(framework=case.framework, version=version, build=case.build)
    if completed.case.release.packages:
        submission = submission.with_fields(packages=case.packages)
    return replace(
        finished_run, artifacts={**finished_run.artifacts, **render_completed_case(submission, original)}
    )


def build_incomplete_run(outcome: CompletionOutcome) -> FinishedRun:
    """Return the `needs_info` run of a search that made at least one attempt and found no match."""
    furthest_attempt = select_furthest_attempt(outcome.attempts)
    case, resolved_case = furthest_attempt.case, furthest_attempt.case.resolved_case
    if furthest_attempt.trial:
        finished_run = build_finished_run(
            Reproduction.from_samples(resolved_case, Samples((furthest_attempt.trial,))),
            case.host_case.changes,
        )
    else:
        result = Result(
            verdict="needs_info",
            summary="",
            reported=resolved_case.reported,
            inferred=list(resolved_case.inferred),
        )
        finished_run = FinishedRun(result, {"setup.log": furthest_attempt.failure.output})
    is_completed = any(attempt.case.stubs for attempt in outcome.attempts)
    subject = "the completed case" if is_completed else "the report's code"
    questions = list(dict.fromkeys([*_list_language_questions(case), *_list_questions(furthest_attempt)]))
    advice = BUDGET_EXHAUSTED_SENTENCE if outcome.is_budget_exhausted else None
    if case.lacks_memory_evidence:
        advice, questions = _MEMORY_EVIDENCE_SENTENCE, [*questions, _MEMORY_EVIDENCE_QUESTION]
    sentences = (
        f"Inconclusive: {subject} did not crash as reported, in {describe_search(outcome)}.",
        _describe_furthest_attempt(furthest_attempt, is_completed),
        advice,
    )
    changes = {
        "verdict": "needs_info",
        "summary": " ".join(filter(None, sentences)),
        "missing": questions,
        # An unmatched crash of a completed case is not evidence of any crash in the framework.
        "match": None,
        "signature": None,
    }
    artifacts = dict(finished_run.artifacts)
    if script_name := case.executed.case.script:
        artifacts[f"furthest/{script_name}"] = case.executed.script_text or ""
    return FinishedRun(finished_run.result.model_copy(update=changes), artifacts)


def select_furthest_attempt(attempts: Sequence[Attempt]) -> Attempt:
    """Return the earliest of the attempts with the greatest progress, preferring those with a draft.

    An attempt that skips a computation can complete more statements than one that fails in it, but is not further.
    """
    return max(
        attempts,
        key=lambda attempt: (
            attempt.case.source.draft is not None,
            attempt.trial_progress.stage,
            attempt.reached_computation_count,
            attempt.trial_progress.statement_count,
        ),
    )


def describe_search(outcome: CompletionOutcome) -> str:
    """Return a phrase such as `7 trials on PyTorch 2.5.1 and PyTorch 2.4.0`."""
    releases = list(dict.fromkeys(attempt.release_label for attempt in outcome.attempts))
    return f"{format_count(max(outcome.trial_count, 1), 'trial')} on {format_list(releases)}"


def describe_completion(completed: CompletedCase) -> str:
    """Return a sentence that names what was inferred. `Result.inferred` has the values and their evidence."""
    case = completed.case
    if case.source.is_from_error:
        return _ERROR_CASE_SENTENCE
    is_generated = not (case.source.draft or case.source.is_original)
    kinds = {stub.kind for stub in case.stubs}
    stated_names = _format_stub_names(case, [stub for stub in case.stubs if stub.is_stated])
    invented_names = _format_stub_names(case, _list_invented_stubs(case))
    package_names = ", ".join(package.name for package in case.release.packages)
    clauses = [
        "built the case from the report's description" if is_generated else "",
        "inferred the release" if case.resolved_case.is_version_inferred else "",
        package_names and f"inferred the version of {package_names}",
        stated_names and f"took {stated_names} from the report",
        invented_names and f"supplied stubs for {invented_names}",
        "edited the code so that it runs" if "edit" in kinds and not is_generated else "",
        "scaled up the workload" if "scale" in kinds else "",
    ]
    clauses = list(filter(None, clauses))
    return f"crashlab {format_list(clauses)}." if clauses else ""


def _format_stub_names(case: CandidateCase, stubs: Sequence[Stub]) -> str:
    """Return the reporter's names for `stubs`, or an empty string if `case` has none of the reporter's code."""
    if case.source.draft is None:
        return ""
    reported_names = (_restore_reported_paths(case, stub.owner_name or stub.name) for stub in stubs)
    names = [f"`{name}`" for name in dict.fromkeys(reported_names)]
    if len(names) > _MAX_NAMED_STUB_COUNT:
        names[_MAX_NAMED_STUB_COUNT:] = [f"{len(names) - _MAX_NAMED_STUB_COUNT} more"]
    return format_list(names) if names else ""


def _restore_reported_paths(case: CandidateCase, text: str) -> str:
    """Return `text` with each path that an edit made relative to the case's directory as the report has it."""
    paths = {
        stub.value: stub.name for stub in case.stubs if stub.kind == "edit" and stub.value.startswith("./")
    }
    if not paths:
        return text
    pattern = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    return re.sub(pattern, lambda match: paths[match[0]], text)


def _describe_furthest_attempt(attempt: Attempt, is_completed: bool) -> str:
    if stub_names := _format_stub_names(attempt.case, _list_invented_stubs(attempt.case)):
        subject = f"The furthest trial, with stubs for {stub_names},"
    else:
        subject = "The furthest trial" if is_completed else "It"
    if attempt.failure.outcome == "passed":
        return f"{subject} ran to its end without a crash."
    line = _restore_reported_paths(attempt.case, _get_blocking_line(attempt))
    location = f" at `{line[:_MAX_QUOTED_LINE_CHARACTERS]}`" if line else ""
    if attempt.failure.outcome == "timed_out":
        return f"{subject} timed out{location}."
    return (
        f"{subject} stopped{location}: {_restore_reported_paths(attempt.case, attempt.describe_failure())}."
    )


def _list_language_questions(case: CandidateCase) -> list[str]:
    """Return a question that names the report's language, if `case` has only the part of its code that parsed."""
    report = case.resolved_case.report
    if not (report and report.foreign_language and report.framework):
        return []
    return [format_language_request(report.foreign_language, get_spec(report.framework).get_report_rules())]


def _list_questions(attempt: Attempt) -> list[str]:
    """Return the questions about what blocked `attempt` or, if it passed, about its generated values."""
    case, failure = attempt.case, attempt.failure
    resolved_case, draft = case.resolved_case, case.source.draft
    version_questions = [build_version_question(case.submission)] if resolved_case.is_version_inferred else []
    if resolved_case.reported is None:
        return [_OUTPUT_QUESTION, *version_questions]
    undefined_match = _UNDEFINED_NAME.search(failure.message)
    undefined_name = undefined_match and undefined_match[undefined_match.lastindex or 0]
    is_reporter_name = draft is not None and any(
        name.removesuffix("()") == undefined_name for name in (*draft.unbound, *draft.missing_modules)
    )
    if version_questions and is_missing_api(failure) and not is_reporter_name:
        return version_questions
    if undefined_name:
        return [f"The definition of `{undefined_name}`."]
    stubs, line = _list_invented_stubs(case), _get_blocking_line(attempt)
    if failure.outcome != "passed":
        evidence = f"{line}\n{failure.message}"
        stubs = [stub for stub in stubs if _mentions_stub(evidence, stub)] or stubs
    if stubs and draft:
        return [*_list_stub_questions(case, stubs), *version_questions]
    report_questions = resolved_case.report.missing if resolved_case.report else []
    return list(dict.fromkeys([*(draft.missing if draft else ()), *report_questions])) or [
        "A short script that shows the fault on random data."
    ]


def _mentions_stub(text: str, stub: Stub) -> bool:
    """Return whether `text` has the name of `stub`. That of an element is followed by a remark on its iterable."""
    name = stub.name.partition(" ")[0] if stub.owner_name else stub.name
    return bool(re.search(rf"(?<!\w){re.escape(name.removesuffix('()'))}(?!\w)", text))


def _list_stub_questions(case: CandidateCase, stubs: Sequence[Stub]) -> list[str]:
    """Return one question each for the files, the scalars and the other values among `stubs`."""
    stubs_by_template: defaultdict[str, list[Stub]] = defaultdict(list)
    for stub in stubs:
        if stub.kind == "file":
            template = "The real {}, as an attachment."
        elif stub.is_scalar:
            template = "The value of {} in a failing run."
        else:
            template = "The code that defines {}, or the data as an attachment."
        stubs_by_template[template].append(stub)
    return [template.format(_format_stub_names(case, group)) for template, group in stubs_by_template.items()]


def _list_invented_stubs(case: CandidateCase) -> list[Stub]:
    return [stub for stub in case.stubs if stub.kind in ("value", "file") and not stub.is_stated]


def _get_blocking_line(attempt: Attempt) -> str:
    """Return the innermost of the reporter's lines on the stack, or an empty string."""
    case = attempt.case
    number = next(
        (line for line in attempt.executed_failure.script_lines if line in case.reporter_lines), None
    )
    return (case.executed.script_text or "").split("\n")[number - 1].strip() if number else ""
