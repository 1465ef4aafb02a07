"""The operands of libnd4j's common ops, and the Java methods that call an op on its arrays."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class OpSignature:
    # The role of each input: one of DATA_ROLES, or a role of `operands.py`.
    inputs: tuple[str, ...]
    integer_arguments: tuple[str, ...] = ()
    float_arguments: tuple[float, ...] = ()


@dataclass(frozen=True)
class MethodSignature:
    # A Java expression, in which {0} and {1} are the arrays.
    expression: str
    inputs: tuple[str, ...]


# Any array, a square matrix, a positive definite one, a vector, a batch of NHWC images, and a boolean array.
DATA_ROLES = ("array", "matrix", "positive_definite", "vector", "images", "mask")

# Separated by semicolons: the roles of the inputs, those of the integer arguments, and the float arguments.
_OPS_BY_SIGNATURE = {
    "array": "hashcode identity transpose squeeze shape_of size rank ones_as zeros_as softmax log_softmax sigmoid "
    "tanh elu selu softplus softsign square cube floor rint diag l2_loss is_non_decreasing zero_fraction",
    "array array": "add subtract multiply divide realdiv floordiv floormod mod maximum minimum squaredsubtract "
    "reversesubtract reversedivide equals not_equals greater greater_equal less less_equal assign mergeadd "
    "mergeavg mergemax parallel_stack",
    "positive_definite": "cholesky logdet",
    "matrix": "matrix_inverse matrix_determinant log_matrix_determinant matrix_diag_part "
    "diag_part trace lu qr triu",
    "matrix matrix": "matmul solve triangular_solve",
    "matrix; one one depth": "svd",
    "vector": "unique unique_with_counts matrix_diag",
    "mask array array": "select where_np",
    "array shape": "reshape",
    "array broadcast_shape": "broadcast_to",
    "array permutation": "permute transpose",
    "array axis": "expand_dims argmax argmin reverse reduce_sum reduce_mean reduce_max reduce_min reduce_prod "
    "reduce_norm1 reduce_norm2 reduce_norm_max reduce_variance reduce_stdev reduce_logsumexp moments",
    "array axis; flag flag": "cumsum cumprod",
    "array array; axis": "concat stack",
    "array; axis": "unstack size_at standardize",
    "array; count axis": "split",
    "array; count": "top_k roll",
    "array indices axis": "gather",
    "array coordinates": "gather_nd",
    "array indices; zero": "embedding_lookup",
    "vector indices vector": "scatter_add scatter_sub scatter_mul scatter_div scatter_upd scatter_max scatter_min",
    "coordinates vector new_shape": "scatter_nd",
    "indices; axis depth": "onehot",
    "array repeats": "tile",
    "array paddings; zero": "pad mirror_pad",
    "array begin sizes": "slice",
    "array begin sizes strides; zero zero zero zero zero": "strided_slice",
    "array segment_ids": "segment_sum segment_mean segment_max segment_min segment_prod",
    "array segment_ids; segment_count": "unsorted_segment_sum unsorted_segment_mean unsorted_segment_max "
    "unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n",
    "vector segment_ids; segment_count": "dynamic_partition",
    "images image_size": "resize_bilinear resize_nearest_neighbor resize_bicubic resize_area image_resize",
    "new_shape;; 0.5": "fill random_bernoulli random_exponential",
    "new_shape;; 0 1": "randomuniform random_normal",
    "new_shape new_shape": "broadcast_dynamic_shape",
    "permutation": "invert_permutation",
    "indices indices": "confusion_matrix",
}
# The method names, keyed by expression template and array roles. `method=op` gives the op's name if it differs.
_METHODS_BY_SIGNATURE = {
    ("{{0}}.{}()", "array"): "hashCode toString dup ravel neg sum=reduce_sum mean=reduce_mean max=reduce_max "
    "min=reduce_min prod=reduce_prod norm1=reduce_norm1 norm2=reduce_norm2 argMax sumNumber meanNumber "
    "maxNumber minNumber stdNumber varNumber medianNumber",
    ("{{0}}.{}()", "matrix"): "transpose toDoubleMatrix toFloatMatrix",
    ("{{0}}.{}({{1}})", "array array"): "add sub=subtract mul=multiply div=divide rsub=reversesubtract "
    "rdiv=reversedivide addi subi muli divi assign equals eq gt=greater lt=less distance1 distance2",
    ("{{0}}.{}({{1}})", "matrix matrix"): "mmul=matmul",
    (
        "Transforms.{}({{0}})",
        "array",
    ): "abs exp log sqrt tanh sigmoid relu softmax floor ceil round sign",
    ("Transforms.{}({{0}}, {{1}})", "array array"): "cosineSim euclideanDistance manhattanDistance pow atan2",
    ("Nd4j.{}({{0}})", "array"): "toFlattened zerosLike onesLike",
    ("Nd4j.{}({{0}}, true)", "array"): "sort",
    ("Nd4j.{}({{0}}, {{1}})", "matrix matrix"): "hstack vstack",
}
# Matches the names of ops and methods that are not English words, so that prose names them without any markup.
_DISTINCTIVE_NAME = re.compile(
    r"\w*[\d_A-Z]\w*|[hv]stack|unstack|mmul|matmul|cum\w+|arg\w+|softmax|cholesky|svd|onehot|reshape|permute|concat"
)
_REDUCTION = re.compile(r"sum|mean|max|min|prod|norm[12]|argMax")


def _parse_signature(text: str) -> OpSignature:
    inputs, integer_arguments, float_arguments, *_ = (tuple(part.split()) for part in f"{text};;".split(";"))
    return OpSignature(inputs, integer_arguments, tuple(map(float, float_arguments)))


def list_op_signatures(name: str) -> list[OpSignature]:
    """Return the ways to call the op `name`, which is in lower case, or none if it is unknown."""
    return [_parse_signature(text) for text, names in _OPS_BY_SIGNATURE.items() if name in names.split()]


def find_distinctive_names(text: str) -> list[re.Match[str]]:
    """Return the mentions in `text` of the ops and methods whose names are not words. Group 1 is the name."""
    all_names = (
        " ".join([*_OPS_BY_SIGNATURE.values(), *_METHODS_BY_SIGNATURE.values()]).replace("=", " ").split()
    )
    names = "|".join(filter(_DISTINCTIVE_NAME.fullmatch, all_names))
    return list(re.finditer(rf"(?<![\w./])({names})(?:s|ing|ed)?\b(?![(/]|\.\w)", text, re.IGNORECASE))


def find_method(name: str, axis: int | None = None) -> MethodSignature | None:
    """Return the method that is called `name`, which is in lower case, or that runs the op `name`.

    A reduction runs along `axis`, or without one, over all elements.
    """
    for (template, roles), methods in _METHODS_BY_SIGNATURE.items():
        for method in methods.split():
            if name in method.lower().split("="):
                method_name = method.partition("=")[0]
                expression = template.format(method_name)
                if axis is not None and _REDUCTION.fullmatch(method_name):
                    expression = expression.replace("()", f"({axis})")
                return MethodSignature(expression, tuple(roles.split()))
    return None
