"""Reads the ops, functions and layers that prose, error messages and stacks name."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Literal

from crashlab.domain.facts import OperationFact, StackTrace
from crashlab.frameworks.registry import list_report_rules
from crashlab.intake.facts.passages import PassageList

_MAX_CALL_CHARACTERS = 600
_MAX_MATCHES_PER_PASSAGE = 20
_NAME_IN_PROSE = re.compile(
    r"(?<![\w./\\:-])(?:(?P<dotted>[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)++)"
    r"|(?P<layer>\w*[a-z](?:[123][dD](?:Transpose|Layer)?|Layer|Norm|Normalization|Loss|Cell|Attention)|[A-Z]*LSTM\w*|GRU\w*)\b"
    r"|(?P<called>[A-Za-z_]\w++)(?=\((?!s\)|TM\)|R\)))|(?<=`)(?P<quoted>[A-Za-z_]\w++)(?=`)"
    r"|(?P<qualified>[A-Za-z_]\w++)(?= (?:op|operator|operation|layer|node)\b))"
)
_NAME_IN_ERROR = re.compile(
    r"\b(?:[Oo]p \[|(?:execute|shapes for|Executing) op |aten::|at::native::|while running (?=\w+ node)|\[Op:"
    r"|__wrapped__|\}\} = )([A-Za-z]\w*?)(?=_device_|\b)"
)
_NOT_AN_OPERATION = re.compile(
    r"the|an|this|that|each|any|one|same|first|last|custom|my|which|single|every|no|by|for|of|to|in|intra|inter|executing|print|"
    r"[\w.]*(?:Error|Exception)"
    r"|[\w.]*\.(?:py|java|log|txt|com|org|io|so|dll|shape|Size|__version__|(?:float|u?int)\d*)",
    re.IGNORECASE,
)
_CALL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[()\[\]{},]""")
_KEYWORD_ARGUMENT = re.compile(r"(\w+) ?=(?!=) ?(.*)")


def parse_call(text: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the positional and keyword arguments of the list that `text` starts with. Both are empty if unclosed."""
    parts, depth, start = [], 0, 1
    for token in _CALL_TOKEN.finditer(text[:_MAX_CALL_CHARACTERS] if text.startswith("(") else ""):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            parts.append(text[start : token.start()].strip())
            start = token.end()
        if depth == 0:
            matches = [(part, _KEYWORD_ARGUMENT.fullmatch(part)) for part in parts if part.strip(".")]
            return (
                tuple(part for part, match in matches if not match),
                {match[1]: match[2] for _, match in matches if match},
            )
    return (), {}


def read_operations(passage_list: PassageList, stacks: Sequence[StackTrace]) -> Iterator[OperationFact]:
    """Yield the operations in prose and errors, then the library functions at which each stack ends and enters."""
    roots = _collect_library_roots()
    for passage in passage_list.passages:
        for match in islice(_NAME_IN_ERROR.finditer(passage.text), _MAX_MATCHES_PER_PASSAGE):
            yield OperationFact(match[1], passage.get_evidence(*match.span()), "error")
        # Include `# ` headings, because a title is too short to be classified as prose.
        if passage.source != "prose" and not passage.text.startswith("# "):
            continue
        for match in islice(_NAME_IN_PROSE.finditer(passage.text), _MAX_MATCHES_PER_PASSAGE):
            is_call = passage.text.startswith("(", match.end())
            is_other_name = (match["dotted"] and not is_call and match[0].partition(".")[0] not in roots) or (
                match["quoted"] in passage_list.variables
            )
            if not (
                is_other_name
                or _NOT_AN_OPERATION.fullmatch(match[0])
                or passage.is_working_variant(*match.span())
            ):
                yield _build_operation(match, passage.get_evidence(*match.span()), "prose")
    for stack in stacks:
        yield from _read_stack_operations(stack)


def _collect_library_roots() -> set[str]:
    return {
        name
        for rules in list_report_rules()
        for name in (
            *rules.framework_modules,
            *rules.shared_imports,
            *rules.own_imports,
            *rules.factory_classes,
        )
    }


def _build_operation(match: re.Match[str], evidence: str, source: Literal["prose", "stack"]) -> OperationFact:
    call_text = match.string[match.end() : match.end() + _MAX_CALL_CHARACTERS]
    return OperationFact(match[0], evidence, source, *parse_call(call_text))


def _read_stack_operations(stack: StackTrace) -> Iterator[OperationFact]:
    innermost = stack.frames[0]
    if innermost.source and (call := re.search(r"(?<![\w.])[A-Za-z_][\w.]*+(?=\()", innermost.source)):
        yield _build_operation(call, innermost.source, "stack")
    entries = [
        callee for callee, caller in pairwise(stack.frames) if callee.is_library and not caller.is_library
    ]
    for frame in dict.fromkeys([innermost, *entries[:1]]):
        if frame.is_library and not frame.function.startswith("<"):
            yield OperationFact(frame.function, f"{frame.function} ({frame.file}:{frame.line})", "stack")
