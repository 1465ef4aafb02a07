"""Generates the source code that defines a stub, and the `Stub` entries that describe it."""

import ast
import re
from dataclasses import dataclass

from crashlab.languages.python.imports import find_imported_modules
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.inference import ValueInference
from crashlab_worker.runtimes.python.completion.stubs.model_inputs import find_model_input
from crashlab_worker.runtimes.python.completion.stubs.models import list_described_layers
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.tensors import convert_shape, list_input_facts
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import (
    Composite,
    Constant,
    Instance,
    Model,
    Size,
    Tensor,
    Value,
)

_BATCH_COUNT = 3
_HIDDEN_WIDTHS = (8, 12)
_FLOAT_RANGES = ((0.0, 1.0), (0.25, 0.75))
_DIVISOR_RANGES = ((1, 4), (4, 9))
_MAX_DEPTH = 6
_MAX_INPUT_SHAPE_COUNT = 8
_ANY_ARGUMENTS = "*args, **kwargs"


@dataclass(frozen=True)
class MacroContext:
    """The argument of the macro that creates an `Instance`."""

    usage: Usage
    device: str
    imported_modules: set[str]
    variant: int
    # The variable that holds the model, if one is defined before the stub.
    model_name: str | None
    # The expression that the script first passes the stub to, or its method.
    receiver: str | None
    # The shapes that the report gives for inputs.
    input_shapes: tuple[tuple[int, ...], ...] = ()


