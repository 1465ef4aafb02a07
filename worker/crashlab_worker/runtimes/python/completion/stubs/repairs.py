"""Derives new plans from the failure of a completed script. No repair changes a value of the reporter's."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crashlab_worker.runtimes.completer_composition import interleave_iterables
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.mismatches import Mismatch, find_mismatches
from crashlab_worker.runtimes.python.completion.stubs.script_builder import CompletedScript
from crashlab_worker.runtimes.python.completion.stubs.script_index import Binding, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.sizes import get_default_shape
from crashlab_worker.runtimes.python.completion.stubs.tensor_repairs import Repair, TensorRepairer
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import (
    Composite,
    Constant,
    Instance,
    Model,
    StubPlan,
    Tensor,
    Value,
)

_UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined")
_MISSING_MODULE = re.compile(r"No module named '(\w+)")
_MISSING_ATTRIBUTE = re.compile(r"'(?:\w+\.)*(\w+)' (?:object )?has no attribute '(\w+)'")
# Failures that depend on the release or on a resource, and not on any value.
_ENVIRONMENT_ERROR = re.compile(
    r"ImportError|ModuleNotFoundError|FileNotFoundError|URLError|ConnectionError|SystemExit|SyntaxError|NameError"
    r"|module '[\w.]+' has no attribute|unexpected keyword argument|No such file|NO_SUCHFILE"
)
_OUTPUT_CALL = re.compile(r"save\w*|write\w*|dump|to_csv|summary|add_\w+|assert\w+|imwrite|close|flush")
# The calls that a dropped statement may have in its arguments. Any other may be the reported computation.
_FORMATTING_CALL = re.compile(
    r"format|join|len|str|int|float|round|item|numpy|cpu|detach|size|open|write|state_dict"
)
_SCALARS_BY_TYPE = {
    "int": ("2", "3"),
    "integer": ("2", "3"),
    "float": ("0.5", "0.25"),
    "number": ("0.5", "0.25"),
    "bool": ("False", "True"),
    "str": ("'text'",),
    "string": ("'text'",),
    "tuple": ("(2, 2)", "(3, 3)"),
    "list": ("[2, 2]", "[3, 3]"),
}
_KINDS_BY_TYPE = {
    "function": Composite("function"),
    "sequence": Composite("list"),
    "dict": Composite("mapping"),
}
_TYPE_EVIDENCE = "an error of an earlier attempt required this type"
_CERTAIN_MACROS = ("device", "dtype", "mock", "optimizer", "providers", "session_options")
_MAX_ALTERNATIVE_COUNT = 8


class ScriptRepairer:
    def __init__(self, script: CompletedScript, failure: Failure) -> None:
        self._script, self._failure = script, failure
        self._inference, self._plan, self._index = script.inference, script.inference.plan, script.index
        self._origins = [
            script.origins[line - 1] for line in failure.script_lines if 0 < line <= len(script.origins)
        ]
        self._statements = [self._find_statement(line) for line in self._origins if isinstance(line, int)]
        self._distances = {usage: self._measure_distance(usage) for usage in script.values}
        self._suspects = sorted(script.values, key=self._distances.__getitem__)
        self._mismatches = list(find_mismatches(failure.message, self._inference.toolkit.mismatch_patterns))

    def _find_statement(self, line: int) -> ast.stmt | None:
        statements = (node for node in reversed(self._index.nodes) if isinstance(node, ast.stmt))
        return next((node for node in statements if node.lineno <= line <= (node.end_lineno or 0)), None)

    def _measure_distance(self, usage: Usage) -> int:
        """Return the depth of the innermost frame that uses or defines `usage`, or else the frame count."""
        statements = {self._index.find_ancestor(node, ast.stmt) for node in usage.nodes}
        for depth, origin in enumerate(self._origins):
            if isinstance(origin, int) and self._find_statement(origin) in statements:
                return depth
            if isinstance(origin, Usage) and usage in origin.walk_usages():
                return depth
        return len(self._origins)

    def list_plans(self) -> Iterator[StubPlan]:
        """Yield the plans that may avoid the failure, most likely first."""
        yield from self._define_missing_names()
        yield from self._define_missing_members()
        has_remedy = False
        for mismatch in self._mismatches:
            for _, plan in self._resolve_mismatch(mismatch):
                has_remedy = True
                yield plan
        yield from self._drop_statement()
        # After a signal, other values could only find a crash that an invalid stub causes.
        error_type = self._failure.error_type
        if (
            error_type
            and not has_remedy
            and not _ENVIRONMENT_ERROR.search(f"{error_type} {self._failure.message}")
        ):
            alternatives = interleave_iterables(
                *map(self._list_alternative_plans, self._list_nearest_suspects())
            )
            yield from islice(alternatives, _MAX_ALTERNATIVE_COUNT)

    def find_faulty_usage(self) -> Usage | None:
        """Return the stub whose invented property the error is about, unless the report states that property."""
        stated_mismatches = set(
            find_mismatches(self._inference.facts.text, self._inference.toolkit.mismatch_patterns)
        )
        for mismatch in self._mismatches:
            if mismatch.actual and mismatch.expected and mismatch in stated_mismatches:
                return None
        for mismatch in self._mismatches:
            for usage, plan in self._resolve_mismatch(mismatch):
                is_batched = plan.sizes == self._plan.sizes and mismatch.kind in ("rank", "shape")
                if usage in self._script.stubs and not (self._script.values[usage].is_stated and is_batched):
                    return usage
        return None

    def _define_missing_names(self) -> Iterator[StubPlan]:
        plan, message = self._plan, self._failure.message
        if (match := _UNDEFINED_NAME.search(message)) and match[1] not in plan.extra_names:
            yield replace(plan, extra_names=(*plan.extra_names, match[1]))
        match = _MISSING_MODULE.search(message)
        if match and match[1] not in (*self._inference.toolkit.modules, "numpy", *plan.missing_modules):
            yield replace(plan, missing_modules=(*plan.missing_modules, match[1]))

    def _define_missing_members(self) -> Iterator[StubPlan]:
        plan = self._plan
        type_name = name = ""
        if match := _MISSING_ATTRIBUTE.search(self._failure.message):
            type_name, name = match.groups()
        elif self._failure.error_type == "KeyError" and (
            match := re.search(r"'(\w+)'", self._failure.message)
        ):
            type_name, name = "dict", match[1]
        if Binding(self._index.tree, type_name) in self._index.definitions:
            yield replace(plan, extra_names=(*plan.extra_names, f"{type_name}.{name}"))
        for usage in self._suspects if name.isidentifier() else ():
            value = self._script.values[usage]
            if _accepts_member(value, type_name) and (usage.path, name) not in plan.extra_members:
                yield replace(plan, extra_members=(*plan.extra_members, (usage.path, name)))
            elif isinstance(value, Tensor) and re.search(r"ndarray|Tensor|Array", type_name):
                factory = "tensor" if type_name == "ndarray" else "array"
                yield plan.with_value(usage.path, replace(value, factory=factory))

    def _resolve_mismatch(self, mismatch: Mismatch) -> Iterator[Repair]:
        # Repair the stubs that the failing statements use. Fall back to all suspects only if that yields no
        # repair.
        repairs = list(TensorRepairer(self._script, self._list_nearest_suspects()).list_repairs(mismatch))
        yield from repairs or TensorRepairer(self._script, self._suspects).list_repairs(mismatch)
        for usage in self._list_nearest_suspects() if mismatch.kind in ("type", "length") else ():
            value = self._script.values[usage]
            if mismatch.kind == "length":
                length = int(mismatch.expected)
                replacement: Value | None = Composite("tuple", length, evidence=_TYPE_EVIDENCE)
                if isinstance(value, Tensor) and usage.attributes.keys() & {"shape", "size"}:
                    rank_mismatch = Mismatch("rank", mismatch.expected, "")
                    yield from TensorRepairer(self._script, [usage]).list_repairs(rank_mismatch)
                    continue
            else:
                replacement = self._convert_type(usage, value, mismatch.expected.lower())
            if replacement and replacement != value:
                yield usage, self._plan.with_value(usage.path, replacement)

    def _convert_type(self, usage: Usage, value: Value, type_name: str) -> Value | None:
        if type_name in ("tensor", "ndarray"):
            tensor = (
                value if isinstance(value, Tensor) else next(self._inference.tensors.list_tensors(usage, ()))
            )
            return replace(tensor, factory="tensor" if type_name == "tensor" else "array")
        if value.is_stated:
            return None
        if type_name in _SCALARS_BY_TYPE:
            return Constant(_SCALARS_BY_TYPE[type_name], evidence=_TYPE_EVIDENCE)
        return _KINDS_BY_TYPE.get(type_name)

    def _list_nearest_suspects(self) -> list[Usage]:
        """Return the stubs that the failing stack uses, or all if it uses none directly."""
        on_stack = [usage for usage in self._suspects if self._distances[usage] < len(self._origins)]
        return on_stack or self._suspects

    def _drop_statement(self) -> Iterator[StubPlan]:
        statement = self._statements[0] if self._statements else None
        if not (statement and self._failure.error_type and _is_output_statement(statement)):
            return
        source = ast.unparse(statement)
        first_line = self._index.code.split("\n")[statement.lineno - 1].strip()
        if all(frame.source != first_line for frame in self._inference.facts.frames):
            yield replace(self._plan, dropped_statements=(*self._plan.dropped_statements, source))

    def _list_alternative_plans(self, usage: Usage) -> Iterator[StubPlan]:
        """Yield plans with other values of `usage`, for an error message that implies no specific repair."""
        value = self._script.values[usage]
        if isinstance(value, Instance) and value.macro in _CERTAIN_MACROS:
            return iter(())
        options = self._inference.list_options(usage)
        alternatives = options[options.index(value) + 1 :] if value in options else []
        if value.is_stated and self._inference.tensors.find_named_fact(usage):
            alternatives = [option for option in alternatives if option.is_stated]
        elif isinstance(value, Tensor) and any(
            operand.shape for operand in self._inference.list_operands(usage)
        ):
            # The consuming call determines the tensor's rank and may crash on any other rank, so generate no new
            # shapes.
            alternatives = [option for option in alternatives if isinstance(option, Tensor)]
        elif isinstance(value, Tensor) and usage.path not in self._plan.overrides:
            is_channels_last = self._inference.toolkit.is_channels_last
            invented_tensor = replace(value, is_stated=False, evidence="other shapes were rejected")
            shapes = [
                get_default_shape(rank, is_channels_last) for rank in (4, 3, 2, 1) if rank != len(value.shape)
            ]
            dtypes = [] if value.has_stated_dtype else ["float32" if value.is_integer else "int64"]
            alternatives = [
                *(option for option in alternatives if isinstance(option, Tensor)),
                *(replace(invented_tensor, shape=shape) for shape in shapes[:2]),
                *(replace(value, dtype=dtype) for dtype in dtypes),
                *(option for option in alternatives if not isinstance(option, Tensor)),
                *(replace(invented_tensor, shape=shape) for shape in shapes[2:]),
            ]
        return (self._plan.with_value(usage.path, alternative) for alternative in alternatives)


def _accepts_member(value: Value, type_name: str) -> bool:
    if type_name in ("dict", "SimpleNamespace"):
        return value == Composite("mapping" if type_name == "dict" else "namespace")
    is_model_type = re.match(r"StubModel|Sequential|Functional", type_name)
    return (isinstance(value, Model) and bool(is_model_type)) or value == Instance("tokenizer")


def _is_output_statement(statement: ast.stmt) -> bool:
    """Return whether `statement` only logs, plots, saves or asserts."""
    callees = [get_callee_name(node) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if not all(map(_FORMATTING_CALL.fullmatch, callees[isinstance(statement, ast.Expr) :])):
        return False
    if isinstance(statement, ast.With):
        return bool(re.match(r"with open\(.*['\"][wa]b?['\"]", ast.unparse(statement)))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        path = re.findall(r"\w+", ast.unparse(statement.value.func))
        return any(map(naming.OUTPUT_SINK.fullmatch, path)) or any(map(_OUTPUT_CALL.fullmatch, path[-1:]))
    return isinstance(statement, ast.Assert)
