"""Tests the parts of the JAX runner's CUDA code that run without a GPU."""

import pytest

from tests.fixtures.python_frameworks import JAX, assert_passed, assert_rejected

IMPORTS = "import os, jax\nfrom crashlab_runner.frameworks.jax.runner import gpus\n"


@pytest.mark.parametrize(
    ("variables", "assignment", "expected_fraction"),
    [
        ({}, "", 0.1875),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"}, "", 0.125),
        ({}, "os.environ['XLA_CLIENT_MEM_FRACTION'] = '1.0'", 0.25),
    ],
)
def test_pool_fraction_is_scaled_to_the_limit(run_case_trial, variables, assignment, expected_fraction):
    script = f"""{IMPORTS}gpus.scale_memory_pool(0.25)
{assignment}
options = jax._src.lib.xla_client.generate_pjrt_gpu_plugin_options()
print("fraction", options["memory_fraction"], jax.numpy.ones(2).sum())
"""
    trial = run_case_trial(JAX, script=script, env=variables)
    assert f"fraction {expected_fraction} " in trial.execution.output


def test_cpu_fallback_is_rejected_even_if_script_catches_errors(run_case_trial):
    script = f"{IMPORTS}gpus.reject_cpu_fallback()\ntry: jax.numpy.ones(2)\nexcept BaseException: pass"
    assert_rejected(run_case_trial(JAX, script=script), "device: JAX 0.8.0 initialised no CUDA backend")


def test_reading_gpu_activity_does_not_initialise_the_backend(run_case_trial):
    script = f"""{IMPORTS}
assert (gpus.has_gpu_activity(), gpus.read_bytes_in_use()) == (False, None)
assert not jax._src.xla_bridge.backends_are_initialized()
jax.numpy.ones(2).sum()
assert not gpus.has_gpu_activity()
gpus.list_gpus = jax.devices
assert gpus.has_gpu_activity()
gpus.synchronize_gpus()
"""
    assert_passed(run_case_trial(JAX, script=script))