class ValueRenderer:
    def __init__(self, inference: ValueInference, device: str) -> None:
        self._inference, self._toolkit, self._plan = inference, inference.toolkit, inference.plan
        self._device = device
        self._imported_modules = find_imported_modules(inference.index.code)
        self._definitions: list[str] = []
        self._model_count = 0
        self._model_name: str | None = None
        self.values: dict[Usage, Value] = {}
        self.stubs: dict[Usage, Stub] = {}

    def render_definition(self, target: str, usage: Usage, model_name: str | None) -> list[str]:
        """Return the lines that assign the value of `usage` to `target`."""
        self._definitions, self._model_name = [], model_name
        statements = self._render_assignments(target, usage, 0)
        return "\n".join([*self._definitions, *statements]).split("\n")

    def _render_assignments(self, target: str, usage: Usage, depth: int) -> list[str]:
        value = self._inference.get_value(usage)
        if value == Composite("namespace") and depth < _MAX_DEPTH:
            self.values[usage] = value
            statements = [f"{target} = types.SimpleNamespace()"]
            members = list(usage.attributes)
        else:
            statements = [f"{target} = {self._render_value(usage, depth)}"]
            members = [name for path, name in self._plan.extra_members if path == usage.path]
            members = members if isinstance(value, Model | Instance) else []
        for name in members:
            statements += self._render_assignments(
                f"{target}.{name}", usage.ensure_attribute(name), depth + 1
            )
        return statements

    def _render_value(self, usage: Usage, depth: int, is_sample: bool = False) -> str:
        """Return an expression. `is_sample` omits the batch dimension of its tensors."""
        if depth > _MAX_DEPTH:
            return "None"
        value = self.values[usage] = self._inference.get_value(usage)
        match value:
            case Composite():
                return self._render_composite(usage, value, depth + 1, is_sample)
            case Tensor():
                source = self._render_tensor(usage, value, is_sample)
            case Size():
                source = str(self._inference.sizes.resolve_dimension(value.name))
            case Constant():
                source = value.get_source(self._plan.variant)
            case Model():
                return self._render_model(usage, value)
            case Instance():
                source = self._render_instance(usage, value)
        self._record_stub(usage, source, value)
        return source

    def _record_stub(self, usage: Usage, description: str, value: Value) -> None:
        owner = usage.path.partition("[")[0]
        name = f"{usage.names[0]} (from {owner})" if "[*]" in usage.path and usage.names else usage.path
        self.stubs[usage] = Stub(
            name, description, value.evidence, owner_name=owner if "[*]" in usage.path else None
        )

    def _render_tensor(self, usage: Usage, tensor: Tensor, is_sample: bool) -> str:
        shape = tensor.shape[1:] if is_sample and tensor.shape[:1] == ("batch",) else tensor.shape
        is_varied = self._plan.variant % 2
        low, high = _FLOAT_RANGES[is_varied]
        if tensor.value_range:
            low, high = tensor.value_range[0], tensor.value_range[1] + tensor.is_integer
        elif tensor.is_integer and "divisor" in usage.contexts:
            low, high = _DIVISOR_RANGES[is_varied]
        elif tensor.is_integer:
            # Zero is a valid index, but it may also be a divisor or a length, so one variant excludes it.
            low = min(is_varied, tensor.bound - 1)
            high = tensor.bound
        is_moved = bool({"to", "cuda"} & usage.attributes.keys()) or is_sample or "[*]" in usage.path
        return self._toolkit.render_macro(
            tensor.factory,
            shape=self._inference.sizes.resolve_shape(shape),
            tensor=tensor,
            low=int(low) if tensor.is_integer else low,
            high=int(high) if tensor.is_integer else high,
            device="cpu" if is_moved else self._device,
            imported_modules=self._imported_modules,
        )

    def _render_instance(self, usage: Usage, instance: Instance) -> str:
        if instance.macro == "shape":
            return repr(self._inference.sizes.resolve_shape(self._inference.infer_shape_value(usage)))
        callees = (consumer.call.func for consumer in usage.consumers)
        receiver = next(
            (ast.unparse(node.value) for node in callees if isinstance(node, ast.Attribute)), None
        )
        shapes = map(convert_shape, list_input_facts(self._inference.facts)[:_MAX_INPUT_SHAPE_COUNT])
        context = MacroContext(
            usage,
            self._device,
            self._imported_modules,
            self._plan.variant,
            self._model_name,
            receiver,
            tuple(map(self._inference.sizes.resolve_shape, shapes)),
        )
        definition = self._toolkit.render_macro(f"{instance.macro}_definition", stub=context)
        self._definitions += [definition] if definition and definition not in self._definitions else []
        return self._toolkit.render_macro(instance.macro, stub=context)

    def _render_model(self, usage: Usage, model: Model) -> str:
        self._model_count += 1
        name = f"StubModel{self._model_count if self._model_count > 1 else ''}"
        model_input = find_model_input(usage, model, self._inference)
        shape = self._inference.sizes.resolve_shape(model_input.shape) if model_input else None
        definition = self._toolkit.render_macro(
            "model_definition",
            name=name,
            architecture=model.architecture,
            shape=shape,
            is_integer=bool(model_input and model_input.is_integer),
            width=_HIDDEN_WIDTHS[self._plan.variant % len(_HIDDEN_WIDTHS)],
            output_size=self._inference.sizes.resolve_dimension(model.output_size),
            layers=list_described_layers(self._inference.facts),
            has_one_input=all(len(call.args) == 1 and not call.keywords for call in usage.calls),
            result=_format_model_result(usage.result),
            stub=MacroContext(usage, self._device, self._imported_modules, self._plan.variant, None, None),
        )
        self._definitions.append(definition)
        input_clause = f" for inputs of shape {shape}" if shape else ""
        adjective = "the described" if model.architecture == "described" else f"a small {model.architecture}"
        self._record_stub(usage, f"{adjective} network with random weights{input_clause}", model)
        return f"{name}()"

    def _render_composite(self, usage: Usage, composite: Composite, depth: int, is_sample: bool) -> str:
        def render_member(member: Usage) -> str:
            return self._render_value(member, depth, is_sample)

        match composite.kind:
            case "namespace":
                members = (f"{name}={render_member(member)}" for name, member in usage.attributes.items())
                return f"types.SimpleNamespace({', '.join(members)})"
            case "mapping":
                items = (f"{key!r}: {render_member(member)}" for key, member in usage.items.items())
                return f"{{{', '.join(items)}}}"
            case "tuple":
                last_index = max((key for key in usage.items if isinstance(key, int)), default=0)
                length = composite.length or usage.unpack_count or min(last_index + 1, 64)
                members = (render_member(_ensure_data(usage.ensure_item(key))) for key in range(length))
                return f"({', '.join(members)}{',' * (length == 1)})"
            case "function":
                if not usage.result or _is_unused(usage.result):
                    self._record_stub(usage, "a function that does nothing", composite)
                    return f"lambda {_ANY_ARGUMENTS}: None"
                return f"lambda {_ANY_ARGUMENTS}: {render_member(usage.result)}"
        return self._render_iterable(usage, composite, depth)

    def _render_iterable(self, usage: Usage, composite: Composite, depth: int) -> str:
        callees = {get_callee_name(consumer.call) for consumer in usage.consumers}
        is_batched_later = composite.kind == "dataset" and (
            "DataLoader" in callees or "batch" in usage.attributes or "padded_batch" in usage.attributes
        )
        element = self._prepare_element(usage)
        count = self._inference.sizes.resolve_dimension("batch") * _BATCH_COUNT
        workers = self._inference.facts.worker_count
        source = self._toolkit.render_macro(
            composite.kind,
            element=self._render_value(element, depth, is_sample=is_batched_later),
            count=count if is_batched_later else _BATCH_COUNT,
            worker_count=workers.value if workers else 0,
        )
        # Repeating the samples fills the script's own batches without taking more memory.
        repeat_count = self._find_loader_batch_size(usage) * _BATCH_COUNT // count
        return (
            f"{source} * {repeat_count}"
            if is_batched_later and repeat_count > 1 and source[-1:] == "]"
            else source
        )

    def _find_loader_batch_size(self, usage: Usage) -> int:
        """Return the batch size of the loader that reads the dataset `usage`, or 0 if it is unknown."""
        for consumer in usage.consumers:
            argument = find_argument(consumer.call, "batch_size", 1)
            if get_callee_name(consumer.call) == "DataLoader" and argument:
                return sum(
                    self._inference.sizes.resolve_shape(self._inference.evaluate_shape(argument) or ())
                )
        return 0

    def _prepare_element(self, usage: Usage) -> Usage:
        """Return the usage of an element. Where only the framework iterates, derive it from the consumers."""
        element = usage.ensure_element()
        if not element.nodes and not element.items and not element.consumers:
            element.consumers = list(usage.consumers)
            if any(re.match(r"fit|evaluate", get_callee_name(consumer.call)) for consumer in usage.consumers):
                element.unpack_count = 2
                for position, name in enumerate(("inputs", "labels")):
                    item = element.ensure_item(position)
                    item.names.append(name)
                    item.consumers = [
                        other._replace(position=position, keyword=None) for other in usage.consumers
                    ]
        if usage.has_name(naming.TEXTS):
            element.names.append("text")
        return _ensure_data(element)


def _ensure_data(usage: Usage) -> Usage:
    """Name `usage` so that it is a tensor unless the script uses it otherwise."""
    if "data" not in usage.names and not usage.has_name(naming.TEXT):
        usage.names.append("data")
    return usage


def _is_unused(result: Usage) -> bool:
    return not (result.names or result.consumers or result.contexts or len(list(result.walk_usages())) > 1)


def _format_model_result(result: Usage | None) -> str:
    """Return an expression that wraps the tensor `outputs` in the structure that the caller reads."""

    def format_member(name: object) -> str:
        return "outputs.mean()" if "loss" in str(name) else "outputs"

    if result is None:
        return "outputs"
    if result.unpack_count:
        return f"({'outputs, ' * result.unpack_count})"
    if keys := [key for key in result.items if isinstance(key, str)]:
        return f"{{{', '.join(f'{key!r}: {format_member(key)}' for key in keys)}}}"
    if result.has_attribute(re.compile(r"logits|loss|\w*hidden_states?|pooler_output")):
        return f"types.SimpleNamespace({', '.join(f'{name}={format_member(name)}' for name in result.attributes)})"
    return "outputs"
