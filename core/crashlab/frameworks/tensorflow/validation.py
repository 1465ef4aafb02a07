"""Static validation of TensorFlow cases."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.tensorflow.models import detect_model_format
from crashlab.frameworks.tensorflow.options import TensorFlowOptions
from crashlab.frameworks.tensorflow.releases import DISTRIBUTION
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.validation import normalize_python_case, validate_op


def validate_tensorflow_case(submission: Submission, op_roots: tuple[str, ...]) -> Submission:
    case = submission.case
    if case.op:
        validate_op(case.op, op_roots, "tf.nn.max_pool3d")
    if case.model is not None and detect_model_format(submission) is None:
        raise InvalidInputError(
            "model", "TensorFlow takes the JSON of Keras's to_json(), a .keras or an .h5 file"
        )
    return normalize_python_case(submission, DISTRIBUTION, TensorFlowOptions)
