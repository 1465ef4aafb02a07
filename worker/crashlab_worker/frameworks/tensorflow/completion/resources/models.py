"""Stubs for the models, checkpoints and graphs that TensorFlow and Keras load."""

import ast
import re
from typing import NamedTuple

from crashlab.languages.python.imports import find_imported_modules
from crashlab_worker.frameworks.tensorflow.completion.toolkit import TOOLKIT
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.downloads import FILE_DESCRIPTION
from crashlab_worker.runtimes.python.completion.resources.model_inputs import choose_model_input
from crashlab_worker.runtimes.python.completion.resources.toolkit import FileStub, Replacement
from crashlab_worker.runtimes.python.completion.stubs.models import list_described_layers, list_models
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.value_rendering import MacroContext

_HIDDEN_WIDTHS = (8, 12)
_TENSOR_NAME = re.compile(r"(?:import/)?([\w./-]+):0")
_SAVES_CHECKPOINT = re.compile(
    r"(?i)\b\w*(?:saver|manager|ckpt|checkpoint)\.(?:save|write)\("
    r"|save_weights|ModelCheckpoint"
)


class _Network(NamedTuple):
    # The function of the script that creates it.
    factory_name: str
    description: str


def _choose_input_shape(context: ResourceContext, call: ast.Call | None, path: str) -> tuple[int, ...]:
    """Return the shape, without the batch, of what the script passes to the model that `call` loads."""
    inference_calls = context.list_calls(r".*\.(?:predict\w*|fit|evaluate|train_on_batch)")
    arguments = [
        other.args[0] for other in (*context.trace_result(call).calls, *inference_calls) if other.args
    ]
    arguments += [other.args[1] for other in context.list_calls(r".*\.set_tensor") if len(other.args) > 1]
    return choose_model_input(context, f"model {path}", next(iter(arguments), None)).shape[1:]


def _define_network(context: ResourceContext, call: ast.Call | None, path: str) -> _Network:
    """Add to the script a function that creates a Keras model, of an architecture that the report suggests."""
    # The stub for attention has a Lambda layer, which Keras refuses to load.
    models = [model for model in list_models(context.facts, "") if model.architecture != "attention"]
    architecture, shape = context.select_model(models).architecture, _choose_input_shape(context, call, path)
    # The file formats of the Keras packages are incompatible.
    modules = (
        {context.qualify_callee(call).partition(".")[0]} if call else find_imported_modules(context.code)
    )
    name = f"create_stub_network{len(context.changes.statements) or ''}"
    header, _, body = TOOLKIT.render_macro(
        "model_definition",
        name=name,
        architecture=architecture,
        shape=(1, *shape),
        is_integer=False,
        width=_HIDDEN_WIDTHS[context.plan.variant % 2],
        output_size=context.inference.sizes.resolve_dimension("classes"),
        layers=list_described_layers(context.facts),
        has_one_input=True,
        result="",
        stub=MacroContext(Usage(name), "cpu", set(modules), context.plan.variant, None, None),
    ).partition("\n")
    # The import is inside the function, since the script may set environment variables before importing Keras.
    module = next((module for module in ("tf_keras", "keras") if module in modules), "tensorflow")
    context.changes.statements.append(f"{header}\n    import {module}\n{body}\n")
    adjective = "the described" if architecture == "described" else f"a small {architecture}"
    return _Network(name, f"{adjective} network with random weights, for inputs of shape {shape}")


def build_keras_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    name, description = _define_network(context, call, path)
    return FileStub(f"write_stub_keras_model, {name}", f"a Keras model of {description}", is_deferred=True)


def build_saved_model_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    name, description = _define_network(context, call, path)
    arguments = f"write_stub_saved_model, {name}, {bool(context.trace_result(call).calls)}"
    return FileStub(arguments, f"a SavedModel of {description}", is_deferred=True)


def build_tflite_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    shape = _choose_input_shape(context, call, path)
    return FileStub(
        f"write_stub_tflite_model, {shape}, {context.inference.sizes.resolve_dimension('classes')}",
        f"a TFLite model of one dense layer with random weights, for inputs of shape {shape}",
        is_deferred=True,
    )


def _build_variables_stub(writer: str, call: ast.Call | None) -> FileStub | None:
    if not (call and isinstance(call.func, ast.Attribute)):
        return None
    owner = ast.unparse(call.func.value)
    return FileStub(f"{writer}, {owner}", f"the initial random weights of {owner}", is_deferred=True)


def build_weights_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub | None:
    return _build_variables_stub("write_stub_weights", call)


def build_checkpoint_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub | None:
    is_checkpoint = call is not None and len(call.args) == 1 and "Checkpoint(" in context.code
    return _build_variables_stub("write_stub_object_checkpoint", call) if is_checkpoint else None


def build_frozen_graph_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    """Return a graph with the tensors that the script names. Those that it feeds are the inputs."""
    feed_keys = [
        ast.unparse(context.index.resolve_object(key))
        for node in context.index.nodes
        if isinstance(node, ast.Dict)
        for key in node.keys
        if key
    ]
    input_names = sorted(set(_TENSOR_NAME.findall(" ".join(feed_keys))))
    output_names = sorted(set(_TENSOR_NAME.findall(context.code)) - set(input_names))
    return FileStub(
        f"write_stub_frozen_graph, {input_names!r}, {output_names!r}",
        "a frozen graph whose outputs are the mean of each example",
        is_deferred=True,
    )


def replace_model_config(context: ResourceContext, call: ast.Call) -> Replacement | None:
    if re.search(r"to_(?:json|yaml)\(|\"class_name\"", context.code) or any(
        name.endswith((".json", ".yaml")) for name in context.submission.files
    ):
        return None
    name, description = _define_network(context, call, "config")
    return Replacement(f"{name}()", description, "the model's config is not attached")


def replace_hub_module(context: ResourceContext, call: ast.Call) -> Replacement:
    return Replacement("create_stub_hub_layer()", "a layer that returns 16 features for each example")


def replace_latest_checkpoint(context: ResourceContext, call: ast.Call) -> Replacement | None:
    """Replace the lookup with a path. The call that restores it then creates that checkpoint."""
    if _SAVES_CHECKPOINT.search(context.code):
        return None
    return Replacement(repr("checkpoint-1"), FILE_DESCRIPTION, "no checkpoint is attached")


def replace_session_restore(context: ResourceContext, call: ast.Call) -> Replacement | None:
    """Replace `saver.restore(session, path)`."""
    session = find_argument(call, "sess", 0)
    is_saver = session and find_argument(call, "save_path", 1) and "Saver(" in context.code
    if not (session and is_saver) or _SAVES_CHECKPOINT.search(context.code):
        return None
    source = f"initialize_stub_variables({ast.unparse(session)})"
    return Replacement(source, "the initial random values of the variables", "no checkpoint is attached")
