"""Terminal output. Control characters in text from a report or a sandbox are never printed."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterable

import typer

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError

# A label and its values. Empty values are omitted.
Row = tuple[str, Iterable[str | None]]

_LABEL_WIDTH = 13
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Replace control characters, bidirectional overrides and lone surrogates."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)


def print_progress(message: str) -> None:
    """Print `message` to stderr."""
    typer.secho(sanitize_text(message), err=True, dim=True)


def print_json(document: object) -> None:
    typer.echo(json.dumps(document))


def print_error(error: InvalidInputError | CouldNotRunError, as_json: bool) -> None:
    problems = error.problems if isinstance(error, InvalidInputError) else ()
    for problem in problems:
        typer.echo(f"{typer.style('invalid input:', fg='red')} {sanitize_text(str(problem))}", err=True)
    if not problems:
        typer.echo(f"crashlab: {sanitize_text(str(error))}", err=True)
    if as_json:
        print_json({"error": str(error), "problems": [vars(problem) for problem in problems]})


def join_parts(*parts: str | None) -> str:
    """Join the non-empty `parts` with commas."""
    return ", ".join(filter(None, parts))


def print_rows(rows: Iterable[Row], indent: str = "") -> None:
    """Print each label followed by its values, one per line. A row with no values is omitted."""
    for label, values in rows:
        for index, value in enumerate(value for value in values if value):
            heading = typer.style(f"{'' if index else label:<{_LABEL_WIDTH}}", dim=True)
            typer.echo(f"{indent}{heading}{wrap_text(value, len(indent) + _LABEL_WIDTH)}")


def wrap_text(text: str, margin: int) -> str:
    """Sanitize and wrap `text`, and indent every line after the first by `margin` columns."""
    width = max(40, min(shutil.get_terminal_size((120, 24)).columns, 120) - margin)
    lines = textwrap.wrap(sanitize_text(text), width, break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * margin).join(lines)
