"""Every rerun policy, in the order in which it is applied. docs/verdicts.md lists them for users."""

from crashlab_worker.reproduction.reruns import (
    cpu_dispatch,
    data_limit,
    heap_symptoms,
    linux_fallback,
    memory_check,
    native_stack,
    other_values,
    raised_limits,
    reporter_build,
    symbol_offsets,
    synchronous_kernels,
    windows_build,
)

# The policies that can replace the deciding trial with another trial on the same operating system.
TRIAL_POLICIES = (
    data_limit.POLICY,
    synchronous_kernels.POLICY,
    cpu_dispatch.POLICY,
    heap_symptoms.POLICY,
    other_values.POLICY,
    raised_limits.POLICY,
)
# The policies that restart sampling on another build.
BUILD_POLICIES = (reporter_build.POLICY, linux_fallback.POLICY, windows_build.POLICY)
# The policies that add detail to the deciding trial and never replace it.
DIAGNOSTIC_POLICIES = (native_stack.POLICY, symbol_offsets.POLICY, memory_check.POLICY)

DECIDING_POLICIES = (*TRIAL_POLICIES, *BUILD_POLICIES)
