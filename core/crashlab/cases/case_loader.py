"""Loads a submission from a case directory, a case file, a model, a script or a report."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from crashlab.domain.case import Case, merge_fields
from crashlab.domain.submission import BINARY_MODEL_SUFFIXES, Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import (
    MAX_FILES,
    File,
    Files,
    compute_digest,
    read_text,
    resolve_file,
    validate_file_name,
)
from crashlab.primitives.serialization import load_document, load_json, load_yaml
from crashlab.validation.case_files import is_inline
from crashlab.validation.submissions import apply_framework_rules, validate_submission
lazy from crashlab.intake.extraction.models import shows_training
lazy from crashlab.intake.report_bundle import read_bundle
lazy from crashlab.languages.python.notebooks import is_notebook, parse_notebook

CASE_FILE_NAMES = ("case.yaml", "case.yml", "case.json")
DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
SCRIPT_SUFFIXES = (".py", ".java")
_NOTEBOOK_SUFFIX = ".ipynb"
_BUILD_FILE_NAMES = ("pom.xml", "build.gradle", "build.gradle.kts")
_BUILD_OUTPUT_NAMES = ("target", "build", "out")
_CASE_KEY = re.compile(r"^\"?(?:model|op|script|report|inputs|limits)\"?:", re.MULTILINE | re.IGNORECASE)


def load_path(path: Path, overrides: Mapping[str, Any], attachments: Mapping[str, File]) -> Submission:
    """Load the file or directory `path`. The case fields in `overrides` take precedence over the source's."""
    try:
        if path.is_dir():
            return _load_directory(path, overrides, attachments)
        fields, files = classify_file(path.name, resolve_file(path))
        return _build_submission(
            fields, {**_find_referenced_files(fields, path.parent), **files}, attachments, overrides
        )
    except OSError as error:
        raise InvalidInputError(str(error.filename or path), error.strerror or "cannot be read") from None


def load_file(
    name: str, file: File, overrides: Mapping[str, Any], attachments: Mapping[str, File]
) -> Submission:
    """Load one uploaded or piped `file`, like `load_path`."""
    fields, files = classify_file(name, file)
    return _build_submission(fields, files, attachments, overrides)


def apply_reported_action(submission: Submission) -> Submission:
    """Set `action: train` on a model case that has no `action` and whose report shows training."""
    case = submission.case
    if case.subject != "model" or case.report is None or "action" in case.model_fields_set:
        return submission
    report_text = read_bundle(submission.report_text or "", {}).report_text
    if not shows_training(report_text, case.framework):
        return submission
    return apply_framework_rules(submission.with_fields(action="train"))


def find_unused_name(name: str, files: Files) -> str:
    """Return `name`, prefixed with `attached-` as often as needed to be absent from `files`."""
    while name in files:
        name = f"attached-{name}"
    return name


