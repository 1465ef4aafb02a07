"""Represents a model as a layer graph that stays shape-consistent when layers are removed or resized."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from crashlab.domain.case import Tensor
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab_worker.reduction.reducible_case import (
    FieldPath,
    ReducibleCase,
    ReducibleSize,
    is_integer,
    replace_values,
)
from crashlab_worker.reduction.shapes import Shape, ShapeMismatchError, require_numbers, require_valid_shape
from crashlab_worker.reduction.tensors import dump_tensors, get_permuted_shape

# A config is untrusted input, so any field may be missing or have the wrong type.
MALFORMED_CONFIG_ERRORS = (
    InvalidInputError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RecursionError,
)

# The output shape of each layer or input, by name; None if it is unknown.
Shapes = dict[str, Shape | None]


@dataclass(frozen=True)
class Layer:
    name: str
    config: Any
    # The names of the layers or inputs that feed this layer.
    sources: tuple[str, ...]


class ReducibleNetwork(ReducibleCase, ABC):
    """A reducible model. Subclasses implement shape inference for one layer and serialization of the config."""

    part_name = "layers"
    infers_shapes = True

    def __init__(
        self,
        submission: Submission,
        preserves_memory: bool,
        inputs: dict[str, Tensor],
        layers: Sequence[Layer],
    ) -> None:
        """Infer the shapes of `layers`, which must be in topological order. Raises one of
        MALFORMED_CONFIG_ERRORS.
        """
        super().__init__(submission, preserves_memory)
        self._inputs, self._layers = inputs, layers
        self._shapes: Shapes = {name: get_permuted_shape(tensor) for name, tensor in inputs.items()}
        # A shape mismatch in the original config may be the bug, so these layers are never adapted.
        self._mismatched_layers: set[str] = set()
        for layer in layers:
            self._shapes[layer.name] = self._infer_original_shape(layer)

    @abstractmethod
    def adapt_layer(self, config: Any, shapes: Sequence[Shape], batch: int) -> Shape | None:
        """Modify `config` in place to accept the input `shapes`, and return the output shape if known.

        Raises ShapeMismatchError.
        """

    @abstractmethod
    def iter_layer_sizes(self, config: Any) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        """Yield the sizes in one layer's `config` that its input shape does not determine."""

    @abstractmethod
    def build_config(self, inputs: dict[str, Tensor], layers: Sequence[Layer], shapes: Shapes) -> Any:
        """Return the framework's model config for `inputs` and `layers`. Raises ShapeMismatchError."""

    @property
    def part_count(self) -> int:
        return len(self._layers)

    @property
    def inputs(self) -> list[Tensor]:
        return [] if _is_load_only(self.submission) else list(self._inputs.values())

    def remove_parts(self, indexes: range) -> Submission | None:
        """Remove the layers at `indexes`. A leading layer becomes an input, and any other is bypassed."""
        inputs, remaining_layers = dict(self._inputs), []
        bypasses: dict[str, str] = {}
        for index, layer in enumerate(self._layers):
            sources = tuple(bypasses.get(source, source) for source in layer.sources)
            shape = self._shapes[layer.name]
            if index not in indexes:
                remaining_layers.append(replace(layer, sources=sources))
            elif shape and all(source in inputs for source in sources):
                dtype = inputs[sources[0]].dtype
                inputs[layer.name] = Tensor(
                    shape=list(shape), dtype=dtype if "float" in (dtype or "") else None
                )
            else:
                bypasses[layer.name] = sources[0]
        used_names = {source for layer in remaining_layers for source in layer.sources}
        return self._build_submission(
            {name: inputs[name] for name in inputs if name in used_names}, remaining_layers, {}
        )

    def with_sizes(self, values: Mapping[FieldPath, int]) -> Submission | None:
        layer_values: dict[str | int, dict[FieldPath, int]] = {}
        for path, value in values.items():
            if path[0] == "model":
                layer_values.setdefault(path[1], {})[path[2:]] = value
        layers = [
            replace(layer, config=replace_values(layer.config, layer_values[layer.name]))
            if layer.name in layer_values
            else layer
            for layer in self._layers
        ]
        fields = replace_values(
            self._dump_fields(), {path: value for path, value in values.items() if path[0] != "model"}
        )
        inputs = self._inputs | dict(
            zip(self._inputs, map(Tensor.parse, fields.get("inputs", ())), strict=False)
        )
        return self._build_submission(inputs, layers, fields)

    def _iter_sizes(self) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        yield from super()._iter_sizes()
        for layer in self._layers:
            with suppress(*MALFORMED_CONFIG_ERRORS):
                yield from (
                    (("model", layer.name, *path), size) for path, size in self.iter_layer_sizes(layer.config)
                )

    def _infer_original_shape(self, layer: Layer) -> Shape | None:
        """Return `layer`'s output shape, or None if it is unknown or the layer does not match its inputs."""
        require_valid_shape(layer.sources and all(source in self._shapes for source in layer.sources))
        with suppress(*MALFORMED_CONFIG_ERRORS):
            adapted_layer, shape = self._adapt_to_sources(layer, self._shapes)
            if adapted_layer == layer:
                return shape
        self._mismatched_layers.add(layer.name)
        return None

    def _adapt_to_sources(self, layer: Layer, shapes: Shapes) -> tuple[Layer, Shape | None]:
        """Return `layer` adapted to the `shapes` of its sources, and its output shape."""
        input_shapes = [shape for source in layer.sources if (shape := shapes[source])]
        if layer.name in self._mismatched_layers or len(input_shapes) < len(layer.sources):
            return layer, None
        config, batch = deepcopy(layer.config), next(filter(None, shapes.values()))[0]
        shape = self.adapt_layer(config, input_shapes, batch)
        require_valid_shape(all(is_integer(size) for size in require_numbers(shape or ())))
        return replace(layer, config=config), shape

    def _build_submission(
        self, inputs: dict[str, Tensor], layers: list[Layer], fields: dict[str, Any]
    ) -> Submission | None:
        """Adapt `layers` in order and return the resulting submission, or None if it would be invalid."""
        shapes: Shapes = {name: get_permuted_shape(tensor) for name, tensor in inputs.items()}
        try:
            require_valid_shape(layers)
            for index, layer in enumerate(layers):
                layers[index], shapes[layer.name] = self._adapt_to_sources(layer, shapes)
            if self.preserves_memory and len(layers) < self.part_count:
                self._require_no_more_memory(layers, shapes)
            model = self.build_config(inputs, layers, shapes)
        except MALFORMED_CONFIG_ERRORS:
            return None
        tensors = dump_tensors([*inputs.values()]) if self.inputs else []
        return self.submission.with_fields(**{**fields, "model": model, "inputs": tensors})

    def _require_no_more_memory(self, layers: Sequence[Layer], shapes: Shapes) -> None:
        """Raise ShapeMismatchError if a remaining layer's input shape changed, or the training outputs grew.

        Removing a pooling layer, for example, enlarges later layers and could cause an unrelated OOM.
        """
        original_sources = {layer.name: layer.sources for layer in self._layers}
        for layer in layers:
            for old_source, new_source in zip(original_sources[layer.name], layer.sources, strict=True):
                require_valid_shape(
                    old_source == new_source
                    or (shapes[new_source] and shapes[new_source] == self._shapes[old_source])
                )
        if self.submission.case.action == "train":
            # Labels and a loss take several times the memory of an output.
            require_valid_shape(
                _count_output_elements(layers, shapes) <= _count_output_elements(self._layers, self._shapes)
            )


