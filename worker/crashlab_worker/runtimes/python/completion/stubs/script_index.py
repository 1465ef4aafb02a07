"""An index of a script's scopes, assignments and calls, for a best-effort data-flow analysis."""

import ast
import re
from collections import defaultdict
from typing import NamedTuple

from crashlab.languages.python.ast_parser import parse_python_ast

type Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
FORWARD_METHODS = ("forward", "call", "__call__")
# Methods that return their receiver, or an object that is used in the same way.
CHAINED_METHOD = re.compile(
    r"to|cuda|cpu|eval|train|float|double|half|bfloat16|long|int|type|type_as|astype|contiguous|detach|clone|copy"
    r"|numpy|requires_grad_|pin_memory|share_memory|batch|shuffle|prefetch|repeat|cache|take"
)
_WRAPPER = re.compile(
    r"compile|script|trace|(?:Distributed)?DataParallel|function|p?jit|grad|value_and_grad|[vp]map|deepcopy"
    r"|checkpoint|weight_norm|spectral_norm|quantize_dynamic"
)
_MAX_RESOLUTION_STEPS = 20


class Binding(NamedTuple):
    scope: ast.AST
    # An identifier, or `self.NAME`.
    name: str


def get_callee_name(node: ast.AST) -> str:
    """Return `c` for the call `a.b.c()`, and an empty string if `node` is not a call of a name or attribute."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def list_parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def find_argument(call: ast.Call, keyword: str | None, position: int | None) -> ast.expr | None:
    """Return the argument that `call` passes as `keyword`, or else at `position`."""
    for argument in call.keywords:
        if keyword and argument.arg == keyword:
            return argument.value
    return call.args[position] if position is not None and 0 <= position < len(call.args) else None


def find_method(definition: ast.ClassDef, *names: str) -> ast.FunctionDef | None:
    methods = {node.name: node for node in definition.body if isinstance(node, ast.FunctionDef)}
    return next((methods[name] for name in names if name in methods), None)


def _get_start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _get_end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


class ScriptIndex:
    def __init__(self, code: str) -> None:
        self.code = code
        self.tree = parse_python_ast(code) or ast.Module([], [])
        self.nodes = sorted(ast.walk(self.tree), key=_get_start)
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.loads: defaultdict[Binding, list[ast.expr]] = defaultdict(list)
        self.stores: defaultdict[Binding, list[ast.expr]] = defaultdict(list)
        self.definitions: dict[Binding, ast.FunctionDef | ast.ClassDef] = {}
        self._local_names = self._collect_local_names()
        for node in self.nodes:
            self._register_node(node)

    def _collect_local_names(self) -> dict[ast.AST, set[str]]:
        local_names: defaultdict[ast.AST, set[str]] = defaultdict(set)
        for node in self.nodes:
            if isinstance(node, ast.arg):
                local_names[self.get_scope(node)].add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                local_names[self.get_scope(node)].add(node.id)
            elif isinstance(node, ast.FunctionDef) and not isinstance(self.parents[node], ast.ClassDef):
                local_names[self.get_scope(node)].add(node.name)
        for node in self.nodes:
            if isinstance(node, ast.Global | ast.Nonlocal):
                local_names[self.get_scope(node)] -= set(node.names)
        return local_names

    def _register_node(self, node: ast.AST) -> None:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            parent = self.parents[node]
            is_member = isinstance(parent, ast.ClassDef)
            key = Binding(parent, f"self.{node.name}") if is_member else self._look_up_name(node, node.name)
            self.definitions[key] = node
        elif isinstance(node, ast.Name | ast.Attribute) and (binding := self.get_binding(node)):
            (self.stores if isinstance(node.ctx, ast.Store) else self.loads)[binding].append(node)
            if isinstance(self.parents[node], ast.AugAssign) and isinstance(node.ctx, ast.Store):
                self.loads[binding].append(node)

    def find_ancestor[Node](self, node: ast.AST, node_type: type[Node]) -> Node | None:
        """Return `node` or its nearest ancestor of `node_type`."""
        current: ast.AST | None = node
        while current is not None and not isinstance(current, node_type):
            current = self.parents.get(current)
        return current

    def get_scope(self, node: ast.AST) -> ast.AST:
        """Return the function that encloses `node`, or else the module."""
        scope = self.parents.get(node, self.tree)
        while scope is not self.tree and not isinstance(scope, FUNCTION_NODES):
            scope = self.parents[scope]
        return scope

    def get_top_level_statement(self, node: ast.AST) -> ast.stmt:
        while self.parents[node] is not self.tree:
            node = self.parents[node]
        assert isinstance(node, ast.stmt)
        return node

    def get_binding(self, node: ast.AST) -> Binding | None:
        match node:
            case ast.Name(id=name):
                return self._look_up_name(node, name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                return Binding(self.find_ancestor(node, ast.ClassDef) or self.tree, f"self.{name}")
        return None

    def _look_up_name(self, node: ast.AST, name: str) -> Binding:
        scope = self.get_scope(node)
        while scope is not self.tree and name not in self._local_names.get(scope, ()):
            scope = self.get_scope(scope)
        return Binding(scope, name)

    def find_definition(self, node: ast.AST) -> ast.FunctionDef | ast.ClassDef | None:
        binding = self.get_binding(node)
        return self.definitions.get(binding) if binding else None

    def list_reads(self, binding: Binding, store: ast.AST | None = None) -> list[ast.expr]:
        """Return the reads of `binding` that `store` may reach or, without `store`, that its initial value may
        reach.
        """
        source = self.find_ancestor(store, ast.stmt) if store else None
        start = _get_end(source) if isinstance(source, ast.Assign) else (0, 0)
        if isinstance(source, ast.For | ast.With):
            start = _get_start(source)
        scope = self.get_scope(store) if store else binding.scope
        statements = (
            self.find_ancestor(other, ast.stmt)
            for other in self.stores.get(binding, ())
            if _get_start(other) > start and self.get_scope(other) is scope
        )
        ends = [
            _get_end(statement.iter if isinstance(statement, ast.For) else statement)
            for statement in statements
            if isinstance(statement, ast.Assign | ast.For)
            and statement is not source
            and not isinstance(self.parents[statement], ast.If)
        ]
        return [
            node
            for node in self.loads.get(binding, ())
            if self.get_scope(node) is not scope
            or (_get_start(node) >= start and not (ends and _get_start(node) > min(ends)))
        ]

    def find_value(self, node: ast.expr) -> ast.expr | None:
        """Return the expression that was last assigned to the variable `node`, or passed to it as a parameter."""
        binding = self.get_binding(node)
        if not binding:
            return None
        assignments = [
            (store, value)
            for store in self.stores.get(binding, ())
            if (value := self._find_assigned_value(store))
        ]
        visible_values = [
            value
            for store, value in assignments
            if _get_end(value) <= _get_start(node) or self.get_scope(store) is not self.get_scope(node)
        ]
        if visible_values:
            return visible_values[-1]
        if binding.name.startswith("self."):
            return self.find_global_alias(node)
        return self._find_passed_value(binding.scope, binding.name)

    def find_global_alias(self, node: ast.expr) -> ast.expr | None:
        """Return the value of the global `name` that precedes `node`, if `node` is `self.name`.

        Reporters who simplify a class often drop `self.` from the assignment only.
        """
        if not (isinstance(node, ast.Attribute) and self.get_binding(node)):
            return None
        stores = self.stores.get(Binding(self.tree, node.attr), ())
        first_line = self.get_top_level_statement(node).lineno
        values = [self._find_assigned_value(store) for store in stores if store.lineno < first_line]
        return values[-1] if values else None

    def _find_assigned_value(self, store: ast.expr) -> ast.expr | None:
        parent = self.parents[store]
        if isinstance(parent, ast.Assign | ast.AnnAssign):
            return parent.value
        match parent, self.parents.get(parent):
            case ast.Tuple(elts=targets), ast.Assign(value=ast.Tuple(elts=values)) if len(targets) == len(
                values
            ):
                return values[targets.index(store)]
        return None

    def _find_passed_value(self, function: ast.AST, name: str) -> ast.expr | None:
        if not isinstance(function, ast.FunctionDef):
            return None
        names = [parameter.arg for parameter in list_parameters(function)]
        if name not in names or name == "self":
            return None
        owner = self.parents[function]
        is_method = isinstance(owner, ast.ClassDef)
        callee = getattr(owner, "name", "") if function.name == "__init__" else function.name
        for call in self.calls:
            if get_callee_name(call) == callee and (
                value := find_argument(call, name, names.index(name) - is_method)
            ):
                return value
        return dict(zip(names[::-1], function.args.defaults[::-1], strict=False)).get(name)

    def resolve_object(self, node: ast.expr) -> ast.expr:
        """Return the expression that creates the object `node`, resolving variables and wrappers."""
        for _ in range(_MAX_RESOLUTION_STEPS):
            if not (source := self.find_value(node) or self._unwrap_call(node)):
                break
            node = source
        return node

    def _unwrap_call(self, node: ast.expr) -> ast.expr | None:
        if not isinstance(node, ast.Call):
            return None
        name, definition = get_callee_name(node), self.find_definition(node.func)
        if isinstance(definition, ast.FunctionDef):
            returns = (child for child in ast.walk(definition) if isinstance(child, ast.Return))
            return next((child.value for child in returns if self.get_scope(child) is definition), None)
        if isinstance(node.func, ast.Attribute) and CHAINED_METHOD.fullmatch(name):
            return node.func.value
        return node.args[0] if node.args and _WRAPPER.fullmatch(name) else None

    def find_class(self, node: ast.expr) -> ast.ClassDef | None:
        """Return the script's class of which `node` is an instance."""
        source = self.resolve_object(node)
        definition = self.find_definition(source.func) if isinstance(source, ast.Call) else None
        return definition if isinstance(definition, ast.ClassDef) else None

    def find_parameter(self, call: ast.Call, position: int | None, keyword: str | None) -> Binding | None:
        """Return the parameter that receives an argument of `call`, if the script defines the callee."""
        function = self._find_called_function(call)
        if not function:
            return None
        names = [parameter.arg for parameter in list_parameters(function)]
        names = names[isinstance(self.parents[function], ast.ClassDef) and names[:1] in (["self"], ["ctx"]) :]
        if keyword in {*names, *(parameter.arg for parameter in function.args.kwonlyargs)}:
            return Binding(function, str(keyword))
        return Binding(function, names[position]) if position is not None and position < len(names) else None

    def _find_called_function(self, call: ast.Call) -> Function | None:
        callee = self.resolve_object(call.func)
        definition = callee if isinstance(callee, ast.Lambda) else self.find_definition(callee)
        if isinstance(definition, ast.ClassDef):
            return find_method(definition, "__init__")
        if definition:
            return definition
        if owner := self.find_class(callee):
            return find_method(owner, *FORWARD_METHODS)
        if isinstance(callee, ast.Attribute):
            receiver = self.find_class(callee.value) or self.find_definition(callee.value)
            if isinstance(receiver, ast.ClassDef):
                is_forwarded = callee.attr in ("apply", "predict")
                return find_method(receiver, callee.attr, *(FORWARD_METHODS if is_forwarded else ()))
        return None