def classify_file(name: str, file: File) -> tuple[dict[str, Any], dict[str, File]]:
    """Return the case fields and files for one file, classified by `name` or else by its content."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in BINARY_MODEL_SUFFIXES:
        return {"model": name}, {name: file}
    if suffix in SCRIPT_SUFFIXES:
        return {"script": name}, {name: file}
    text = read_text(file, name)
    if not text.strip():
        raise InvalidInputError(name, "is empty")
    if suffix == _NOTEBOOK_SUFFIX or ('"cells"' in text and parse_notebook(text)):
        return _classify_notebook(name, file, text)
    document = load_document(name, text, name) if suffix in DOCUMENT_SUFFIXES else _detect_document(text)
    if document is None and suffix not in DOCUMENT_SUFFIXES:
        return {"report": "report.txt"}, {"report.txt": file}
    if isinstance(document, dict) and (name.lower() in CASE_FILE_NAMES or _is_case(document)):
        return document, {}
    if not isinstance(document, dict | list):
        raise InvalidInputError(name, "contains neither a case nor a model's config")
    name = name if suffix in DOCUMENT_SUFFIXES else "model.yaml" if _is_yaml(text) else "model.json"
    return {"model": name}, {name: file}


def _classify_notebook(name: str, file: File, text: str) -> tuple[dict[str, Any], dict[str, File]]:
    """Classify a notebook as a report: its prose, commands and output state the release and the failure."""
    if not is_notebook(load_json(text, name)):
        raise InvalidInputError(name, "is not a notebook: the JSON has no list of cells")
    name = name if name.lower().endswith(_NOTEBOOK_SUFFIX) else f"notebook{_NOTEBOOK_SUFFIX}"
    return {"report": name}, {name: file}


def _is_yaml(text: str) -> bool:
    return not text.lstrip().startswith(("{", "["))


def _detect_document(text: str) -> Any:
    """Return the case or config in `text`, or None for a report. Prose is often valid YAML too."""
    if _is_yaml(text) and not _CASE_KEY.search(text):
        return None
    try:
        document = load_yaml(text)
    except InvalidInputError:
        if re.match(r'\s*\[?\s*\{\s*"', text) and text.rstrip().endswith(("}", "]")):
            raise
        return None
    if isinstance(document, list):
        return document if document and all(isinstance(layer, dict) for layer in document) else None
    return document if isinstance(document, dict) and (not _is_yaml(text) or _is_case(document)) else None


def _is_case(document: Mapping[str, Any]) -> bool:
    keys = {key.lower() for key in document}
    known_keys = keys & {*Case.model_fields, "files"}
    has_main_key = not keys.isdisjoint({"model", "op", "script", "report", "inputs", "framework"})
    return has_main_key and 2 * len(known_keys) >= len(keys)


def _load_directory(
    directory: Path, overrides: Mapping[str, Any], attachments: Mapping[str, File]
) -> Submission:
    case_paths = [path for path in sorted(directory.iterdir()) if path.name.lower() in CASE_FILE_NAMES]
    if not case_paths and _is_project(directory):
        return _load_project(directory, overrides, attachments)
    if len(case_paths) != 1:
        contents = " and ".join(path.name for path in case_paths) or "no case.yaml"
        raise InvalidInputError(str(directory), f"contains {contents}; name the file to run")
    fields, _ = classify_file(case_paths[0].name, case_paths[0])
    sibling_files: dict[str, File] = {}
    for path in _walk_case_files(directory):
        if len(sibling_files) >= MAX_FILES:
            raise InvalidInputError(
                str(directory),
                f"contains more than {MAX_FILES} files; name {case_paths[0].name} to send fewer",
            )
        if path != case_paths[0]:
            sibling_files[path.relative_to(directory).as_posix()] = path
    return _build_submission(
        fields, {**sibling_files, **_find_referenced_files(fields, directory)}, attachments, overrides
    )


def _is_project(directory: Path) -> bool:
    return any((directory / name).is_file() for name in _BUILD_FILE_NAMES)


def _load_project(
    directory: Path, overrides: Mapping[str, Any], attachments: Mapping[str, File]
) -> Submission:
    """Load a Maven or Gradle project as the attachments of a report that has no other content."""
    files = list_directory_files(directory)
    report_name = find_unused_name("report.txt", files)
    return _build_submission({"report": report_name}, {**files, report_name: b"\n"}, attachments, overrides)


def list_directory_files(directory: Path) -> dict[str, File]:
    """Return the files under `directory` by relative path. Raises `InvalidInputError` above `MAX_FILES`."""
    paths = list(islice(_walk_case_files(directory), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InvalidInputError(
            str(directory), f"contains more than {MAX_FILES} files; attach only what the crash needs"
        )
    return {validate_file_name(path.relative_to(directory).as_posix(), str(path)): path for path in paths}


def _walk_case_files(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory`, except hidden ones, symlinks, environments, build output and nested cases."""
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "__pycache__")) or path.is_symlink():
            continue
        if path.name in _BUILD_OUTPUT_NAMES and _is_project(directory):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not any((path / name).exists() for name in (*CASE_FILE_NAMES, "pyvenv.cfg")):
            yield from _walk_case_files(path)


