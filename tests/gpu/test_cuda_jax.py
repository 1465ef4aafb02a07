"""JAX on a real GPU, through a registered interpreter."""

import pytest

from crashlab.primitives.units import GiB

pytestmark = pytest.mark.gpu

JAX = {"framework": "jax"}
MATRIX_PRODUCT = "import jax.numpy as jnp\nmatrix = jnp.ones((512, 512))\nprint((matrix @ matrix).sum())"


@pytest.mark.parametrize(
    "fields",
    [
        {"script": MATRIX_PRODUCT, "limits": {"gpu_memory": "4g"}, "trials": 3},
        {"op": "jax.numpy.tanh", "inputs": "3"},
    ],
    ids=["script", "op"],
)
def test_valid_case_passes_on_the_gpu(get_gpu_result, fields):
    result = get_gpu_result({**JAX, **fields})
    assert (result.verdict, result.environment.device) == ("not_reproduced", "cuda")


def test_array_above_the_gpu_memory_limit_is_device_oom(get_gpu_result):
    script = "import jax.numpy as jnp\njnp.ones(7 << 28, 'float32').block_until_ready()"
    signature = get_gpu_result({**JAX, "script": script, "limits": {"gpu_memory": "8g"}}).signature
    assert (signature.kind, signature.requested_bytes) == ("device_oom", 7 * GiB)


def test_cpu_fallback_is_could_not_run(get_gpu_result):
    result = get_gpu_result({**JAX, "script": MATRIX_PRODUCT, "env": {"JAX_PLATFORMS": "cpu"}})
    assert result.verdict == "could_not_run"
