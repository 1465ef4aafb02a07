"""Reduces an ONNX graph in JSON. Outputs of removed nodes that are still read become graph inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.onnxruntime.runner.dtypes import DTYPES
from crashlab_worker.reduction.reducible_case import (
    FieldPath,
    ReducibleCase,
    ReducibleSize,
    find_sizes,
    replace_values,
)
from crashlab_worker.reduction.tensors import dump_tensors, get_permuted_shape

JsonObject = dict[str, Any]


class OnnxGraph(ReducibleCase):
    part_name = "layers"

    def __init__(self, submission: Submission, preserves_memory: bool) -> None:
        """Index the graph of `submission`. Raises one of MALFORMED_CONFIG_ERRORS if it is invalid."""
        super().__init__(submission, preserves_memory)
        self._graph: JsonObject = submission.config["graph"]
        self._reads = [set(_list_node_inputs(node)) for node in self._graph["node"]]
        self._writes = [[str(name) for name in node["output"] if name] for node in self._graph["node"]]
        self._weights = _index_by_name(self._graph, "initializer")
        self._outputs = _index_by_name(self._graph, "output")
        self._value_infos = _index_by_name(self._graph, "value_info") | self._outputs
        input_names = [name for name in _index_by_name(self._graph, "input") if name not in self._weights]
        is_load_only = submission.case.action == "load"
        self._graph_inputs = (
            dict.fromkeys(input_names)
            if is_load_only
            else dict(zip(input_names, dump_tensors(self.inputs), strict=True))
        )

    @property
    def part_count(self) -> int:
        return len(self._reads)

    def remove_parts(self, positions: range) -> Submission | None:
        remaining_indices = [index for index in range(self.part_count) if index not in positions]
        read_names = {name for index in remaining_indices for name in self._reads[index]}
        boundary_names = [name for index in positions for name in self._writes[index] if name in read_names]
        boundary_inputs = {
            name: _build_input_for_value(self._value_infos.get(name, {})) for name in boundary_names
        }
        if not remaining_indices or None in boundary_inputs.values():
            return None
        graph_inputs = {
            name: tensor for name, tensor in self._graph_inputs.items() if name in read_names
        } | boundary_inputs
        outputs = [
            name
            for index in remaining_indices
            for name in self._writes[index]
            if name in self._outputs or read_names.isdisjoint(self._writes[index])
        ]
        intermediate_names = read_names.difference(boundary_names, outputs)
        graph = {
            **self._graph,
            "node": [self._graph["node"][index] for index in remaining_indices],
            "input": [
                *self._filter_entries("input", read_names),
                *(self._value_infos[name] for name in boundary_names),
            ],
            "output": [self._value_infos.get(name, {"name": name}) for name in outputs],
            "initializer": self._filter_entries("initializer", read_names),
            "value_info": self._filter_entries("value_info", intermediate_names),
        }
        inputs = [] if self.submission.case.action == "load" else list(graph_inputs.values())
        return self.submission.with_fields(model={**self.submission.config, "graph": graph}, inputs=inputs)

    def with_sizes(self, values: Mapping[FieldPath, int]) -> Submission | None:
        if not any(path[0] in ("inputs", "model") for path in values):
            return super().with_sizes(values)
        resized_submission = self.submission.with_fields(**replace_values(self._dump_fields(), values))
        graph = resized_submission.config["graph"]
        shapes = dict(
            zip(self._graph_inputs, map(get_permuted_shape, resized_submission.case.inputs), strict=False)
        )
        shapes |= {weight["name"]: weight.get("dims", ()) for weight in graph.get("initializer", ())}
        # Only the input shapes are set. ONNX Runtime infers all other shapes from them.
        graph = {
            **graph,
            "input": [_replace_shape(entry, shapes.get(entry["name"])) for entry in graph.get("input", ())],
            "output": [_replace_shape(entry, None) for entry in graph.get("output", ())],
            "value_info": [],
        }
        return resized_submission.with_fields(model={**resized_submission.config, "graph": graph})

    def iter_simplifications(self) -> Iterator[Submission | None]:
        """Yield only simplifications that keep the config.

        A smaller batch would clear the shapes that node removal needs.
        """
        return (
            candidate
            for candidate in super().iter_simplifications()
            if candidate and candidate.config == self.submission.config
        )

    def _dump_fields(self) -> dict[str, Any]:
        return {**super()._dump_fields(), "model": self.submission.config}

    def _iter_sizes(self) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        yield from super()._iter_sizes()
        for index, weight in enumerate(self._weights.values()):
            if weight.keys() == {"name", "data_type", "dims"}:
                yield from find_sizes(weight["dims"], ("model", "graph", "initializer", index, "dims"))

    def _filter_entries(self, key: str, names: set[str]) -> list[JsonObject]:
        return [entry for entry in self._graph.get(key, ()) if entry["name"] in names]


def _index_by_name(graph: JsonObject, key: str) -> dict[str, JsonObject]:
    return {entry["name"]: entry for entry in graph.get(key, ())}


def _list_node_inputs(node: JsonObject) -> Iterator[str]:
    """Yield the names that `node` reads, including outer values read by a branch or loop subgraph."""
    yield from node.get("input", ())
    for attribute in node.get("attribute", ()):
        for subgraph_node in attribute.get("g", {}).get("node", ()):
            yield from _list_node_inputs(subgraph_node)


def _build_input_for_value(value_info: JsonObject) -> JsonObject | None:
    """Return an input that substitutes for the value, or None if its dtype or shape is unknown."""
    try:
        tensor = value_info["type"]["tensor_type"]
        dtype = DTYPES[tensor["elem_type"]]
        shape = [int(size["dim_value"]) for size in tensor["shape"].get("dim", ())]
    except KeyError, TypeError, ValueError, AttributeError:
        return None
    # Integer inputs are all ones, since a random zero could be a divisor that the model never had.
    return {"shape": shape, "dtype": dtype, **({} if "float" in dtype else {"range": [1, 1]})}


def _replace_shape(value_info: JsonObject, shape: Any) -> JsonObject:
    tensor = value_info.get("type", {}).get("tensor_type")
    if tensor is None:
        return value_info
    sizes = {} if shape is None else {"shape": {"dim": [{"dim_value": size} for size in shape]}}
    return {**value_info, "type": {"tensor_type": {"elem_type": tensor.get("elem_type"), **sizes}}}
