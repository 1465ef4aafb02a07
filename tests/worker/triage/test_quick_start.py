from dataclasses import replace

import pytest

from crashlab_worker.triage.quick_start import QuickStartPolicy
from tests.fixtures.trials import build_trial, resolve_script_case

ORIGINAL = resolve_script_case().submission
VARIANT = ORIGINAL.with_fields(seed=1)


def create_policy(execution_name="op_error", seconds=1):
    trial = build_trial(ORIGINAL, execution_name)
    launch_spec = replace(trial.launch_spec, quick_start_argv=("runner", "--quick"))
    return QuickStartPolicy(
        replace(trial, launch_spec=launch_spec, execution=replace(trial.execution, seconds=seconds))
    )


def test_variant_starts_quickly_only_while_original_always_crashes_with_quick_start():
    policy = create_policy()
    assert (policy.is_allowed(ORIGINAL), policy.is_allowed(VARIANT)) == (True, False)
    policy = policy.with_trial(build_trial(ORIGINAL, "op_error")).with_trial(build_trial(VARIANT, "pass"))
    assert policy.is_allowed(VARIANT)
    policy = policy.with_trial(build_trial(ORIGINAL, "pass"))
    assert (policy.is_allowed(ORIGINAL), policy.is_allowed(VARIANT)) == (False, False)


@pytest.mark.parametrize(("execution_name", "seconds"), [("segfault", 1), ("oom_kill", 1), ("op_error", 60)])
def test_memory_fault_or_long_trial_never_starts_quickly(execution_name, seconds):
    assert not create_policy(execution_name, seconds).is_allowed(ORIGINAL)
