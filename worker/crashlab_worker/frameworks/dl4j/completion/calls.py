"""Runs the network, configuration or SameDiff graph that a script builds and never runs."""

import re

from tree_sitter import Node

from crashlab.languages.edits import apply_edits
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.frameworks.dl4j.completion.data import DataStubs
from crashlab_worker.frameworks.dl4j.completion.layouts import is_layer_expression
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.syntax import (
    find_ancestor,
    find_nodes,
    get_declared_type,
    insert_after,
    insert_before,
    list_statements,
)

# For each type, the expression that converts it to a network. Types that need less conversion come first.
_NETWORK_EXPRESSIONS = {
    "MultiLayerNetwork": "{}",
    "ComputationGraph": "{}",
    "MultiLayerConfiguration": "new MultiLayerNetwork({})",
    "ComputationGraphConfiguration": "new ComputationGraph({})",
    "ListBuilder": "new MultiLayerNetwork({}{input_type}.build())",
    "GraphBuilder": "new ComputationGraph(StubNetworks.buildConnectedGraph({}{input_types}))",
    "Layer": "StubNetworks.createNetworkWithLayer({}, {example_shape})",
}
_LAYER_CLASS = "org.deeplearning4j.nn.conf.layers.Layer"
_TRAINING_CALL = re.compile(r"\.(?:fit|computeGradientAndScore|pretrain)\(|StubNetworks\.run")
_INFERENCE_CALL = re.compile(r"\.(?:output\w*|feedForward|evaluate\w*|predict|rnnTimeStep|eval|exec\w*)\(")


def format_network_call(type_name: str, expression: str, factory: StubFactory, data: DataStubs) -> str | None:
    """Return a statement that runs `expression` on stub data, or None if `type_name` is not a kind of network."""
    template = _NETWORK_EXPRESSIONS.get(type_name.rpartition(".")[2])
    if template is None:
        return None
    missing_calls = factory.draft.missing_calls
    is_inference = "calls output()" in missing_calls and "calls fit()" not in missing_calls
    method, call_name = ("runInference", "output()") if is_inference else ("runTraining", "fit()")
    features = data.format_features(call_name)
    evidence = features.evidence or "the code builds a network and never runs it"
    factory.record_stub(call_name, f"called with {features.description}", evidence, "value")
    example_shape = data.format_example_shape(call_name)
    input_type = f"StubNetworks.getInputType({example_shape})"
    needs_input_type = data.layout and not data.layout.has_input_size
    network = template.format(
        expression,
        example_shape=example_shape,
        input_type=f".setInputType({input_type})" if needs_input_type else "",
        input_types=f".setInputTypes({input_type})" if needs_input_type else "",
    )
    return f"StubNetworks.{method}({network}, {features.expression}); // {ADDED_CALL_COMMENT}"


def add_calls(code: str, factory: StubFactory, data: DataStubs) -> str:
    """Return `code` with a call that runs its last network or graph, unless it already makes the reported call."""
    needs_training = "calls fit()" in factory.draft.missing_calls
    if _TRAINING_CALL.search(code) or (_INFERENCE_CALL.search(code) and not needs_training):
        return code
    code = _name_configuration(code)
    variables = list(find_nodes(require_java_tree(code), "variable_declarator"))[::-1]
    for type_name in (*_NETWORK_EXPRESSIONS, "SDVariable"):
        for variable in variables:
            last_statement = _find_last_statement(variable)
            if _get_variable_type(variable) != type_name or not last_statement:
                continue
            name = get_declared_name(variable)
            call = format_network_call(type_name, name, factory, data)
            if call is None:
                factory.record_stub(f"{name}.eval()", "called", "the code builds a graph and never runs it")
            call = call or f"{name}.eval(); // {ADDED_CALL_COMMENT}"
            return apply_edits(code, [insert_after(code, last_statement, call)])
    return code


def _get_variable_type(variable: Node) -> str:
    value = variable.child_by_field_name("value")
    return "Layer" if value and is_layer_expression(value) else get_declared_type(variable).rpartition(".")[2]


def _find_last_statement(variable: Node) -> Node | None:
    """Return the statement after which `variable` is complete: the last of its block or, for a field, of its setter."""
    block = variable.parent and variable.parent.parent
    if block and block.type == "class_body":
        assignments = (
            node
            for node in find_nodes(block, "assignment_expression")
            if get_node_text(node.named_children[0]).removeprefix("this.") == get_declared_name(variable)
        )
        block = next((find_ancestor(node, "block", "constructor_body") for node in assignments), None)
    statements = [node for node in list_statements(block) if node.type != "return_statement"]
    return statements[-1] if statements else None


def _name_configuration(code: str) -> str:
    """Assign a configuration or a layer that is built in an expression statement to a variable."""
    for statement in find_nodes(require_java_tree(code), "expression_statement"):
        text = "".join(get_node_text(statement).split())
        if text.startswith("newNeuralNetConfiguration.Builder(") and text.endswith(".build();"):
            type_name = (
                "ComputationGraphConfiguration" if ".graphBuilder(" in text else "MultiLayerConfiguration"
            )
            return apply_edits(code, [insert_before(code, statement, f"{type_name} builtConfiguration =")])
        if is_layer_expression(statement.named_children[0]):
            return apply_edits(code, [insert_before(code, statement, f"{_LAYER_CLASS} builtLayer =")])
    return code
