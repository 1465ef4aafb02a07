"""Finds the variables that a clause describes."""

import re

_NAME = r"[A-Za-z_][\w./-]*\w|[A-Za-z_]"
_WORD = re.compile(rf"(?P<quote>[`'\"]?)(?<![\w.])(?P<name>{_NAME})")
_PROPERTY = re.compile(r"\.(?:shape|size|dtype|get_shape|shapeInfoToString|dataType)$")
_DISTINCTIVE = re.compile(
    r"[a-z]\w*[_A-Z]\w*|[A-Z]\w*_\w+|[\w/.-]+\.(?:np[yz]|[ct]sv|pth?|png|jpe?g|wav|txt|h5|pkl)"
)
_NOT_A_SUBJECT = re.compile(
    r"(?:an|and|or|in|the|it|its|of|to|at|on|I|this|new|shapes?|sizes?|dims?|dtype|type|rank|length|arrays?|tensors?|matrix"
    r"|np|numpy|torch|tf|jnp|jax|None|True|False|INDArray|u?int\d*|b?float\d*|double|long|bool|x86_64|DataType"
    r"|(?:np|numpy|torch|tf|jnp)\.[\w.]+|[A-Za-z]*Tensor)"
)
_CALL_OR_SETTING = re.compile(r"\(| ?= ?\w")
_ARTICLE_CONTEXT = re.compile(r" (?!is\b|has\b|and\b|are\b|with\b|of\b|was\b|=)")
_LIST_SEPARATOR = re.compile(r"[`'\"]?(?:, and |, ?| and )(?:the )?")
_NOUN_PHRASE = re.compile(
    r"`?(?: (?!and\b|or\b|to\b|in\b|into\b|through\b|with\b)[a-z0-9]+){0,3}? [`(]{0,2}$"
)
_LABEL = re.compile(rf"[-* ]*(?P<name>{_NAME})(?: (?:shape|size|dtype))?(?: is)?[ :=]+")


def find_subjects(before: str, after: str, variables: frozenset[str]) -> list[str]:
    """Return the variables that have the value between `before` and `after`: one, or several for "`a` and `b`
    are".
    """
    matches = [match for match in _WORD.finditer(before) if _is_variable(match, variables)]
    # In "`x` is the output of net", the quoted name is the subject.
    matches = [match for match in matches if match["quote"] == "`"] or matches
    subjects = matches[-1:]
    for match in reversed(matches[:-1]):
        if not _LIST_SEPARATOR.fullmatch(before, match.end(), subjects[0].start()):
            break
        subjects.insert(0, match)
    if not subjects:
        subjects = [
            match
            for match in _WORD.finditer(after[:60])
            if _is_variable(match, variables) and _NOUN_PHRASE.match(after[: match.start()])
        ][:1]
    if (
        not subjects
        and (label := _LABEL.fullmatch(before))
        and not _NOT_A_SUBJECT.fullmatch(label["name"].lower())
    ):
        subjects = [label]
    return [_PROPERTY.sub("", match["name"]) for match in subjects]


def find_enumerated_subjects(before: str, count: int) -> list[str]:
    """Return the `count` names that end `before`, as in "the shapes of x, y and z are". Empty if there are fewer."""
    name = r"`?([A-Za-z_][\w.]*+)`?"
    match = re.search(
        r"\b" + "(?:,|,? and) ".join([name] * count) + r" (?:is|are|have shapes?):? `?$", before
    )
    return list(match.groups()) if match else []


def _is_variable(match: re.Match[str], variables: frozenset[str]) -> bool:
    name, text = match["name"], match.string
    if _PROPERTY.search(name):
        return True
    if _NOT_A_SUBJECT.fullmatch(name) or _CALL_OR_SETTING.match(text, match.end()):
        return False
    if match["quote"] in ("`", "'") and text.startswith(match["quote"], match.end()):
        return True
    if name in ("a", "A") and (match.end() + 1 >= len(text) or _ARTICLE_CONTEXT.match(text, match.end())):
        return False
    return name in variables or bool(_DISTINCTIVE.fullmatch(name))
