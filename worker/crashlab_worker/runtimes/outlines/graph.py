"""The statements of a script as a graph of nesting and calls, with the framework work that each can reach."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from crashlab_worker.runtimes.outlines.call_names import CallNames
from crashlab_worker.runtimes.outlines.deferred import find_enclosing_expressions, is_expression_lambda
from crashlab_worker.runtimes.outlines.operations import OperationClassifier
from crashlab_worker.runtimes.outlines.outline import StatementKind, Work
from crashlab_worker.runtimes.outlines.statement_kinds import classify_statement
from crashlab_worker.runtimes.outlines.tree import CALLS, IDENTIFIERS, LOOPS, IndexedTree
from crashlab_worker.runtimes.outlines.values import FrameworkValues

_JUNIT_TEST = re.compile(r"@(?:[\w.]+\.)?\w*Test\b")
_MAX_DEFINITIONS_PER_NAME = 16


@dataclass(frozen=True)
class FrameworkImports:
    """The facts about a script that each language derives from its imports."""

    # The names and node indexes that refer to the framework.
    sources: Set[int | str]
    # The calls that pass framework code to another interpreter.
    launches: Set[int] = frozenset()
    # Whether the framework may run a function from its source, as tf.function does, and so skip its probes.
    converts_functions: bool = False
    # Whether the script uses a tool that reads or serializes bytecode, as torch.compile and cloudpickle do.
    reads_bytecode: bool = False
    call_names: CallNames = field(default_factory=CallNames)


@dataclass
class Region:
    """The nodes of a statement that are in the body of one lambda or comprehension, or in none."""

    own_work: Work = Work.NONE
    callees: set[int] = field(default_factory=set)


@dataclass
class StatementVertex:
    """One statement. It refers to other statements by node index, and `parent` is 0 at the top level."""

    kind: StatementKind
    name: str
    parent: int
    is_in_loop: bool = False
    has_call: bool = False
    has_lambda: bool = False
    own_work: Work = Work.NONE
    # The greatest `own_work` of the vertices that are reachable through `callees` and `body`, including this one.
    possible_work: Work = Work.NONE
    callees: set[int] = field(default_factory=set)
    # The subset of `callees` that the statement references without calling them.
    passed_callees: set[int] = field(default_factory=set)
    body: list[int] = field(default_factory=list)
    # Keyed by the node index of the lambda or comprehension, or by 0 for the nodes outside any.
    regions: defaultdict[int, Region] = field(default_factory=lambda: defaultdict(Region))

    @property
    def is_definition(self) -> bool:
        return self.kind in ("function", "class")


class StatementGraph:
    def __init__(self, tree: IndexedTree, imports: FrameworkImports) -> None:
        self.tree, self.imports = tree, imports
        self.values = FrameworkValues(tree, imports.sources)
        # Keyed by node index, in source order.
        self.vertices = {
            index: StatementVertex(*classify_statement(tree, index), tree.owners[tree.parents[index]])
            for index, owner in enumerate(tree.owners)
            if index and index == owner
        }
        # The functions and classes of each name.
        self.definitions: defaultdict[str, list[int]] = defaultdict(list)
        # The work of each call or operator on a framework value, by node index.
        self.operations: dict[int, Work] = {}
        self.operation_ends: list[tuple[int, int]] = []
        self._enclosing_expressions = find_enclosing_expressions(tree)
        for index, vertex in self.vertices.items():
            if vertex.is_definition:
                self.definitions[vertex.name].append(index)
            if vertex.parent:
                self._add_to_parent(index, vertex)
        self._add_operations_and_references()
        self._propagate_work()

    def get_max_work(self, own_work: Work, callees: Iterable[int]) -> Work:
        """Return the greatest of `own_work` and the possible work of `callees`."""
        return max([own_work, *(self.vertices[callee].possible_work for callee in callees)])

    def is_method(self, index: int) -> bool:
        # The parent of a method in an anonymous Java class is a simple statement.
        parent = self.vertices.get(self.vertices[index].parent)
        return parent is not None and parent.kind in ("class", "simple")

    def is_test(self, index: int) -> bool:
        vertex, tree = self.vertices[index], self.tree
        if tree.types[index] == "method_declaration":
            return any(_JUNIT_TEST.search(tree.get_text(child)) for child in tree.get_decorators(index))
        if vertex.kind != "function" or not vertex.name.startswith("test"):
            return False
        if not vertex.parent:
            return True
        base_classes = tree.get_text(tree.get_field(tree.get_definition(vertex.parent), "superclasses"))
        return self.is_method(index) and (
            self.vertices[vertex.parent].name.startswith("Test") or "Test" in base_classes
        )

    def has_framework_decorator(self, index: int) -> bool:
        return any(decorator in self.values for decorator in self.tree.get_decorators(index))

    def _add_to_parent(self, index: int, vertex: StatementVertex) -> None:
        parent = self.vertices[vertex.parent]
        vertex.is_in_loop = parent.is_in_loop or self.tree.types[vertex.parent] in LOOPS
        if self.tree.types[index] == "lambda_expression":
            parent.callees.add(index)
        elif not vertex.is_definition or (parent.kind == "class" and vertex.name == "__init__"):
            parent.body.append(index)

    def _add_operations_and_references(self) -> None:
        tree, imports = self.tree, self.imports
        function_names = {
            vertex.name
            for index, vertex in self.vertices.items()
            if vertex.kind == "function" and not self.has_framework_decorator(index)
        }
        classifier = OperationClassifier(
            tree, self.values, imports.sources, function_names, imports.call_names
        )
        for index, owner in enumerate(tree.owners):
            if (vertex := self.vertices.get(owner)) is None:
                continue
            vertex.has_call |= tree.types[index] in CALLS
            vertex.has_lambda |= is_expression_lambda(tree, index)
            work = Work.COMPUTATION if index in imports.launches else classifier.classify_node(index)
            if work is not None:
                self._add_operation(vertex, index, work)
            if tree.types[index] in IDENTIFIERS and (key := tree.get_key(index)):
                self._add_reference(vertex, index, key)

    def _add_operation(self, vertex: StatementVertex, operation: int, work: Work) -> None:
        end = self.tree.nodes[operation].end_point
        self.operation_ends.append((end.row + 1, end.column))
        if not vertex.is_definition:
            self.operations[operation] = work
            region = vertex.regions[self._enclosing_expressions[operation]]
            region.own_work = max(region.own_work, work)
            vertex.own_work = max(vertex.own_work, work)

    def _add_reference(self, vertex: StatementVertex, identifier: int, key: str) -> None:
        tree = self.tree
        is_member = key.startswith(".")
        definitions = [
            definition
            for definition in self.definitions.get(key.lstrip("."), [])[-_MAX_DEFINITIONS_PER_NAME:]
            if not is_member or self.is_method(definition)
        ]
        if vertex.is_definition or not definitions:
            return
        expression = tree.parents[identifier]
        if tree.types[expression] == "attribute" and is_member:
            expression = tree.parents[expression]
        vertex.callees.update(definitions)
        vertex.regions[self._enclosing_expressions[identifier]].callees.update(definitions)
        if tree.types[expression] not in CALLS or self._is_in_lambda(expression):
            vertex.passed_callees.update(definitions)

    def _is_in_lambda(self, index: int) -> bool:
        tree = self.tree
        while tree.owners[index] != index and tree.types[index] != "lambda":
            index = tree.parents[index]
        return tree.types[index] == "lambda"

    def _propagate_work(self) -> None:
        """Set the `possible_work` of every vertex."""
        predecessors = defaultdict(list)
        for index, vertex in self.vertices.items():
            for successor in (*vertex.callees, *vertex.body):
                predecessors[successor].append(index)
        for work in (Work.COMPUTATION, Work.SETUP):
            pending_indexes = [index for index, vertex in self.vertices.items() if vertex.own_work == work]
            while pending_indexes:
                vertex = self.vertices[index := pending_indexes.pop()]
                if vertex.possible_work < work:
                    vertex.possible_work = work
                    pending_indexes += predecessors[index]
