"""The loop that applies rerun policies, and the only handler of their errors."""

from collections.abc import Sequence
from dataclasses import replace

from crashlab.primitives.errors import CouldNotRunError, RunCancelledError
from crashlab_worker.reproduction.reruns.policy import RerunContext, RerunPolicy
from crashlab_worker.reproduction.state import Reproduction, RerunFailure


def apply_rerun_policies(
    policies: Sequence[RerunPolicy], reproduction: Reproduction, context: RerunContext
) -> Reproduction:
    """Run each of `policies` that applies, in order, until the run is cancelled.

    A policy that fails or is cancelled keeps the verdict, and is recorded in `rerun_failures` (rule 10 of
    docs/verdicts.md). Its `CouldNotRunError` or `RunCancelledError` propagates only if the deciding trial passed
    and the policy `is_required`, since that pass is not a verdict yet.
    """
    original_trial = reproduction.deciding_trial
    for index, policy in enumerate(policies):
        if reproduction.is_cancelled:
            break
        if policy.needs_original_trial and reproduction.deciding_trial is not original_trial:
            continue
        policy_context = replace(context, earlier_policies=tuple(policies[:index]))
        if policy.applies(reproduction, policy_context):
            reproduction = _run_policy(policy, reproduction, policy_context)
    return reproduction


def _run_policy(policy: RerunPolicy, reproduction: Reproduction, context: RerunContext) -> Reproduction:
    try:
        for update in policy.run(reproduction, context):
            reproduction = update
    except (CouldNotRunError, RunCancelledError) as error:
        if policy.is_required and reproduction.deciding_trial.passed:
            raise
        is_cancelled = isinstance(error, RunCancelledError)
        failure = RerunFailure(
            policy.subject, "the rerun was interrupted" if is_cancelled else str(error), policy.is_required
        )
        if not is_cancelled:
            context.executor.progress.report(f"A rerun failed: {failure.describe()}")
        return replace(reproduction.with_rerun_failure(failure), is_cancelled=is_cancelled)
    return reproduction
