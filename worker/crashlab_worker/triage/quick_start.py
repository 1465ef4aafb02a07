"""Decides which variants may run in a runner that is tuned for start-up time, which halves a short JVM trial."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from crashlab import signatures
from crashlab.domain.submission import Submission
from crashlab_worker.trials.trial import Trial

# A longer trial may need the optimizing compiler to finish in time.
_MAX_TRIAL_SECONDS = 10


@dataclass(frozen=True)
class QuickStartPolicy:
    """Allows a quick start only for an op's error, and for a variant only once the original has failed with one.

    The garbage collector and the JIT compiler can decide a memory fault or a race, but not an op's checks.
    """

    deciding_trial: Trial
    state: Literal["untested", "verified", "disabled"] = "untested"

    def is_allowed(self, variant: Submission) -> bool:
        trial = self.deciding_trial
        is_eligible = (
            trial.launch_spec.quick_start_argv is not None
            and trial.signature is not None
            and trial.signature.kind == "native_op_error"
            and trial.execution.seconds - trial.execution.cpu_wait_seconds <= _MAX_TRIAL_SECONDS
        )
        return is_eligible and (
            self.state == "verified" or (self.state == "untested" and variant is trial.submission)
        )

    def with_trial(self, trial: Trial) -> Self:
        """Return the policy after `trial`, which had a quick start. One miss of the original's crash disables it."""
        target = self.deciding_trial.signature
        if trial.submission is not self.deciding_trial.submission:
            return self
        has_crashed = target and trial.signature and signatures.is_same_crash(target, trial.signature)
        return replace(self, state="verified" if has_crashed else "disabled")
