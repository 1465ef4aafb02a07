"""`DataStubs`: chooses the shapes of stub arrays, and formats arrays, data sets, iterators and networks."""

import math
import re
from functools import cached_property

from tree_sitter import Node

from crashlab.domain.facts import ShapeFact
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.frameworks.dl4j.completion.data_repairs import (
    FEATURES,
    INNER_LAYER,
    LABELS,
    DataHints,
    SyntheticData,
)
from crashlab_worker.frameworks.dl4j.completion.layouts import (
    DataLayout,
    Shape,
    read_array_shape,
    read_layout,
)
from crashlab_worker.frameworks.dl4j.completion.stub_types import NETWORK_DATA_CALLS
from crashlab_worker.runtimes.jvm.completion.factory import FLOAT_BYTES, StubFactory, Value
from crashlab_worker.runtimes.jvm.completion.stated_values import find_integer_list
from crashlab_worker.runtimes.jvm.completion.syntax import find_ancestor, find_nodes, list_arguments
from crashlab_worker.runtimes.jvm.completion.usage import Usage, format_callee

_DTYPE_NAMES = {
    "float16": "HALF",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "int32": "INT",
    "int64": "LONG",
    "bool": "BOOL",
}
_FEATURE_CONTEXT = rf"(?:{NETWORK_DATA_CALLS}|(?:Multi)?DataSet):0/\d"
_LABEL_CONTEXT = r"(?:fit|(?:Multi)?DataSet):1/\d|setLabels:0/1|eval:0/2"
# After any other name, a list of integers is more likely the array's shape than its elements.
_INDEX_NAME = re.compile(r"(?i)ind(?:ices|exes)|idx|ids$|pad|axes|perm")
_BATCH_COUNT = 3
# A large data set has few batches and wide rows, so that the activations are small relative to it.
_SCALED_BATCH_COUNT = 4
_SCALED_WIDTH_FACTOR = 512
# The example shape of a stub network whose layer types the report's stack or text names.
_LAYER_PATTERNS = {r"LSTM|\.recurrent\.": 2, r"ConvolutionLayer|SubsamplingLayer|conv2d": 3}


