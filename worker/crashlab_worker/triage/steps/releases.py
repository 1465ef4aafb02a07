"""The `releases` step: finds the releases and builds that crash."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from crashlab import signatures
from crashlab.cases.release_changes import move_to_release, unpin_dependencies
from crashlab.domain.findings import Findings, ReleaseOutcome, ReleaseTrial
from crashlab.domain.rejections import ValidationFailure
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.triage.algorithms.bisection import (
    choose_next_release,
    find_boundary,
    find_first_fix,
    list_untried_releases,
)
from crashlab_worker.triage.context import StepResult, StepSkippedError, TriageContext
from crashlab_worker.triage.steps.sanitize import check_memory_fault
from crashlab_worker.triage.variant_result import VariantResult
from crashlab_worker.trials.verification.failure_positions import locate_crash
from crashlab_worker.trials.verification.validation_failures import list_caught_failures

# The release that introduced a crash matters less than the one that fixed it, so that search is shorter.
_MAX_OLDER_RELEASE_COUNT = 8


def run_releases_step(context: TriageContext) -> Iterator[StepResult]:
    context = yield from check_memory_fault(context)
    search = _ReleaseSearch(context)
    try:
        with context.executor.open_speculation() as scope:
            scope.start_task(context.create_task(lambda copy: _ReleaseSearch(copy).search_older_releases()))
            search.search_newer_releases()
            search.test_nightly()
            search.search_older_releases()
    finally:
        # An interrupted step keeps the releases that it tested.
        yield StepResult(search.findings)


class _ReleaseSearch:
    def __init__(self, context: TriageContext) -> None:
        """List the releases to search. Raises StepSkippedError if there is no crash or the listing fails."""
        self.findings = Findings()
        self._context, self._oracle = context, context.require_oracle()
        self._current_version = context.deciding_trial.launch_spec.version
        try:
            self._versions = context.adapter.list_versions(
                context.submission, self._current_version, context.executor.installer
            )
        except CouldNotRunError as error:
            raise StepSkippedError(f"the releases could not be listed: {error}") from None
        nightly = context.adapter.find_nightly(context.submission, context.executor.installer)
        is_newest = nightly and get_spec(context.submission.framework).is_newer(nightly, self._versions[-1])
        self._nightly = nightly if is_newest else None
        self._current_index = self._versions.index(self._current_version)
        current_trial = ReleaseTrial(
            version=self._current_version, build=context.submission.case.build, outcome="crashed"
        )
        self._trials = {
            (trial.version, trial.build): trial for trial in context.findings.releases or [current_trial]
        }
        self._untried_versions: set[str] = set()

    def search_newer_releases(self) -> None:
        """Find `fixed_in` and `rejected_since`, and test the other builds of the last release that crashes."""
        versions = self._versions[self._current_index :]
        outcomes = self._bisect_versions(versions)
        boundary = find_boundary(outcomes)
        if index := find_first_fix(outcomes, "passed"):
            self.findings.fixed_in = versions[index]
        if index := find_first_fix(outcomes, "rejected"):
            self.findings.rejected_since = versions[index]
        if self._test_builds(versions[boundary.last_crash]) and boundary.last_crash:
            self._test_builds(self._current_version)

    def test_nightly(self) -> None:
        """Test the current nightly, unless a release has the fix. A nightly is never `fixed_in`."""
        if self._nightly and not (self.findings.fixed_in or self.findings.rejected_since):
            self._test_version(self._nightly)

    def search_older_releases(self) -> None:
        """Find `introduced_in`."""
        versions = self._versions[self._current_index :: -1][: _MAX_OLDER_RELEASE_COUNT + 1]
        outcomes = self._bisect_versions(versions)
        last_crash = find_boundary(outcomes).last_crash
        if outcomes.get(last_crash + 1) in ("passed", "rejected"):
            self.findings.introduced_in = versions[last_crash]

    def _bisect_versions(self, versions: Sequence[str]) -> dict[int, ReleaseOutcome]:
        """Return the outcome of each tested index of `versions`, whose first entry is known to crash."""
        outcomes: dict[int, ReleaseOutcome] = {0: "crashed"}
        while (index := choose_next_release(outcomes, len(versions) - 1)) is not None:
            outcomes[index] = self._test_version(versions[index])
        untried_indexes = list_untried_releases(outcomes, len(versions) - 1)
        self._untried_versions.update(versions[index] for index in untried_indexes)
        self._update_findings()
        return outcomes

    def _test_version(self, version: str) -> ReleaseOutcome:
        """Return `passed` or `rejected` only if every build that replaces the case's own has one of those outcomes."""
        version_outcome: ReleaseOutcome = "passed"
        for outcome in map(self._test_release, self._build_variants(version)):
            if outcome == "rejected":
                version_outcome = outcome
            elif outcome != "passed":
                return outcome
        return version_outcome

    def _test_builds(self, version: str) -> bool:
        """Test the most distinct builds of `version` and, if one passes, the others. Return whether one passed."""
        is_current = version == self._current_version
        submission = self._context.submission if is_current else self._build_variants(version)[0]
        distinct_builds, other_builds = self._context.adapter.list_builds(submission)

        def test_all(builds: Sequence[str | None]) -> list[ReleaseOutcome]:
            variants = [submission.with_fields(version=version, build=build) for build in builds]
            untested_variants = [
                variant for variant in variants if (version, variant.case.build) not in self._trials
            ]
            with self._context.run_ahead(untested_variants, TriageContext.confirm_variant):
                return list(map(self._test_release, variants))

        if "passed" not in test_all(distinct_builds):
            return False
        test_all(other_builds)
        return True

    def _build_variants(self, version: str) -> list[Submission]:
        variants = move_to_release(self._context.submission, version)
        return [variant.with_fields(**self._required_pins) for variant in variants]

    @cached_property
    def _required_pins(self) -> dict[str, Any]:
        """The case's `packages` and `runtime` if the crash needs them, as every release would pass without."""
        submission = self._context.submission
        unpinned_submission = unpin_dependencies(submission, self._current_version)
        pins = {"packages": submission.case.packages, "runtime": submission.case.runtime}
        if all(getattr(unpinned_submission.case, name) == value for name, value in pins.items()):
            return {}
        return {} if self._oracle.confirm_variant(unpinned_submission).crashed else pins

    def _test_release(self, variant: Submission) -> ReleaseOutcome:
        version, build = variant.case.version, variant.case.build
        assert version
        if (version, build) not in self._trials:
            outcome, note = self._classify_result(self._run_release(variant), version)
            trial = ReleaseTrial(version=version, build=build, outcome=outcome, note=note)
            self._trials[version, build] = trial
            self._update_findings()
            self._context.runner.report_progress(f"On {trial.name}: {trial.outcome.replace('_', ' ')}")
        return self._trials[version, build].outcome

    def _run_release(self, variant: Submission) -> VariantResult:
        """Run `variant`. A pass on a substitute build counts only if the crash was also on one."""
        result = self._oracle.confirm_variant(variant)
        is_other_build = result.replaced_build and not self._context.deciding_trial.launch_spec.replaced_build
        if result.passed and is_other_build:
            return self._oracle.confirm_variant(variant.with_fields(build=result.replaced_build))
        return result

    def _classify_result(self, result: VariantResult, version: str) -> tuple[ReleaseOutcome, str | None]:
        """Return the outcome and the note of `result`, a trial on the release `version`."""
        if result.version not in (None, version):
            return "could_not_run", f"Only {result.version} is available."
        if rejection := self._find_rejection(result, version):
            return "rejected", rejection.message
        # An old release often needs a substitute package. That difference invalidates a pass, but not the target
        # crash.
        if not result.crashed:
            result = result.discard_if_altered(self._context.baseline)
        return result.outcome, result.note

    def _find_rejection(self, result: VariantResult, version: str) -> ValidationFailure | None:
        context = self._context
        # An older release may misread a model in a newer format, and then refuse its input.
        is_older = self._get_position(version) < self._current_index
        if not result.validation_failures or (is_older and context.submission.case.model is not None):
            return None
        position = locate_crash(context.reproduction.crash_trial)
        # A script that passed has recovered from its errors, so only one at the crashing call is a rejection.
        # After any other trial, a substitute package or an ignored setting may have caused the error.
        is_attributable = (
            bool(position) if result.passed else not result.list_new_differences(context.baseline)
        )
        if not is_attributable:
            return None
        # The crashing release also raised these errors, so they refuse other inputs than the one that crashed.
        original_failures = list_caught_failures(context.reproduction.crash_trial)
        new_failures = [failure for failure in result.validation_failures if failure not in original_failures]
        return signatures.find_rejection(new_failures, self._oracle.target, position)

    def _get_position(self, version: str) -> int:
        return [*self._versions, self._nightly].index(version)

    def _update_findings(self) -> None:
        self.findings.untried_releases = sorted(self._untried_versions, key=self._versions.index) or None
        self.findings.releases = sorted(
            self._trials.values(), key=lambda trial: (self._get_position(trial.version), trial.build or "")
        )
