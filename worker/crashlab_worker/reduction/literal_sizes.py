"""Finds the integer constants of a Python or Java script that are sizes, and those that are tensor dimensions."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, replace_node_preserving_lines
from crashlab.languages.syntax_trees import get_node_text, walk_tree

# A longer sequence is data, and not a shape.
_MAX_RANK = 8
_MAX_EXPRESSION_BYTES = 60
_MAX_EXPONENT = 64
_MAX_NESTING_DEPTH = 12
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "**": operator.pow,
    "<<": operator.lshift,
}
_LITERAL_TYPES = ("integer", "decimal_integer_literal")
_UNARY_TYPES = ("unary_operator", "unary_expression")
_BINARY_TYPES = ("binary_operator", "binary_expression")
_SEQUENCE_TYPES = ("tuple", "list", "expression_list", "array_initializer")
_WRAPPER_TYPES = (
    "parenthesized_expression",
    "cast_expression",
    "array_creation_expression",
    "dimensions_expr",
    "list_splat",
)
_BINDING_TYPES = ("assignment", "variable_declarator", "default_parameter", "keyword_argument")

# The calls, keywords and variables whose integers select something, or are the elements of a tensor.
_NOT_A_SIZE = re.compile(
    r"seed|key|version|opset|exit|kill|signal|sleep|timeout|device|cuda|gpu|axis|axes|perm|transpose|squeeze|^dim$"
    r"|^(?:as_?)?(?:tensor|array|constant)$|^(?:create_?from_?array|scalar|u?int\d+|float\d+|\w+tensor)$",
    re.IGNORECASE,
)
# The calls whose shape is a sequence, or separate integer arguments.
_SHAPE_CALL = re.compile(
    r"zeros|ones|empty|eye|randn?|random|standard_normal|createUninitialized|view|expand|Input"
)
# The calls that take other integers too: a fill value, the parameters of a distribution, or the elements.
_FILL_CALL = re.compile(r"full|fill|valueArrayOf")
_DISTRIBUTION_CALL = re.compile(r"randint|uniform|normal")
_DATA_CALL = re.compile(r"create|reshape|broadcast_to")
_SHAPE_VARIABLE = re.compile(r"\w*(?:shape|dims)", re.IGNORECASE)
_SHAPE_KEYWORD = re.compile(r"(?:\w+_)?shape|size")


@dataclass(frozen=True)
class LiteralSize:
    """An integer constant, such as `64` or `1 << 20`."""

    node: Node
    value: int
    # Whether it is a dimension in a call that creates or reshapes a tensor, directly or through a variable.
    is_dimension: bool = False
    is_loop_bound: bool = False

    def build_edit(self, value: int) -> SourceEdit:
        suffix = "L" if "L" in get_node_text(self.node).upper() else ""
        return replace_node_preserving_lines(self.node, f"{value}{suffix}")


@dataclass(frozen=True)
class _Usage:
    """How an expression is used: as an argument of `callee`, as the value of `name`, or in a loop's header."""

    callee: str = ""
    # A keyword or a variable.
    name: str = ""
    is_dimension: bool = False
    is_loop_bound: bool = False


def find_literal_sizes(root: Node) -> list[LiteralSize]:
    """Return the integer arguments, variable values and loop bounds under `root`, in source order."""
    usages = (
        (get_node_text(node), _find_usage(node)) for node in walk_tree(root) if node.type == "identifier"
    )
    dimension_variables = {name for name, usage in usages if usage and usage.is_dimension}
    sizes = []
    for node, value in _iter_constants(root):
        usage = _find_usage(node)
        if usage and not (_NOT_A_SIZE.search(usage.name) or _is_excluded_argument(usage)):
            is_dimension = usage.is_dimension or (not usage.callee and usage.name in dimension_variables)
            sizes.append(LiteralSize(node, value, is_dimension, usage.is_loop_bound))
    return sizes


def _is_excluded_argument(usage: _Usage) -> bool:
    return not usage.is_dimension and bool(_NOT_A_SIZE.search(usage.callee))


def _iter_constants(root: Node) -> Iterator[tuple[Node, int]]:
    """Yield each maximal integer constant expression with its value."""
    end_byte = 0
    for node in walk_tree(root):
        is_candidate = (
            node.start_byte >= end_byte and node.end_byte - node.start_byte <= _MAX_EXPRESSION_BYTES
        )
        if is_candidate and (value := _evaluate_constant(node)) is not None:
            end_byte = node.end_byte
            yield node, value