def _find_referenced_files(fields: Mapping[str, Any], directory: Path) -> dict[str, File]:
    case = {key.lower(): value for key, value in fields.items()}
    inputs = case.get("inputs") if isinstance(case.get("inputs"), list) else [case.get("inputs")]
    references = [(key, case.get(key)) for key in ("model", "script", "report")]
    for index, tensor in enumerate(inputs or []):
        if isinstance(tensor, dict):
            references += [
                (f"inputs[{index}].file", value) for key, value in tensor.items() if key.lower() == "file"
            ]
    files: dict[str, File] = {}
    for field, value in references:
        if isinstance(value, str) and (not is_inline(field, value) or _is_existing_file(value, directory)):
            path = directory / validate_file_name(value, field)
            if not path.resolve().is_relative_to(directory.resolve()):
                raise InvalidInputError(field, f"{value!r} is a link that leaves the case directory")
            if path.is_file():
                files[validate_file_name(value, field)] = path
    return files


def _is_existing_file(value: str, directory: Path) -> bool:
    """Return whether `value` is a file in `directory`. `Path.is_file` returns False for an invalid file name."""
    return not Path(value).is_absolute() and (directory / value).is_file()


def _merge_attachments(source_files: Files, attachments: Files, report: Any) -> dict[str, File]:
    """Merge `attachments` into `source_files`, renaming on conflict. Only the `report` override replaces a file."""
    files = {**source_files, **attachments}
    for name in attachments:
        if (
            name in source_files
            and name != report
            and compute_digest(attachments[name]) != compute_digest(source_files[name])
        ):
            files[find_unused_name(name, files)], files[name] = attachments[name], source_files[name]
    return files


def _build_submission(
    fields: dict[str, Any], source_files: Files, attachments: Files, overrides: Mapping[str, Any]
) -> Submission:
    """Apply `overrides` and validate the case. The keys `shapes` and `dtypes` modify the case's inputs."""
    files = _merge_attachments(source_files, attachments, overrides.get("report"))
    if not overrides:
        return apply_reported_action(validate_submission(fields, files))
    changes = dict(overrides)
    shapes, dtypes = changes.pop("shapes", []), changes.pop("dtypes", [])
    inline_files = {"files": fields.pop("files")} if "files" in fields else {}
    source_case = Case.parse(fields)
    is_replaced = source_case.report and changes.get("report", source_case.report) != source_case.report
    if is_replaced and not (source_case.report or "").lower().endswith(_NOTEBOOK_SUFFIX):
        # Remove the replaced report, which may be a notebook, from `files`. Otherwise it would be read as an
        # attachment of the new report.
        files = {name: file for name, file in files.items() if name != source_case.report}
    merged_fields = merge_fields(source_case.to_dict(), changes)
    if shapes or dtypes:
        merged_fields["inputs"] = _override_inputs(merged_fields.get("inputs", []), shapes, dtypes)
    return apply_reported_action(validate_submission({**merged_fields, **inline_files}, files))


def _override_inputs(
    inputs: list[dict[str, Any]], shapes: list[str], dtypes: list[str]
) -> list[dict[str, Any]]:
    tensors = [dict(tensor) for tensor in inputs] + [{} for _ in shapes[len(inputs) :]]
    for tensor, shape in zip(tensors, shapes, strict=False):
        tensor.pop("file", None)
        tensor["shape"] = shape
    if len(dtypes) > len(tensors):
        raise InvalidInputError("inputs", "there are more data types than inputs; give each input's shape")
    for tensor, dtype in zip(tensors, dtypes * len(tensors) if len(dtypes) == 1 else dtypes, strict=False):
        tensor["dtype"] = dtype
    return tensors