class DataStubs:
    def __init__(self, factory: StubFactory) -> None:
        self._factory, self._facts, self._plan = factory, factory.facts, factory.plan
        self.hints: DataHints = factory.plan.hints or DataHints()
        self.size, self.extent = factory.size, factory.extent
        # The key of the shape of each stub, by the stub's name.
        self.keys: dict[str, set[str]] = {}
        self._invented_shapes: dict[str, Shape] = {}
        self._unnamed_facts: dict[str, ShapeFact] = {}
        self._has_stub_network = False
        self._stated_features: Shape | None = None
        self._invented_dtype: str | None = None

    @cached_property
    def layout(self) -> DataLayout | None:
        return read_layout(self._factory.root, self._factory.evaluate_integer, self.size, self.extent)

    @property
    def invented(self) -> SyntheticData:
        return SyntheticData(self._invented_shapes, self._invented_dtype, self._has_stub_network)

    def create_array(self, name: str, usage: Usage) -> Value:
        if _INDEX_NAME.search(name) and (stated := find_integer_list(self._facts.text, [name])):
            values = ", ".join(f"{value}.0" for value in stated.values)
            array = f"Nd4j.create(new double[] {{{values}}}, new int[] {{{_join_dimensions(stated.shape)}}})"
            return Value(f'StubData.castArray({array}, "INT")', stated.evidence, str(list(stated.values)))
        names = " ".join([name, *usage.aliases]).lower()
        has_network = self.layout or re.search(r"\.(?:fit|output)\(", self._factory.draft.code)
        if usage.has_context(_LABEL_CONTEXT) and "mask" not in names:
            key = LABELS
        elif has_network and "mask" in names:
            features, _ = self.select_shape(name, FEATURES)
            return Value(f"Nd4j.ones({features[0]}, {features[-1] if len(features) > 2 else 1})")
        elif usage.has_context(_FEATURE_CONTEXT) or (has_network and re.search("feature|input", names)):
            key = FEATURES
        else:
            key = LABELS if has_network and "label" in names else name
        fact = next(
            filter(None, map(self._facts.find_shape, [name.removesuffix("()"), *usage.aliases])), None
        )
        shape, evidence = self.select_shape(name, key, fact)
        expression = self._format_array(name, key, shape, fact)
        return Value(expression, evidence, f"a random array of shape {list(shape)}")

    def create_data_set(self, name: str) -> Value:
        (features, evidence), (labels, _) = self.select_shape(name, FEATURES), self.select_shape(name, LABELS)
        arrays = f"{self._format_array(name, FEATURES, features)}, {self._format_array(name, LABELS, labels)}"
        description = f"random features {list(features)} and labels {list(labels)}"
        return Value(f"StubData.createDataSet({arrays})", evidence, description)

    def create_multi_data_set(self, name: str) -> Value:
        """Return a batch with an array for each input and each output of the reporter's graph."""
        features, first_labels = self.format_features(name), self.select_shape(name, LABELS)[0]
        other_labels = (
            [(first_labels[0], *shape) for shape in self.layout.other_labels] if self.layout else []
        )
        labels = ", ".join(self._format_array(name, LABELS, shape) for shape in (first_labels, *other_labels))
        call = f"StubData.createMultiDataSet(new INDArray[] {{{features.expression}}}, {labels})"
        return Value(call, features.evidence, f"{features.description} and labels {list(first_labels)}")

    def create_multi_iterator(self, name: str) -> Value:
        batch = self.create_multi_data_set(name)
        call = f"StubData.createMultiIterator({_BATCH_COUNT}, {batch.expression})"
        return Value(call, batch.evidence, f"{_BATCH_COUNT} batches of {batch.description}")

    def create_iterator(self, name: str) -> Value:
        data_set = self.create_data_set(name)
        if not self._plan.scale.data_bytes:
            call = f"StubData.createIterator({_BATCH_COUNT}, {data_set.expression})"
            return Value(call, data_set.evidence, f"{_BATCH_COUNT} batches of {data_set.description}")
        features, labels = self.select_shape(name, FEATURES)[0], self.select_shape(name, LABELS)[0]
        batch_bytes = self._plan.scale.data_bytes // _SCALED_BATCH_COUNT
        batch_size = max(1, batch_bytes // (FLOAT_BYTES * math.prod(features[1:])))
        features, labels = (batch_size, *features[1:]), (batch_size, *labels[1:])
        call = (
            f"StubData.createLargeIterator({_SCALED_BATCH_COUNT}, StubData.createLabels({_join_dimensions(labels)}), "
            f"{_join_dimensions(features)})"
        )
        description = (
            f"{_SCALED_BATCH_COUNT} batches of features {list(features)}, each allocated when it is read"
        )
        return Value(call, self._plan.scale.evidence, description)

    def format_network_arguments(self, name: str) -> tuple[str, str]:
        """Return the arguments of a `StubNetworks` method, and a description of the network."""
        self._has_stub_network = True
        features, labels = self.select_shape(name, FEATURES)[0], self.select_shape(name, LABELS)[0]
        kind = {3: "recurrent", 4: "convolutional"}.get(len(features), "dense")
        # Features of rank 1 are a single example.
        example = features[1:] or features
        description = f"a small {kind} network for inputs {list(example)} and {labels[1]} classes"
        return f"{labels[1]}, {_join_dimensions(example)}", description

    def format_example_shape(self, name: str) -> str:
        """Return the dimensions of the features without the batch dimension, as Java arguments."""
        return _join_dimensions(self.select_shape(name, FEATURES)[0][1:])

    def format_features(self, name: str) -> Value:
        """Return the arrays for every input of the reporter's network."""
        features, evidence = self.select_shape(name, FEATURES)
        other_shapes = [(features[0], *shape) for shape in self.layout.inputs[1:]] if self.layout else []
        arrays = [self._format_array(name, FEATURES, features)]
        arrays += [self._format_array(name, name, shape) for shape in other_shapes]
        return Value(", ".join(arrays), evidence, f"random features of shape {list(features)}")

    def select_shape(self, name: str, key: str, fact: ShapeFact | None = None) -> tuple[Shape, str]:
        """Return the shape for `key` in the stub `name`, and the evidence if the report states it."""
        self.keys.setdefault(name, set()).add(key)
        fact = fact or (None if key in self.hints.shapes else self._find_unnamed_fact(key))
        if fact:
            shape = tuple(self.size if length is None else length for length in fact.dimensions)
            if key == FEATURES and fact.source != "error" and self._lacks_batch_dimension(shape):
                shape = (self._select_batch_size(), *shape)
            if key == FEATURES:
                self._stated_features = shape
            if not self._has_stub_network or key not in (FEATURES, LABELS):
                return shape, f'the report has "{fact.evidence}"'
        else:
            shape = self.hints.shapes.get(key) or self._invent_shape(name, key)
        self._invented_shapes[key] = shape
        return shape, ""

    def _invent_shape(self, name: str, key: str) -> Shape:
        if key == LABELS:
            if not self.layout and (shape := self._read_network_operand(1)):
                return shape
            features = self._stated_features or self.select_shape(name, FEATURES)[0]
            fact = self._facts.find_scalar("num_classes")
            class_count = fact.value if fact and isinstance(fact.value, int) else self.size
            classes = (
                self.layout.labels if self.layout else (class_count, *features[2:] * (len(features) == 3))
            )
            positions = (
                features[2:] if len(classes) == len(features) - 1 and len(classes) > 1 else classes[1:]
            )
            return features[0], classes[0], *positions
        data_bytes = self._plan.scale.data_bytes
        if key != FEATURES:
            size = math.isqrt(data_bytes // FLOAT_BYTES) or self.size
            return self._match_operand(name, size) or self._read_common_shape() or (size, size)
        if shape := self._read_network_operand(0):
            return shape
        if self.layout:
            example = self.layout.inputs[0]
        else:
            rank = next(
                (rank for pattern, rank in _LAYER_PATTERNS.items() if re.search(pattern, self._facts.text)), 1
            )
            example = (
                self.size * (_SCALED_WIDTH_FACTOR if data_bytes and rank == 1 else 1),
                *(self.extent,) * (rank - 1),
            )
        return self._select_batch_size(), *example

    def _read_shape(self, node: Node | None) -> Shape | None:
        """Return the shape that the code gives the array `node`, or that the report states for it."""
        if node is None:
            return None
        if shape := read_array_shape(node, self._factory.variables, self._factory.evaluate_integer):
            return shape
        fact = self._facts.find_shape(name := get_node_text(node)) or self._unnamed_facts.get(name)
        return tuple(length or self.size for length in fact.dimensions) if fact else None

    def _read_network_operand(self, index: int) -> Shape | None:
        """Return the shape of the reporter's own features (`index` 0) or labels (1), if it is constant."""
        calls = find_nodes(self._factory.root, "method_invocation", "object_creation_expression")
        data_calls = (
            call for call in calls if re.fullmatch(f"{NETWORK_DATA_CALLS}|DataSet", format_callee(call))
        )
        operands = (node for call in data_calls for node in list_arguments(call)[index : index + 1])
        return next(filter(None, map(self._read_shape, operands)), None)

    def _read_common_shape(self) -> Shape | None:
        """Return the shape that all of the reporter's arrays have, which is valid in elementwise operations."""
        if self._plan.scale.data_bytes or re.search("mmul|matmul|gemm", self._factory.draft.code):
            return None
        shapes = set(map(self._read_shape, find_nodes(self._factory.root, "method_invocation"))) - {None}
        return shapes.pop() if len(shapes) == 1 else None

    def _match_operand(self, name: str, size: int) -> Shape | None:
        """Return a shape that is compatible with the reporter's array in a binary operation.

        Old releases do not validate shapes, so a mismatch could crash in the reporter's statement.
        """
        for node in self._factory.usages[name].nodes:
            call = find_ancestor(node, "method_invocation")
            receiver = call and call.child_by_field_name("object")
            if not call:
                continue
            operands = (
                list_arguments(call) if "." in format_callee(call) else [receiver, *list_arguments(call)]
            )
            if node not in operands or not (
                shape := next(filter(None, map(self._read_shape, operands)), None)
            ):
                continue
            method = get_declared_name(call)
            if re.fullmatch("mmuli?|gemm|matmul", method):
                return (size, shape[0]) if node == operands[0] else (shape[-1], size)
            if re.search("Row|Column", method):
                vector = (1, shape[-1]) if "Row" in method else (shape[0], 1)
                return (
                    tuple(size if length == 1 else length for length in vector)
                    if node == receiver
                    else vector
                )
            return shape
        return None

    def _select_batch_size(self) -> int:
        variables = self._factory.variables.items()
        values = (
            node.child_by_field_name("value")
            for name, node in variables
            if re.search(r"(?i)batch_?size", name)
        )
        sizes = (self._factory.evaluate_integer(value) for value in values if value)
        return next(filter(None, sizes), None) or int(self._factory.select_number("batchSize", Usage())[0])

    def _lacks_batch_dimension(self, shape: Shape) -> bool:
        if self.layout:
            return len(shape) == len(self.layout.inputs[0])
        return len(shape) == 1 or (len(shape) == 3 and shape[1] == shape[2])

    def _find_unnamed_fact(self, key: str) -> ShapeFact | None:
        """Return a stated shape with the role of `key`. Other arrays take the remaining ones in order."""
        if key in self._unnamed_facts or not self.hints.uses_unnamed_shapes:
            return self._unnamed_facts.get(key)
        roles = {FEATURES: ("input", None), LABELS: ("label",)}.get(key, ("input", None))
        for fact in self._facts.shapes:
            is_free = fact not in self._unnamed_facts.values() and fact.name not in self._factory.usages
            # A shape in an error may be that of any intermediate array.
            is_reliable = (
                fact.role or key != FEATURES or (fact.source != "error" and not self._has_stub_network)
            )
            if fact.source == "error" and key in (FEATURES, LABELS) and self._is_intermediate_shape(fact):
                continue
            if fact.role in roles and fact.source != "code" and is_free and is_reliable and fact.dimensions:
                self._unnamed_facts[key] = fact
                return fact
        return None

    def _is_intermediate_shape(self, fact: ShapeFact) -> bool:
        """Return whether the shape `fact`, which is in an error message, is that of a later layer's input."""
        if INNER_LAYER.search(self._facts.text):
            return True
        return bool(self.layout and fact.dimensions[1:2] and fact.dimensions[1] in self.layout.hidden_sizes)

    def _format_array(self, name: str, key: str, shape: Shape, fact: ShapeFact | None = None) -> str:
        if key == LABELS:
            return f"StubData.createLabels({_join_dimensions(shape)})"
        fact = fact or self._unnamed_facts.get(key)
        dtype_fact = self._facts.find_dtype(name) or next(
            (dtype for dtype in self._facts.dtypes if dtype.name not in self._factory.usages), None
        )
        stated_dtype = _DTYPE_NAMES.get((fact and fact.dtype) or (dtype_fact and dtype_fact.dtype) or "")
        dtype = self.hints.dtype or stated_dtype
        if not stated_dtype:
            self._invented_dtype = dtype or "FLOAT"
        bound = self.layout.index_bound if self.layout and key == FEATURES else None
        if bound or dtype in ("INT", "LONG", "BOOL"):
            expression = f"StubData.createIndices({bound or 2}, {_join_dimensions(shape)})"
        else:
            expression = f"StubData.createArray({_join_dimensions(shape)})"
        if fact and fact.value_range and not bound:
            low, high = fact.value_range
            expression = f"StubData.createArray({_join_dimensions(shape)}).muli({high - low}).addi({low})"
        return f'StubData.castArray({expression}, "{dtype}")' if dtype and dtype != "FLOAT" else expression


def _join_dimensions(shape: Shape) -> str:
    return ", ".join(map(str, shape))
