"""Static validation of DL4J cases."""

import re
from collections.abc import Sequence

from crashlab.domain.case import Op, Tensor
from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import releases
from crashlab.frameworks.dl4j.model_inputs import build_default_inputs, read_model_inputs
from crashlab.frameworks.dl4j.models import detect_model_kind, load_config
from crashlab.frameworks.dl4j.options import MODEL_ONLY_OPTIONS, Dl4jOptions
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.npy import read_npy_header
from crashlab.runtimes.jvm.validation import normalize_jdk_version, validate_maven_packages


def normalize_dl4j_release(submission: Submission) -> Submission:
    case = submission.case
    return submission.with_normalized_fields(
        version=case.version and releases.get_release(case.version).version,
        build=case.build and releases.normalize_build(case.build),
        runtime=case.runtime and normalize_jdk_version(case.runtime),
    )


def validate_dl4j_case(submission: Submission) -> Submission:
    case = submission.case
    validate_maven_packages(case.packages)
    _validate_tensors(submission, "inputs", case.inputs)
    if case.op:
        _validate_op(submission, case.op)
    elif case.script is None:
        _validate_model(submission)
    elif not case.script.lower().endswith((".java", ".txt")):
        raise InvalidInputError("script", f"DL4J runs one .java file, not {case.script}")
    return _normalize_settings(submission) if case.settings else submission


def _normalize_settings(submission: Submission) -> Submission:
    case = submission.case
    settings = Dl4jOptions.parse(case.settings, "settings").model_dump(exclude_unset=True)
    for name in MODEL_ONLY_OPTIONS:
        if name in settings and case.model is None:
            raise InvalidInputError(f"settings.{name}", f"applies to a model, not to this {case.subject}")
    return submission.with_fields(settings={**dict.fromkeys(case.settings), **settings})


def _validate_model(submission: Submission) -> None:
    case, config = submission.case, load_config(submission)
    if detect_model_kind(config) is None:
        raise InvalidInputError(
            "model",
            "DL4J takes the toJson() of a MultiLayerConfiguration or a ComputationGraphConfiguration, "
            "a .zip from ModelSerializer, or a Keras to_json(); load any other file from a script",
        )
    if not case.inputs and case.action != "load":
        build_default_inputs(read_model_inputs(config, releases.get_release(case.version)))


def _validate_op(submission: Submission, op: Op) -> None:
    if op.args or op.kwargs:
        field = "op.args" if op.args else "op.kwargs"
        raise InvalidInputError(field, "a DL4J op takes iargs, targs and bargs")
    if not re.fullmatch(r"\w+", op.name, re.ASCII):
        raise InvalidInputError("op.name", f"{op.name!r} is not the name of a libnd4j op, such as conv2d")
    if submission.case.action == "train":
        raise InvalidInputError("action", "an op cannot be trained; name its backward op, such as conv2d_bp")
    for index, tensor in enumerate(op.outputs):
        if tensor.file:
            raise InvalidInputError(f"op.outputs[{index}].file", "an output takes a shape, not a file")
    _validate_tensors(submission, "op.outputs", op.outputs)


def _validate_tensors(submission: Submission, name: str, tensors: Sequence[Tensor]) -> None:
    for index, tensor in enumerate(tensors):
        field = f"{name}[{index}]"
        if tensor.dtype and tensor.dtype.startswith("complex"):
            raise InvalidInputError(f"{field}.dtype", "ND4J has no complex types")
        if tensor.file is None:
            continue
        header = read_npy_header(submission.files[tensor.file], f"{field}.file")
        for key, actual in (("shape", header.shape), ("dtype", header.dtype)):
            if getattr(tensor, key) not in (None, actual):
                raise InvalidInputError(
                    f"{field}.{key}", f"{tensor.file} contains {actual}, not {getattr(tensor, key)}"
                )
        if tensor.permute is not None and len(tensor.permute) != len(header.shape):
            raise InvalidInputError(f"{field}.permute", f"{tensor.file} has {len(header.shape)} dimensions")
