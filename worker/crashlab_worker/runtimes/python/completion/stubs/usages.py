"""Traces how a script uses an undefined value, and the values that it derives from it."""

import ast
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    CHAINED_METHOD,
    Binding,
    ScriptIndex,
    get_callee_name,
    list_parameters,
)

type Context = Literal[
    "annotation", "arithmetic", "base", "condition", "decorator", "divisor", "exception", "index", "keywords",
    "manager", "next", "sliced", "starred", "text",
]  # fmt: skip

# Functions whose result is used like their first argument.
_TRANSPARENT_FUNCTION = re.compile(
    r"Variable|Parameter|(?:as_|convert_to_)?tensor|from_numpy|(?:as|ascontiguous)?array|constant|cast|device_put"
    r"|tqdm|iter|list|cycle|islice|deepcopy|relu|gelu|tanh|sigmoid|dropout|(?:log_)?softmax|DataLoader"
    r"|compile|script|trace|(?:Distributed)?DataParallel|p?jit"
)
PREPROCESSOR_NAME = re.compile(
    r"(?i)\w*(?:process|normali[sz]e|transform|augment|scale|clean|prepare|to_device|activation|act_fn)\w*|act"
)
_MAX_PATH_LENGTH = 120


class Consumer(NamedTuple):
    """A call that receives a value as an argument."""

    call: ast.Call
    position: int | None
    keyword: str | None
    # Whether the value is an element of a list, tuple or dict that is the argument.
    is_nested: bool


@dataclass(eq=False)
class Usage:
    """Everything that a script does with one value."""

    # Identifies the value: `args.width`, `loader[*][0]`, `build()`.
    path: str
    # The value's own name, then the variables, parameters and keywords that it is bound to.
    names: list[str] = field(default_factory=list)
    attributes: dict[str, Usage] = field(default_factory=dict)
    # The usage of each subscripted or unpacked item, keyed by its constant key or index.
    items: dict[str | int, Usage] = field(default_factory=dict)
    unpack_count: int = 0
    element: Usage | None = None
    result: Usage | None = None
    calls: list[ast.Call] = field(default_factory=list)
    consumers: list[Consumer] = field(default_factory=list)
    contexts: set[Context] = field(default_factory=set)
    compared_constants: list[object] = field(default_factory=list)
    # The number of dimensions that its subscripts address.
    min_rank: int = 0
    nodes: list[ast.expr] = field(default_factory=list)

    def ensure_attribute(self, name: str) -> Usage:
        return self.attributes.setdefault(name, Usage(f"{self.path}.{name}", [name]))

    def ensure_item(self, key: str | int) -> Usage:
        return self.items.setdefault(
            key, Usage(f"{self.path}[{key!r}]", [key] if isinstance(key, str) else [])
        )

    def ensure_element(self) -> Usage:
        self.element = self.element or Usage(f"{self.path}[*]")
        return self.element

    def ensure_result(self) -> Usage:
        self.result = self.result or Usage(f"{self.path}()")
        return self.result

    def has_name(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.names))

    def has_attribute(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.attributes))

    def walk_usages(self) -> Iterator[Usage]:
        """Yield this usage and all that derive from it."""
        yield self
        for child in (*self.attributes.values(), *self.items.values(), self.element, self.result):
            if child:
                yield from child.walk_usages()


