"""JAX's operand conventions and error messages, for stubs."""

from pathlib import Path

from crashlab.languages.python.imports import build_from_imports
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit

TOOLKIT = StubToolkit(
    modules=("jax",),
    templates=(Path(__file__).with_name("stubs.py.jinja"),),
    function_operands=(
        (r"dot|matmul|inv|cholesky|solve|eigh?|det|svd|qr|expm|lu", "features features; ..."),
        (r"conv|conv_general_dilated", "lhs=batch channels extent extent; rhs=8 channels 3 3"),
        (r"take", "batch features; indices=batch int32"),
        (r"one_hot|bincount", "batch int32"),
        (r"segment_\w+", "data=batch features; segment_ids=batch int32"),
        (r"normal|uniform|bernoulli", "key=@key; shape=@shape"),
        (r"fold_in|categorical|permutation", "key=@key"),
        (r"fori_loop", "@size; @size; @identity; @tensor"),
        (r"p?jit|grad|value_and_grad|[vp]map|jacfwd|jacrev|hessian", "@identity"),
    ),
    mismatch_patterns=(
        MismatchPattern("shape", r"shapes for broadcasting: (?:shapes=\[)?{actual},? {expected}"),
        MismatchPattern(
            "size", r"contracting dimensions to have the same shape, got \({actual},\) and \({expected},\)"
        ),
        MismatchPattern(
            "elements", r"cannot reshape array of shape \(.*?\) \(size {actual}\) into shape {expected}"
        ),
        MismatchPattern("rank", r"{actual}-dimensional array indexed with {expected} regular indices"),
        MismatchPattern("dtype", r"same dtypes, got {actual}, {expected}"),
        MismatchPattern("dtype", r"[Ii]ndexer must have integer|must have an integer type", "int32"),
        MismatchPattern("dtype", r"grad requires real- or complex-valued inputs", "float32"),
        MismatchPattern("type", r"Shapes must be 1D sequences of concrete values of integer type", "int"),
    ),
    imports=build_from_imports("jax", "jit grad vmap pmap value_and_grad jacfwd jacrev lax"),
    is_channels_last=True,
)
