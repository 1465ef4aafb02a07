"""Definitions that are copied into completed ONNX Runtime scripts. The worker never imports this module."""


def build_stub_onnx_model(inputs, output_names, op_type, operands, attributes, opset):
    """Return a model of one node, whose result is copied to each output.

    `inputs` maps each name to its dtype and shape. Each of `operands` is an input's name or a constant array.
    """
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    def create_input(name, dtype, shape):
        return helper.make_tensor_value_info(
            name, numpy_helper.from_array(np.zeros(1, dtype)).data_type, shape
        )

    names = [item if isinstance(item, str) else "constant%d" % index for index, item in enumerate(operands)]
    constants = [
        numpy_helper.from_array(item, name) for name, item in zip(names, operands) if item is not name
    ]
    known_names = onnx.defs.get_schema(op_type).attributes if onnx.defs.has(op_type) else ()
    attributes = {name: value for name, value in attributes.items() if name in known_names}
    results = ["result", "indices"] if op_type == "TopK" else ["result"]
    nodes = [helper.make_node(op_type, names, results, name=op_type + "_0", **attributes)]
    nodes += [helper.make_node("Identity", ["result"], [name]) for name in output_names]
    graph_inputs = [create_input(name, *signature) for name, signature in inputs.items()]
    # The runtime infers the types of the outputs.
    outputs = [onnx.ValueInfoProto(name=name) for name in output_names]
    opset = min(opset, onnx.defs.onnx_opset_version())
    model = helper.make_model(
        helper.make_graph(nodes, "stub", graph_inputs, outputs, constants),
        ir_version=6 if opset <= 11 else 7 if opset <= 14 else 8,
        opset_imports=[helper.make_opsetid("", opset)],
    )
    return onnx.shape_inference.infer_shapes(model)


def create_stub_constant(values, dtype):
    import numpy as np

    return np.array(values, dtype)


def write_stub_onnx_model(path, *arguments):
    with open(path, "wb") as file:
        file.write(build_stub_onnx_model(*arguments).SerializeToString())
