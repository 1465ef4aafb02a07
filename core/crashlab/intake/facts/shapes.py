"""Reads shapes from prose, printed output and error messages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crashlab.domain.facts import ShapeFact, ShapeRole
from crashlab.intake.facts.dtypes import find_dtypes
from crashlab.intake.facts.passages import Passage, PassageList
from crashlab.intake.facts.subjects import find_enumerated_subjects, find_subjects

_MAX_SHAPES_PER_PASSAGE = 24
_TIMES = r"[x\N{MULTIPLICATION SIGN}]"
_NUMBER = r"(?:0|[1-9]\d{0,17})"
_DIMENSION = rf"(?:{_NUMBER}L?|-1|\?|None|[A-Z]|[a-z]|(?:batch|seq|time|n|num|len)\w{{0,12}})"
_COUNT = r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,12})"
_ITEMS = r"(?:rows|samples|examples|records|vectors|points|sequences|words)"
_SHAPE = re.compile(
    rf"(?P<wrapper>(?:torch\.Size|TensorShape)\(|(?:[fsiu](?:8|16|32|64)|b?float\d*|u?int\d*|bool|bf16)(?=\[\d)"
    r"|(?:Float|Double|Long|Half)(?=\(\d))?"
    rf"[(\[{{] ?(?P<list>{_DIMENSION}(?:(?: ?, ?| {_TIMES} |(?<=\d){_TIMES}| ){_DIMENSION}){{0,7}}),? ?[)\]}}]"
    rf"|(?<![\w.])(?P<product>(?:{_NUMBER}|[NB])(?:(?: ?{_TIMES} ?|[ -]by[ -]){_NUMBER}){{1,7}})"
    r"(?:x[fi]\d+\b|(?!\w|\.\d))"
    rf"|(?<![\w.,])(?P<rows>{_COUNT}) (?:\w+ )?{_ITEMS},? (?:x|of|with|and|by|each with) (?:length |size |dimension )?"
    rf"(?P<columns>{_COUNT})\b"
    rf"(?: (?:time ?)?(?:steps|frames|tokens),? (?:x|of|with|and|by|each with) (?P<depth>{_COUNT})\b)?"
    rf"|\b(?:double|float|int|long)(?P<java_array>(?:\[{_NUMBER}\]){{2,8}})"
    r"|(?:vector|array|tensor|list) (?:of|with) (?:(?:length|size) (?P<length>\d{1,12})\b(?! ?[x,] ?\d)"
    r"|(?P<elements>\d{1,12}) (?:\w+ )?(?:elements|values|entries|floats|doubles|integers))"
    r"|(?:vector|array|tensor|list) (?:of|with) (?:only |just )?(?P<single>a single|one) (?:element|value|entry)\b"
    r"|\b(?:(?:one|a single) row|row vector) (?:of|with) (?:length |size )?(?P<row_length>\d{1,12})\b"
    r"|(?<=an )(?P<empty>empty) (?:\w+ )?(?:vector|array|tensor)\b"
)
_SHAPE_WORD = re.compile(
    r"shape|size|dim(?:s|ension)|tensor|array|matri|vector|input|output|label|image|feed|takes|expects|batch|rank",
    re.IGNORECASE,
)
_PARAMETER = re.compile(
    r"(?:strides?|kernel|pool|window|padding|dilations?|axes|axis|perm\w*|range|[itb]args|between|indices\S*"
    r"|not in|interval)[ _]?(?:sizes?)?(?: of| is| in)?[ :=`]*$",
    re.IGNORECASE,
)
_ROLES: dict[ShapeRole, str] = {
    "allocation": r"allocat\w+ (?:a )?(?:tensor|array|[\d.]+ \w+ for an array)",
    "weight": r"weight|filter|bias",
    "label": r"label|target",
    "output": r"output|returns|produces",
    "input": r"input|takes|expects|feed|features|images?|batch(?:es)? of",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()), re.IGNORECASE)
_DECIMAL = r"(-?\d{1,12}(?:\.\d{1,9})?)"
_RANGE = re.compile(
    rf"(?:between|from|rang\w+(?: from| of)?|in) "
    rf"[\[(]?{_DECIMAL}(?: and | to |, ?|\.\.){_DECIMAL}(\))?"
)
_PHRASE_END = re.compile(r"(?<!\)),|\band\b|\bto\b|\binto\b")
_SHAPE_QUERY = re.compile(r"([A-Za-z_][\w.]*?)\.(?:shape\b|size\(\)|shapeInfoToString)")
_ASSIGNMENT_TARGET = re.compile(r"([A-Za-z_][\w.]*) ?=(?!=)")
_LIST_GAP = re.compile(r"[)` ]*(?:,|and|, and)?[` ]*")


def parse_dimensions(text: str) -> tuple[int | None, ...]:
    """Return the dimensions in `text`, such as `None, 3` or `3x4`. An unspecified dimension is None."""
    sizes = re.split(rf" ?, ?| {_TIMES} |(?<=[\dNB]) ?{_TIMES} ?(?=\d)|[ -]by[ -]| ", text.strip(", "))
    return tuple(int(size.rstrip("L")) if re.fullmatch(r"\d{1,18}L?", size) else None for size in sizes)


def read_shapes(passage_list: PassageList) -> list[ShapeFact]:
    shapes = [
        shape for passage in passage_list.passages for shape in _read_passage(passage, passage_list.variables)
    ]
    return _name_printed_shapes(shapes, passage_list.code_lines)


def _read_passage(passage: Passage, variables: frozenset[str]) -> Iterator[ShapeFact]:
    groups = [] if passage.source == "code" else _group_matches(passage)
    for index, group in enumerate(groups):
        start, end = group[0].start(), group[-1].end()
        if passage.is_working_variant(start, end):
            continue
        before, after = passage.get_clause(start, end)
        before = before[max(0, len(before) - (start - groups[index - 1][-1].end())) :] if index else before
        after = after[: groups[index + 1][0].start() - end] if index + 1 < len(groups) else after
        names: list[str | None] = [*(find_subjects(before, after, variables) or _find_code_subjects(passage))]
        if len(group) == 1:
            group = group * max(1, len(names))
        elif len(names) != len(group):
            names = [*find_enumerated_subjects(before, len(group))]
        phrase = _PHRASE_END.split(after)[0]
        for match, name in zip(group, names or [None] * len(group), strict=True):
            dtypes = (
                find_dtypes(match[0].replace("x", " ")) or find_dtypes(before)[-1:] or find_dtypes(phrase)
            )
            roles = list(_ROLE.finditer(before))[-1:] or list(_ROLE.finditer(phrase))[:1]
            yield ShapeFact(
                _get_dimensions(match),
                passage.get_evidence(start, end),
                passage.source,
                next(iter(dtypes or _find_trailing_dtype(after)), None),
                name,
                next((role for role in _ROLES if roles and roles[0][role]), None),
                _read_range(after) or _read_range(before),
            )


def _group_matches(passage: Passage) -> list[list[re.Match[str]]]:
    """Return the shapes in `passage`, with those of one enumeration, such as "(3, 4) and (4, 5)", together."""
    groups: list[list[re.Match[str]]] = []
    for match in islice(_SHAPE.finditer(passage.text), _MAX_SHAPES_PER_PASSAGE):
        if groups and _LIST_GAP.fullmatch(passage.text, groups[-1][-1].end(), match.start()):
            groups[-1].append(match)
        elif _is_shape(match, passage):
            groups.append([match])
    return groups


def _is_shape(match: re.Match[str], passage: Passage) -> bool:
    before, after = passage.get_clause(*match.span())
    if _PARAMETER.search(before[-30:]) or re.match(r" (?:kernel|filter|window|stride|pool|conv)", after):
        return False
    if match["wrapper"] or match["list"] is None:
        return not (match["product"] or "").startswith("0x")
    if all(size is None for size in parse_dimensions(match["list"])):
        return False
    if re.search(r"[\w\])]$", before) and not re.search(
        r"(?:input|shape|size|float|double|\]x)$", before, re.I
    ):
        return False
    if before.endswith("size") and re.fullmatch(r"\(\d\)", match[0]):
        # `size(1)` is the length of an axis.
        return False
    if match["list"].isdigit() and not match[0].endswith(",)"):
        # A single number in brackets is usually an index, a footnote or a process id.
        return bool(re.search(r"(?:shape|size|array|\([A-Z]+,)[ :=(]*$", before[-20:], re.IGNORECASE))
    is_bare = bool(re.fullmatch(r"[-*\s]*(?:[\w.`]+(?: is|:| ?=)? )?`?", before)) and match[0][0] == "("
    is_described = bool(re.search(r"` (?:is|are)\b|\([A-Z]+,$|\d\]x$", before))
    return is_bare or is_described or bool(passage.code) or bool(_SHAPE_WORD.search(before + after[:30]))


def _get_dimensions(match: re.Match[str]) -> tuple[int | None, ...]:
    if match["row_length"]:
        return 1, int(match["row_length"])
    if match["single"] or match["empty"]:
        return (1,) if match["single"] else (0,)
    if match["rows"]:
        return tuple(int(size.replace(",", "")) for size in match.group("rows", "columns", "depth") if size)
    if match["java_array"]:
        return tuple(map(int, re.findall(r"\d+", match["java_array"])))
    return parse_dimensions(match["list"] or match["product"] or match["length"] or match["elements"])


def _find_trailing_dtype(after: str) -> list[str]:
    """Return the type in a continuation such as ", dtype=float32" or " and type int64"."""
    match = re.match(r"[)`]*(?:,| and|, and) (?:(?:d|data ?)?type[ =:]+)?[`\w.]+", after)
    return find_dtypes(match[0]) if match else []


def _find_code_subjects(passage: Passage) -> list[str]:
    """Return the variables whose shapes `passage.code` prints, or else the one that its comment describes."""
    target = _ASSIGNMENT_TARGET.search(passage.code) if passage.source == "prose" else None
    return [target[1]] if target else _SHAPE_QUERY.findall(passage.code)


def _read_range(text: str) -> tuple[float, float] | None:
    match = _RANGE.search(text)
    if not match or float(match[1]) > float(match[2]):
        return None
    is_exclusive = match[3] and "[" in match[0] and "." not in match[2] and float(match[2]) > 1
    return float(match[1]), float(match[2]) - bool(is_exclusive)


def _name_printed_shapes(shapes: list[ShapeFact], code_lines: tuple[str, ...]) -> list[ShapeFact]:
    """Pair the shapes that the code prints with the unlabelled ones in its output, if their counts agree."""
    names = [name for line in code_lines if "print" in line for name in _SHAPE_QUERY.findall(line)]
    indexes = [index for index, shape in enumerate(shapes) if shape.source == "output"]
    if len(names) != len(indexes):
        return shapes
    name_by_index = dict(zip(indexes, names, strict=True))
    return [
        replace(shape, name=name_by_index[index]) if index in name_by_index else shape
        for index, shape in enumerate(shapes)
    ]
