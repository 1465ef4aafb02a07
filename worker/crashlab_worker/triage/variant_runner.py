"""Runs variants of a reproduced case within the time budget."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.progress import Progress
from crashlab_worker.diagnostics.memory_checkers.selection import check_memory, repeat_memory_check
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.triage.budget import TimeBudget
from crashlab_worker.triage.memory_error_oracle import (
    MemoryErrorOracle,
    compare_memory_checks,
    compare_symptom,
)
from crashlab_worker.triage.oracle import CrashOracle
from crashlab_worker.triage.quick_start import QuickStartPolicy
from crashlab_worker.triage.variant_result import VariantResult
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor


class VariantRunner:
    """Runs the trials of one triage, and caches them so that a resumed step repeats no trial or message."""

    def __init__(self, executor: TrialExecutor, budget: TimeBudget) -> None:
        self.executor, self.budget = executor, budget
        self.trial_count = 0
        self._oracle: CrashOracle | None = None
        self._memory_error_oracle: MemoryErrorOracle | None = None
        self._quick_start_policy: QuickStartPolicy | None = None
        self._measurements: dict[tuple[Hashable, TrialLimits], VariantResult] = {}
        self._reported_messages: set[str] = set()

    def create_copy(self, executor: TrialExecutor, reproduction: Reproduction) -> VariantRunner:
        """Return a runner with this one's results, for a speculative task. It has no deadline and reports nothing."""
        runner = VariantRunner(
            executor, TimeBudget(math.inf, Progress(cancellation=executor.progress.cancellation))
        )
        runner._measurements = self._measurements.copy()
        runner._quick_start_policy = self._quick_start_policy
        if self._oracle:
            runner.get_oracle(reproduction).copy_results(self._oracle)
        if self._memory_error_oracle:
            runner.get_memory_error_oracle(reproduction).copy_results(self._memory_error_oracle)
        return runner

    def report_progress(self, message: str) -> None:
        """Report `message`, unless it has been reported before."""
        if message not in self._reported_messages:
            self._reported_messages.add(message)
            self.budget.progress.report(message)

    def get_oracle(self, reproduction: Reproduction) -> CrashOracle:
        """Return the oracle for `reproduction`'s crash. One is shared by all steps, as that crash is final."""
        if self._oracle is None:
            # Passes without the data limit are not evidence about the crash rate with it.
            pass_count = 0 if _requires_data_limit(reproduction) else reproduction.sample_pass_count
            self._oracle = CrashOracle(
                partial(self.run_variant, reproduction),
                reproduction.submission,
                VariantResult.from_trial(reproduction.deciding_trial),
                pass_count,
                partial(self._run_repeats_ahead, reproduction),
            )
        return self._oracle

    @contextmanager
    def _run_repeats_ahead(
        self, reproduction: Reproduction, variant: Submission, reuse: ProcessReuse, trial_count: int
    ) -> Iterator[None]:
        if trial_count < 2:
            yield
            return
        snapshot = self.create_copy(self.executor, reproduction)
        with self.executor.open_speculation() as scope:
            scope.start_repeats(
                lambda executor: snapshot.create_copy(executor, reproduction).run_variant(
                    reproduction, variant, reuse
                ),
                trial_count,
            )
            yield

    def get_memory_error_oracle(self, reproduction: Reproduction) -> MemoryErrorOracle:
        """Return the oracle for the memory error of `reproduction`, which must have one. All steps share it."""
        if self._memory_error_oracle is None:
            self._memory_error_oracle = MemoryErrorOracle(
                partial(self._check_variant, reproduction),
                partial(self._check_variant, reproduction, reuse=None),
                partial(self._run_for_symptom, reproduction),
                reproduction.submission,
                VariantResult.from_trial(reproduction.crash_trial),
                reproduction.faults_without_checker,
            )
        return self._memory_error_oracle

    def _check_variant(
        self, reproduction: Reproduction, variant: Submission, reuse: ProcessReuse | None
    ) -> VariantResult:
        """Run `variant` in the checker configuration that found the error or, if `reuse` is None, in all."""
        original_check, unchecked_trial = reproduction.memory_check, reproduction.deciding_trial
        assert original_check
        self.budget.check_deadline()
        try:
            if reuse:
                check = repeat_memory_check(self.executor, variant, original_check, reuse)
            else:
                check = check_memory(self.executor, variant, unchecked_trial)
        except (CouldNotRunError, InvalidInputError) as error:
            return VariantResult("could_not_run", reason=str(error))
        self.trial_count += 1
        return compare_memory_checks(original_check, unchecked_trial.signature, check)

    def _run_for_symptom(
        self, reproduction: Reproduction, variant: Submission, reuse: ProcessReuse
    ) -> VariantResult:
        result = self.run_variant(reproduction, variant, reuse)
        return compare_symptom(reproduction.deciding_trial.signature, result)

    def run_variant(
        self,
        reproduction: Reproduction,
        variant: Submission,
        reuse: ProcessReuse,
        limits: TrialLimits | None = None,
    ) -> VariantResult:
        """Run one trial of `variant`, reporting any crash as `crashed`. Raises BudgetExceededError.

        `limits` defaults to the deciding trial's, unless `variant` changes the case's limits.
        """
        self.budget.check_deadline()
        if limits is None and variant.case.limits == reproduction.submission.case.limits:
            limits = reproduction.deciding_trial.limits
        policy = self._quick_start_policy
        if policy is None or policy.deciding_trial is not reproduction.deciding_trial:
            policy = QuickStartPolicy(reproduction.deciding_trial)
        run_trial = partial(
            self.executor.run_trial, variant, reuse, limits, _requires_data_limit(reproduction)
        )
        try:
            if policy.is_allowed(variant):
                trial = run_trial(transform_spec=LaunchSpec.with_quick_start)
                self._quick_start_policy = policy.with_trial(trial)
            else:
                trial = run_trial()
        except (CouldNotRunError, InvalidInputError) as error:
            return VariantResult("could_not_run", reason=str(error))
        self.trial_count += 1
        return VariantResult.from_trial(trial)

    def measure_memory(
        self, reproduction: Reproduction, variant: Submission, limits: TrialLimits, cache_key: Hashable
    ) -> VariantResult:
        """Run `variant` in a new process under `limits`. The result is cached by `cache_key` and `limits`."""
        # A case that runs out of memory is usually large, so the default timeout would stop it.
        if variant.case.limits.timeout is None:
            limits = replace(limits, timeout=max(limits.timeout, self.executor.max_trial_seconds))
        if (cache_key, limits) not in self._measurements:
            # A warm runner's imports use host memory only, so they do not affect a GPU measurement.
            signature = reproduction.deciding_trial.signature
            reuse: ProcessReuse = "warm" if signature and signature.kind == "device_oom" else "cold"
            self._measurements[cache_key, limits] = self.run_variant(reproduction, variant, reuse, limits)
        return self._measurements[cache_key, limits]


def _requires_data_limit(reproduction: Reproduction) -> bool:
    """Return whether the crash occurs only under RLIMIT_DATA.

    If that limit only identified the failed allocation of an OOM kill, variants run without it, as in
    `crashlab run`, and an OOM kill counts as the same crash.
    """
    reported = reproduction.reported
    has_data_limit = reproduction.deciding_trial.launch_spec.runner.data_limit is not None
    return has_data_limit and reported is not None and reported.kind == "host_oom"
