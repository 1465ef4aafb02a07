"""JAX's error rules, which are copied into generated scripts. The worker never imports this module."""

import jax
import jax.numpy as jnp

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_array(shape, dtype="float32"):
    # Without x64, JAX truncates 64-bit types.
    if dtype.endswith(("t64", "128")):
        jax.config.update("jax_enable_x64", True)
    return jnp.zeros(shape, dtype)


@rebuilds_error(r"\b{primitive:word} got incompatible shapes for broadcasting: {left:shape}, {right:shape}")
def broadcast_primitive(primitive, left, right):
    print(getattr(jax.lax, primitive)(create_array(left), create_array(right)))


@rebuilds_error(r"Incompatible shapes for broadcasting: (?:shapes=)?[\[(]{left:shape}, {right:shape}[\])]")
def broadcast_operands(left, right):
    print(create_array(left) + create_array(right))


@rebuilds_error(r"requires contracting dimensions to have the same shape, got {left:shape} and {right:shape}")
def contract_arrays(left, right):
    axes = tuple(range(len(left)))
    print(jax.lax.dot_general(create_array(left), create_array(right), ((axes, axes), ((), ()))))


@rebuilds_error(r"cannot reshape array of shape {shape:shape} \(size \d+\) into shape {requested:shape}")
def reshape_array(shape, requested):
    print(create_array(shape).reshape(requested))


@rebuilds_error(r"concatenating along dimension {axis:int} for shapes {first:shape}, {second:shape}\.")
def concatenate_arrays(axis, first, second):
    print(jnp.concatenate([create_array(first), create_array(second)], axis))


@rebuilds_error(
    r"\b{primitive:word} requires arguments to have the same dtypes, got {left:word}, {right:word}"
)
def combine_dtypes(primitive, left, right):
    print(getattr(jax.lax, primitive)(create_array([1], left), create_array([1], right)))


@rebuilds_error(r"\b{primitive:word} does not accept dtype {dtype:word}\.")
def apply_primitive(primitive, dtype):
    print(getattr(jax.lax, primitive)(create_array([1], dtype)))


@rebuilds_error(r"grad requires real- or complex-valued inputs \([^()]{1,120}\), but got {dtype:word}")
def differentiate_dtype(dtype):
    print(jax.grad(lambda value: value * 1.0)(create_array((), dtype)))


@rebuilds_error(r"Gradient only defined for scalar-output functions\. Output had shape: {shape:shape}")
def differentiate_shape(shape):
    print(jax.grad(lambda value: value)(create_array(shape)))