def _is_load_only(submission: Submission) -> bool:
    return submission.case.action == "load" and not submission.case.inputs


def map_inputs_by_name(names: Sequence[str], submission: Submission) -> dict[str, Tensor]:
    """Map `names` to the case's input tensors. A load-only case gets placeholders with an empty shape."""
    tensors = [Tensor(shape=[])] * len(names) if _is_load_only(submission) else submission.case.inputs
    return dict(zip(names, tensors, strict=True))


def find_output_layers(layers: Sequence[Layer]) -> list[Layer]:
    """Return the layers that feed no other layer, which are the model's outputs."""
    consumed_names = {source for layer in layers for source in layer.sources}
    return [layer for layer in layers if layer.name not in consumed_names]


def _count_output_elements(layers: Sequence[Layer], shapes: Shapes) -> int:
    outputs = [shapes[layer.name] for layer in find_output_layers(layers)]
    if None in outputs:
        raise ShapeMismatchError
    return sum(math.prod(shape or ()) for shape in outputs)


def chain_layers(configs: Sequence[Any], inputs: Sequence[str]) -> list[Layer]:
    """Return sequential layers: the first consumes all `inputs`, and each later one consumes its predecessor."""
    return [
        Layer(str(index), config, (str(index - 1),) if index else tuple(inputs))
        for index, config in enumerate(configs)
    ]
