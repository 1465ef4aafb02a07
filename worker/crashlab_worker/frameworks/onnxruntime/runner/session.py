"""Loads and runs an ONNX model."""

import inspect
import re
from typing import Any, Optional

import onnxruntime

from ....runtimes.python.runner.driver import Step
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from ....runtimes.python.runner.inputs import InputData, InputSpec, create_inputs
from ....runtimes.python.runner.jobs import PythonJob

_DTYPES = {"float": "float32", "double": "float64"}
_INVALID_MODEL_PATTERN = (
    r"INVALID_(?:PROTOBUF|GRAPH|ARGUMENT)|NO_(?:SUCHFILE|MODEL)|NOT_IMPLEMENTED|Load model from .* failed"
    r"|InferenceError|Type Error|[Ee]xternal ?[Dd]ata|file_size"
)


def prepare_model(job: PythonJob, provider: str) -> Optional[Step]:
    has_providers_parameter = (
        "providers" in inspect.signature(onnxruntime.InferenceSession.__init__).parameters
    )
    model = job["model"]
    if not isinstance(model, str):
        from .graphs import serialize_model

        model = serialize_model(model, job["seed"])
    with reject_field_on_error("model", lambda error: bool(re.search(_INVALID_MODEL_PATTERN, str(error)))):
        session = onnxruntime.InferenceSession(
            model, **({"providers": [provider]} if has_providers_parameter else {})
        )
    if job["action"] == "load":
        return None
    declared_inputs = session.get_inputs()
    input_specs = [_get_input_spec(index, node) for index, node in enumerate(declared_inputs)]
    inputs = create_inputs(job, input_specs, is_exact=True)
    feed = {
        node.name: _create_array(input_data, spec)
        for node, input_data, spec in zip(declared_inputs, inputs, input_specs)
    }

    def run_step() -> None:
        with reject_field_on_error("inputs", _is_rejected_input):
            session.run(None, feed)

    return run_step


def _get_input_spec(index: int, declared_input: Any) -> InputSpec:
    dtype_match = re.fullmatch(
        r"tensor\((bool|double|float|float16|u?int(?:8|16|32|64))\)", declared_input.type
    )
    if not dtype_match:
        raise InvalidCaseError(
            f"inputs[{index}]: crashlab cannot generate a {declared_input.type} for {declared_input.name}; use a script"
        )
    shape = [size if isinstance(size, int) and size >= 0 else None for size in declared_input.shape or ()]
    # An all-ones mask keeps every token, and some models have only token type 0.
    value_range = (
        (1, 1) if "mask" in declared_input.name else (0, 0) if "token_type" in declared_input.name else None
    )
    # An input of unknown rank and a scalar both have an empty shape, so neither is validated.
    return InputSpec(_DTYPES.get(dtype_match[1], dtype_match[1]), shape or None, value_range)


def _create_array(input_data: InputData, spec: InputSpec) -> Any:
    if input_data.dtype != spec.dtype:
        raise InvalidCaseError(
            f"{input_data.field}.dtype: the model takes {spec.dtype}, but {input_data.dtype} was given"
        )
    return input_data.to_array()


def _is_rejected_input(error: Exception) -> bool:
    text = str(error)
    return "INVALID_ARGUMENT" in text and ("Non-zero status" not in text or "indices element out of" in text)
