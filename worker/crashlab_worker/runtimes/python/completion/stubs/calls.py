"""Generates the calls that run what a script defines and never runs. Their arguments are undefined names."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from typing import TypeGuard

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.python.completion.stubs.script_index import (
    FORWARD_METHODS,
    Binding,
    ScriptIndex,
    find_method,
    get_callee_name,
    list_parameters,
)
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.undefined_names import list_missing_fixtures

type Definition = ast.FunctionDef | ast.ClassDef

_SETUP_CALL = re.compile(
    r"[A-Z]\w*|(?:is|get|set|list|make|build|create|add|enable|disable)_\w+|\w*seed|rand\w*|ones|zeros|empty|full"
    r"|arange|tensor|constant|array|normal|uniform|print|device|add|compile|summary|to|cuda|eval|train|float|double"
    r"|half|bfloat16|parameters|len|range|astype|from_\w+|map|batch|shuffle|prefetch"
)
_TRAINING = re.compile(
    r"\bin (?:fit|backward|train_step|train_on_batch)\b|Epoch \d+/\d|\.fit\(|\bbackward|training"
)
_MAX_DEFINITION_COUNT = 4
_MAX_METHOD_COUNT = 3


def list_model_variables(index: ScriptIndex, toolkit: StubToolkit) -> list[tuple[str, ast.Assign]]:
    """Return the global variables that hold a model or a layer, with their assignments, in order."""
    return [
        (node.targets[0].id, node)
        for node in index.nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and index.get_scope(node) is index.tree
        and _is_model(node.value, index, toolkit)
    ]


def _is_model(node: ast.expr, index: ScriptIndex, toolkit: StubToolkit) -> bool:
    if definition := index.find_class(node):
        return bool(find_method(definition, *FORWARD_METHODS))
    name = get_callee_name(index.resolve_object(node))
    patterns = (toolkit.model_classes.pattern, *(pattern for pattern, _ in toolkit.layer_operands))
    return (
        bool(name)
        and not name.startswith("Input")
        and any(re.fullmatch(pattern, name) for pattern in patterns if pattern != r"\w+")
    )


class CallGenerator:
    def __init__(self, code: str, draft: CaseDraft, facts: ReportFacts, toolkit: StubToolkit) -> None:
        self._index = ScriptIndex(code)
        self._draft, self._facts, self._toolkit = draft, facts, toolkit
        self._frames = [frame for frame in facts.frames if not frame.is_library]
        self._is_training = bool(_TRAINING.search(f"{facts.text} {' '.join(draft.missing_calls)}"))

    def list_calls(self) -> list[str]:
        """Return alternative snippets to append to the script, best first. One of them is empty."""
        snippets = []
        definitions = self._list_uncalled_definitions()
        for call in [
            *(call for definition in definitions for call in self._list_definition_calls(definition)),
            "",
        ]:
            follow_ups = list(self._list_follow_ups(call))
            snippets += [f"{call}\n{follow_up}".strip() for follow_up in follow_ups]
        is_in_stack = any(map(self._is_in_stack, definitions))
        if self._has_computation() and not (self._draft.missing_calls or is_in_stack):
            snippets.insert(0, "")
        fixtures = self._format_fixtures()
        return [f"{fixtures}\n{_mark_calls(snippet)}".strip() for snippet in dict.fromkeys([*snippets, ""])]

    def _has_computation(self) -> bool:
        index = self._index
        return any(
            index.get_scope(call) is index.tree
            and not _SETUP_CALL.fullmatch(get_callee_name(call))
            and not isinstance(index.get_top_level_statement(call), ast.FunctionDef | ast.ClassDef)
            and not _is_model(call, index, self._toolkit)
            for call in index.calls
        )

    def _is_in_stack(self, definition: Definition) -> bool:
        names = {node.name for node in ast.walk(definition) if isinstance(node, ast.FunctionDef)}
        return any(frame.function in names for frame in self._frames)

    def _list_uncalled_definitions(self) -> list[Definition]:
        index = self._index
        definitions = [
            node
            for node in reversed(index.tree.body)
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            and all(
                index.get_top_level_statement(read) is node
                for read in index.loads.get(Binding(index.tree, node.name), ())
            )
            and not any("pytest" in ast.unparse(decorator) for decorator in node.decorator_list)
        ]
        return sorted(definitions, key=lambda node: not self._is_in_stack(node))[:_MAX_DEFINITION_COUNT]

    def _format_fixtures(self) -> str:
        """Return the missing fixtures of the tests that only pytest can run."""
        names = [name for test, name in list_missing_fixtures(self._index) if "pytest" in ast.unparse(test)]
        return "\n".join(self._toolkit.render_macro("fixture", name=name) for name in dict.fromkeys(names))

    def _list_definition_calls(self, definition: Definition) -> list[str]:
        """Return alternative snippets that run `definition`, best first."""
        call = self._find_quoted_call(definition.name)
        if isinstance(definition, ast.FunctionDef):
            call = call or f"{definition.name}({self._format_arguments(definition)})"
            if any(isinstance(node, ast.Yield) for node in ast.walk(definition)):
                return [f"next({call})"]
            return [f"{self._create_name('result')} = {call}"]
        instance = self._create_name("model" if find_method(definition, *FORWARD_METHODS) else "instance")
        call = call or f"{definition.name}({self._format_arguments(find_method(definition, '__init__'))})"
        return [
            f"{instance} = {call}\n{calls}".strip() for calls in self._list_method_calls(definition, instance)
        ]

    def _list_method_calls(self, definition: ast.ClassDef, instance: str) -> Iterator[str]:
        """Yield alternative snippets that use `instance`. An empty one leaves it to be run as a model."""
        outermost_names = [frame.function.rpartition(".")[2] for frame in reversed(self._frames)]
        stack_method = find_method(
            definition, *(name for name in outermost_names if not name.startswith("__"))
        )
        if stack_method and stack_method.name not in FORWARD_METHODS:
            yield self._format_method_calls(definition, instance, [stack_method])
            return
        methods = _list_entry_methods(definition)
        if tests := [method for method in definition.body if _is_test_method(method)]:
            yield self._format_method_calls(definition, instance, tests)
            return
        if find_method(definition, "__getitem__", "__iter__"):
            workers = self._facts.worker_count
            yield self._toolkit.render_macro(
                "read_dataset", dataset=instance, worker_count=workers.value if workers else 0
            )
        elif forward := find_method(definition, *FORWARD_METHODS):
            if any(get_callee_name(ast.Call(base, [], [])) == "Function" for base in definition.bases):
                yield f"{self._create_name('result')} = {instance}.apply({self._format_arguments(forward)})"
                return
            yield ""
        elif not methods:
            yield ""
        for method in methods[:_MAX_METHOD_COUNT]:
            yield self._format_method_calls(definition, instance, [method])

    def _format_method_calls(
        self, definition: ast.ClassDef, instance: str, methods: Sequence[ast.FunctionDef]
    ) -> str:
        setup = find_method(definition, "setUp")
        return "\n".join(
            f"{self._create_name('result')} = {instance}.{method.name}({self._format_arguments(method)})"
            for method in ([setup, *methods] if setup else methods)
        )

    def _find_quoted_call(self, name: str) -> str | None:
        """Return the call of `name` that a line of the report's stack shows."""
        for frame in self._frames:
            tree = parse_python_ast(frame.source or "")
            for node in ast.walk(tree) if tree else ():
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name:
                    return ast.unparse(node)
        return None

    def _format_arguments(self, function: ast.FunctionDef | None) -> str:
        """Return the required parameters of `function` as arguments. A global of the same name provides each."""
        if function is None:
            return ""
        parameters = list_parameters(function)
        required_names = [item.arg for item in parameters[: len(parameters) - len(function.args.defaults)]]
        keywords = zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
        arguments = [
            self._format_argument(name) for name in required_names if name not in ("self", "cls", "ctx")
        ]
        arguments += [
            f"{item.arg}={self._format_argument(item.arg)}" for item, default in keywords if not default
        ]
        return ", ".join(arguments)

    def _format_argument(self, name: str) -> str:
        is_reserved = hasattr(builtins, name) or Binding(self._index.tree, name) in self._index.definitions
        return f"{name}_value" if is_reserved else name

    def _create_name(self, name: str) -> str:
        while re.search(rf"\b{name}\b", self._index.code):
            name = f"reported_{name}"
        return name

    def _list_follow_ups(self, call: str) -> Iterator[str]:
        """Yield snippets that run the model, session or loader that is unused after `call`."""
        index = ScriptIndex(f"{self._index.code}\n{call}\n")
        toolkit = self._toolkit
        if variables := list_model_variables(index, toolkit):
            name, assignment = variables[-1]
            if not self._is_run(name, index) or (self._draft.missing_calls and not call):
                yield from self._list_model_runs(name, assignment, index)
        for node in reversed(index.tree.body):
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
                constructor = get_callee_name(index.resolve_object(node.value))
                if not index.loads.get(Binding(index.tree, target.id)) and constructor.isidentifier():
                    yield from filter(None, [toolkit.render_macro(f"run_{constructor}", name=target.id)])
        yield from self._list_result_uses(index, call)

    def _list_result_uses(self, index: ScriptIndex, call: str) -> Iterator[str]:
        last_statement = index.tree.body[-1] if index.tree.body else None
        result = ""
        if isinstance(last_statement, ast.Assign | ast.Expr) and isinstance(last_statement.value, ast.Call):
            result = ast.unparse(
                last_statement.targets[0] if isinstance(last_statement, ast.Assign) else last_statement.value
            )
        needs_backward = self._is_training and "backward" not in index.code and not result.startswith("print")
        if result and needs_backward and (backward := self._toolkit.render_macro("backward", result=result)):
            yield backward
        if call:
            yield self._toolkit.render_macro("await_result", result=result) if result else ""

    def _is_run(self, name: str, index: ScriptIndex) -> bool:
        for node in index.loads.get(Binding(index.tree, name), ()):
            parent = index.parents[node]
            if isinstance(parent, ast.Call) and not _SETUP_CALL.fullmatch(get_callee_name(parent)):
                return True
            if isinstance(parent, ast.Attribute) and self._toolkit.model_methods.fullmatch(parent.attr):
                return True
        return False

    def _list_model_runs(self, name: str, assignment: ast.Assign, index: ScriptIndex) -> Iterator[str]:
        definition = index.find_class(assignment.value)
        forward = find_method(definition, *FORWARD_METHODS) if definition else None
        arguments = self._format_arguments(forward) or self._create_name("inputs")
        # A global of the parameter's name may be an intermediate result, such as a symbolic tensor.
        if arguments.isidentifier() and _is_derived(Binding(index.tree, arguments), index):
            arguments = self._create_name("inputs")
        for is_training in (self._is_training, not self._is_training):
            yield self._toolkit.render_macro(
                "train_model" if is_training else "run_model",
                model=name,
                arguments=arguments,
                labels=self._create_name("labels"),
                code=index.code,
            )


