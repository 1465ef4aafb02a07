"""Static validation of JAX cases."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.jax.options import JaxOptions
from crashlab.frameworks.jax.releases import CUDA_BUILDS, DISTRIBUTION
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python import releases
from crashlab.runtimes.python.validation import normalize_python_case, validate_op


def normalize_jax_release(submission: Submission) -> Submission:
    submission = releases.normalize_python_release(submission)
    build = submission.case.build
    if build not in (None, "cpu", *CUDA_BUILDS):
        raise InvalidInputError("build", f"JAX has no build {build}; use cpu, {' or '.join(CUDA_BUILDS)}")
    if build == "cpu" and submission.case.device == "cuda":
        raise InvalidInputError("build", "the cpu build cannot run on device cuda")
    return submission


def validate_jax_case(submission: Submission, op_roots: tuple[str, ...]) -> Submission:
    case = submission.case
    if case.model is not None:
        raise InvalidInputError("model", "JAX runs a script or an op; build the model in a script")
    if case.op:
        validate_op(case.op, op_roots, "jax.numpy.linalg.svd")
    submission = normalize_python_case(submission, DISTRIBUTION, JaxOptions)
    if "interop_threads" in submission.case.settings:
        raise InvalidInputError("settings.interop_threads", "JAX has one thread count; use threads")
    return submission
