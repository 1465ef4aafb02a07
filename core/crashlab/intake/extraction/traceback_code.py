"""Recovers Python code from a traceback: the statements that it quotes, and the imports that its paths imply."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from crashlab.domain.facts import StackFrame, StackTrace
from crashlab.domain.report import Inference
from crashlab.intake.snippets.assembly import AssembledScript
from crashlab.intake.snippets.stack_packages import find_path_module
from crashlab.patterns.report_rules import ReportRules

_CONDITION = re.compile(r"(?:if|elif|while) (.+?):?$")
_MAX_NAME_COUNT = 40


def list_quoted_code(stack: StackTrace, rules: ReportRules, includes_libraries: bool) -> Iterator[str]:
    """Yield the fragments in `stack` that may raise its error by themselves, most complete first.

    With `includes_libraries`, these include a third-party library's import and its call of the framework.
    """
    own_frames = [frame for frame in stack.frames if frame.source and not frame.is_library]
    yield from (textwrap.dedent(frame.context) for frame in own_frames[-1:] if frame.context)
    yield from map(_get_statement, own_frames[:1])
    if not includes_libraries:
        return
    external_frames = [
        frame
        for frame in stack.frames
        if _get_module_path(frame, rules).partition(".")[0] not in rules.framework_modules
    ]
    outermost_frame = next(
        (frame for frame in reversed(stack.frames) if _get_module_path(frame, rules)), None
    )
    if outermost_frame and outermost_frame.function == "<module>":
        yield f"import {_get_module_path(outermost_frame, rules)}"
    for frame in external_frames[:1]:
        names = set(re.findall(r"(?<![\w.])\w+(?=\.)|(?<=^from )\w+", frame.source or ""))
        if frame.is_library and any(_is_framework_name(name, rules) for name in names):
            yield _get_statement(frame)


def _is_framework_name(name: str, rules: ReportRules) -> bool:
    statement = rules.shared_imports.get(name, f"import {name}")
    return statement.split()[1].partition(".")[0] in rules.framework_modules


def _get_statement(frame: StackFrame) -> str:
    """Return the source line of `frame`, with the header of a branch reduced to its condition."""
    source = frame.source or ""
    return match[1] if (match := _CONDITION.match(source)) else source


def _get_module_path(frame: StackFrame, rules: ReportRules) -> str:
    """Return the dotted name of the installed or well-known module that contains `frame`, or ""."""
    path = (frame.file or "").replace("\\", "/")
    root = find_path_module(path, rules.client_modules | rules.framework_modules)
    if not root:
        return ""
    is_installed = "-packages/" in path
    relative_path = (
        path.rpartition("-packages/")[2] if is_installed else root + path.rpartition(f"/{root}")[2]
    )
    parts = relative_path.removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if all(map(str.isidentifier, parts)) else ""


def add_implied_imports(
    script: AssembledScript, stacks: Sequence[StackTrace], rules: ReportRules
) -> AssembledScript:
    """Return `script` with an import of each unbound name that `stacks` or a naming convention locates."""
    imports = {
        name: inference
        for name in script.unbound[:_MAX_NAME_COUNT]
        if (
            inference := _find_stack_import(name, stacks, rules)
            or _find_pattern_import(name, script.code, rules)
        )
    }
    if not imports or "__future__" in script.code:
        return script
    return replace(
        script,
        code="\n".join([*(str(inference.value) for inference in imports.values()), script.code]),
        unbound=[name for name in script.unbound if name not in imports],
        inferred=(*script.inferred, *imports.values()),
    )


def _find_stack_import(name: str, stacks: Sequence[StackTrace], rules: ReportRules) -> Inference | None:
    for stack in stacks:
        for frame, caller in pairwise([*stack.frames, None]):
            module_path = _get_module_path(frame, rules) if frame else ""
            if frame and module_path and _defines_name(frame, caller, name, module_path):
                reason = "the code uses it without an import, and the traceback shows its module"
                return Inference(field="script", value=f"from {module_path} import {name}", reason=reason)
    return None


def _defines_name(frame: StackFrame, caller: StackFrame | None, name: str, module_path: str) -> bool:
    """Return whether the module of `frame` defines the class or function `name`."""
    is_called = caller and not caller.is_library and re.search(rf"(?<![\w.]){name}\(", caller.source or "")
    if not name[0].isupper():
        return bool(is_called) and frame.function == name
    is_constructed = is_called and frame.function == "__init__"
    has_same_name = name.lower() == module_path.rpartition(".")[2].replace("_", "").lower()
    return (
        bool(is_constructed)
        or frame.function.startswith(f"{name}.")
        or (has_same_name and not name.isupper())
    )


def _find_pattern_import(name: str, code: str, rules: ReportRules) -> Inference | None:
    for pattern, statement in rules.pattern_imports:
        if re.search(rf"(?<![\w.])(?={name}\b)(?:{pattern})", code):
            reason = "the code uses it without an import, as it is conventionally named"
            return Inference(field="script", value=statement.format(name), reason=reason)
    return None