class UsageTracer:
    """Follows values through assignments, loops, containers and the script's own functions."""

    def __init__(self, index: ScriptIndex) -> None:
        self._index = index
        self._pending: deque[tuple[ast.expr, Usage, bool]] = deque()
        self._visited: set[tuple[ast.expr, bool]] = set()
        # The undefined value that each expression evaluates to.
        self.usage_by_node: dict[ast.AST, Usage] = {}

    def trace_reads(self, usage: Usage, reads: Iterable[ast.expr]) -> None:
        """Record in `usage` what the script does with the expressions `reads`."""
        self._visited.clear()
        self._pending.extend((node, usage, False) for node in reads)
        while self._pending:
            node, current, is_nested = self._pending.popleft()
            if (node, is_nested) in self._visited or len(current.path) > _MAX_PATH_LENGTH:
                continue
            self._visited.add((node, is_nested))
            if not is_nested:
                current.nodes.append(node)
                self.usage_by_node.setdefault(node, current)
                self._trace_access(node, current)
                self._trace_operator(node, current)
                self._record_context(node, current)
            self._trace_transfer(node, current, is_nested)

    def _enqueue(self, node: ast.expr, usage: Usage, is_nested: bool = False) -> None:
        self._pending.append((node, usage, is_nested))

    def _trace_access(self, node: ast.expr, usage: Usage) -> None:
        match parent := self._index.parents[node]:
            case ast.Attribute():
                self._trace_attribute(parent, usage)
            case ast.Subscript() if parent.value is node:
                self._trace_subscript(parent, usage)
            case ast.Call() if parent.func is node:
                usage.calls.append(parent)
                self._enqueue(parent, usage.ensure_result())
            case ast.For() | ast.comprehension() if parent.iter is node:
                self._bind_target(parent.target, usage.ensure_element())

    def _trace_attribute(self, node: ast.Attribute, usage: Usage) -> None:
        parent = self._index.parents[node]
        if isinstance(node.ctx, ast.Store) and not isinstance(parent, ast.AugAssign):
            return
        if self._is_assigned_earlier(node):
            return
        attribute = usage.ensure_attribute(node.attr)
        if isinstance(parent, ast.Call) and parent.func is node and node.attr == "map" and parent.args:
            self._trace_mapped_function(parent, usage)
        if isinstance(parent, ast.Call) and parent.func is node and CHAINED_METHOD.fullmatch(node.attr):
            self._enqueue(parent, usage)
        self._enqueue(node, attribute)

    def _is_assigned_earlier(self, node: ast.Attribute) -> bool:
        """Return whether a global statement before `node` assigns the same attribute."""
        return any(
            isinstance(statement, ast.Assign)
            and (statement.end_lineno or 0) < node.lineno
            and getattr(statement.targets[0], "attr", None) == node.attr
            and ast.unparse(statement.targets[0]) == ast.unparse(node)
            for statement in self._index.tree.body
        )

    def _trace_mapped_function(self, call: ast.Call, usage: Usage) -> None:
        """Trace the elements of the dataset `usage` into the function that `call` maps over it."""
        self._enqueue(call, usage)
        function = self._index.find_definition(call.args[0]) or call.args[0]
        if isinstance(function, ast.FunctionDef | ast.Lambda) and not usage.element:
            parameters, element = list_parameters(function), usage.ensure_element()
            element.unpack_count = len(parameters) if len(parameters) > 1 else 0
            for position, parameter in enumerate(parameters):
                part = element.ensure_item(position) if element.unpack_count else element
                self._bind_variable(Binding(function, parameter.arg), None, part, is_nested=False)

    def _trace_subscript(self, node: ast.Subscript, usage: Usage) -> None:
        match node.slice:
            case ast.Constant(value=str() | int() as key):
                self._enqueue(node, usage.ensure_item(key))
            case ast.Slice() | ast.Tuple():
                usage.contexts.add("sliced")
                indexes = getattr(node.slice, "elts", [node.slice])
                axes = [axis for axis in indexes if getattr(axis, "value", 0) not in (None, ...)]
                usage.min_rank = max(usage.min_rank, len(axes))
                if all(isinstance(axis, ast.Slice) for axis in indexes):
                    self._enqueue(node, usage)
            case _:
                self._enqueue(node, usage.ensure_element())

    def _trace_operator(self, node: ast.expr, usage: Usage) -> None:
        match parent := self._index.parents[node]:
            case ast.BinOp(left=left, right=right):
                other_operand = right if left is node else left
                is_text = isinstance(other_operand, ast.JoinedStr) or isinstance(
                    getattr(other_operand, "value", 0), str
                )
                is_concatenation = is_text and isinstance(parent.op, ast.Add | ast.Div)
                usage.contexts.add("text" if is_concatenation else "arithmetic")
                if right is node and isinstance(parent.op, ast.Div | ast.FloorDiv | ast.Mod):
                    usage.contexts.add("divisor")
                if isinstance(other_operand, ast.Constant) and not is_text:
                    self._enqueue(parent, usage)
            case ast.Compare():
                operands = (parent.left, *parent.comparators)
                usage.compared_constants += [
                    item.value for item in operands if isinstance(item, ast.Constant)
                ]
            case ast.IfExp() if parent.test is not node:
                self._enqueue(parent, usage)

    def _record_context(self, node: ast.expr, usage: Usage) -> None:
        parent = self._index.parents[node]
        matches: dict[Context, bool] = {
            "annotation": node in (getattr(parent, "annotation", None), getattr(parent, "returns", None)),
            "base": node in getattr(parent, "bases", ()),
            "condition": node is getattr(parent, "test", None)
            or isinstance(parent, ast.BoolOp)
            or isinstance(getattr(parent, "op", None), ast.Not),
            "decorator": node in getattr(parent, "decorator_list", ()),
            "exception": isinstance(parent, ast.ExceptHandler | ast.Raise),
            "index": isinstance(parent, ast.Slice) or node is getattr(parent, "slice", None),
            "keywords": isinstance(parent, ast.keyword) and parent.arg is None,
            "manager": isinstance(parent, ast.withitem),
            "starred": isinstance(parent, ast.Starred),
        }
        usage.contexts.update(context for context, is_match in matches.items() if is_match)

    def _trace_transfer(self, node: ast.expr, usage: Usage, is_nested: bool) -> None:
        match parent := self._index.parents[node]:
            case ast.Assign() if parent.value is node:
                for target in parent.targets:
                    self._bind_target(target, usage, is_nested)
            case ast.Call() if parent.func is not node:
                self._trace_argument(Consumer(parent, parent.args.index(node), None, is_nested), usage)
            case ast.keyword(arg=str() as keyword) if isinstance(
                call := self._index.parents[parent], ast.Call
            ):
                usage.names.append(keyword)
                self._trace_argument(Consumer(call, None, keyword, is_nested), usage)
            case ast.Starred() if isinstance(call := self._index.parents[parent], ast.Call):
                usage.consumers.append(Consumer(call, call.args.index(parent), None, is_nested))
            case ast.Tuple() | ast.List():
                self._trace_container(parent, node, usage)
            case ast.Dict() if node in parent.values:
                self._enqueue(parent, usage, is_nested=True)
            case ast.Return():
                scope = self._index.get_scope(parent)
                for call in self._index.calls:
                    if self._index.find_definition(call.func) is scope:
                        self._enqueue(call, usage, is_nested)

    def _trace_container(self, container: ast.Tuple | ast.List, node: ast.expr, usage: Usage) -> None:
        match self._index.parents[container]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(container.elts):
                self._bind_target(targets[container.elts.index(node)], usage)
            case _:
                self._enqueue(container, usage, is_nested=True)

    def _trace_argument(self, consumer: Consumer, usage: Usage) -> None:
        call, name = consumer.call, get_callee_name(consumer.call)
        if parameter := self._index.find_parameter(call, consumer.position, consumer.keyword):
            self._bind_variable(parameter, None, usage, consumer.is_nested)
            return
        usage.consumers.append(consumer)
        if consumer.is_nested or consumer.position is None:
            return
        if name in ("enumerate", "zip") and (target := self._find_loop_target(call, consumer.position)):
            self._bind_target(target, usage.ensure_element())
        elif name == "next":
            usage.contexts.add("next")
            self._enqueue(call, usage.ensure_element())
        elif consumer.position == 0 and self._is_transparent(call):
            self._enqueue(call, usage)

    def _is_transparent(self, call: ast.Call) -> bool:
        """Return whether the result of `call` is likely to be used like its first argument."""
        name, binding = get_callee_name(call), self._index.get_binding(call.func)
        is_undefined_member = binding and "." in binding.name and not self._index.find_value(call.func)
        # A member with several inputs and outputs, such as a recurrent cell, does not return its first input.
        targets = getattr(self._index.parents[call], "targets", [None])
        if len(call.args) > 1 and isinstance(targets[0], ast.Tuple):
            return False
        return bool(
            is_undefined_member or _TRANSPARENT_FUNCTION.fullmatch(name) or PREPROCESSOR_NAME.fullmatch(name)
        )

    def _find_loop_target(self, call: ast.Call, position: int) -> ast.expr | None:
        """Return the loop variable that receives the elements of an argument of `enumerate` or `zip`."""
        parent = self._index.parents[call]
        target = getattr(parent, "target", None)
        if (
            isinstance(parent, ast.Call)
            and get_callee_name(parent) in ("enumerate", "zip")
            and call in parent.args
        ):
            target = self._find_loop_target(parent, parent.args.index(call))
        elif isinstance(parent, ast.Call) and get_callee_name(parent) == "tqdm":
            target = getattr(self._index.parents[parent], "target", None)
        position += get_callee_name(call) == "enumerate"
        return (
            target.elts[position] if isinstance(target, ast.Tuple) and position < len(target.elts) else None
        )

    def _bind_target(self, target: ast.expr, usage: Usage, is_nested: bool = False) -> None:
        if isinstance(target, ast.Tuple | ast.List) and not is_nested:
            usage.unpack_count = usage.unpack_count or len(target.elts)
            for position, part in enumerate(target.elts):
                self._bind_target(part, usage.ensure_item(position))
        elif binding := self._index.get_binding(target):
            self._bind_variable(binding, target, usage, is_nested)

    def _bind_variable(self, binding: Binding, store: ast.expr | None, usage: Usage, is_nested: bool) -> None:
        if not is_nested:
            usage.names.append(binding.name.removeprefix("self."))
        for node in self._index.list_reads(binding, store):
            self._enqueue(node, usage, is_nested)
