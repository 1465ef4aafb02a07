"""Finds the code that runs only if the script has input data, or if the machine has a capability."""

import re
from collections.abc import Set

from crashlab_worker.runtimes.outlines.call_names import CallNames
from crashlab_worker.runtimes.outlines.deferred import COMPREHENSIONS
from crashlab_worker.runtimes.outlines.outline import Precondition
from crashlab_worker.runtimes.outlines.tree import CALLS, IndexedTree

_CAPABILITY_QUERY = re.compile(
    r"\bis_(?:\w+_)?(?:available|built|supported)\w*\(|get_available_providers|get_device(?:_capability)?\("
    r"|device_count\(|\bdevices\(|list_\w+_devices\(|gpu_device_name|default_backend\("
)
# A condition that is true if the capability is absent.
_NEGATION = re.compile(r"""\bnot\b|!(?!= *(?:0|["']cpu))|== *(?:0|[Ff]alse|["']cpu)|<""", re.IGNORECASE)
# Matches the methods that call their function argument once per element, or with the previous stage's result.
_CONSUMER = re.compile(
    r"(?:flatM|star|m)ap(?:To\w+)?|forEach\w*|then(?:Apply|Accept|Run|Compose|Combine)(?:Async)?"
)
_FOR_LOOPS = ("for_statement", "enhanced_for_statement")
_MAX_CONDITION_BYTES = 500


class PreconditionClassifier:
    def __init__(self, tree: IndexedTree, results: Set[int], call_names: CallNames) -> None:
        """Create a classifier for `tree`.

        `results` are the nodes that derive from a computation. A loop over one has no precondition.
        """
        self._tree, self._results = tree, results
        self._framework_query = call_names.capability_query
        self._capability_names: set[str] = set()
        for index, node_type in enumerate(tree.types):
            if node_type in ("assignment", "variable_declarator"):
                value = tree.get_field(index, "right") or tree.get_field(index, "value")
                if self._is_capability_query(value):
                    self._capability_names.add(tree.get_member_name(tree.children[index][0]))

    def classify_statement(self, statement: int) -> Precondition | None:
        """Return the precondition of the block that directly contains `statement`."""
        tree = self._tree
        body = tree.parents[statement] if tree.types[tree.parents[statement]] == "block" else statement
        parent = tree.parents[body]
        if tree.types[parent] in _FOR_LOOPS:
            iterable = tree.get_field(parent, "right") or tree.get_field(parent, "value")
            return None if iterable in self._results else "input"
        if tree.types[parent] == "lambda_expression":
            return self.classify_expression(parent)
        if tree.types[parent] == "else_clause":
            parent = tree.parents[parent]
        if tree.types[parent] not in ("if_statement", "elif_clause"):
            return None
        condition = tree.get_field(parent, "condition")
        if not self._is_capability_query(condition):
            return None
        is_negated = bool(_NEGATION.search(tree.get_text(condition)))
        return "capability" if is_negated != (tree.get_field(parent, "consequence") == body) else None

    def classify_expression(self, index: int) -> Precondition | None:
        """Return the precondition of the body of the lambda or comprehension at `index`."""
        tree = self._tree
        if tree.types[index] in COMPREHENSIONS:
            iterables = (tree.get_field(clause, "right") for clause in tree.children[index][1:])
            return None if any(iterable in self._results for iterable in iterables) else "input"
        call = tree.parents[tree.parents[index]]
        is_consumed = tree.types[call] in CALLS and _CONSUMER.fullmatch(tree.get_member_name(call))
        return "input" if is_consumed else None

    def _is_capability_query(self, index: int | None) -> bool:
        tree = self._tree
        if index is None or tree.nodes[index].end_byte - tree.nodes[index].start_byte > _MAX_CONDITION_BYTES:
            return False
        text = tree.get_text(index)
        if _CAPABILITY_QUERY.search(text) or (self._framework_query and self._framework_query.search(text)):
            return True
        # `x = ones(2, device=device)` references a capability variable but is not a query.
        is_condition = tree.get_field(tree.parents[index], "condition") == index
        return is_condition and not self._capability_names.isdisjoint(re.findall(r"\w+", text))
