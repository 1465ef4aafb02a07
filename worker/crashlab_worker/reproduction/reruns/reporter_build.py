"""Reruns on the reporter's own build, if a smaller one that replaced it did not crash as reported."""

from collections.abc import Iterator
from dataclasses import replace

from crashlab import signatures
from crashlab.domain.signature import Signature
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.sampling import sample_case
from crashlab_worker.reproduction.state import Reproduction, TrialRecord


def _needs_reporter_build(reproduction: Reproduction, _: RerunContext) -> bool:
    trial, resolved_case, reported = (
        reproduction.deciding_trial,
        reproduction.resolved_case,
        reproduction.reported,
    )
    # If the release was inferred, no build is known to be the reporter's.
    if not (trial.launch_spec.replaced_build and resolved_case.report) or resolved_case.is_version_inferred:
        return False
    if trial.signature is None or reported is None:
        return trial.passed
    if reproduction.matches_report(trial):
        return False
    # An offset in the report's library can be resolved only in the same binary.
    return bool(reported.module) or _contradicts_report(reported, trial.signature)


def _contradicts_report(reported: Signature | None, observed: Signature) -> bool:
    return reported is not None and (
        reported.kind != observed.kind
        or signatures.compare_signatures(reported, observed).match == "different"
    )


def _rerun_on_reporter_build(reproduction: Reproduction, context: RerunContext) -> Iterator[Reproduction]:
    """Sample the reporter's build. It decides, unless that would lose a crash that may be the reported one."""
    launch_spec, substitute_crash = (
        reproduction.deciding_trial.launch_spec,
        reproduction.deciding_trial.signature,
    )
    context.executor.progress.report("Running again on the reporter's own build")
    submission = reproduction.submission.with_fields(build=launch_spec.replaced_build)
    samples = sample_case(reproduction.resolved_case, submission, context.executor)
    trial = samples.deciding_trial
    if substitute_crash and not trial.signature:
        if not (trial.passed and _contradicts_report(reproduction.reported, substitute_crash)):
            for sample in samples.trials:
                reproduction = reproduction.with_rerun(sample, "on the reporter's own build")
            yield reproduction
            if not trial.passed:
                raise CouldNotRunError(trial.reason or "the trial timed out")
            yield reproduction.with_difference(
                f"it crashed on the {launch_spec.build} build, and the reporter's own build passed"
            )
            return
        reproduction = reproduction.with_difference(
            f"the {launch_spec.build} build crashed with {substitute_crash.title.rstrip('.')}"
        )
    # The earlier samples say nothing about this build's crash rate.
    earlier_records = (
        TrialRecord(record.trial, record.purpose or f"on the {launch_spec.build} build")
        for record in reproduction.trials
    )
    reproduction = replace(reproduction, trials=tuple(earlier_records)).with_samples(samples)
    yield apply_rerun_policies(context.earlier_policies, reproduction.with_deciding_trial(trial), context)


POLICY = RerunPolicy(
    subject="the reporter's own build", applies=_needs_reporter_build, run=_rerun_on_reporter_build
)
