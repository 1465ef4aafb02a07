"""The `StubFactory` for DL4J."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.frameworks.dl4j.completion import calls, files
from crashlab_worker.frameworks.dl4j.completion.data import DataStubs
from crashlab_worker.frameworks.dl4j.completion.data_repairs import (
    DataHints,
    fit_network_to_parameters,
    list_repairs,
)
from crashlab_worker.frameworks.dl4j.completion.stub_types import DL4J_TYPES, FIXED_VALUES, JDK_TYPE_CONTEXTS
from crashlab_worker.frameworks.dl4j.scripts.conventions import SCRIPT_CONVENTIONS
from crashlab_worker.runtimes.completion import Failure, Stub, StubKind
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory, Value
from crashlab_worker.runtimes.jvm.completion.numbers import select_variant
from crashlab_worker.runtimes.jvm.completion.plan import Plan
from crashlab_worker.runtimes.jvm.completion.stub_types import JDK_TYPES
from crashlab_worker.runtimes.jvm.completion.syntax import find_nodes, get_declared_type, list_arguments
from crashlab_worker.runtimes.jvm.completion.usage import Usage

_NETWORK_METHODS = {
    "MultiLayerNetwork": "createNetwork",
    "Model": "createNetwork",
    "ComputationGraph": "createGraph",
    "MultiLayerConfiguration": "createConfiguration",
    "ComputationGraphConfiguration": "createGraphConfiguration",
}
# Variable names and usage contexts that indicate a number or an array, even in a statement that builds a graph.
_NUMBER_NAME = re.compile(r"(?i:size|count|length|dims?|dimension|axis|rate|index)$|^n(?:um|[A-Z])|^[ijkmn]$")
_NON_GRAPH_CONTEXT = r"(?:[A-Z][\w.]*|var|constant|placeHolder):\d+/\d+|arithmetic|index"
# The types whose stubs contain no generated data.
_STATELESS_TYPES = frozenset({"Nd4jBackend", "SameDiff", "Evaluation"})
# A workspace overallocates by 30%. This factor makes the data exceed the configured size but not the allocated
# size.
_WORKSPACE_OVERFLOW_FACTOR = 1.2


class Dl4jStubFactory(StubFactory):
    stub_types = (
        *DL4J_TYPES,
        *(
            replace(jdk_type, contexts=f"{jdk_type.contexts}|{JDK_TYPE_CONTEXTS.get(jdk_type.name, '(?!)')}")
            for jdk_type in JDK_TYPES
        ),
    )
    support_files = (*sorted(Path(__file__).with_name("support").glob("*.java")), *StubFactory.support_files)
    package_prefixes = SCRIPT_CONVENTIONS.package_prefixes
    monitoring_types = r"\w*(?:UIServer|StatsStorage\w*|StatsListener)|(?:Histogram|Flow)IterationListener"

    def __init__(self, draft: CaseDraft, facts: ReportFacts, plan: Plan) -> None:
        super().__init__(draft, facts, plan)
        self._data = DataStubs(self)

    def list_types(self, name: str, usage: Usage | None = None) -> list[str]:
        usage = usage or self.usages[name]
        type_names = super().list_types(name, usage)
        fact = self.facts.find_shape(name)
        if (
            fact
            and len(fact.dimensions) > 1
            and type_names[:1] in (["int"], ["int[]"])
            and not usage.required_type
        ):
            type_names = type_names if _NUMBER_NAME.search(name) else ["INDArray", *type_names]
        layout = self._data.layout if type_names[:1] in (["DataSetIterator"], ["DataSet"]) else None
        if layout and (layout.inputs[1:] or layout.other_labels) and not usage.required_type:
            # A graph with several inputs or outputs accepts only these types.
            return [f"Multi{type_names[0]}", *type_names]
        graphs = self._list_graph_names()
        if (
            graphs
            and not usage.required_type
            and name not in graphs
            and self._is_graph_operand(usage, graphs)
        ):
            is_untyped = type_names == ["int"] and not _NUMBER_NAME.search(name)
            if (type_names[:1] == ["INDArray"] or is_untyped) and not usage.has_context(_NON_GRAPH_CONTEXT):
                return ["SDVariable", *type_names]
        return type_names

    def create_value(self, name: str, type_name: str, usage: Usage) -> Value | None:
        data = self._data
        if type_name in FIXED_VALUES:
            kind: StubKind = "edit" if type_name in _STATELESS_TYPES else "value"
            return Value(select_variant(FIXED_VALUES[type_name], self.plan.variant), kind=kind)
        if type_name in _NETWORK_METHODS:
            arguments, description = data.format_network_arguments(name)
            return Value(f"StubNetworks.{_NETWORK_METHODS[type_name]}({arguments})", "", description)
        match type_name:
            case "INDArray":
                return data.create_array(name, usage)
            case "DataSet":
                return data.create_data_set(name)
            case "MultiDataSet":
                return data.create_multi_data_set(name)
            case "MultiDataSetIterator":
                return data.create_multi_iterator(name)
            case "DataSetIterator":
                return data.create_iterator(name)
            case "SDVariable":
                array, graph = data.create_array(name, usage), next(iter(self._list_graph_names()), None)
                variable = f"{graph or 'SameDiff.create()'}.var({json.dumps(name)}, {array.expression})"
                return array._replace(expression=variable)
            case "RecordReader":
                table = files.create_table(json.dumps(f"{name}.csv"), self, data)
                return table._replace(expression=f"StubReaders.createRecordReader({table.expression})")
            case "SentenceIterator":
                return Value(
                    'StubReaders.createSentenceIterator(StubFiles.createText("sentences.txt"))',
                    "",
                    "random sentences",
                )
            case "Word2Vec" | "WordVectors":
                vectors = files.create_word_vectors("vectors.txt", self)
                return Value(
                    f"WordVectorSerializer.readWord2VecModel({vectors.expression})", "", vectors.description
                )
        return super().create_value(name, type_name, usage)

    def create_file(self, path: str, usage: Usage) -> Value:
        return files.create_file(path, usage, self, self._data) or super().create_file(path, usage)

    def get_element_count(self, element_type: str, usage: Usage) -> int:
        # A graph takes one array for each input.
        return 1 if usage.has_context(r"(?:fit|output\w*|feedForward|MultiDataSet):\d/\d") else 2

    def list_initial_hints(self) -> Iterable[DataHints]:
        return DataHints(), DataHints(uses_unnamed_shapes=False)

    def list_repaired_hints(self, failure: Failure) -> Iterator[DataHints]:
        message, invented, hints = failure.message, self._data.invented, self._data.hints
        if fitted_hints := fit_network_to_parameters(message, invented, hints, self.facts.text):
            yield fitted_hints
        yield from (repaired_hints for _, repaired_hints in list_repairs(message, invented, hints))

    def find_faulty_stub(self, failure: Failure) -> Stub | None:
        keys = {key for key, _ in list_repairs(failure.message, self._data.invented, self._data.hints)}
        names = [name for name, stub_keys in self._data.keys.items() if keys & stub_keys]
        stubs = [self.stubs[name] for name in names if name in self.stubs] or list(self.stubs.values())
        return stubs[0] if keys and stubs else super().find_faulty_stub(failure)

    def find_input_paths(self) -> Iterable[str]:
        return files.find_input_paths(self)

    def find_capacity(self) -> tuple[int, str] | None:
        for call in find_nodes(self.root, "method_invocation"):
            arguments = list_arguments(call) if get_declared_name(call) in ("initialSize", "maxSize") else []
            if size := next(map(self.evaluate_integer, arguments), None):
                return int(
                    size * _WORKSPACE_OVERFLOW_FACTOR
                ), f"the code configures a workspace of {size:,} bytes"
        return None

    def replace_downloads(self, code: str) -> str:
        return files.replace_model_imports(files.replace_downloads(code, self), self)

    def add_framework_calls(self, code: str) -> str:
        return calls.add_calls(code, self, self._data)

    def format_result_call(self, type_name: str, expression: str) -> str | None:
        return (
            calls.format_network_call(type_name, expression, self, self._data)
            if self.plan.adds_calls
            else None
        )

    def get_constants(self) -> Mapping[str, str]:
        return {**super().get_constants(), "HIDDEN_SIZE": str(self._data.hints.hidden_size or 2 * self.size)}

    def _list_graph_names(self) -> list[str]:
        """Return the SameDiff variables, declared or undefined."""
        declared_names = [
            name for name, node in self.variables.items() if get_declared_type(node) == "SameDiff"
        ]
        undefined_names = (name for name in sorted(self.plan.names) if self.usages[name].members)
        return declared_names + [
            name for name in undefined_names if StubFactory.list_types(self, name)[:1] == ["SameDiff"]
        ]

    def _is_graph_operand(self, usage: Usage, graphs: list[str]) -> bool:
        """Return whether a use is in a statement that creates an SDVariable."""
        for node in usage.nodes:
            while node.parent and not node.type.endswith(("_statement", "_declaration")):
                node = node.parent
            if get_node_text(node).startswith(("SDVariable", *(f"{name}." for name in graphs))):
                return True
        return False
