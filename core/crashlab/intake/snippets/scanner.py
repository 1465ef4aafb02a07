"""Finds code snippets in prose and logs, with or without fences."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from crashlab.intake.excerpts import excerpt_text
from crashlab.intake.markup import BLOCK_SEPARATOR
from crashlab.intake.snippets.language import FAILURE_MARKER, Snippet, SnippetLanguage
from crashlab.intake.snippets.transcripts import remove_line_numbers
from crashlab.languages.name_usage import NameUsage
from crashlab.languages.python.ast_parser import MAX_CODE_CHARACTERS
from crashlab.patterns.normalization import normalize_log
from crashlab.primitives.units import KiB

MAX_SNIPPET_COUNT = 60
_MAX_BLOCK_CHARACTERS = 64 * KiB
_MAX_CONTEXT_CHARACTERS = 1000

FAILURE_OUTPUT = re.compile(
    r"Traceback \(most|Exception in thread|Caused by: |Fatal Python|Process finished with|Segmentation fault"
    r"|Aborted\b|# +A fatal error|[\w.]{1,120}(?:Error|Exception): |at [\w.$]{1,200}\("
    r"|[^#\n]{0,80}\(core dumped\)",
    re.IGNORECASE,
)
# Single backticks that enclose code, at the start of one line and the end of another.
_BACKTICK = re.compile(r"^ {0,3}`{1,2}(?=[^`\n]*+`{0,2}[ \t]*+$)|`{1,2}[ \t]*+$", re.MULTILINE)
_INLINE = re.compile(r"python[\d.]{0,5} -c (['\"])(.{1,2000}?)\1|`(import \w[^`\n]{0,200};[^`\n]{1,2000})`")
# Printed text, such as `loss = 0.5`, can parse as code. An import, a prompt or a method call shows that it is code.
_INTRODUCES_OUTPUT = re.compile(r"\b(?:output|prints|printed|stdout|logs?)(?: is)?[:*\s]*$")
_CODE_IN_OUTPUT = re.compile(r"\bimport |>>>|In ?\[|\w\.[a-z]\w*\(|;\n")
_VERSION_QUERY = re.compile(
    r"(?:(?:import|from) [\w., ]++; ?)+print\((?:[\w.]*(?i:version)[\w.]*+(?:\(\))?,? ?)++\);?"
)


class _StatementGroup(NamedTuple):
    text: str
    invalid_line: str | None


def build_snippet(
    text: str, language: SnippetLanguage, section: int = 0, invalid_line: str | None = None, lead: str = ""
) -> Snippet:
    if len(text) > MAX_CODE_CHARACTERS:
        text = text[:KiB]
        invalid_line = text.rpartition("\n")[2] or text
    invalid_line = invalid_line or language.find_invalid_line(text)
    return Snippet(
        text,
        NameUsage(is_executable=True) if invalid_line else language.analyze_names(text),
        section,
        invalid_line,
        lead,
    )


def find_snippets(body: str, language: SnippetLanguage) -> list[Snippet]:
    """Return the snippets in a report's `body`: inline commands first, then the blocks in order."""
    snippets: list[Snippet] = []
    # The lines before each snippet, and those after the last.
    gaps: list[list[str]] = [[]]
    section, distinct_count, total_length = 0, 0, 0
    for group in _scan_body(body, language):
        if isinstance(group, str):
            gaps[-1].append(group)
            section += group == FAILURE_MARKER and bool(snippets) and snippets[-1].section == section
            continue
        if _is_repeated(group.text, snippets):
            if len(snippets) - distinct_count == MAX_SNIPPET_COUNT:
                continue
            snippets.append(Snippet(group.text, NameUsage(), section, is_repeated=True))
        else:
            snippets.append(build_snippet(group.text, language, section, invalid_line=group.invalid_line))
            distinct_count, total_length = distinct_count + 1, total_length + len(group.text)
        gaps.append([])
        if distinct_count == MAX_SNIPPET_COUNT or total_length > _MAX_BLOCK_CHARACTERS * 2:
            break
    texts = ["\n".join(gap) for gap in gaps]
    return [
        replace(snippet, lead=lead[-_MAX_CONTEXT_CHARACTERS:], trail=trail[:_MAX_CONTEXT_CHARACTERS])
        for snippet, (lead, trail) in zip(snippets, pairwise(texts), strict=True)
    ]


