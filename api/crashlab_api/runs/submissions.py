"""Parses the body of POST /v1/runs: JSON, YAML, multipart or plain text."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import HTTPException, Request

from crashlab.cases.case_loader import CASE_FILE_NAMES
from crashlab.domain.case import merge_fields
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import MAX_TEXT_BYTES, File, read_text
from crashlab.primitives.serialization import load_json, load_yaml
from crashlab.validation.submissions import validate_submission
from crashlab_api.http.request_body import FormPart, Spool

_FILE_FIELDS = ("model", "script", "report")


async def receive_submission(request: Request, spool: Spool) -> Callable[[], Submission]:
    """Read the body into `spool`, and return a function that parses it.

    Parsing is slow, so call the returned function in a thread.
    """
    media_type = request.headers.get("content-type", "application/json").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        return partial(_parse_multipart, await spool.read_parts(request))
    if media_type.endswith(("json", "yaml")):
        body = await spool.read_body(request, MAX_TEXT_BYTES, "; send large files as multipart")
        return partial(_parse_document, body, load_json if media_type.endswith("json") else load_yaml)
    if media_type in ("text/plain", "text/markdown"):
        return partial(_parse_report, await spool.read_body(request, MAX_TEXT_BYTES))
    raise HTTPException(
        415,
        "Content-Type: must be application/json or application/yaml for a case, multipart/form-data for a "
        "case with files, or text/plain for a report",
    )


def _parse_document(body: File, load: Callable[[str, str], Any]) -> Submission:
    return validate_submission(load(read_text(body, "body"), "body"))


def _parse_report(body: File) -> Submission:
    if not read_text(body, "body").strip():
        raise InvalidInputError("body", "is empty; send the report's text")
    return validate_submission({"report": "report.txt"}, {"report.txt": body})


def _parse_multipart(parts: list[FormPart]) -> Submission:
    """Build a submission from `parts`.

    At most one part is the case. Any other part is a file or, if it has no file name, a field of the case.
    """
    case_parts = [part for part in parts if part.field == "case"]
    case_parts = case_parts or [part for part in parts if (part.file_name or "").lower() in CASE_FILE_NAMES]
    if len(case_parts) > 1:
        raise InvalidInputError("case", "given twice")
    document = load_yaml(read_text(case_parts[0].content, "case"), "case") if case_parts else {}
    if not isinstance(document, dict):
        raise InvalidInputError(
            "case", "must be a mapping of keys to values; with curl, a file is -F case=@case.yaml"
        )
    files: dict[str, File] = {}
    keys: dict[str, Any] = {}
    if shapes := [read_text(part.content, "shape") for part in parts if part.field == "shape"]:
        keys["inputs"] = shapes
    for part in (part for part in parts if part not in case_parts and part.field != "shape"):
        if part.file_name is None:
            _add_key(keys, part.field, read_text(part.content, part.field))
            continue
        if part.file_name in files:
            raise InvalidInputError("files", f"two files are named {part.file_name[:80]!r}")
        files[part.file_name] = part.content
        if part.field in _FILE_FIELDS:
            _add_key(keys, part.field, part.file_name)
    return validate_submission(merge_fields(document, keys), files)


def _add_key(keys: dict[str, Any], field: str, text: str) -> None:
    if field in keys:
        raise InvalidInputError(field, "given twice")
    is_structured = field not in (*_FILE_FIELDS, "title") and text.lstrip().startswith(("{", "["))
    keys[field] = load_yaml(text, field) if is_structured else text
