"""Decides whether a variant of a case still produces the target crash."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain

from crashlab import signatures
from crashlab.domain.findings import Rate
from crashlab.domain.signature import MEMORY_CORRUPTION, OUT_OF_HOST_MEMORY, Signature
from crashlab.domain.submission import Submission
from crashlab.primitives.files import compute_digest
from crashlab_worker.reproduction.crash_rates import count_trials_for_rate
from crashlab_worker.triage.variant_result import VariantResult
from crashlab_worker.trials.executor import ProcessReuse

# Runs one trial and reports any crash as `crashed`. Raises BudgetExceededError.
TrialRunner = Callable[[Submission, ProcessReuse], VariantResult]
# Announces that the enclosed code expects to run a number of equal trials, so that they can run in parallel.
RepeatPredictor = Callable[[Submission, ProcessReuse, int], AbstractContextManager[None]]

MAX_REPEAT_COUNT = 40
DETERMINISTIC_TRIAL_COUNT = 5
FLAKY_TRIAL_COUNT = 20
CALIBRATION_TRIAL_COUNT = 3
# The accepted probability of classifying a crashing variant as passing: in a search, and in a finding.
_SEARCH_MISS_PROBABILITY, _CONFIRM_MISS_PROBABILITY = 0.1, 0.01


class CrashOracle:
    """Runs variants and compares them with `target`. Results are cached, so a resumed step repeats no trial."""

    def __init__(
        self,
        run_trial: TrialRunner,
        original_submission: Submission,
        first_crash: VariantResult,
        pass_count: int = 0,
        predict_repeats: RepeatPredictor = lambda *_: nullcontext(),
    ) -> None:
        """Create an oracle for `first_crash`, a trial in which the original case crashed after `pass_count`
        passes.
        """
        assert first_crash.signature
        self._run_trial, self._original, self.target = run_trial, original_submission, first_crash.signature
        self._predict_repeats = predict_repeats
        self._symptoms = [first_crash.signature]
        self._variant_results: defaultdict[str, list[VariantResult]] = defaultdict(list)
        self._original_results = [*[VariantResult("passed")] * pass_count, first_crash]
        self._process_reuse = _choose_process_reuse(first_crash)
        self._is_reuse_verified = self._process_reuse == "cold"

    @property
    def rate(self) -> Rate:
        return Rate(
            crashed=sum(result.crashed for result in self._original_results),
            trials=len(self._original_results),
        )

    def copy_results(self, source: CrashOracle) -> None:
        """Adopt everything that `source`, an oracle for the same crash, has learned. They share no mutable state."""
        self._symptoms, self._original_results = [*source._symptoms], [*source._original_results]
        self._variant_results.update((key, [*results]) for key, results in source._variant_results.items())
        self._process_reuse, self._is_reuse_verified = source._process_reuse, source._is_reuse_verified

    def probe_variant(self, variant: Submission) -> VariantResult:
        """Classify `variant` for a search, with the fastest safe process reuse and repeats for the rate."""
        result = self._run_until_failure(variant, self._process_reuse, 1)
        if result.passed:
            self._calibrate_repeat_count()
            result = self._run_until_failure(
                variant, self._process_reuse, self._compute_repeat_count(_SEARCH_MISS_PROBABILITY, minimum=1)
            )
        return result

    def confirm_variant(self, variant: Submission) -> VariantResult:
        """Classify `variant` for a finding: in a cold process, and as a pass only if it never crashed."""
        result = self._run_until_failure(variant, "cold", 1)
        if not result.passed:
            return result
        self.sample_rate(CALIBRATION_TRIAL_COUNT, self._process_reuse)
        repeat_count = self._compute_repeat_count(
            _CONFIRM_MISS_PROBABILITY, minimum=3 if self.target.kind in MEMORY_CORRUPTION else 2
        )
        results = self._variant_results[compute_cache_key(variant)]
        if (
            self._process_reuse != "cold"
            and self._is_reuse_verified
            and all(earlier_result.passed for earlier_result in results)
        ):
            # Warm passes count too, but starting a warm runner saves time only for more than two trials.
            missing_count = repeat_count - len(results)
            if missing_count <= 0 or (
                missing_count > 2
                and self._run_until_failure(variant, self._process_reuse, repeat_count).passed
            ):
                return result
        result = self._run_until_failure(variant, "cold", repeat_count)
        if result.passed and any(earlier_result.crashed for earlier_result in results):
            return VariantResult("could_not_run", reason="The variant crashed only in a warm process.")
        return result

    @property
    def is_flaky(self) -> bool:
        """Whether the crash is intermittent or a memory corruption, so that a variant must crash repeatedly."""
        return self._is_corruption_symptom(self.target) or self.rate.crashed < self.rate.trials

    @property
    def has_heap_corruption(self) -> bool:
        """Whether any trial of the target crash was a heap corruption, whatever the first symptom was."""
        results = chain(self._original_results, *self._variant_results.values())
        return any(
            result.crashed and result.signature and result.signature.kind == "heap_corruption"
            for result in results
        )

    def repeat_crash(
        self, variant: Submission, process_reuse: ProcessReuse, crash_count: int
    ) -> VariantResult:
        """Run `variant` until it has crashed `crash_count` times or missed too often for the rate.

        Returns the last result. These trials bypass the cache.
        """
        rate = self.rate
        remaining_misses = math.ceil(2 * crash_count * (rate.trials - rate.crashed) / rate.crashed)
        with self._predict_repeats(variant, process_reuse, crash_count):
            while crash_count and remaining_misses >= 0:
                result = self._run_trial(variant, process_reuse)
                if not (result.signature and self._is_corruption_symptom(result.signature)):
                    result = self._classify_result(result, process_reuse)
                if result.crashed:
                    crash_count -= 1
                else:
                    remaining_misses -= 1
        return result

    def sample_rate(self, trial_count: int, process_reuse: ProcessReuse = "warm") -> None:
        """Run the original case up to `trial_count` trials, or FLAKY_TRIAL_COUNT if any did not crash."""
        while self.count_missing_samples(trial_count) and self.add_sample(process_reuse):
            pass

    def count_missing_samples(self, trial_count: int) -> int:
        """Return how many more trials `sample_rate` runs, unless one of them is the first that does not crash."""
        is_deterministic = all(result.crashed for result in self._original_results)
        return max(0, (trial_count if is_deterministic else FLAKY_TRIAL_COUNT) - len(self._original_results))

    def add_sample(self, process_reuse: ProcessReuse = "warm") -> bool:
        """Run the original case once for the rate. Return False if it could not run."""
        result = self._run_original("cold" if self._process_reuse == "cold" else process_reuse)
        if result.outcome == "could_not_run":
            return False
        self._original_results.append(result)
        self._disable_reuse_if_crash_is_hidden()
        return True

    def _run_original(self, process_reuse: ProcessReuse) -> VariantResult:
        result = self._run_trial(self._original, process_reuse)
        # The case is unchanged, so different memory corruption signatures are symptoms of one bug.
        if result.signature and {result.signature.kind, self.target.kind} <= MEMORY_CORRUPTION:
            self._symptoms.append(result.signature)
        return self._classify_result(result, process_reuse)

    def _disable_reuse_if_crash_is_hidden(self) -> None:
        warm_results = [result for result in self._original_results if result.is_warm]
        if len(warm_results) >= CALIBRATION_TRIAL_COUNT and not any(
            result.crashed for result in warm_results
        ):
            self._original_results = [result for result in self._original_results if not result.is_warm]
            self._process_reuse, self._is_reuse_verified = "cold", True

    def _calibrate_repeat_count(self) -> None:
        """Measure the crash rate, and fall back to cold trials if the original does not crash in a warm process."""
        self.sample_rate(CALIBRATION_TRIAL_COUNT, self._process_reuse)
        if not self._is_reuse_verified:
            attempts = range(self._compute_repeat_count(_SEARCH_MISS_PROBABILITY, minimum=1))
            if not any(self._run_original(self._process_reuse).crashed for _ in attempts):
                self._process_reuse, self._is_reuse_verified = "cold", True

    def _compute_repeat_count(self, miss_probability: float, minimum: int) -> int:
        """Return how many passes bound the chance of a missed crash by `miss_probability`."""
        rate = self.rate
        if rate.crashed == rate.trials:
            return minimum
        # Assumes one extra pass, because an overestimated rate would give too few repeats.
        crash_rate = rate.crashed / (rate.trials + 1)
        return max(minimum, count_trials_for_rate(crash_rate, miss_probability, MAX_REPEAT_COUNT))

    def _run_until_failure(
        self, variant: Submission, process_reuse: ProcessReuse, pass_count: int
    ) -> VariantResult:
        """Return the first result that is not a pass, or the last of `pass_count` passes."""
        results = self._variant_results[compute_cache_key(variant)]
        usable_results = [result for result in results if process_reuse != "cold" or not result.is_warm]
        if failures := [result for result in usable_results if not result.passed]:
            # A cold result takes precedence over a warm one.
            return min(failures, key=lambda result: result.is_warm)
        with self._predict_repeats(variant, process_reuse, pass_count - len(usable_results)):
            while len(usable_results) < pass_count:
                result = self._classify_result(self._run_trial(variant, process_reuse), process_reuse)
                results.append(result)
                usable_results.append(result)
                if not result.passed:
                    break
        return usable_results[-1]

    def _classify_result(self, result: VariantResult, process_reuse: ProcessReuse) -> VariantResult:
        if result.signature and not self._matches_target(result.signature):
            return replace(result, outcome="different_crash")
        if result.crashed and process_reuse == self._process_reuse:
            self._is_reuse_verified = True
        return result

    def _is_corruption_symptom(self, signature: Signature) -> bool:
        """Return whether `signature` and `target` may be symptoms of one memory corruption."""
        # An abort with a message is a failed check, not a corruption.
        is_failed_check = signature.kind == "abort" and signature.message
        return {signature.kind, self.target.kind} <= MEMORY_CORRUPTION and not is_failed_check

    def _matches_target(self, signature: Signature) -> bool:
        return any(signatures.is_same_crash(symptom, signature) for symptom in self._symptoms)


def _choose_process_reuse(first_crash: VariantResult) -> ProcessReuse:
    """Return the fastest process reuse that cannot hide `first_crash`."""
    assert first_crash.signature
    if first_crash.signature.kind in OUT_OF_HOST_MEMORY:
        # A warm runner's imports count against the memory limit.
        return "cold"
    return "reused" if first_crash.signature.kind in ("native_op_error", "exception") else "warm"


def compute_cache_key(variant: Submission) -> str:
    files = {
        name: compute_digest(file) if isinstance(file, bytes) else str(file)
        for name, file in variant.files.items()
    }
    return compute_digest(json.dumps([variant.case.to_dict(), files], sort_keys=True, default=str).encode())
