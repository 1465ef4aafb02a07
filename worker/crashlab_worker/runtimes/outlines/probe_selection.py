"""Selects the statements and expressions whose execution the runner records."""

from collections.abc import Iterator

from crashlab_worker.runtimes.outlines.graph import StatementGraph

_MAX_EXPRESSION_DEPTH = 50


class ProbeSelector:
    def __init__(self, graph: StatementGraph) -> None:
        self._graph = graph
        # The statements in which a probe could be skipped or could change behavior.
        self.excluded_statements = self._find_excluded_statements()
        self._calls_before_work = self._find_calls_before_work()

    def has_statement_probe(self, index: int) -> bool:
        return (
            self._allows_adjacent_statement(index)
            and index not in self.excluded_statements
            and (index in self._calls_before_work or self._affects_verdict(index))
        )

    def allows_expression_probe(self, expression: int) -> bool:
        """Return whether `expression` is a lambda or a comprehension that no compiler or serializer reads."""
        graph, tree, index = self._graph, self._graph.tree, expression
        is_in_lambda = is_argument = False
        for _ in range(_MAX_EXPRESSION_DEPTH):
            if tree.owners[index] == index:
                return bool(expression) and not (
                    is_in_lambda and (is_argument or graph.imports.reads_bytecode)
                )
            is_in_lambda |= tree.types[index] == "lambda"
            is_argument |= is_in_lambda and index in graph.operations
            index = tree.parents[index]
        return False

    def _find_excluded_statements(self) -> set[int]:
        """Return the functions that cannot have probes, with their bodies and transitive callees."""
        vertices = self._graph.vertices
        statements, pending_blocks = set(), list(self._find_excluded_functions())
        while pending_blocks:
            if (index := pending_blocks.pop()) not in statements:
                statements.add(index)
                pending_blocks += [*vertices[index].callees, *vertices[index].body]
        return statements

    def _find_excluded_functions(self) -> Iterator[int]:
        graph, imports = self._graph, self._graph.imports
        if not imports.converts_functions:
            return
        for index, vertex in graph.vertices.items():
            if imports.reads_bytecode or vertex.own_work:
                yield from vertex.passed_callees
            if vertex.kind != "function" or graph.is_test(index):
                continue
            is_method = graph.is_method(index)
            is_framework_method = is_method and graph.vertices[vertex.parent].name in graph.values
            is_indirect = imports.reads_bytecode and (is_method or bool(graph.tree.get_decorators(index)))
            # A finalizer may run after the interpreter has removed the probes' builtins.
            is_finalizer = vertex.name == "__del__"
            if is_framework_method or is_indirect or is_finalizer or graph.has_framework_decorator(index):
                yield index

    def _find_calls_before_work(self) -> set[int]:
        """Return the call statements that precede framework work, since any call may exit the process.

        Statements in loops are excluded, since a probe could be a large part of their run time.
        """
        vertices = self._graph.vertices
        call_statements = set()
        top_level = [index for index, vertex in vertices.items() if not vertex.parent]
        function_bodies = (vertex.body for vertex in vertices.values() if vertex.kind == "function")
        pending_blocks = [(block, False) for block in (top_level, *function_bodies)]
        while pending_blocks:
            block, precedes_work = pending_blocks.pop()
            for index in reversed(block):
                vertex = vertices[index]
                if vertex.is_definition or vertex.is_in_loop:
                    continue
                if precedes_work and vertex.kind == "simple" and vertex.has_call:
                    call_statements.add(index)
                pending_blocks.append((vertex.body, precedes_work))
                precedes_work |= bool(vertex.possible_work)
        return call_statements

    def _allows_adjacent_statement(self, index: int) -> bool:
        """Return False if Java's grammar does not allow inserting a statement next to statement `index`."""
        tree = self._graph.tree
        is_java_finally = tree.types[index] == "finally_clause" and tree.types[0] == "program"
        return not (
            is_java_finally
            or tree.types[index] == "field_declaration"
            or tree.types[tree.parents[index]] == "switch_rule"
        )

    def _affects_verdict(self, index: int) -> bool:
        """Return whether statement `index` can do framework work, skip it, or discard an exception."""
        vertices = self._graph.vertices
        vertex = vertices[index]
        if vertex.kind == "finally":
            # A `finally` block discards an exception only if control jumps out of it.
            return any(vertices[child].kind in ("guard", "jump", "exit") for child in vertex.body)
        if vertex.is_definition:
            return False
        return bool(vertex.possible_work) or vertex.kind in (
            "guard",
            "exit",
            "handler",
            "suppression",
            "expectation",
        )
