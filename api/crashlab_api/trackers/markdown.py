"""Separates the author's own prose in a post from quotes and code blocks."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

_BLOCK_PARSER = MarkdownIt("commonmark").disable("inline")
# Delimiters of GitLab, Discourse, Jira and HTML. Blocks may nest, so each extends to the last closing delimiter.
_QUOTE_DELIMITERS = [(r"^>>> *$", r"^>>> *$"), (r"\[quote\b", r"\[/quote\]"), (r"\{quote\}", r"\{quote\}")]
_QUOTE_DELIMITERS.append((r"<blockquote\b", "</blockquote>"))
_CODE_BLOCK_DELIMITERS = [(r"\[code\]", r"\[/code\]"), (r"\{(?:code|noformat)[:}]", r"\{(?:code|noformat)\}")]
_CODE_BLOCK_DELIMITERS.append((r"<(?:code|pre)\b", "</(?:code|pre)>"))
_CODE_SPAN = re.compile(r"`++[^`]*+`++")
_COMMAND = re.compile(r"^[^\S\n]*/crashlab[^\S\n]+(run|triage)[.!]?[^\S\n]*$", re.IGNORECASE | re.MULTILINE)
_URL = re.compile(r"https?://[^\s<>\"'`|\[\]()]{1,2000}")


def find_command(text: str) -> str | None:
    """Return `run` or `triage` if a line outside quotes and code consists of that /crashlab command."""
    if "/crashlab" not in text.lower():
        return None
    commands_by_paragraph = (
        _COMMAND.findall(paragraph) for paragraph in _iterate_prose(strip_quotes(text), max_depth=1)
    )
    return max((command.lower() for commands in commands_by_paragraph for command in commands), default=None)


def find_prose_urls(text: str) -> list[str]:
    """Return the distinct URLs outside code. URLs in logs and template hints are not attachments."""
    urls = (url for paragraph in _iterate_prose(text) for url in find_urls(paragraph))
    return list(dict.fromkeys(urls))


def find_urls(text: str) -> list[str]:
    return [url.rstrip(".,;:!?*_") for url in _URL.findall(text)]


def strip_quotes(text: str) -> str:
    # Strip these first, because Markdown would parse GitLab's ">>>" as an empty quote.
    text = _strip_delimited(_QUOTE_DELIMITERS, re.sub(r"\r\n?", "\n", text))
    lines = text.split("\n")
    for token in _BLOCK_PARSER.parse(text):
        if token.type == "blockquote_open" and token.map:
            lines[slice(*token.map)] = [""] * (token.map[1] - token.map[0])
    return "\n".join(lines)


def _iterate_prose(text: str, max_depth: int = 100) -> Iterator[str]:
    for token in _BLOCK_PARSER.parse(_strip_delimited(_CODE_BLOCK_DELIMITERS, text)) if text else ():
        if token.type == "inline" and token.level <= max_depth:
            yield _CODE_SPAN.sub("_", token.content)


def _strip_delimited(delimiters: list[tuple[str, str]], text: str) -> str:
    flags = re.IGNORECASE | re.MULTILINE
    for opening, closing in delimiters:
        if start := re.search(opening, text, flags):
            ends = [
                closing_match.end()
                for closing_match in re.compile(closing, flags).finditer(text, start.end())
            ]
            text = text[: start.start()] + "\n\n" + (text[ends[-1] :] if ends else "")
    return text
