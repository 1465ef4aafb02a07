"""Prints a model as JSON, with inferred shapes and without the data of large weights. Runs as a script."""

import json
from typing import Any

import onnx
from crashlab_runner.frameworks.onnxruntime.runner.dtypes import WEIGHT_DTYPES
from google.protobuf.json_format import MessageToDict, ParseDict

_MAX_KEPT_ELEMENT_COUNT = 64


def _convert_constants_to_weights(graph: Any) -> None:
    """Replace Constant nodes with initializers, as ONNX Runtime does.

    Reduction then does not count them as layers, and keeps their values while any node reads them.
    """
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            weight = graph.initializer.add()
            weight.CopyFrom(node.attribute[0].t)
            weight.name = node.output[0]
            del graph.node[index]


def _clear_large_weights(graph: Any) -> None:
    for tensor in graph.initializer:
        element_count = 1
        for size in tensor.dims:
            element_count *= size
        if element_count > _MAX_KEPT_ELEMENT_COUNT and tensor.data_type in WEIGHT_DTYPES:
            tensor.CopyFrom(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))


def _set_input_shapes(graph: Any, shapes: Any) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    for declared_input, shape in zip(
        (graph_input for graph_input in graph.input if graph_input.name not in weights), shapes
    ):
        sizes = [onnx.TensorShapeProto.Dimension(dim_value=size) for size in shape]
        declared_input.type.tensor_type.shape.CopyFrom(onnx.TensorShapeProto(dim=sizes))


def _infer_shapes(model: Any) -> Any:
    try:
        return onnx.shape_inference.infer_shapes(model, data_prop=True)
    except TypeError:
        return onnx.shape_inference.infer_shapes(model)


if __name__ == "__main__":
    with open("extract_config.json") as file:
        request = json.load(file)
    if isinstance(request["model"], str):
        model = onnx.load(request["model"], load_external_data=False)
    else:
        model = ParseDict(request["model"], onnx.ModelProto())
    # Before IR version 4, every initializer also had to be a graph input.
    if model.ir_version >= 4:
        _convert_constants_to_weights(model.graph)
    _clear_large_weights(model.graph)
    _set_input_shapes(model.graph, request["shapes"])
    config = MessageToDict(_infer_shapes(model), preserving_proto_field_name=True)
    for weight in config["graph"].get("initializer", ()):
        weight["dims"] = [int(size) for size in weight.get("dims", ())]
    for node in config["graph"]["node"]:
        for metadata_key in ("doc_string", "metadata_props"):
            node.pop(metadata_key, None)
    print("extracted_config:", json.dumps(config, separators=(",", ":")))
