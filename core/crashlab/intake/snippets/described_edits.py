"""Finds the edits that prose describes, such as "change `a` to `b`", and applies them to source text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from crashlab.intake.snippets.language import FAILURE_MARKER
from crashlab.intake.snippets.outcomes import is_described_as_failing, is_described_as_working

# replace: the text `old` becomes `new`. set: the variable or keyword `old` gets the value `new`.
# add: the statement or keyword argument `new` is inserted, and `old` is the prose that specifies the location.
EditKind = Literal["replace", "set", "add"]

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_CLAUSE_START = re.compile(rf"{_SENTENCE_END.pattern}|,? but |{FAILURE_MARKER}")
_EDIT_WORD = re.compile(
    r"chang|replac|swap|switch|instead|rather|place|remov|delet|add|insert|with|set|us[ei]|pass|when|if |for |\n\+"
)
CHANGE_VERB = r"\b(?:chang|replac|swap|switch)\w*"
_VALUE = r"(?:`[^`\n]{1,300}`|-?\d[\d.]*\d|-?\d|True|False|true|false|None|null)"
# An unquoted constant, such as `DataType.HALF`. It counts only where a sentence replaces one with another.
_CONSTANT = r"(?-i:(?:[A-Z]\w*\.)?[A-Z][A-Z0-9_]{2,}\b)"
_PATTERNS: list[tuple[EditKind, re.Pattern[str]]] = [
    *(
        ("replace", re.compile(pattern, re.IGNORECASE))
        for pattern in (
            rf"{CHANGE_VERB}(?: [\w`']+){{0,4}}? (?<!line )(?P<old>{_VALUE}) "
            rf"(?:(?:in)?to|with|by|for) (?:an? )?(?P<new>{_VALUE})",
            rf"(?P<new>{_VALUE}) (?:instead of|in place of|rather than) (?P<old>{_VALUE})",
            rf"{CHANGE_VERB}(?: [\w`']+){{0,4}}? (?P<old>{_CONSTANT}) (?:(?:in)?to|with|by) (?P<new>{_CONSTANT})",
            rf"\b(?P<new>{_CONSTANT}) (?:instead of|in place of|rather than) (?P<old>{_CONSTANT})",
            rf"instead of (?P<old>{_VALUE}),? (?:\w+ ){{1,3}}(?P<new>{_VALUE})",
            r"\b(?:remov\w+|delet\w+|without)(?: the)?(?: line| call)? (?P<old>`[^`\n]{1,300}`)(?P<new>)",
            r"(?m)^- ?(?P<old>\S.*[=(].*)\n\+ ?(?P<new>\S.*)",
        )
    ),
    ("set", re.compile(r"`(?P<old>\w+) ?=(?!=) ?(?P<new>[^`\n;]{1,200});?`")),
    (
        "set",
        re.compile(
            r"\b(?:with|set(?:ting)?|us(?:e|ing)|pass(?:ing)?|when|if|chang\w+|for)(?: an?| the)? "
            rf"`?(?P<old>\w+(?: size)?)`?(?: ?= ?| (?:to|is|of|set to) | )(?P<new>{_VALUE})",
            re.IGNORECASE,
        ),
    ),
    (
        "add",
        re.compile(
            r"\b(?:add(?:ing)?|insert(?:ing)?|pass(?:ing)?)(?: the line)? (?P<new>`[^`\n]{1,300}`)"
            r"(?=(?P<old>[^.,\n]{0,60}))",
            re.IGNORECASE,
        ),
    ),
]
_COMMENTED_SETTING = re.compile(
    r"^[ \t]*(?:[\w<>\[\]]+ ){0,4}(?P<old>\w+) ?=[^#\n]{1,200}?(?:#|//).{0,80}?(?:set|change)(?: this| it)? to "
    rf"(?P<new>{_VALUE})(?P<outcome> (?:to|and) .{{0,80}})",
    re.MULTILINE | re.IGNORECASE,
)
_COMMENTED_VALUE = re.compile(
    r"^[ \t]*(?P<old>\w+) ?= ?(?:(?P<callee>[\w.]+)\([^#\n]{0,200}\)|-?[\d.]+) +# ?(?P<comment>.{1,200})",
    re.MULTILINE,
)
_ALTERNATIVE_FORMAT = (
    r"^(?:(?:with|using|for) )?`?({0})`?,? (?:it )?(?:crash|segf|fail|abort)"
    r"|\b(?:with|for) `?({0})`?\W*$"
)
_ARGUMENT_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|[()\[\]{},;\n]| +#| +//|$""")
_IMPORT_LINE = re.compile(r"(?:import|from) ")


@dataclass(frozen=True)
class DescribedEdit:
    kind: EditKind
    old: str
    new: str
    # The prose between the preceding code and the edit, and from the edit's sentence to the end of its outcome.
    preceding_text: str
    description: str

    @property
    def summary(self) -> str:
        texts = {"replace": f"{self.old} -> {self.new}", "set": f"{self.old} = {self.new}", "add": self.new}
        return texts[self.kind]

    def apply_to(self, code: str) -> str | None:
        """Return `code` with this edit, or None if the edit is not applicable."""
        if self.kind == "replace":
            return replace_text(code, self.old, self.new)
        return (_replace_value if self.kind == "set" else _insert_code)(code, self.old, self.new)


def build_block_edit(old_lead: str, old: str, new: str, following_text: str) -> DescribedEdit:
    """Return the edit that replaces the block `old`, which `old_lead` introduces, with the block `new`."""
    start = _find_clause_start(old_lead, len(old_lead.rstrip()))
    description = f"{old_lead[start:]} {_get_outcome_text(following_text)}"
    return DescribedEdit("replace", old, new, old_lead[:start], description)


