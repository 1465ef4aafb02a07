"""Reads the files that are named on the command line."""

import sys
from collections.abc import Sequence
from pathlib import Path

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import MAX_FILES, File, read_pipe, resolve_file, validate_file_name
lazy from crashlab.cases.case_loader import list_directory_files


def read_input_file(name: str) -> File:
    """Return the file at the path `name`, or stdin's content if `name` is `-`."""
    try:
        return read_pipe(sys.stdin.buffer, name) if name == "-" else resolve_file(Path(name))
    except OSError as error:
        raise InvalidInputError(name, error.strerror or "cannot be read") from None


def read_attachments(paths: Sequence[str]) -> dict[str, File]:
    """Return the files at `paths` by base name, and those in a directory by their paths within it.

    Raises `InvalidInputError` if two have the same name.
    """
    if len(paths) > MAX_FILES:
        raise InvalidInputError("attachments", f"{len(paths)} were given, and the limit is {MAX_FILES}")
    files: dict[str, File] = {}
    for path in paths:
        for name, file in _read_attachment(path).items():
            if name in files:
                raise InvalidInputError(path, f"another attachment is also named {name}")
            files[name] = file
    return files


def _read_attachment(path: str) -> dict[str, File]:
    directory = Path(path)
    if not directory.is_dir():
        return {validate_file_name(Path(path).name, path): read_input_file(path)}
    # A Python package is imported by the name of its directory.
    prefix = f"{directory.resolve().name}/" if (directory / "__init__.py").is_file() else ""
    try:
        return {prefix + name: file for name, file in list_directory_files(directory).items()}
    except OSError as error:
        raise InvalidInputError(str(error.filename or path), error.strerror or "cannot be read") from None
