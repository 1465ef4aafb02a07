"""Builds a model from a list of layer configs."""

from typing import Any, Dict, List, Tuple

import torch

from ....runtimes.python.runner.calls import convert_values, resolve_attribute
from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError, reject_field_on_error
from .constants import SEQUENCE_INPUT_COUNTS
from .layer_tracking import format_layer_label, track_backward_pass
from .rejections import is_invalid_model_error
from .tensors import iterate_tensors, resolve_torch_name


class LayerStack(torch.nn.Module):  # type: ignore[misc]
    """Passes all inputs to the first layer, and the first output tensor of each layer to the next."""

    def __init__(self, config: List[Dict[str, Any]], tracks_layers: bool) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(_build_layer(index, layer) for index, layer in enumerate(config))
        self.tracks_layers = tracks_layers

    def forward(self, *inputs: Any) -> Any:
        values: Tuple[Any, ...] = inputs
        for index, layer in enumerate(self.layers):
            if len(values) == 1:
                values *= SEQUENCE_INPUT_COUNTS.get(type(layer).__name__, 1)
            if self.tracks_layers:
                emit_event(location=format_layer_label(f"model[{index}]", layer))
            outputs = layer(*values)
            if self.tracks_layers:
                track_backward_pass(outputs, format_layer_label(f"model[{index}]", layer))
            values = (outputs if isinstance(outputs, torch.Tensor) else next(iterate_tensors(outputs)),)
        return values[0]


def _build_layer(index: int, config: Dict[str, Any]) -> Any:
    field = f"model[{index}]"

    def build_value(value: Any) -> Any:
        if not (isinstance(value, dict) and "layer" in value):
            return resolve_torch_name(value)
        name = str(value["layer"])
        path = (
            name[len("torch.") :]
            if name.startswith("torch.")
            else name
            if name.startswith("nn.")
            else f"nn.{name}"
        )
        layer_class = resolve_attribute(torch, path, f"{field}.layer")
        if not (isinstance(layer_class, type) and issubclass(layer_class, torch.nn.Module)):
            raise InvalidCaseError(f"{field}.layer: {name} is not a layer")
        emit_event(location=f"{field} ({layer_class.__name__})")
        return layer_class(*value.get("args", ()), **value.get("kwargs", {}))

    with reject_field_on_error(field, is_invalid_model_error):
        return convert_values(config, build_value)
