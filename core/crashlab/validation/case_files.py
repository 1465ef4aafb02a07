"""Validates the files of a case, and turns its inline model, script or report into files."""

import re
from pathlib import PurePosixPath
from typing import Any

from crashlab.domain.case import Case
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import (
    MAX_FILES,
    MAX_UPLOAD_BYTES,
    File,
    Files,
    get_file_size,
    read_text,
    validate_file_name,
)
from crashlab.primitives.units import format_size
from crashlab.runtimes.spec import JVM, PYTHON, RuntimeSpec
lazy from crashlab.languages.python.notebooks import parse_notebook

# A single line that ends in one of these suffixes is a file name, even if it contains spaces.
_FILE_SUFFIXES = {
    "script": (".py", ".java", ".ipynb", ".txt"),
    "report": (".txt", ".text", ".log", ".md", ".out", ".err", ".html", ".eml"),
}
_INLINE_FILE_NAMES = {"model": "model.json", "report": "report.txt"}
_JAVA_MAIN = re.compile(r"\bvoid\s+main\s*\(")
# A Java import names a package and ends in a semicolon.
_PYTHON_IMPORT = re.compile(r"^(?:from [\w.]+ import |import (?![\w.* \t]+\.[\w*]+[ \t]*;)\w)", re.MULTILINE)


def collect_files(inline_files: Any, files: Files) -> dict[str, File]:
    """Merge `inline_files` (text by name) with `files`, and validate their names, count and total size."""
    if not isinstance(inline_files, dict | None) or not all(
        isinstance(text, str) for text in (inline_files or {}).values()
    ):
        raise InvalidInputError("files", "must map each file's name to its text")
    named_files = [
        *files.items(),
        *((name, _encode_text(text)) for name, text in (inline_files or {}).items()),
    ]
    if len(named_files) > MAX_FILES:
        raise InvalidInputError("files", f"a case may have at most {MAX_FILES} files")
    all_files = {validate_file_name(name, "files"): file for name, file in named_files}
    if len(all_files) < len(named_files):
        raise InvalidInputError("files", "two files have the same name")
    for name in all_files:
        if any(str(directory) in all_files for directory in PurePosixPath(name).parents):
            raise InvalidInputError("files", f"{name!r} is in a directory that has the name of a file")
    if sum(map(get_file_size, all_files.values())) > MAX_UPLOAD_BYTES:
        raise InvalidInputError(
            "files", f"the files are larger than the limit of {format_size(MAX_UPLOAD_BYTES)}"
        )
    return all_files


def is_inline(field: str, value: str) -> bool:
    """Return whether `value`, the model, script or report `field`, is inline text rather than a file name."""
    if "\n" in value or len(value) > 200:
        return True
    if field == "model":
        return value.lstrip().startswith(("{", "["))
    if field not in _FILE_SUFFIXES:
        return False
    return not value.lower().endswith(_FILE_SUFFIXES[field]) and any(character in value for character in " (")


def resolve_file_references(case: Case, files: dict[str, File]) -> Case:
    """Move inline text into `files`, and check that every file that `case` references exists."""
    changes: dict[str, Any] = {}
    for key in ("model", "script", "report"):
        value = getattr(case, key)
        if not isinstance(value, str):
            continue
        if value not in files and is_inline(key, value):
            changes[key] = _choose_inline_file_name(key, case, files)
            files[changes[key]] = _encode_text(value)
        else:
            changes[key] = _require_file(value, key, files)
    if changes.get("script", "").lower().endswith(".ipynb"):
        changes["script"] = _convert_notebook(changes["script"], files)
    inputs = [
        tensor.model_copy(update={"file": _require_file(tensor.file, f"inputs[{index}].file", files)})
        if tensor.file
        else tensor
        for index, tensor in enumerate(case.inputs)
    ]
    return case.model_copy(update={**changes, **({"inputs": inputs} if inputs else {})})


def _convert_notebook(name: str, files: dict[str, File]) -> str:
    """Replace the notebook `name` in `files` with a script of its code cells, and return the script's name."""
    notebook = parse_notebook(read_text(files.pop(name), "script"))
    if notebook is None:
        raise InvalidInputError("script", f"{name} is not a notebook: it must be JSON with a list of cells")
    script_name = f"{name.rpartition('.')[0]}.py"
    if script_name in files:
        raise InvalidInputError("script", f"given both as the notebook {name} and as the file {script_name}")
    files[script_name] = notebook.code.encode()
    return script_name


def _choose_inline_file_name(key: str, case: Case, files: Files) -> str:
    name = _detect_runtime(case).default_script_name if key == "script" else _INLINE_FILE_NAMES[key]
    if name in files:
        raise InvalidInputError(key, f"given both as text and as the file {name}")
    return name


def _detect_runtime(case: Case) -> RuntimeSpec:
    """Return the runtime of the inline script, among those of `case.framework` if it is set."""
    script = case.script or ""
    # A Python import overrides `_JAVA_MAIN`, because Python code may contain `void main` in a string, such as
    # shader source.
    runtime = JVM if _JAVA_MAIN.search(script) and not _PYTHON_IMPORT.search(script) else PYTHON
    return get_spec(case.framework).get_runtime(runtime.default_script_name) if case.framework else runtime


def _require_file(name: str, field: str, files: Files) -> str:
    name = validate_file_name(name, field)
    if name not in files:
        file_list_hint = f"; the case has {', '.join(sorted(files)[:10])}" if files else ""
        raise InvalidInputError(field, f"there is no file {name!r} beside the case{file_list_hint}")
    return name


def _encode_text(text: str) -> bytes:
    return text.encode(errors="replace")
