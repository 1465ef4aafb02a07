"""Converts a JSON model to an ONNX protobuf and fills omitted weights with random values."""

from typing import Any, Dict, Optional

import numpy as np
import onnx
from google.protobuf.json_format import ParseDict

from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import reject_field_on_error
from .constants import FLOAT_WEIGHT_RANGE, INTEGER_WEIGHT_RANGE, MAX_RANDOM_VALUE_COUNT
from .dtypes import WEIGHT_DTYPES


def serialize_model(config: Dict[str, Any], seed: Optional[int]) -> bytes:
    # An allocation failure during weight generation is the runner's, so it must not count as a model crash.
    emit_event(phase="start")
    with reject_field_on_error("model", lambda _: True):
        model = ParseDict(config, onnx.ModelProto())
        sample_uniform = np.random.RandomState(seed).uniform
        for tensor in filter(_is_empty_weight, model.graph.initializer):
            dtype = WEIGHT_DTYPES[tensor.data_type]
            low, high = INTEGER_WEIGHT_RANGE if "int" in dtype else FLOAT_WEIGHT_RANGE
            random_values = sample_uniform(low, high, MAX_RANDOM_VALUE_COUNT).astype(dtype)
            tensor.raw_data = np.resize(random_values, tuple(tensor.dims)).tobytes()
    model_bytes = bytes(model.SerializeToString())
    emit_event(phase="load")
    return model_bytes


def _is_empty_weight(tensor: Any) -> bool:
    field_names = {field.name for field, _ in tensor.ListFields()}
    return tensor.data_type in WEIGHT_DTYPES and field_names <= {"name", "data_type", "dims"}