def _is_test_method(node: ast.stmt) -> TypeGuard[ast.FunctionDef]:
    # Lightning's `test_step` and `test_dataloader` are hooks.
    return isinstance(node, ast.FunctionDef) and bool(
        re.match(r"test(?!_(?:step|dataloader|epoch))", node.name)
    )


def _list_entry_methods(definition: ast.ClassDef) -> list[ast.FunctionDef]:
    """Return the public methods that the class itself never calls, first those with the most calls."""
    used_names = {
        node.attr
        for node in ast.walk(definition)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
    }
    methods = [
        node
        for node in reversed(definition.body)
        if isinstance(node, ast.FunctionDef)
        and not node.name.startswith(("_", "setUp", "tearDown"))
        and node.name not in (*FORWARD_METHODS, *used_names)
    ]
    return sorted(methods, key=lambda method: -sum(isinstance(node, ast.Call) for node in ast.walk(method)))


def _is_derived(binding: Binding, index: ScriptIndex) -> bool:
    values = (getattr(index.parents[store], "value", None) for store in index.stores.get(binding, ()))
    return any(isinstance(value, ast.Call) and get_callee_name(value) in ("", "Input") for value in values)


def _mark_calls(snippet: str) -> str:
    lines = snippet.split("\n")
    return "\n".join(
        f"{line}  # {ADDED_CALL_COMMENT}" if "(" in line or line.endswith(":") else line for line in lines
    )
