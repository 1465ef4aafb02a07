"""Classifies a call on a framework value by its name. A name that matches no pattern is a computation.

The patterns in this module apply to every script, since the frameworks share naming conventions and a script may
combine several of them. A framework adds its own names through `CallNames`.
"""

import re
from dataclasses import dataclass

from crashlab_worker.runtimes.outlines.outline import Work

# Names whose result is not a framework value: as a built-in function, as a method without arguments, and as an
# attribute.
_PLAIN_BUILTINS = frozenset(
    {"print", "len", "str", "repr", "int", "float", "bool", "range", "type", "isinstance"}
)
_PLAIN_METHODS = frozenset({"toString", "item", "tolist", "numpy", "shape", "numel", "dim", "length", "rank"})
_PLAIN_ATTRIBUTES = frozenset({"shape", "dtype", "ndim", "name"})
# Names whose result is not a framework value in any position.
_PLAIN_RESULT = re.compile(
    r"hasattr|format|println|multiprocessing|testing|test|TestCase|__\w*(?:version|file)__"
    r"|is_(?:\w+_)?(?:available|built|supported|enabled|initialized)\w*|\w*(?:[vV]ersion|VERSION)\w*"
    r"|(?:get|list|current)_\w*(?:devices?|providers|inputs|outputs|info|threads|capability|logger|path)\w*"
    r"|device(?:_count)?|no_grad|enable_grad|inference_mode|autocast|logging|\w*DeviceName"
    r"|(?:max_)?memory_(?:allocated|reserved|cached)|mem_get_info|elapsed_time"
)
_NO_WORK = re.compile(
    r"(?:get|set|list|enable|disable|use|register|reset|clear|show|is|has)_\w+|\w*(?:[sS]eed|[cC]onfig)\w*"
    r"|\w*Options|assert\w*|empty_cache|synchronize|record|memory_\w+|update|close|shutdown|executing_eagerly"
    r"|append|extend|insert|pop|items|keys|values|join|startswith|endswith|strip|lower|write|setLevel"
    r"|get(?:Environment\w*|\w*Manager|Instance|Class|Message|Property)"
    r"|set(?:Default|Data|Profiling|Debug|Verbose)\w*|(?:enable|toggle|allow|is)[A-Z]\w*|[bB]uilder"
)
_SETUP = re.compile(
    r"[A-Z]\w*|__init__|(?:ones|zeros|empty|full|rand|randn|randint)(?:_like|Like)?|randperm|arange|linspace|eye"
    r"|(?:as_|convert_to_)?tensor|(?:as)?array|constant|placeholder|scalar|uniform|normal"
    r"|(?:from|create|load|restore|read|save|make|ortvalue|bind|add|get|set)(?:_\w+|[A-Z]\w*)"
    r"|create|load|save|to|cpu|cuda|pin_memory|half|double|long|bfloat16|eval|train|requires_grad_|detach"
    r"|compile|function|script|jit|init|build|summary|size|(?:named_)?parameters|state_dict|io_binding|zero_grad"
    r"|float|int|bool|type|range|print|item|tolist|numpy|shape|numel|dim|length|rank|toString"
)


@dataclass(frozen=True)
class CallNames:
    """The method names that are specific to one framework."""

    # Methods that only query or configure the framework.
    no_work: frozenset[str] = frozenset()
    # Methods that create, load, move or save a tensor or a model.
    setup: frozenset[str] = frozenset()
    # Matches the source text of a query for a capability of the machine, such as a GPU.
    capability_query: re.Pattern[str] | None = None


def has_plain_result(name: str) -> bool:
    return bool(_PLAIN_RESULT.fullmatch(name))


def is_plain_attribute(name: str) -> bool:
    return name in _PLAIN_ATTRIBUTES or has_plain_result(name)


def is_plain_call(name: str, has_receiver: bool, has_arguments: bool) -> bool:
    if not has_receiver:
        return name in _PLAIN_BUILTINS or has_plain_result(name)
    return (name in _PLAIN_METHODS and not has_arguments) or has_plain_result(name)


def classify_call(name: str, framework_names: CallNames) -> Work:
    if name in framework_names.no_work or has_plain_result(name) or _NO_WORK.fullmatch(name):
        return Work.NONE
    return Work.SETUP if name in framework_names.setup or _SETUP.fullmatch(name) else Work.COMPUTATION
