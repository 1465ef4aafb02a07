import pytest

from crashlab.primitives.errors import InvalidInputError
from crashlab.validation.submissions import validate_submission


@pytest.mark.parametrize(
    ("fields", "expected_framework"),
    [
        ({"op": "jnp.sin"}, "jax"),
        ({"op": "jax.lax.top_k"}, "jax"),
        ({"script": "import jax.numpy as jnp\n"}, "jax"),
        ({"script": "import torch\nfrom flax import nnx\n"}, "jax"),
        ({"script": "import jax, onnxruntime\n"}, "onnxruntime"),
        ({"script": "import torch, jaxtyping\n"}, "pytorch"),
    ],
)
def test_framework_is_inferred(fields, expected_framework):
    assert validate_submission(fields, {}).case.framework == expected_framework


def test_jax_pin_sets_version_and_jaxlib_pin_remains_a_package():
    case = validate_submission({"op": "jnp.sin", "packages": ["jax==0.4.35", "jaxlib == 0.4.34"]}, {}).case
    assert (case.version, case.packages) == ("0.4.35", ["jaxlib==0.4.34"])


@pytest.mark.parametrize(
    ("fields", "expected_field"),
    [
        ({"model": {"layers": []}}, "model"),
        ({"op": "numpy.sin"}, "op.name"),
        ({"op": "jnp.sin", "build": "cu118"}, "build"),
        ({"op": "jnp.sin", "build": "cpu", "device": "cuda"}, "build"),
        ({"op": "jnp.sin", "settings": {"x64": "sometimes"}}, "settings.x64"),
        ({"op": "jnp.sin", "settings": {"interop_threads": 2}}, "settings.interop_threads"),
    ],
)
def test_invalid_field_is_named(fields, expected_field):
    with pytest.raises(InvalidInputError) as raised:
        validate_submission({"framework": "jax", **fields}, {})
    assert raised.value.problems[0].field == expected_field
