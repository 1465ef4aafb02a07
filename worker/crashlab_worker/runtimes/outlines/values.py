"""Finds the expressions whose value may derive from the framework, by a name-based, flow-insensitive analysis."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from crashlab_worker.runtimes.outlines.call_names import is_plain_attribute, is_plain_call
from crashlab_worker.runtimes.outlines.tree import (
    CALLS,
    CLASSES,
    FUNCTIONS,
    IDENTIFIERS,
    MEMBER_FIELDS,
    IndexedTree,
)

# A node index, a name key, or a statement index in a tuple, which represents any value in that statement.
_Vertex = int | str | tuple[int]

# The fields that hold the target and the source.
_BINDINGS = {
    **dict.fromkeys(
        ("assignment", "augmented_assignment", "for_statement", "for_in_clause"), ("left", "right")
    ),
    **dict.fromkeys(("named_expression", "default_parameter"), ("name", "value")),
    **dict.fromkeys(("formal_parameter", "enhanced_for_statement", "resource"), ("name", "type")),
    "assignment_expression": ("left", "right"),
}
_NOT_VALUES = frozenset({"string", "block", "class_body", "constructor_body"})
_LAMBDAS = ("lambda", "lambda_expression")


class FrameworkValues:
    def __init__(self, tree: IndexedTree, sources: Iterable[int | str]) -> None:
        """Analyze `tree`. `sources` are the names and node indexes that refer to the framework."""
        self._tree = tree
        self._edges: defaultdict[_Vertex, list[_Vertex]] = defaultdict(list)
        # Both are keyed by statement index.
        self.assigned_keys: defaultdict[int, set[str]] = defaultdict(set)
        self.used_keys: defaultdict[int, set[str]] = defaultdict(set)
        # Java variables of a generic type, such as a list of arrays, whose methods are not framework calls.
        self.containers: set[str] = set()
        for index in range(1, len(tree.nodes)):
            self._link_expression(index)
            self._link_binding(index)
            self._link_definition(index)
        for statement, keys in self.used_keys.items():
            self._edges[(statement,)] += [f"parameters of {key.lstrip('.')}" for key in keys]
        self._reached = self.find_derived_values(sources)

    def find_derived_values(
        self, sources: Iterable[_Vertex], excluded_nodes: Set[int] = frozenset()
    ) -> set[_Vertex]:
        """Return the vertices that are reachable from `sources` on paths that avoid `excluded_nodes`."""
        pending_vertices = list(sources)
        reached_vertices = set(pending_vertices)
        while pending_vertices:
            targets = self._edges.get(pending_vertices.pop(), ())
            new_vertices = {
                target
                for target in targets
                if target not in reached_vertices and target not in excluded_nodes
            }
            reached_vertices |= new_vertices
            pending_vertices += new_vertices
        return reached_vertices

    def __contains__(self, vertex: _Vertex | None) -> bool:
        return vertex in self._reached

    def _link_expression(self, index: int) -> None:
        tree = self._tree
        parent, owner = tree.parents[index], tree.owners[index]
        if tree.types[index] in IDENTIFIERS and (key := tree.get_key(index)):
            self._edges[key].append(index)
            self.used_keys[owner].add(key)
        if owner == index:
            return
        self._edges[index].append((owner,))
        if tree.types[parent] not in _NOT_VALUES and not self._is_plain(parent):
            self._edges[index].append(parent)

    def _is_plain(self, index: int) -> bool:
        """Return whether the result of expression `index` is not a framework value, regardless of its operands."""
        tree = self._tree
        if tree.types[index] in CALLS:
            arguments = tree.get_field(index, "arguments")
            has_arguments = arguments is not None and bool(tree.nodes[arguments].named_child_count)
            return is_plain_call(
                tree.get_member_name(index), tree.get_receiver(index) is not None, has_arguments
            )
        if tree.types[index] not in MEMBER_FIELDS or tree.get_field(tree.parents[index], "function") == index:
            return False
        return is_plain_attribute(tree.get_member_name(index))

    def _link_binding(self, index: int) -> None:
        tree = self._tree
        node_type, parent = tree.types[index], tree.parents[index]
        if node_type in _BINDINGS:
            target, source = (tree.get_field(index, name) for name in _BINDINGS[node_type])
        elif node_type == "as_pattern":
            target, source = tree.get_field(index, "alias"), tree.children[index][0]
        elif node_type == "variable_declarator":
            target, source = tree.get_field(index, "name"), tree.get_field(parent, "type")
            if tree.get_text(source) in ("var", "Object"):
                source = tree.get_field(index, "value")
        else:
            return
        if target is None or source is None:
            return
        keys = list(self._find_target_keys(target))
        if tree.types[parent] == "field_declaration":
            keys += [f".{key}" for key in keys]
        if tree.types[source] == "generic_type":
            self.containers.update(keys)
        self.assigned_keys[tree.owners[index]].update(keys)
        # A Java variable keeps its declared type, regardless of the assigned value.
        if node_type != "assignment_expression":
            self._edges[source] += keys

    def _link_definition(self, index: int) -> None:
        tree = self._tree
        node_type, owner = tree.types[index], tree.owners[index]
        if node_type in _LAMBDAS:
            self._edges[(tree.owners[tree.parents[index]],)] += self._find_parameter_keys(index)
        elif node_type == "return_statement":
            self._edges[index] += self._get_definition_keys(self._find_enclosing(index, FUNCTIONS))
        elif node_type in FUNCTIONS or node_type in CLASSES:
            keys = self._get_definition_keys(index)
            fields = (
                tree.get_field(index, name) for name in ("superclasses", "superclass", "interfaces", "type")
            )
            for source in (*filter(None, fields), *tree.get_decorators(owner)):
                self._edges[source] += keys
            parameters = self._find_parameter_keys(index)
            self._edges[f"parameters of {tree.get_text(tree.get_field(index, 'name'))}"] += parameters
            callers = self._get_definition_keys(self._find_enclosing(owner, CLASSES))
            decorators: list[_Vertex] = [*tree.get_decorators(owner)]
            for caller in (*decorators, *callers):
                self._edges[caller] += parameters

    def _find_enclosing(self, statement: int, types: frozenset[str]) -> int:
        """Return the innermost definition of one of `types` that contains `statement`, or 0."""
        tree = self._tree
        while statement:
            statement = tree.owners[tree.parents[statement]]
            if tree.types[tree.get_definition(statement)] in types:
                break
        return tree.get_definition(statement)

    def _get_definition_keys(self, definition: int) -> list[str]:
        tree = self._tree
        name = tree.get_text(tree.get_field(definition, "name"))
        is_method = tree.types[definition] in FUNCTIONS and self._find_enclosing(
            tree.owners[definition], CLASSES
        )
        return [name, f".{name}"] if is_method else [name] if name else []

    def _find_parameter_keys(self, function: int) -> list[str]:
        """Return the keys of the parameters of `function` that have no declared type."""
        parameters = self._tree.get_field(function, "parameters")
        if parameters is None or self._tree.types[parameters] == "formal_parameters":
            return []
        return list(self._find_target_keys(parameters))

    def _find_target_keys(self, target: int) -> Iterator[str]:
        tree, pending_vertices = self._tree, [target]
        while pending_vertices:
            index = pending_vertices.pop()
            node_type, children = tree.types[index], tree.children[index]
            if node_type in IDENTIFIERS:
                yield tree.get_text(index)
            elif node_type in MEMBER_FIELDS:
                yield f".{tree.get_member_name(index)}"
            elif node_type in ("subscript", "array_access") or node_type.endswith("_parameter"):
                pending_vertices += children[:1]
            else:
                pending_vertices += children
