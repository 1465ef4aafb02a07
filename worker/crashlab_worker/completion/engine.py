"""The entry point of completion: assembles the search for one report and runs it."""

from dataclasses import dataclass
from itertools import islice

from crashlab.cases.drafts import read_case_drafts, read_report_facts
from crashlab.cases.resolution import ResolvedCase, read_unversioned_packages
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab_worker.completion.attempts import Attempt, AttemptRunner
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.candidate_cases import CandidateCaseBuilder
from crashlab_worker.completion.release_selection import iterate_releases, limit_releases
from crashlab_worker.completion.search import CandidateSearch
from crashlab_worker.completion.sources import (
    CandidateSource,
    create_original_source,
    iterate_guarded,
    list_sources,
)
from crashlab_worker.completion.verification import CandidateVerifier, CompletedCase
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.trial import Trial
lazy from crashlab_worker.completion.package_releases import add_package_releases


@dataclass(frozen=True)
class CompletionRequest:
    # The submission that the user sent, and its merge with the report.
    submission: Submission
    resolved_case: ResolvedCase
    budget_seconds: float


@dataclass(frozen=True)
class CompletionOutcome:
    completed: CompletedCase | None = None
    attempts: tuple[Attempt, ...] = ()
    trial_count: int = 0
    is_budget_exhausted: bool = False


def complete_report(
    request: CompletionRequest,
    executor: TrialExecutor,
    earlier_trial: tuple[Submission, Trial | CouldNotRunError] | None = None,
) -> CompletionOutcome:
    """Search for a case that reproduces the report. Of a submitted case, only the release is searched.

    `earlier_trial` is a case that has already run, and its outcome. Raises `RunCancelledError`.
    """
    submission, resolved_case, report = (
        request.submission,
        request.resolved_case,
        request.resolved_case.report,
    )
    assert report
    installer = executor.installer
    budget = CompletionBudget(request.budget_seconds, lambda: installer.install_seconds, executor.read_clock)
    facts = read_report_facts(submission)
    if submission.case.subject:
        sources = [create_original_source(resolved_case)]
    else:
        sources = list_sources(resolved_case, read_case_drafts(submission, report), facts)
    builder = CandidateCaseBuilder(submission, resolved_case, executor.host)
    if (first_submission := _find_first_submission(sources, builder)) is None:
        return CompletionOutcome()
    executor.progress.report("Searching for what the report omits")
    runner = AttemptRunner(executor, budget)
    if earlier_trial:
        runner.add_outcome(*earlier_trial)
    verifier = CandidateVerifier(builder, runner, executor, budget)
    releases = iterate_releases(first_submission, report, facts, installer, resolved_case.is_version_inferred)
    if not submission.case.subject and (modules := read_unversioned_packages(first_submission)):
        releases = add_package_releases(releases, modules, first_submission, report, facts, installer)
    with executor.open_speculation() as scope:
        search = CandidateSearch(sources, builder, runner, verifier, budget, scope)
        completed = search.find_match(limit_releases(releases, budget))
    return CompletionOutcome(completed, tuple(search.attempts), runner.trial_count, budget.is_exhausted)


def _find_first_submission(
    sources: list[CandidateSource], builder: CandidateCaseBuilder
) -> Submission | None:
    """Return the case of the first valid initial candidate, for which releases are ranked."""
    for source in sources:
        for candidate in islice(iterate_guarded(source.completer.list_candidates), 1):
            try:
                return builder.add_reported_fields(source, candidate)
            except InvalidInputError:
                continue
    return None
