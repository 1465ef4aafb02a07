"""The errors that a session raises when it loads a model or checks a feed."""

import re

import onnx

from crashlab_worker.frameworks.onnxruntime.completion.error_cases.sessions import (
    create_array,
    create_session,
    declare_input,
)
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import rebuilds_error


def create_identity_session(name, dtype="float", shape=None, **versions):
    node = onnx.helper.make_node("Identity", [name], [name + "_copy"])
    return create_session(node, [declare_input(name, dtype, shape)], **versions)


def create_sum_session(names):
    return create_session(
        onnx.helper.make_node("Sum", names, ["sum"]), [declare_input(name) for name in names]
    )


@rebuilds_error(
    r"invalid dimensions for input: {name:name} for the following indices"
    r"(?P<mismatches>(?: index: \d Got: \d{1,9} Expected: \d{1,9}){1,9})"
)
def feed_dimensions(name, mismatches):
    rows = [[int(number) for number in row] for row in re.findall(r"(\d+)\D+(\d+)\D+(\d+)", mismatches)]
    actual, expected = [1] * (rows[-1][0] + 1), [1] * (rows[-1][0] + 1)
    for axis, actual_size, expected_size in rows:
        actual[axis], expected[axis] = actual_size, expected_size
    create_identity_session(name, shape=expected).run(None, {name: create_array(actual)})


@rebuilds_error(r"Invalid rank for input: {name:name} Got: {actual:int} Expected: {expected:int}")
def feed_rank(name, actual, expected):
    create_identity_session(name, shape=[1] * expected).run(None, {name: create_array([1] * actual)})


@rebuilds_error(r"Actual: \(tensor\({actual:word}\)\) , expected: \(tensor\({expected:word}\)\)")
def feed_dtype(actual, expected):
    create_identity_session("input", expected).run(None, {"input": create_array([1], actual)})


@rebuilds_error(r"Invalid (?:Feed Input Name|input name): {name:name}")
def feed_unknown_input(name):
    create_identity_session("known").run(None, {"known": create_array([1]), name: create_array([1])})


@rebuilds_error(r"Invalid [Oo]utput [Nn]ame: {name:name}")
def fetch_unknown_output(name):
    create_identity_session("known").run([name], {"known": create_array([1])})


@rebuilds_error(
    r"Required inputs \((?P<missing>[^()]{1,900})\) are missing from input feed \((?P<fed>[^()]{1,900})\)"
)
def omit_inputs(missing, fed):
    missing_names, fed_names = [re.findall(r"'([^']+)'", names) for names in (missing, fed)]
    create_sum_session(missing_names + fed_names).run(None, dict.fromkeys(fed_names, create_array([1])))


@rebuilds_error(r"Model requires {expected:int} inputs\. Input Feed contains {actual:int}")
def feed_inputs(expected, actual):
    names = ["input%d" % index for index in range(expected)]
    create_sum_session(names).run(None, dict.fromkeys(names[:actual], create_array([1])))


@rebuilds_error(r"Unsupported model IR version: {ir_version:int}")
def load_ir_version(ir_version):
    create_identity_session("input", ir_version=ir_version)


@rebuilds_error(r"Opset {opset:int} is under development")
def load_opset(opset):
    create_identity_session("input", opset=opset)


@rebuilds_error(
    r"No Op registered for {op_type:word} with domain_version of {opset:int}",
    r"Fatal error: (?:{domain:name}:)?{op_type:word}(?:\(-1\))? is not a registered function/op",
)
def load_unknown_op(op_type, opset=1, domain=None):
    is_function = opset == 1 and domain is None
    node = onnx.helper.make_node(op_type, ["input"], ["output"], domain="custom" if is_function else domain)
    create_session(node, [declare_input("input")], opset)


def find_schema(op_type, opset):
    """Return the last definition of `op_type` up to `opset`, in any domain."""
    schemas = onnx.defs.get_all_schemas_with_history()
    schemas = [schema for schema in schemas if schema.name == op_type and schema.since_version <= opset]
    return max(schemas, key=lambda schema: schema.since_version)


def list_dtypes(schema, index):
    """Return the element types that the input `index` of `schema` accepts, with float first."""
    dtypes = re.findall(r"(?<!\()tensor\((\w+)\)", " ".join(sorted(get_parameter(schema, index).types)))
    return sorted(dtypes, key=lambda dtype: dtype != "float")


def get_parameter(schema, index):
    return schema.inputs[min(index, len(schema.inputs) - 1)]


def load_node(schema, node, dtypes, names=()):
    """Load a node whose inputs have `dtypes`. Its required attributes have arbitrary values."""
    names = [dict(names).get(index, "input%d" % index) for index in range(len(dtypes))]
    values = {"INT": 1, "INTS": [1], "FLOAT": 1.0, "FLOATS": [1.0], "STRING": "", "STRINGS": [""]}
    attributes = {
        name: values[entry.type.name] for name, entry in schema.attributes.items() if entry.required
    }
    outputs = ["output%d" % index for index in range(max(schema.min_output, 1))]
    definition = onnx.helper.make_node(schema.name, names, outputs, node, domain=schema.domain, **attributes)
    create_session(definition, list(map(declare_input, names, dtypes)), schema.since_version)


@rebuilds_error(
    r"Type 'tensor\({dtype:word}\)' of input parameter \({name:name}\) of operator \({op_type:word}\) "
    r"in node \((?P<node>[^()\s]{0,300})\) is invalid"
)
def load_input_dtype(dtype, name, op_type, node):
    # The message omits the opset. A late one accepts the most types, so it does not decide the error.
    schema = find_schema(op_type, onnx.defs.onnx_opset_version() - 1)
    for index in range(len(schema.inputs)):
        if dtype not in list_dtypes(schema, index):
            dtypes = [list_dtypes(schema, other)[0] for other in range(max(schema.min_input, index + 1))]
            dtypes[index] = dtype
            load_node(schema, node, dtypes, {index: name})


@rebuilds_error(
    r"of Optype \({op_type:word}\) bound to different types \(tensor\({left:word}\) and tensor\({right:word}\) "
    r"in node \((?P<node>[^()\s]{0,300})\)"
)
def load_input_dtypes(op_type, left, right, node):
    load_node(find_schema(op_type, 13), node, ["bool"] * (op_type == "Where") + [left, right])
