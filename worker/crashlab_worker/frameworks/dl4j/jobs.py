"""Builds the runner's job for a DL4J model or op."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from crashlab.domain.case import Op, Tensor
from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import models
from crashlab.frameworks.dl4j.model_inputs import (
    ModelInput,
    build_default_inputs,
    format_sizes,
    is_channels_last,
    read_model_inputs,
)
from crashlab.frameworks.dl4j.options import Dl4jOptions
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.files import Files
from crashlab.primitives.npy import read_npy_header
from crashlab_worker.frameworks.dl4j.artifacts import get_module_artifact
from crashlab_worker.frameworks.dl4j.dtypes import to_nd4j_dtype
from crashlab_worker.frameworks.dl4j.job_types import (
    Dl4jJob,
    InputMismatch,
    LabelFormat,
    ModelJob,
    OpJob,
    TensorSpec,
)
from crashlab_worker.runtimes.jvm.jobs import JvmJob
from crashlab_worker.toolchains.maven import Artifact

_CONFIG_FILE = ".crashlab/config.json"
_DEFAULT_INTEGER_UPPER_BOUND = 10
_SGD_CONFIG = {"name": "SGD", "lr": 0.01, "learning_rate": 0.01, "momentum": 0.0, "decay": 0.0}
# A Keras config has no loss, and DL4J adds loss layers only if it is given a training config.
_KERAS_TRAINING_CONFIG = json.dumps(
    {"loss": "mean_squared_error", "optimizer_config": {"class_name": "SGD", "config": _SGD_CONFIG}}
)


class JobSpec(NamedTuple):
    """A job, the files that it reads, and the DL4J modules that it needs in addition to the release's jars."""

    job: ModelJob | OpJob
    files: Files
    modules: Sequence[Artifact] = ()


def build_job(
    submission: Submission, release: Dl4jRelease, options: Dl4jOptions, base_job: JvmJob
) -> JobSpec:
    """Return the job for a model or an op. Raises CouldNotRunError if `release` lacks the required API."""
    dl4j_job: Dl4jJob = {**base_job, "allow_extra_natives": bool(submission.case.packages)}
    if op := submission.case.op:
        return _build_op_job(submission, op, release, dl4j_job)
    return _build_model_job(submission, release, options, dl4j_job)


def select_process_dtype(submission: Submission, release: Dl4jRelease, options: Dl4jOptions) -> str:
    """Return the process-wide dtype for a release up to beta3, in which all arrays share one dtype.

    Raises CouldNotRunError if the case mixes dtypes, or has one other than float32 and float64.
    """
    case = submission.case
    tensors = [*case.inputs, *(case.op.outputs if case.op else ())]
    file_dtypes = (
        read_npy_header(submission.files[tensor.file], "inputs").dtype
        for tensor in case.inputs
        if tensor.file
    )
    dtypes = set(filter(None, (options.dtype, *(tensor.dtype for tensor in tensors), *file_dtypes)))
    if len(dtypes) > 1 or not dtypes <= {"float32", "float64"}:
        raise CouldNotRunError(
            f"inputs: in DL4J {release.version} all arrays are float32 or all are float64, "
            f"and this case has {', '.join(sorted(dtypes))}."
        )
    return next(iter(dtypes), "float32")


def _build_model_job(
    submission: Submission, release: Dl4jRelease, options: Dl4jOptions, base_job: Dl4jJob
) -> JobSpec:
    case, config = submission.case, models.load_config(submission)
    model_kind, saved_model = models.detect_model_kind(config), models.get_saved_model_name(submission)
    is_keras = str(model_kind).startswith("keras")
    expected_inputs = read_model_inputs(config, release)
    tensors = [] if case.action == "load" else case.inputs or build_default_inputs(expected_inputs)
    vocabulary_sizes = [expected_input.vocabulary for expected_input in expected_inputs] + [None] * len(
        tensors
    )
    inputs = [
        _build_input_spec(submission, index, tensor, vocabulary_sizes[index])
        for index, tensor in enumerate(tensors)
    ]
    job: ModelJob = {
        **base_job,
        "task_class": "crashlab.ModelTask",
        "model_kind": model_kind,
        "config_file": _CONFIG_FILE,
        "saved_model": saved_model,
        "keras_training_config": _KERAS_TRAINING_CONFIG if case.action == "train" else None,
        "dtype": to_nd4j_dtype(options.dtype),
        "workspaces": options.workspaces,
        "inputs": inputs,
        "label_formats": _list_keras_label_formats(config, release)
        if is_keras
        else _list_label_formats(config),
        "input_mismatch": _find_input_mismatch(inputs, expected_inputs),
    }
    file_names = filter(None, [saved_model, *(tensor.file for tensor in tensors)])
    files = {
        _CONFIG_FILE: json.dumps(config).encode(),
        **{name: submission.files[name] for name in file_names},
    }
    return JobSpec(
        job, files, [get_module_artifact("deeplearning4j-modelimport", release)] if is_keras else []
    )


