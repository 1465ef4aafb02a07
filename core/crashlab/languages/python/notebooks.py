"""Reads the code, prose and output of a Jupyter notebook."""

import re
from dataclasses import dataclass
from typing import Any

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.serialization import load_json

NOTEBOOK_SUFFIX = ".ipynb"

# Other cell magics, such as `%%bash` and `%%writefile`, have a body that the kernel does not run as Python.
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")
_TIMED_STATEMENT = re.compile(r"^([ \t]*)%(?:timeit|time|prun)(?: -[a-z] ?\d+)* +(?=\S)", re.MULTILINE)
_ENVIRONMENT_MAGIC = re.compile(r"^([ \t]*)%env +(\w+)[= ](.*)", re.MULTILINE)
_COMMAND = re.compile(r"^([ \t]*)((?:%%?[a-z]{2}|![ a-z./]|pip3? install ).*)", re.MULTILINE)


@dataclass(frozen=True)
class Notebook:
    # The code cells as one script, without magics and shell commands.
    code: str
    # The Markdown cells, then the magics and shell commands, which may pin versions.
    prose: str
    output: str


def is_notebook(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("cells"), list)


def parse_notebook(text: str) -> Notebook | None:
    """Return the notebook in `text`, or None if `text` is not a notebook's JSON."""
    if not (re.match(r"\s*\{", text) and '"cells"' in text):
        return None
    try:
        document = load_json(text)
    except InvalidInputError:
        return None
    if not is_notebook(document):
        return None
    cells = _list_mappings(document["cells"])
    sources = [(cell.get("cell_type"), _join_text(cell.get("source"))) for cell in cells]
    code = "\n\n".join(
        source for kind, source in sources if kind == "code" and not _FOREIGN_CELL.match(source)
    )
    code = _ENVIRONMENT_MAGIC.sub(
        lambda magic: f"{magic[1]}__import__('os').environ[{magic[2]!r}] = {magic[3].strip()!r}",
        _TIMED_STATEMENT.sub(r"\1", code),
    )
    prose = [source for kind, source in sources if kind == "markdown"]
    prose += [command for _, command in _COMMAND.findall(code)]
    return Notebook(
        _COMMAND.sub(lambda command: command[1] and f"{command[1]}pass", code).strip("\n") + "\n",
        "\n".join(prose),
        "\n".join(_read_output(output) for cell in cells for output in _list_mappings(cell.get("outputs"))),
    )


def _read_output(output: dict[str, Any]) -> str:
    data = output.get("data")
    plain_text = data.get("text/plain") if isinstance(data, dict) else output.get("text")
    return _join_text(output.get("traceback"), "\n") or _join_text(plain_text)


def _list_mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _join_text(value: Any, separator: str = "") -> str:
    """Return a string or a list of strings as one text, with lone surrogates replaced."""
    parts = value if isinstance(value, list) else [value]
    text = separator.join(part for part in parts if isinstance(part, str))
    return text.encode(errors="replace").decode().replace("\r\n", "\n")
