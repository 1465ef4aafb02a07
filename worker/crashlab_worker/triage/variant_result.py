"""Defines the result of running one variant of a case."""

from dataclasses import dataclass, field
from typing import Self

from crashlab.domain.findings import Outcome
from crashlab.domain.rejections import ValidationFailure
from crashlab.domain.signature import OUT_OF_MEMORY, Signature
from crashlab_worker.runtimes.runner_events import RunnerReport
from crashlab_worker.trials.trial import Trial
from crashlab_worker.trials.verification.validation_failures import (
    list_framework_errors,
    list_validation_failures,
)

_MAX_NOTE_LENGTH = 300


@dataclass(frozen=True)
class VariantResult:
    # In a result from the oracle, `crashed` means the target crash. `could_not_run` is inconclusive.
    outcome: Outcome
    signature: Signature | None = None
    # The cause of a `could_not_run` outcome.
    reason: str = ""
    is_warm: bool = False
    seconds: float = 0.0
    peak_memory: int = 0
    # The release that actually ran, and how the trial differed from the requested variant.
    version: str | None = None
    differences: tuple[str, ...] = ()
    # `LaunchSpec.replaced_build`.
    replaced_build: str | None = None
    runner_report: RunnerReport = field(default_factory=RunnerReport)
    # (elapsed seconds, memory in bytes) as sampled by the sandbox.
    memory_samples: tuple[tuple[float, int], ...] = ()
    # Independent of `outcome`: a validation error may be `crashed`, `could_not_run` or, if caught, `passed`.
    validation_failures: tuple[ValidationFailure, ...] = ()
    # The exceptions that the framework raised in a script, caught or not.
    framework_errors: tuple[str, ...] = ()

    @classmethod
    def from_trial(cls, trial: Trial) -> Self:
        return cls(
            outcome=trial.outcome_name,
            signature=trial.signature,
            reason=trial.reason,
            is_warm=trial.is_warm,
            seconds=trial.execution.seconds,
            peak_memory=trial.execution.peak_memory,
            version=trial.launch_spec.version,
            differences=trial.differences,
            replaced_build=trial.launch_spec.replaced_build,
            runner_report=trial.runner_report,
            memory_samples=trial.execution.memory_samples,
            validation_failures=list_validation_failures(trial),
            framework_errors=list_framework_errors(trial),
        )

    @property
    def crashed(self) -> bool:
        return self.outcome == "crashed"

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def is_out_of_memory(self) -> bool:
        """Whether the trial ran out of host, heap or GPU memory."""
        return self.signature is not None and self.signature.kind in OUT_OF_MEMORY

    @property
    def note(self) -> str | None:
        """The error message of an outcome other than the target crash or a pass."""
        text = self.reason
        if self.outcome == "different_crash" and self.signature:
            text = self.signature.message or self.signature.title
        return text[:_MAX_NOTE_LENGTH] or None

    def list_new_differences(self, baseline: VariantResult) -> list[str]:
        return [phrase for phrase in self.differences if phrase not in baseline.differences]

    def discard_if_refused(self, baseline: VariantResult) -> VariantResult:
        """Return `could_not_run` if this pass caught a framework error that `baseline` lacks, else `self`."""
        new_errors = [error for error in self.framework_errors if error not in baseline.framework_errors]
        if new_errors and self.passed:
            return VariantResult(
                "could_not_run", reason=f"The framework refused the variant: {new_errors[0]}"
            )
        return self

    def discard_if_altered(self, baseline: VariantResult) -> VariantResult:
        """Return `could_not_run` if this pass or crash has a difference that `baseline` lacks, else `self`.

        A trial that ignored part of the request, such as a setting that its release lacks, is inconclusive.
        """
        new_differences = self.list_new_differences(baseline)
        if new_differences and self.outcome in ("passed", "crashed"):
            return VariantResult(
                "could_not_run", reason=f"The variant did not run as requested: {new_differences[0]}."
            )
        return self
