"""Classifies the calls and operators of a script."""

import re
from collections.abc import Set

from crashlab_worker.runtimes.outlines.call_names import CallNames, classify_call
from crashlab_worker.runtimes.outlines.outline import Work
from crashlab_worker.runtimes.outlines.tree import CALLS, IDENTIFIERS, IndexedTree
from crashlab_worker.runtimes.outlines.values import FrameworkValues

_OPERATORS = frozenset({"binary_operator", "unary_operator", "augmented_assignment"})
_READS = frozenset({"subscript", "comparison_operator"})
_REPORTING = re.compile(rb"(?:print|assert\w*|Assert\w*|System|log|logger|logging)$")
_MAX_CHAIN_LENGTH = 200


class OperationClassifier:
    def __init__(
        self,
        tree: IndexedTree,
        values: FrameworkValues,
        imported_names: Set[int | str],
        function_names: Set[str],
        call_names: CallNames,
    ) -> None:
        """Create a classifier for `tree`.

        `imported_names` are bound by the framework's imports, and `function_names` are defined by the script.
        """
        self._tree, self._values = tree, values
        self._imported_names, self._function_names = imported_names, function_names
        self._call_names = call_names

    def classify_node(self, index: int) -> Work | None:
        """Return the work of node `index`, or None if it is not an operation on a framework value."""
        tree, values = self._tree, self._values
        node_type = tree.types[index]
        if node_type in CALLS:
            return self._classify_call(index)
        if node_type == "for_statement":
            return Work.SETUP if tree.get_field(index, "right") in values else None
        if (node_type in _OPERATORS or node_type in _READS) and index in values:
            return Work.SETUP if node_type in _READS or self._is_reporting(index) else Work.COMPUTATION
        return None

    def _classify_call(self, call: int) -> Work | None:
        tree = self._tree
        name, receiver = tree.get_member_name(call), tree.get_receiver(call)
        if not self._is_framework_call(call, name, receiver):
            return None
        receiver_name = tree.get_text(receiver) if receiver and tree.types[receiver] in IDENTIFIERS else None
        if receiver_name in self._values.containers:
            return None
        # TensorFlow's raw ops are capitalized like classes.
        if receiver and tree.get_member_name(receiver) == "raw_ops":
            return Work.COMPUTATION
        # The functions of `torch.cuda` manage the device.
        if receiver and tree.types[receiver] == "attribute" and tree.get_member_name(receiver) == "cuda":
            return min(classify_call(name, self._call_names), Work.SETUP)
        # A model's `add` takes a layer, and an array's returns a sum.
        if (
            name == "add"
            and receiver_name not in self._imported_names
            and tree.types[tree.parents[call]] == "expression_statement"
        ):
            return Work.SETUP
        work = classify_call(name, self._call_names)
        arguments = tree.get_field(call, "arguments")
        # In a Java stream or future, the lambda computes and the call that receives it does not.
        if arguments and any(
            tree.types[argument] == "lambda_expression" for argument in tree.children[arguments]
        ):
            return Work.NONE
        if (
            arguments
            and not tree.children[arguments]
            and (receiver_name in self._imported_names or self._is_reporting(call))
        ):
            return min(work, Work.SETUP)
        return min(work, Work.SETUP) if self._is_on_builder(receiver) else work

    def _is_framework_call(self, call: int, name: str, receiver: int | None) -> bool:
        tree = self._tree
        is_script_call = (
            receiver is None or tree.types[receiver] == "this" or tree.get_member_name(receiver) == "self"
        )
        if is_script_call and name in self._function_names:
            return False
        callees = (receiver, *(tree.get_field(call, field) for field in ("function", "name", "type")))
        if tree.types[call] == "object_creation_expression":
            return callees[-1] in self._values and tree.types[callees[-1] or 0] != "generic_type"
        return receiver in self._values or (
            (receiver is None or name not in self._function_names)
            and any(callee in self._values for callee in callees)
        )

    def _is_on_builder(self, receiver: int | None) -> bool:
        """Return whether the Java call chain that ends in `receiver` configures a builder."""
        tree = self._tree
        for _ in range(_MAX_CHAIN_LENGTH):
            if receiver is None:
                return False
            if tree.types[receiver] == "object_creation_expression":
                return tree.get_text(tree.get_field(receiver, "type")).endswith("Builder")
            if tree.types[receiver] != "method_invocation":
                return False
            if (name := tree.get_member_name(receiver)) in ("builder", "build"):
                return name == "builder"
            receiver = tree.get_receiver(receiver)
        return True

    def _is_reporting(self, index: int) -> bool:
        """Return whether node `index` is in a print or an assertion, whose operators only read a result."""
        statement = self._tree.nodes[self._tree.owners[index]]
        while statement.child_count:
            statement = statement.child(0) or statement
        return bool(_REPORTING.match(statement.text or b""))
