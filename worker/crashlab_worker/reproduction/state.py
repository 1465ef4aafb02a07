"""The immutable state of an attempt to reproduce one case."""

from dataclasses import dataclass, replace
from typing import Self

from crashlab import signatures
from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.reproduction.sampling import Samples
from crashlab_worker.trials.trial import Trial

_MAX_REASON_CHARACTERS = 300


@dataclass(frozen=True)
class TrialRecord:
    trial: Trial
    # The reason for a rerun, such as "under a debugger". None for a sample.
    purpose: str | None = None


@dataclass(frozen=True)
class RerunFailure:
    """A rerun that applied and could not be completed."""

    # The `subject` of its policy, such as "the memory checker".
    subject: str
    reason: str
    # Whether the rerun might have changed the verdict.
    is_required: bool = False

    def describe(self) -> str:
        """Return a clause for `Result.differences`."""
        reason = " ".join(self.reason.split())[:_MAX_REASON_CHARACTERS].rstrip(".")
        return f"{self.subject} could not be tried ({reason})"


@dataclass(frozen=True)
class Reproduction:
    """Every trial of one case, and the one that decides its verdict. `build_result` needs nothing else."""

    resolved_case: ResolvedCase
    trials: tuple[TrialRecord, ...]
    deciding_trial: Trial
    # The deciding trial's signature with the native frames and the function that reruns found.
    enriched_signature: Signature | None = None
    # The report's signature with the function at its faulting offset.
    enriched_reported: Signature | None = None
    memory_check: CheckedTrial | None = None
    # The title of an exception that a warm trial raised and its cold repeat did not.
    warm_only_error: str | None = None
    # Clauses for `Result.differences` that concern several trials, such as "the Linux build passed".
    differences: tuple[str, ...] = ()
    rerun_failures: tuple[RerunFailure, ...] = ()
    # Whether the run was cancelled after `deciding_trial` gave it a verdict.
    is_cancelled: bool = False
    is_verdict_reported: bool = False

    @classmethod
    def from_samples(cls, resolved_case: ResolvedCase, samples: Samples) -> Self:
        return cls(resolved_case, (), samples.deciding_trial).with_samples(samples)

    @property
    def submission(self) -> Submission:
        """The case of the deciding trial, which a rerun may have changed."""
        return self.deciding_trial.submission

    @property
    def reported(self) -> Signature | None:
        return self.resolved_case.reported

    @property
    def observed(self) -> Signature | None:
        """The most detailed signature of the deciding trial's crash."""
        return self.enriched_signature or self.deciding_trial.signature

    @property
    def crash_trial(self) -> Trial:
        """The trial that stopped at the invalid access if the memory checker found one, else the deciding trial."""
        check = self.memory_check
        return check.trial if check and check.error else self.deciding_trial

    @property
    def faults_without_checker(self) -> bool:
        """Whether the memory checker found an access to unmapped memory that also crashed the deciding trial."""
        error = self.memory_check and self.memory_check.error
        return bool(
            self.deciding_trial.signature and error and error.type in ("null_dereference", "wild_access")
        )

    @property
    def sample_pass_count(self) -> int:
        """The number of samples that passed on the deciding trial's operating system. Reruns vary the case."""
        return sum(record.purpose is None for record in self.list_passes())

    def list_passes(self) -> list[TrialRecord]:
        """Return the samples and reruns that passed on the deciding trial's operating system."""
        deciding_os = self.deciding_trial.launch_spec.os
        return [
            record
            for record in self.trials
            if record.trial.passed and record.trial.launch_spec.os == deciding_os
        ]

    def matches_report(self, trial: Trial) -> bool:
        """Return whether `trial` crashed with a signature that matches the report's."""
        return signatures.matches_report(self.reported, trial.signature)

    def with_samples(self, samples: Samples) -> Self:
        """Return a copy that records `samples`, with the same deciding trial."""
        return replace(
            self,
            trials=(*self.trials, *map(TrialRecord, samples.trials)),
            warm_only_error=samples.warm_only_error or self.warm_only_error,
        )

    def with_rerun(self, trial: Trial, purpose: str) -> Self:
        """Return a copy that records `trial`, with the same deciding trial."""
        return replace(self, trials=(*self.trials, TrialRecord(trial, purpose)))

    def with_deciding_trial(self, trial: Trial) -> Self:
        return replace(self, deciding_trial=trial, enriched_signature=None, enriched_reported=None)

    def with_difference(self, difference: str) -> Self:
        return replace(self, differences=(*self.differences, difference))

    def with_rerun_failure(self, failure: RerunFailure) -> Self:
        return replace(self, rerun_failures=(*self.rerun_failures, failure))