def find_inline_edits(prose: str) -> Iterator[DescribedEdit]:
    """Yield the edits in `prose` that precede any failure output, as a later one is not its cause."""
    end = len(prose.partition(FAILURE_MARKER)[0])
    if not (
        re.search(r"[`\d+]|rue|alse|None|[A-Z]{3}", prose[:end]) and _EDIT_WORD.search(prose[:end].lower())
    ):
        return
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(prose, 0, end):
            start = _find_clause_start(prose, match.start())
            description = f"{prose[start : match.start()]} {_get_outcome_text(prose[match.end() :])}"
            yield DescribedEdit(
                kind, match["old"].strip("`"), match["new"].strip("`"), prose[:start], description
            )


def find_commented_edits(code: str) -> Iterator[DescribedEdit]:
    """Yield the edits that comments request, as in `n = 3  # set to 0 to crash`."""
    for match in _COMMENTED_SETTING.finditer(code) if " to " in code else ():
        outcome = match["outcome"].lower()
        if is_described_as_failing(outcome) or re.search(r"reproduc|trigger", outcome):
            yield DescribedEdit(
                "set", match["old"], match["new"].strip("`"), "", f"{outcome} {FAILURE_MARKER} instead"
            )
    for match in _COMMENTED_VALUE.finditer(code) if "#" in code else ():
        # The alternative is a number for a number, or another call of the same function.
        value_pattern = (
            rf"{re.escape(match['callee'])}\([^#`]*\)" if match["callee"] else r"-?\d[\d*e]*(?:\.\d+)?"
        )
        for clause in re.split(r"[,;]? but |; ", match["comment"]):
            value = re.search(_ALTERNATIVE_FORMAT.format(value_pattern), clause)
            if value and is_described_as_failing(clause):
                yield DescribedEdit("set", match["old"], value[1] or value[2], "", clause)


def _find_clause_start(text: str, position: int) -> int:
    return max((boundary.end() for boundary in _CLAUSE_START.finditer(text, 0, position)), default=0)


def _get_outcome_text(text: str) -> str:
    """Return the first sentence of `text`, and the second if the first states no outcome."""
    first, second, *_ = [*_SENTENCE_END.split(text[:600]), ""]
    return first if is_described_as_failing(first) or is_described_as_working(first) else f"{first} {second}"


def _insert_code(code: str, location: str, addition: str) -> str | None:
    """Return `code` with a keyword argument in the call that `location` names, or with a statement added."""
    lines = code.rstrip().split("\n")
    if addition in code:
        return None
    if re.match(r"\w+=(?!=)", addition):
        words = set(re.findall(r"\w+", location)) - {"to", "the", "and", "it", "in", "a", "I"}
        call_indexes = [index for index, line in enumerate(lines) if line.endswith(")")]
        named_indexes = [
            index for index in call_indexes if not words.isdisjoint(re.findall(r"\w+", lines[index]))
        ]
        for index in named_indexes[:1] or call_indexes[-1:]:
            lines[index] = f"{lines[index][:-1]}{'' if lines[index].endswith('()') else ', '}{addition})"
        return "\n".join(lines)
    if "(" not in addition and "=" not in addition:
        return None
    is_at_start = re.search(r"\b(?:top|start|beginning|first|before)\b", location)
    starts = (index for index, line in enumerate(lines) if line and not _IMPORT_LINE.match(line))
    terminator = ";" if lines[-1].endswith(";") and not addition.endswith(";") else ""
    lines.insert(next(starts, 0) if is_at_start else len(lines), addition + terminator)
    return "\n".join(lines)


def replace_text(code: str, old: str, new: str) -> str | None:
    """Return `code` with `old` replaced, ignoring whitespace. None if `old` is absent or is an ambiguous literal."""
    tokens = re.findall(r"\w+|\S", old[:2000])
    if not tokens or any(token not in code for token in tokens):
        return None
    pattern = r"\s*".join(map(re.escape, tokens))
    pattern = (r"(?<!\w)" if old[0].isalnum() else "") + pattern + (r"(?!\w)" if old[-1].isalnum() else "")
    if old.isidentifier() and not new.isidentifier():
        # An expression replaces the uses of a variable, and not its definition.
        pattern += r"(?! *=(?!=))"
    if not new:
        pattern = rf", *{pattern}(?= *[,)])|(?<=\() *{pattern}, *|{pattern};?"

    def indent_replacement(match: re.Match[str]) -> str:
        line = code[code.rfind("\n", 0, match.start()) + 1 : match.start()]
        return new.replace("\n", "\n" + line[: len(line) - len(line.lstrip())])

    edited_code, count = re.subn(pattern, indent_replacement, code)
    return edited_code if count == 1 or (count and not re.fullmatch(_VALUE, old)) else None


def _replace_value(code: str, name: str, value: str) -> str | None:
    """Return `code` with the first assignment or keyword argument `name` set to `value`, or None."""
    pattern = "_?".join(map(re.escape, name.split()))
    match = re.search(rf"(?<!\w){pattern} ?=(?!=) ?", code, re.IGNORECASE if " " in name else 0)
    depth = 0
    for token in _ARGUMENT_TOKEN.finditer(code, match.end()) if match else ():
        if match and depth == 0 and token[0][:1] not in ("(", "[", "{", "'", '"'):
            return code[: match.end()] + value + code[token.start() :]
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    return None
