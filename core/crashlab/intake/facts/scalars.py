"""Reads named values: `num_workers=2`, `--epochs 3`, "kernel size 3" and "8 heads"."""

import re
from collections.abc import Iterator
from itertools import islice

from crashlab.domain.facts import ArgumentValue, Scalar, ScalarFact
from crashlab.intake.facts.passages import Passage, PassageList

_MAX_MATCHES_PER_PASSAGE = 100
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = r"-?\d{1,18}(?:\.\d{1,18})?(?:[eE][-+]?\d{1,2})?"
_END = r"(?![\w-]|[.:/]\d| ?(?:[KMGT]i?B\b|%))"
_INTEGERS = r"[(\[]-?\d{1,18}(?:, ?-?\d{1,18}){0,7},?[)\]]|[1-9]\d{0,5}(?:x\d{1,6}){1,3}"
_QUANTITY = rf"(?:{_INTEGERS}|\d{{1,3}}(?:,\d{{3}}){{1,4}}|{_NUMBER}|{'|'.join(_NUMBER_WORDS)})"
_LITERAL = rf"(?:{_INTEGERS}|{_NUMBER}|[Tt]rue|[Ff]alse|None|'[^'\n]{{0,80}}'|\"[^\"\n]{{0,80}}\")"
_NAME = r"(?<![\w.-])(?P<name>[A-Za-z_][\w.]{0,60}+)"
_ASSIGNMENTS = (
    re.compile(rf"{_NAME} ?= ?(?P<value>{_LITERAL}){_END}"),
    re.compile(rf"(?<![\w-])--(?P<name>[a-z][\w-]{{0,60}}+)[ =](?P<value>{_NUMBER}|[a-z]\w*+){_END}"),
    re.compile(
        rf"(?:^[-* ]*|[{{,] ?(?=['\"]))['\"]?(?P<name>[a-z]\w{{0,60}}+)['\"]?: "
        rf"(?P<value>{_LITERAL})(?=$|[,}}])"
    ),
)
_STATEMENT = re.compile(
    rf"(?P<quote>`)?{_NAME}`? (?:is set to|set to|is|was|of|equals|to) `?(?P<value>{_LITERAL}|{_QUANTITY}){_END}"
)
_PARAMETER = re.compile(
    r"\b(?P<name>(?:(?:mini-?)?batch|kernel|hidden|embedding|vocab(?:ulary)?|pool|window|image|input|output|layer"
    r"|vector|patch|feature)[ -]?(?:size|dim(?:ension)?)|(?:sequence|seq|max(?:imum)?) length|learning rate"
    r"|(?:number|num) of [a-z]{3,12}|kernel|stride|padding|dilation|groups|axis|dim|dropout|opset|seed"
    r"|batch(?:es)?(?= of))"
    rf"(?: rate| factor| version)?(?: (?:is set to|set to|is|was|of)|:)? `?(?P<value>{_QUANTITY}){_END}",
    re.IGNORECASE,
)
_COUNTED = re.compile(
    rf"(?<![\w.,-])(?P<value>{_QUANTITY})[ -](?:(?:parallel|concurrent|loader|dataloader|attention|hidden|java) )?"
    r"(?P<name>worker|thread|epoch|class(?:e(?=s))?|(?:in|out)put channel|channel|feature|layer|head|unit|filter|group"
    r"|time ?step|sample|example|row|column|word|token|iteration|label|kernel|dimension(?=al|s))(?:s|al)?\b",
    re.IGNORECASE,
)
_PROCESS_FIELDS = ("pid", "tid", "ppid")
_CANONICAL_NAMES = {
    "batch": "batch_size",
    "batches": "batch_size",
    "minibatch_size": "batch_size",
    "mini_batch_size": "batch_size",
    "kernel": "kernel_size",
    "vocabulary_size": "vocab_size",
    "seq_length": "sequence_length",
    "num_kernels": "kernel_size",
    "num_input_channels": "in_channels",
    "num_output_channels": "out_channels",
}


def read_scalars(passage_list: PassageList) -> Iterator[ScalarFact]:
    for passage in passage_list.passages:
        matches = sorted(_find_scalars(passage, passage_list.variables), key=lambda entry: entry[1].start())
        for name, match in matches:
            if name not in _PROCESS_FIELDS and not passage.is_working_variant(*match.span()):
                evidence = passage.get_evidence(*match.span())
                yield ScalarFact(name, parse_value(match["value"]), evidence, passage.source)


def _find_scalars(passage: Passage, variables: frozenset[str]) -> Iterator[tuple[str, re.Match[str]]]:
    def find_matches(pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return islice(pattern.finditer(passage.text), _MAX_MATCHES_PER_PASSAGE)

    for pattern in _ASSIGNMENTS:
        yield from ((match["name"].replace("-", "_"), match) for match in find_matches(pattern))
    for match in find_matches(_STATEMENT):
        name = match["name"]
        if match["quote"] or name in variables or re.fullmatch(r"\w+_\w+|[a-z]+[A-Z]\w*", name):
            yield name, match
    for match in find_matches(_PARAMETER):
        name = re.sub(r"^(?:number|num) of", "num", match["name"].lower())
        yield _get_canonical_name(name), match
    for match in find_matches(_COUNTED):
        noun = match["name"].lower()
        yield _get_canonical_name(f"num {'classes' if noun.startswith('class') else noun + 's'}"), match


def _get_canonical_name(phrase: str) -> str:
    name = re.sub(r"[ -]", "_", phrase)
    return _CANONICAL_NAMES.get(name, name)


def parse_value(text: str) -> ArgumentValue:
    """Return the value of a literal, a number word, or integers written as `(3, 3)` or `3x3`."""
    if re.fullmatch(_INTEGERS, text):
        return tuple(map(int, re.findall(r"-?\d+", text)))
    return None if text == "None" else _parse_scalar(text)


def _parse_scalar(text: str) -> Scalar:
    if text.lower() in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(text.lower())
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?\d[\d,]*", text):
        return int(text.replace(",", ""))
    return float(text) if re.fullmatch(_NUMBER, text) else text.strip("'\"")
