"""Builds a model of one node and its session, on any release from 1.0 on."""

import inspect

import numpy as np
import onnx
import onnx.numpy_helper
import onnxruntime


def create_array(shape, dtype="float"):
    """Return zeros of `dtype`, which is ONNX's name for it."""
    return np.zeros(shape, {"float": "float32", "double": "float64", "string": "object"}.get(dtype, dtype))


def declare_input(name, dtype="float", shape=None):
    return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, dtype.upper()), shape)


def create_session(node, inputs, opset=11, ir_version=6):
    """The runtime infers the types of the outputs."""
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    opsets = {"": min(opset, 11), node.domain: opset}
    model = onnx.helper.make_model(
        onnx.helper.make_graph([node], "graph", inputs, outputs),
        ir_version=ir_version,
        opset_imports=[onnx.helper.make_opsetid(*entry) for entry in opsets.items()],
    )
    has_providers = "providers" in inspect.signature(onnxruntime.InferenceSession).parameters
    options = {"providers": ["CPUExecutionProvider"]} if has_providers else {}
    onnx.save(model, "model.onnx")
    return onnxruntime.InferenceSession("model.onnx", **options)


def run_node(op_type, node, *operands, output_count=1, **attributes):
    """Run one node. Its inputs have no static shapes, so the kernel is the first to check them."""
    feed = {"input%d" % index: operand for index, operand in enumerate(operands)}
    inputs = [
        onnx.helper.make_tensor_value_info(
            name, onnx.numpy_helper.from_array(np.zeros(1, array.dtype)).data_type, None
        )
        for name, array in feed.items()
    ]
    outputs = ["output%d" % index for index in range(output_count)]
    domain = "com.microsoft" if op_type.startswith("Fused") else ""
    definition = onnx.helper.make_node(op_type, list(feed), outputs, node, domain=domain, **attributes)
    print(create_session(definition, inputs, 1 if domain else 11).run(None, feed))