def _evaluate_constant(node: Node) -> int | None:
    if node.type in _LITERAL_TYPES:
        digits = get_node_text(node).rstrip("lL").replace("_", "")
        return int(digits) if digits.isdecimal() else None
    if node.type not in (*_UNARY_TYPES, *_BINARY_TYPES):
        return None
    symbol = get_node_text(node.child_by_field_name("operator"))
    operands = list(map(_evaluate_constant, node.named_children))
    match operands:
        case [int(operand)] if symbol == "-":
            return -operand
        case [int(left), int(right)] if symbol in _OPERATORS:
            is_bounded = symbol not in ("**", "<<") or (0 <= right <= _MAX_EXPONENT and abs(left) < 2**63)
            return _OPERATORS[symbol](left, right) if is_bounded else None
    return None


def _find_usage(expression: Node) -> _Usage | None:
    """Return the usage of `expression`, or None if it is an index, a comparison's operand or a data element."""
    node, sequence_count, is_operand = expression, 0, False
    for _ in range(_MAX_NESTING_DEPTH):
        parent = node.parent
        if parent is None:
            return None
        if parent.type in _SEQUENCE_TYPES:
            sequence_count += 1
            if sequence_count > 1 or _is_data(parent):
                return None
        elif parent.type in _BINARY_TYPES:
            is_operand = True
        elif parent.type not in _WRAPPER_TYPES:
            usage = _read_usage(node, parent)
            if usage and is_operand:
                return replace(usage, is_dimension=False)
            is_array_length = expression.parent is not None and expression.parent.type == "dimensions_expr"
            return replace(usage, is_dimension=True) if usage and is_array_length else usage
        node = parent
    return None


def _is_data(sequence: Node) -> bool:
    if sequence.named_child_count > _MAX_RANK:
        return True
    element_type = sequence.parent and sequence.parent.child_by_field_name("type")
    return sequence.type == "array_initializer" and get_node_text(element_type) in ("float", "double")


def _read_usage(node: Node, parent: Node) -> _Usage | None:
    """Return the usage of `node`, which is a whole argument, value or loop condition of `parent`."""
    if parent.type == "for_statement":
        return _Usage(is_loop_bound=True) if node == parent.child_by_field_name("condition") else None
    if parent.type == "argument_list":
        callee = _get_callee(parent)
        is_dimension = node in _list_shape_arguments(callee, parent)
        return _Usage(callee, is_dimension=is_dimension, is_loop_bound=callee == "range")
    target = parent.child_by_field_name("name") or parent.child_by_field_name("left")
    if parent.type not in _BINDING_TYPES or node == target:
        return None
    name = get_node_text(target)
    if parent.type != "keyword_argument" or parent.parent is None:
        return _Usage(name=name)
    return _Usage(_get_callee(parent.parent), name, is_dimension=bool(_SHAPE_KEYWORD.fullmatch(name)))


def _get_callee(argument_list: Node) -> str:
    """Return the unqualified name of the function or the class that receives `argument_list`."""
    call = argument_list.parent
    assert call
    callee = next(filter(None, map(call.child_by_field_name, ("function", "name", "type"))), call)
    return get_node_text(callee.child_by_field_name("attribute") or callee).rpartition(".")[2] or "?"


def _list_shape_arguments(callee: str, argument_list: Node) -> Sequence[Node]:
    """Return the positional arguments that are a shape or a dimension in a call of `callee`."""
    if not any(call.fullmatch(callee) for call in (_SHAPE_CALL, _FILL_CALL, _DISTRIBUTION_CALL, _DATA_CALL)):
        return []
    arguments = argument_list.named_children
    keywords = (argument for argument in arguments if argument.type == "keyword_argument")
    if any(
        _SHAPE_KEYWORD.fullmatch(get_node_text(keyword.child_by_field_name("name"))) for keyword in keywords
    ):
        return []
    if _FILL_CALL.fullmatch(callee):
        # The only argument of an array's `fill` method is the value.
        return arguments[:1] if len(arguments) > 1 else []
    if _SHAPE_CALL.fullmatch(callee):
        return list(filter(_is_integer_sequence, arguments))[:1] or arguments
    shapes = [
        argument
        for argument in arguments
        if _is_integer_sequence(argument) or _SHAPE_VARIABLE.fullmatch(get_node_text(argument))
    ]
    return shapes[:1] if _DISTRIBUTION_CALL.fullmatch(callee) else shapes[-1:] or arguments


def _is_integer_sequence(argument: Node) -> bool:
    if argument.type == "array_creation_expression":
        return get_node_text(argument.child_by_field_name("type")) in ("int", "long")
    return argument.type in _SEQUENCE_TYPES