def _build_op_job(submission: Submission, op: Op, release: Dl4jRelease, base_job: Dl4jJob) -> JobSpec:
    if not release.is_at_least("1.0.0-alpha"):
        raise CouldNotRunError(f"op: DL4J {release.version} cannot call an op by name; use a script.")
    if not release.is_at_least("1.0.0-beta4"):
        if op.bargs:
            raise CouldNotRunError(f"op.bargs: DL4J {release.version} has no boolean arguments.")
        if not op.outputs:
            raise CouldNotRunError(f"op.outputs: DL4J {release.version} requires explicit output shapes.")
    tensors = submission.case.inputs
    job: OpJob = {
        **base_job,
        "task_class": "crashlab.OpTask",
        "name": op.name,
        "iargs": op.iargs,
        "targs": op.targs,
        "bargs": op.bargs,
        "inputs": [
            _build_input_spec(submission, index, tensor, None) for index, tensor in enumerate(tensors)
        ],
        "outputs": [_build_zeros_spec(tensor) for tensor in op.outputs],
    }
    return JobSpec(job, {tensor.file: submission.files[tensor.file] for tensor in tensors if tensor.file})


def _build_zeros_spec(tensor: Tensor) -> TensorSpec:
    return {"shape": tensor.shape or [], "dtype": to_nd4j_dtype(tensor.dtype), "permute": tensor.permute}


def _build_input_spec(
    submission: Submission, index: int, tensor: Tensor, vocabulary_size: int | None
) -> TensorSpec:
    """Return the spec of input `index`. With `vocabulary_size`, its random values are indexes of an embedding."""
    if tensor.file:
        header = read_npy_header(submission.files[tensor.file], f"inputs[{index}].file")
        return {
            "shape": header.shape,
            "dtype": to_nd4j_dtype(header.dtype),
            "permute": tensor.permute,
            "file": tensor.file,
            "offset": header.offset,
            "fortran_order": header.fortran_order,
        }
    zeros_spec = _build_zeros_spec(tensor)
    if 0 in zeros_spec["shape"]:
        return zeros_spec
    is_integer = vocabulary_size is not None or "float" not in (tensor.dtype or "float")
    high = (
        2
        if tensor.dtype == "bool"
        else vocabulary_size or (_DEFAULT_INTEGER_UPPER_BOUND if is_integer else 1)
    )
    return {**zeros_spec, "range": tensor.range or (0, high), "is_integer": is_integer}


def _list_keras_label_formats(config: Any, release: Dl4jRelease) -> list[LabelFormat]:
    output_count = len(models.get_list_member(config["config"], "output_layers")) or 1
    return [LabelFormat(classes_last=release.is_at_least("1.0.0-beta7"), sparse=False)] * output_count


def _list_label_formats(config: Any) -> list[LabelFormat]:
    return [
        {
            "classes_last": is_channels_last(layer),
            "sparse": "sparse" in models.parse_config_node(layer.fields.get("lossfn")).kind,
        }
        for layer in models.get_output_layers(config)
    ]


def _find_input_mismatch(inputs: list[TensorSpec], expected_inputs: list[ModelInput]) -> InputMismatch | None:
    """Return the first input whose shape contradicts the config, or None.

    The job still runs, since DL4J's behavior on that input may be the reported bug.
    """
    for index, (spec, expected_input) in enumerate(zip(inputs, expected_inputs, strict=False)):
        if (expected_sizes := expected_input.sizes) is None:
            continue
        shape = [spec["shape"][axis] for axis in spec["permute"] or range(len(spec["shape"]))]
        if len(shape) != len(expected_sizes) + 1:
            reason = f"the model takes {len(expected_sizes) + 1} dimensions, but {len(shape)} were given"
        elif any(
            expected not in (None, actual) for expected, actual in zip(expected_sizes, shape[1:], strict=True)
        ):
            reason = f"the model takes {format_sizes(expected_sizes)}, but {shape} was given"
        else:
            continue
        return {"field": f"inputs[{index}].shape", "reason": reason}
    return None
