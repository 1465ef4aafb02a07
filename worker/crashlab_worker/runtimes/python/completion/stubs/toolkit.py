"""`StubToolkit`: a framework's stub factories, operand conventions and error messages."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crashlab.languages.python.imports import find_imported_modules
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.standalone_program import load_template_macros

_SHARED_TEMPLATE = Path(__file__).with_name("stubs.py.jinja")
_NO_MATCH = re.compile("(?!)")


@dataclass(frozen=True, kw_only=True)
class StubToolkit:
    # The top-level modules that the macros use, or whose import shows that a script uses the framework.
    modules: tuple[str, ...]
    # Jinja macros that generate source code, which override those of the shared `stubs.py.jinja`.
    templates: tuple[Path, ...]
    # The operands of a layer's instances by a pattern of its class name, in the notation of `operands.py`.
    layer_operands: Sequence[tuple[str, str]] = ()
    # The labels that a model is fitted to, by a pattern of the source of a call that builds or compiles it.
    label_operands: Sequence[tuple[str, str]] = ()
    # The operands of a function or method, by a pattern of its unqualified name.
    function_operands: Sequence[tuple[str, str]] = ()
    mismatch_patterns: Sequence[MismatchPattern] = ()
    # The import statement for each name that snippets use without one.
    imports: Mapping[str, str] = field(default_factory=dict)
    is_channels_last: bool = False
    # Classes whose instances are models, also as base classes.
    model_classes: re.Pattern[str] = _NO_MATCH
    # Methods of a model whose first argument is the model's input.
    model_methods: re.Pattern[str] = _NO_MATCH
    # The attributes that the base class of models provides.
    model_attributes: re.Pattern[str] = _NO_MATCH

    def find_macro(self, name: str) -> Callable[..., object] | None:
        modules = map(load_template_macros, (*self.templates, _SHARED_TEMPLATE))
        return next((getattr(module, name) for module in modules if hasattr(module, name)), None)

    def render_macro(self, name: str, /, **values: object) -> str:
        """Return the source code that the macro `name` generates, or an empty string if there is no such macro."""
        macro = self.find_macro(name)
        return str(macro(**values)).strip() if macro else ""


def select_toolkit(code: str, toolkits: Sequence[StubToolkit]) -> StubToolkit:
    """Return the first of `toolkits`, merged with the first other one whose framework `code` imports."""
    own_toolkit, *other_toolkits = toolkits
    imported_modules = find_imported_modules(code)
    other_toolkit = next(
        (toolkit for toolkit in other_toolkits if imported_modules.intersection(toolkit.modules)), None
    )
    if other_toolkit is None:
        return own_toolkit
    return replace(
        other_toolkit,
        modules=(*own_toolkit.modules, *other_toolkit.modules),
        templates=(*own_toolkit.templates, *other_toolkit.templates),
        function_operands=(*own_toolkit.function_operands, *other_toolkit.function_operands),
        mismatch_patterns=(*own_toolkit.mismatch_patterns, *other_toolkit.mismatch_patterns),
        imports={**other_toolkit.imports, **own_toolkit.imports},
    )
