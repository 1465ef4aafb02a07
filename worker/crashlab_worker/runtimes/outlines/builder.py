"""Builds an outline from a syntax tree."""

from collections import Counter

from crashlab_worker.runtimes.outlines.deferred import find_wrapped_function, is_lazy_wrapper
from crashlab_worker.runtimes.outlines.graph import FrameworkImports, StatementGraph
from crashlab_worker.runtimes.outlines.outline import Outline, Statement, Work
from crashlab_worker.runtimes.outlines.preconditions import PreconditionClassifier
from crashlab_worker.runtimes.outlines.probe_selection import ProbeSelector
from crashlab_worker.runtimes.outlines.tree import CALLS, IndexedTree

# A `return` counts as an assignment to this name, and as a use of it.
_RETURN_KEY = "return"


class OutlineBuilder:
    """Numbers the vertices of a script's `StatementGraph`, and converts each to a `Statement`."""

    def __init__(self, tree: IndexedTree, imports: FrameworkImports) -> None:
        self._tree = tree
        self._graph = StatementGraph(tree, imports)
        self._probes = ProbeSelector(self._graph)
        self._preconditions = PreconditionClassifier(tree, self._find_results(), imports.call_names)
        self._numbers = {index: number for number, index in enumerate(self._graph.vertices)}
        self._end_numbers = self._compute_end_numbers()
        # For each name, the number of statements that contain it.
        self._use_counts = Counter(key for keys in self._graph.values.used_keys.values() for key in keys)
        # The node index of each statement of the outline: first the ordinary ones, then the `deferred` ones.
        self.statement_nodes = list(self._graph.vertices)
        self.deferred_nodes: list[int] = []

    def build_outline(self) -> Outline:
        """Return the outline, and set `deferred_nodes`."""
        graph = self._graph
        statements: list[Statement] = []
        deferred_statements: dict[int, Statement] = {}
        for index, vertex in graph.vertices.items():
            statement = self._create_statement(index)
            immediate_work = Work.NONE
            for expression, region in vertex.regions.items():
                own_work = graph.get_max_work(
                    region.own_work, region.callees & self._probes.excluded_statements
                )
                is_computation = graph.get_max_work(region.own_work, region.callees) == Work.COMPUTATION
                if (
                    is_computation
                    and statement.has_probe
                    and self._probes.allows_expression_probe(expression)
                ):
                    number = len(graph.vertices) + len(deferred_statements)
                    deferred_statements[expression] = self._create_deferred(
                        expression, number, statement, own_work
                    )
                else:
                    immediate_work = max(immediate_work, own_work)
            statements.append(statement._replace(immediate_work=immediate_work))
        self.deferred_nodes = list(deferred_statements)
        return Outline(
            (*statements, *deferred_statements.values()),
            tuple(graph.operation_ends),
            bool(graph.imports.launches),
        )

    def _create_statement(self, index: int) -> Statement:
        graph, node = self._graph, self._tree.nodes[index]
        vertex = graph.vertices[index]
        return_keys = {_RETURN_KEY} if self._tree.types[index] == "return_statement" else set()
        return Statement(
            number=self._numbers[index],
            end_number=self._end_numbers[index],
            parent=self._numbers.get(vertex.parent),
            block=self._get_block(index),
            kind=vertex.kind,
            line=node.start_point.row + 1,
            end_line=node.end_point.row + 1,
            column=node.start_point.column,
            own_work=graph.get_max_work(vertex.own_work, vertex.callees & self._probes.excluded_statements),
            possible_work=vertex.possible_work,
            uses_framework=(index,) in graph.values,
            has_probe=self._probes.has_statement_probe(index),
            name=vertex.name,
            assigned_names=tuple(sorted(graph.values.assigned_keys[index] | return_keys)),
            used_names=tuple(sorted(graph.values.used_keys[index] | return_keys)),
            is_test=graph.is_test(index),
            precondition=self._preconditions.classify_statement(index),
            has_lambda=vertex.has_lambda,
            is_unused_wrapper=vertex.possible_work == Work.COMPUTATION and self._is_unused_wrapper(index),
        )

    def _create_deferred(self, expression: int, number: int, parent: Statement, own_work: Work) -> Statement:
        start = self._tree.nodes[expression].start_point
        return Statement(
            number=number,
            end_number=number + 1,
            parent=parent.number,
            block=expression,
            kind="deferred",
            line=start.row + 1,
            end_line=0,
            column=start.column,
            own_work=own_work,
            possible_work=Work.COMPUTATION,
            uses_framework=parent.uses_framework,
            has_probe=True,
            name="",
            assigned_names=(),
            used_names=(),
            precondition=self._preconditions.classify_expression(expression),
        )

    def _compute_end_numbers(self) -> dict[int, int]:
        end_numbers = {index: number + 1 for index, number in self._numbers.items()}
        for index, vertex in reversed(self._graph.vertices.items()):
            if vertex.parent:
                end_numbers[vertex.parent] = max(end_numbers[vertex.parent], end_numbers[index])
        return end_numbers

    def _get_block(self, index: int) -> int:
        """Return the block of statement `index`. The `else` clause of a `try` belongs to the block of its body."""
        tree = self._tree
        block = tree.parents[index]
        clause = tree.parents[block]
        if tree.types[clause] == "else_clause" and tree.types[tree.parents[clause]] == "try_statement":
            return tree.get_field(tree.parents[clause], "body") or block
        is_sequence = not block or tree.owners[block] != block
        return block if is_sequence else index

    def _find_results(self) -> set[int]:
        """Return the nodes that derive from a computation, except through a setup call such as `DataLoader`."""
        operations, types = self._graph.operations, self._tree.types
        computations = (index for index, work in operations.items() if work == Work.COMPUTATION)
        setup_calls = {
            index for index, work in operations.items() if work == Work.SETUP and types[index] in CALLS
        }
        derived_values = self._graph.values.find_derived_values(computations, setup_calls)
        return {value for value in derived_values if isinstance(value, int)}

    def _is_unused_wrapper(self, index: int) -> bool:
        """Return whether statement `index` wraps a function, as `jit` does, and nothing references the result."""
        tree, graph = self._tree, self._graph
        vertex = graph.vertices[index]
        if vertex.kind == "function":
            decorators = (decorator for decorator in tree.get_decorators(index) if decorator in graph.values)
            is_wrapped = any(
                is_lazy_wrapper(tree, child) for decorator in decorators for child in tree.children[decorator]
            )
            return is_wrapped and not self._use_counts[vertex.name] and not graph.is_method(index)
        function = find_wrapped_function(tree, index)
        return (
            function is not None
            and (tree.types[function] == "lambda" or tree.get_text(function) in graph.definitions)
            and all(self._use_counts[key] == 1 for key in graph.values.assigned_keys[index])
        )
