"""Decides whether a variant of a case still has the memory error that the memory checker found."""

from collections.abc import Callable
from dataclasses import replace
from typing import override

from crashlab import signatures
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.comparison import is_same_memory_error
from crashlab_worker.triage.oracle import CALIBRATION_TRIAL_COUNT, CrashOracle, TrialRunner, compute_cache_key
from crashlab_worker.triage.variant_result import VariantResult


class MemoryErrorOracle(CrashOracle):
    """A `CrashOracle` whose trials run under the memory checker, so `crashed` means that the invalid access occurs.

    The checker stops at the access, whatever the heap's layout, so a search needs no repeats unless the access
    itself is intermittent.
    """

    def __init__(
        self,
        run_checked_trial: TrialRunner,
        run_full_check: Callable[[Submission], VariantResult],
        run_unchecked_trial: TrialRunner,
        original_submission: Submission,
        first_error: VariantResult,
        faults_without_checker: bool = False,
    ) -> None:
        """Create an oracle for `first_error`. Each runner reports another crash as `different_crash`.

        `run_checked_trial` uses the configuration that found the error, and `run_full_check` every configuration.
        With `faults_without_checker`, an unchecked trial suffices to confirm the crash or a validation error.
        """
        super().__init__(run_checked_trial, original_submission, first_error)
        self._run_full_check, self._run_unchecked_trial = run_full_check, run_unchecked_trial
        self._faults_without_checker = faults_without_checker
        self._full_checks: dict[str, VariantResult] = {}
        self._unchecked_results: dict[str, VariantResult] = {}

    @override
    def copy_results(self, source: CrashOracle) -> None:
        assert isinstance(source, MemoryErrorOracle)
        super().copy_results(source)
        self._full_checks, self._unchecked_results = (
            source._full_checks.copy(),
            source._unchecked_results.copy(),
        )

    @override
    def confirm_variant(self, variant: Submission) -> VariantResult:
        """Classify `variant` for a finding. It passes only with every configuration of the checker, and with none."""
        key = compute_cache_key(variant)
        earlier_crashes = [result for result in self._variant_results[key] if result.crashed]
        if cold_crash := next((result for result in earlier_crashes if not result.is_warm), None):
            return cold_crash
        if self._faults_without_checker:
            result = self.run_without_checker(variant)
            if result.crashed or (result.validation_failures and not result.passed):
                return result
        if key not in self._full_checks:
            self._full_checks[key] = self._run_full_check(variant)
        result = self._full_checks[key]
        if result.passed and earlier_crashes:
            return VariantResult("could_not_run", reason="The variant crashed only in a warm process.")
        if result.passed:
            self.sample_rate(CALIBRATION_TRIAL_COUNT)
            result = super().confirm_variant(variant) if self.is_flaky else result
        if result.signature or (result.validation_failures and not result.passed):
            return result
        # The checker changes the heap and disables pools, and it may not support another release.
        unchecked_result = self.run_without_checker(variant)
        return result if unchecked_result.passed else unchecked_result

    def run_without_checker(self, variant: Submission) -> VariantResult:
        """Return the cached result of one cold trial of `variant` without the checker."""
        key = compute_cache_key(variant)
        if key not in self._unchecked_results:
            self._unchecked_results[key] = self._run_unchecked_trial(variant, "cold")
        return self._unchecked_results[key]

    @override
    def _is_corruption_symptom(self, signature: Signature) -> bool:
        return False

    @override
    def _matches_target(self, signature: Signature) -> bool:
        return True


def compare_memory_checks(
    original: CheckedTrial, symptom: Signature | None, variant: CheckedTrial
) -> VariantResult:
    """Return the result of `variant`, which is `crashed` only if it has the memory error of `original`.

    `symptom` is the crash of the original case without the checker.
    """
    result = VariantResult.from_trial(variant.trial)
    if variant.error is None:
        return compare_symptom(symptom, result)
    if is_same_memory_error(original, variant):
        return result
    original_spec, variant_spec = original.trial.launch_spec, variant.trial.launch_spec
    # In a stripped library, a function is an offset, which differs between binaries.
    is_other_binary = (original_spec.version, original_spec.build) != (
        variant_spec.version,
        variant_spec.build,
    )
    return compare_symptom(original.trial.signature if is_other_binary else None, result)


def compare_symptom(symptom: Signature | None, result: VariantResult) -> VariantResult:
    """Return `result`, with the outcome `different_crash` if it has a crash other than `symptom`."""
    if result.signature and not (symptom and signatures.is_same_crash(symptom, result.signature)):
        return replace(result, outcome="different_crash")
    return result
