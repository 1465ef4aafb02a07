"""Builds the step function for a JAX op."""

from typing import Any, Callable, List, Optional

import jax
import jax.numpy as jnp

from ....runtimes.python.runner.calls import build_op_arguments, is_signature_error, resolve_attribute
from ....runtimes.python.runner.driver import Step
from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from ....runtimes.python.runner.inputs import InputData, create_inputs
from ....runtimes.python.runner.jobs import OpFields, PythonJob

_MODULES = {"jax": jax, "jnp": jnp, "lax": jax.lax}


def prepare_op(op: OpFields, job: PythonJob) -> Optional[Step]:
    function = _resolve_name(op["name"], "op.name")
    if not callable(function):
        raise InvalidCaseError(f"op.name: {op['name']} is not callable")
    if job["action"] == "load":
        return None
    arrays = [_create_array(input_data) for input_data in create_inputs(job)]

    def call_op(inputs: List[Any]) -> Any:
        args, kwargs = build_op_arguments(op, inputs, _convert_argument)
        return function(*args, **kwargs)

    compute = _build_gradient_function(call_op) if job["action"] == "train" else call_op
    if job["settings"].get("jit"):
        compute = jax.jit(compute)

    def run_step() -> None:
        emit_event(location=op["name"])
        with reject_field_on_error("op", _is_invalid_call):
            jax.block_until_ready(compute(arrays))

    return run_step


def _resolve_name(name: str, field: str) -> Any:
    root, _, path = name.partition(".")
    return resolve_attribute(_MODULES[root], path, field)


def _convert_argument(value: Any) -> Any:
    """Resolve a name such as `jnp.float16`, and convert a list to a tuple, since static arguments are hashed."""
    if isinstance(value, str) and "." in value and value.partition(".")[0] in _MODULES:
        return _resolve_name(value, "op")
    return tuple(value) if isinstance(value, list) else value


def _create_array(input_data: InputData) -> Any:
    dtype = jax.dtypes.canonicalize_dtype(input_data.dtype)
    if dtype.name != input_data.dtype:
        emit_event(difference=f"{input_data.field} was converted to {dtype.name}, as settings.x64 is off")
    return jax.block_until_ready(jax.device_put(input_data.to_array().astype(dtype, copy=False)))


def _build_gradient_function(call_op: Callable[[List[Any]], Any]) -> Callable[[List[Any]], Any]:
    def compute_loss(inputs: List[Any]) -> Any:
        outputs = [leaf for leaf in jax.tree_util.tree_leaves(call_op(inputs)) if _is_inexact(leaf)]
        if not outputs:
            raise InvalidCaseError("action: no output has a gradient, so there is nothing to train")
        return sum(jnp.abs(output).sum() for output in outputs)

    compute_gradients: Callable[[List[Any]], Any] = jax.value_and_grad(compute_loss, allow_int=True)
    return compute_gradients


def _is_inexact(value: Any) -> bool:
    return isinstance(value, jax.Array) and bool(jnp.issubdtype(value.dtype, jnp.inexact))


def _is_invalid_call(error: Exception) -> bool:
    """Return whether `error` is a signature error, or a traced input passed to a static parameter under jit."""
    return is_signature_error(error) or isinstance(error, jax.errors.ConcretizationTypeError)
