"""How JAX's functions are called, for reports without code."""

from crashlab_worker.runtimes.python.completion.generated_cases.table import (
    OperationSignature,
    OperationTable,
)

_SIGNATURES = (
    (r"matmul|dot|convolve|floor_divide|remainder", "jax.numpy", "a b"),
    (r"take|take_along_axis", "jax.numpy", "a indices axis="),
    (r"reshape|broadcast_to", "jax.numpy", "a shape"),
    (r"transpose", "jax.numpy", "a axes"),
    (r"tile", "jax.numpy", "a reps"),
    (r"pad", "jax.numpy", "a pad_width mode?"),
    (r"sort|argsort|cumsum|argmax|argmin", "jax.numpy", "a axis?"),
    (r"svd|qr|eigh?|cholesky|inv|pinv|det", "jax.numpy.linalg", "a"),
    (r"solve|lstsq", "jax.numpy.linalg", "a b"),
    (r"top_k", "jax.lax", "operand k"),
    (r"one_hot", "jax.nn", "indices num_classes"),
    (r"segment_(?:sum|max|min|prod)", "jax.ops", "data segment_ids num_segments"),
)

OPERATION_TABLE = OperationTable(
    imports=("import jax", "import jax.numpy", "import jax.scipy", "import numpy"),
    aliases=(("jax", "jax"), ("jnp", "jax.numpy"), ("lax", "jax.lax"), ("jsp", "jax.scipy")),
    signatures=[OperationSignature(*fields) for fields in _SIGNATURES],
    function_namespaces=("jax.numpy", "jax.lax", "jax.nn", "jax.numpy.linalg", "jax.scipy.linalg"),
    gradient_format="print(jax.grad(lambda {input}: jax.tree_util.tree_leaves({call})[0].sum())({input}))",
)
