"""Chooses the value of an undefined number, string, path, device or dtype."""

import re
from collections.abc import Iterator

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.sizes import find_size_name
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Composite, Constant, Instance, Size, Value

_MACRO_NAME = re.compile(r"(?:\w+_)?(device|dtype|providers|rng|key)", re.IGNORECASE)
_DIRECTORY_NAME = re.compile(r"(?i)\w*(?:dir|directory|folder|root)")
_LITERAL = r"-?(?:0|[1-9]\d*)(?:\.\d+)?|True|False"
_NAME_EVIDENCE = "its name suggests the value"


def find_stated_scalar(usage: Usage, facts: ReportFacts) -> Constant | None:
    """Return the value that the report gives for one of the names of `usage`, outside its code."""
    for name in (usage.path, *usage.names):
        fact = facts.find_scalar(name)
        if fact and fact.source != "code" and not _MACRO_NAME.fullmatch(name):
            return Constant((repr(fact.value),), is_stated=True, evidence=format_quotation(fact.evidence))
        if facts.worker_count and name.lower().endswith("workers"):
            count = facts.worker_count
            return Constant((str(count.value),), is_stated=True, evidence=format_quotation(count.evidence))
    # Prose about an attribute, as in "`cfg.blank` is 0". A plain name could be any word.
    statement = rf"(?<![\w.]){re.escape(usage.path)}`? (?:is|was)(?: set to)? `?({_LITERAL})\b"
    if "." in usage.path and (match := re.search(statement, facts.text)):
        return Constant((match[1],), is_stated=True, evidence=format_quotation(match[0]))
    return None


def list_scalars(
    usage: Usage,
    toolkit: StubToolkit,
    *,
    role: str | None = None,
    evidence: str = _NAME_EVIDENCE,
    has_tensor_name: bool = False,
) -> Iterator[Value]:
    """Yield the scalars that suit the names and contexts of `usage`, or the `role` that a consumer requires."""
    name = usage.names[0] if usage.names else "value"
    if role == "path" or (role is None and usage.has_name(naming.PATH)):
        path = name if _DIRECTORY_NAME.fullmatch(name) else toolkit.render_macro("file_name", name=name)
        yield Constant((repr(path),), evidence=evidence)
    elif role == "text":
        yield Constant((repr(name),), evidence=evidence)
    elif role == "shape" and (usage.has_name(naming.SHAPE) or "starred" in usage.contexts):
        yield Instance("shape", evidence=evidence)
    else:
        for text in (constant for constant in usage.compared_constants if isinstance(constant, str)):
            yield Constant((repr(text),), evidence="the code compares it with that value")
        # A keyword or parameter is more specific than a one-letter variable.
        for alias in sorted(usage.names, key=lambda alias: len(alias) == 1):
            if len(alias) > 1 or role or not (has_tensor_name or _is_data_argument(usage)):
                yield from _list_named_values(alias, usage, toolkit)
        yield from _list_contextual_values(usage, name, role, has_tensor_name)


def _is_data_argument(usage: Usage) -> bool:
    return any(consumer.position in (0, 1) and not consumer.is_nested for consumer in usage.consumers)


def _list_named_values(name: str, usage: Usage, toolkit: StubToolkit) -> Iterator[Value]:
    if (match := _MACRO_NAME.fullmatch(name)) and toolkit.find_macro(macro := match[1].lower()):
        yield Instance(macro, evidence=_NAME_EVIDENCE)
    elif size_name := find_size_name(name):
        yield Size(size_name, evidence=_NAME_EVIDENCE)
    elif naming.FLAG.fullmatch(name) and "condition" not in usage.contexts:
        yield Constant(("False", "True"), evidence=_NAME_EVIDENCE)
        yield Constant(("True", "False"), evidence=_NAME_EVIDENCE)
    elif naming.TEXT.fullmatch(name):
        yield Constant((repr(f"example {name}"), repr(f"another {name}")), evidence=_NAME_EVIDENCE)
    elif naming.TEXTS.fullmatch(name):
        yield Composite("list", evidence=_NAME_EVIDENCE)
    elif sources := next(
        (sources for pattern, sources in naming.SCALAR_VALUES if pattern.fullmatch(name)), None
    ):
        yield Constant(sources, evidence=_NAME_EVIDENCE)


def _list_contextual_values(
    usage: Usage, name: str, role: str | None, has_tensor_name: bool
) -> Iterator[Value]:
    if role or ("index" in usage.contexts and not has_tensor_name):
        yield Constant(("2", "3") if role else ("1", "0"), evidence="the code uses it as a size or an index")
    if "text" in usage.contexts:
        yield Constant((repr(name),), evidence="the code joins it with a string")
    if "condition" in usage.contexts:
        yield from (Constant((source,), evidence="the code tests it") for source in ("False", "True"))
