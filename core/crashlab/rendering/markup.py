"""The structure of a tracker comment, and Markdown rendering in which untrusted text stays inert.

Escaping does not disable mentions, references or bare links, so only plain words are written as text and all
others as code. No line starts with an untrusted character, which prevents quick actions and block tags.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

# The limit is large enough that truncation does not remove the verdict from a summary that lists its caveats
# first.
MAX_LINE_CHARACTERS = 1200

_WORD = re.compile(r"(\(?)(.+?)([.,;:?)]{0,3})")
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:['-][a-z]+)*|\d{1,6}(?:[.,]\d{1,6}){0,2}")
_COMMIT = re.compile(r"[0-9a-f]{7}", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    text: str
    style: Literal["plain", "code", "strong"] = "plain"
    url: str | None = None


Line = list[Span]


@dataclass(frozen=True)
class Block:
    """A paragraph, followed by a list or a code listing."""

    lead: Line
    items: tuple[Line, ...] = ()
    listing: str = ""


Comment = list[Block]


def build_code_span(text: str) -> Span:
    return Span(_collapse_to_line(text).replace("`", "'") or "?", "code")


def build_link_span(label: str, url: str) -> Span:
    """Return a link to `url`. `label` is not escaped, so it must be trusted."""
    is_http = url.startswith(("http://", "https://"))
    return Span(label, url=quote(url, safe=":/?#=&%~") if is_http else None)


def build_prose_line(text: str, code_fragments: Iterable[str] = ()) -> Line:
    """Return untrusted `text` as one line. Text in backticks and each of `code_fragments` becomes code."""
    code_patterns = [
        re.escape(_collapse_to_line(part))
        for part in sorted(code_fragments, key=len, reverse=True)
        if part.strip()
    ]
    parts = re.split("(" + "|".join([*code_patterns, "`[^`]+`"]) + ")", _collapse_to_line(text))
    line: Line = []
    for index, part in enumerate(parts):
        for span in [build_code_span(part.strip("`"))] if index % 2 else _split_words(part):
            _append_span(line, span)
    # "1." at the start of a line would begin a list.
    if line and (number := re.match(r"\d+[.)]", line[0].text)) and line[0].style == "plain":
        return build_prose_line(f"`{number[0]}`{_collapse_to_line(text)[number.end() :]}", code_fragments)
    return line


def _split_words(text: str) -> Iterator[Span]:
    for word in re.findall(r" |[^ ]+", text):
        match = _WORD.fullmatch(word)
        assert match
        if not word.strip(" .,;:?()") or (_PLAIN.fullmatch(match[2]) and not _COMMIT.search(match[2])):
            yield Span(word)
        else:
            # A closing bracket stays with its opening one, as in `fit()`.
            bracket_count = match[3].count(")", 0, 1) if "(" in match[2] else 0
            yield from (
                Span(match[1]),
                build_code_span(match[2] + match[3][:bracket_count]),
                Span(match[3][bracket_count:]),
            )


def _append_span(line: Line, span: Span) -> None:
    if line and line[-1].style == span.style:
        line[-1] = Span(line[-1].text + span.text, span.style)
    elif span.text:
        line.append(span)


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _collapse_to_line(text: str) -> str:
    line = " ".join(_replace_unprintable(text[: 2 * MAX_LINE_CHARACTERS]).split())
    return (
        line
        if len(line) <= MAX_LINE_CHARACTERS
        else line[: MAX_LINE_CHARACTERS - 1] + "\N{HORIZONTAL ELLIPSIS}"
    )


def get_listing_lines(block: Block) -> list[str]:
    return [
        _replace_unprintable(line.expandtabs(4))
        for line in block.listing.strip("\n").split("\n")
        if block.listing
    ]


def render_markdown(comment: Comment) -> str:
    return "\n\n".join(_render_paragraphs(comment))


def _render_span(span: Span) -> str:
    if span.url:
        return f"[{span.text}]({span.url})"
    return {"plain": "{}", "code": "`{}`", "strong": "**{}**"}[span.style].format(span.text)


def _render_paragraphs(comment: Comment) -> Iterator[str]:
    for block in comment:
        lines = [block.lead, *([Span("- "), *item] for item in block.items)]
        yield "\n".join("".join(map(_render_span, line)) for line in lines)
        if block.listing:
            # Use an indented block: GitLab's quick-action pattern mishandles long fences.
            yield "\n".join(f"    {line}" for line in get_listing_lines(block))