def _scan_body(body: str, language: SnippetLanguage) -> Iterator[_StatementGroup | str]:
    body = excerpt_text(
        BLOCK_SEPARATOR.join(
            excerpt_text(block, _MAX_BLOCK_CHARACTERS) for block in body.split(BLOCK_SEPARATOR)
        )
    )
    matches = _INLINE.finditer(body) if " -c " in body or "`import " in body else ()
    inline_commands = [match[2] or match[3] for match in matches][:MAX_SNIPPET_COUNT]
    # Issue templates contain commands that print the version. Keep such a command only if failure output follows
    # it.
    inline_commands = [
        command
        for command in inline_commands
        if not _VERSION_QUERY.fullmatch(command) or _is_failing(command, body)
    ]
    previous_block = ""
    for block in dict.fromkeys(filter(str.strip, [*inline_commands, *body.split(BLOCK_SEPARATOR)])):
        groups = _group_statements(language.extract_code_lines(remove_line_numbers(block)), language)
        if _INTRODUCES_OUTPUT.search(previous_block[-40:].lower()) and not _CODE_IN_OUTPUT.search(block):
            groups = (group for group in groups if isinstance(group, str))
        yield from groups
        previous_block = block


def _is_failing(command: str, body: str) -> bool:
    """Return whether the line after `command` in `body` is failure output."""
    return bool(FAILURE_OUTPUT.match(body.partition(command)[2][:1000].partition("\n")[2].lstrip()))


def normalize_lines(block: str) -> list[str]:
    text = normalize_log(block)
    return (_BACKTICK.sub("", text) if "`" in text else text).split("\n")


def _is_repeated(text: str, earlier_snippets: list[Snippet]) -> bool:
    """Return whether `text` equals one of `earlier_snippets`, or is a multi-line part of one."""
    return any(
        text == snippet.text or ("\n" in text and text in snippet.text) for snippet in earlier_snippets
    )


def _group_statements(lines: list[str], language: SnippetLanguage) -> Iterator[_StatementGroup | str]:
    """Yield each sequence of statements and each other line. A line of failure output is `FAILURE_MARKER`."""
    statements: list[str] = []
    comments: list[str] = []
    invalid_line, index, indent = None, 0, 0
    lines = [*lines, "."]
    while index < len(lines):
        line = lines[index].strip()
        failure = FAILURE_OUTPUT.match(line)
        if not line or (language.is_comment(line) and not failure):
            comments += (
                [lines[index][:indent].lstrip() + lines[index][indent:].rstrip()] if statements else []
            )
            # Before any statement, such a line is a Markdown heading or the file name of the code below, not a
            # code comment.
            if not statements and (line.startswith("##") or line.endswith(".py")):
                yield line
            index += 1
        elif not failure and (statement := language.match_statement(lines, index, bool(statements))):
            statements += [*comments, textwrap.dedent("\n".join(lines[index : statement.end]))]
            invalid_line = invalid_line or (
                None if statement.is_valid else language.find_invalid_line(statements[-1]) or line
            )
            indent = len(lines[index]) - len(lines[index].lstrip())
            comments, index = [], statement.end
        else:
            if statements:
                # A trailing comment may be a disabled statement. Otherwise it may be a Markdown heading.
                has_code = any("(" in comment or "=" in comment for comment in comments)
                yield _StatementGroup(
                    "\n".join([*statements, *comments] if has_code else statements), invalid_line
                )
            if line != ".":
                yield FAILURE_MARKER if failure else line
            statements, comments, invalid_line, index = [], [], None, index + 1
