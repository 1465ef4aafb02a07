"""The state of the new-run form. It retains all text and uploads, including invalid ones."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

from crashlab.domain.case import merge_fields
from crashlab.domain.findings import STEPS, TriagePlan
from crashlab.primitives.errors import InvalidInputError, Problem
from crashlab.primitives.files import (
    MAX_FILES,
    MAX_UPLOAD_BYTES,
    File,
    compute_digest,
    get_file_size,
    read_text,
    validate_file_name,
)
from crashlab.primitives.serialization import load_yaml
from crashlab.primitives.units import format_size
from crashlab.store.database import Database
from crashlab.store.runs.files import build_expired_files_error
from crashlab_api.http.request_body import FormPart, Spool
from crashlab_api.web.forms import drafts

_CASE_KEYS = ("title", "framework", "version", "build", "runtime", "device", "os", "action", "steps")
_LIMIT_KEYS = ("memory", "timeout")
_SHAPE_SEPARATOR = re.compile(r"[/|]|\band\b|(?<=[\])])[\s,;]*+(?=[\[(t])", re.IGNORECASE)
_MAX_SHAPES_CHARACTERS = 2000


@dataclass
class RunForm:
    values: defaultdict[str, str] = field(default_factory=lambda: defaultdict(str))
    triage_steps: list[str] = field(default_factory=lambda: list(STEPS))
    # The draft contains both `files` and `deselected_files`.
    draft_id: str = ""
    files: dict[str, File] = field(default_factory=dict)
    deselected_files: dict[str, File] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def from_parts(cls, parts: list[FormPart], database: Database, owner: str, spool: Spool) -> Self:
        """Build the form from a posted body.

        New uploads are saved in a new draft, with the earlier ones still selected.
        """
        text_fields = [
            (part.field, read_text(part.content, part.field)) for part in parts if not part.file_name
        ]
        form = cls(defaultdict(str, text_fields), [text for name, text in text_fields if name == "only"])
        form.draft_id = form.values["draft"]
        draft_files = drafts.load_draft(database, owner, form.draft_id, spool) if form.draft_id else {}
        selected_names = [text for name, text in text_fields if name == "keep"]
        form.files = {name: file for name, file in draft_files.items() if name in selected_names}
        form.deselected_files = {
            name: file for name, file in draft_files.items() if name not in selected_names
        }
        uploads = [(part.file_name, part.content) for part in parts if part.file_name]
        if missing_names := sorted(set(selected_names) - {*draft_files, *(name for name, _ in uploads)}):
            form.problems += build_expired_files_error(missing_names).problems
        if uploads:
            form._add_uploads(uploads)
            form.draft_id, form.deselected_files = drafts.save_draft(database, owner, form.files), {}
        return form

    def _add_uploads(self, uploads: list[tuple[str, File]]) -> None:
        added_names: set[str] = set()
        for name, file in uploads:
            try:
                files = {**self.files, validate_file_name(name, "files"): file}
                if name in added_names:
                    raise InvalidInputError(
                        "files", f"two files are named {name!r}, and the second was not added"
                    )
                if len(files) > MAX_FILES or sum(map(get_file_size, files.values())) > MAX_UPLOAD_BYTES:
                    limit = f"{MAX_FILES} files and {format_size(MAX_UPLOAD_BYTES)}"
                    raise InvalidInputError("files", f"{name!r} was not added: a case may have {limit}")
                self.files = files
                added_names.add(name)
            except InvalidInputError as error:
                self.problems += error.problems

    @property
    def is_empty(self) -> bool:
        return not (self.values["text"].strip() or self.files)

    @property
    def edited_code(self) -> str | None:
        """The script, if the user has changed it from the one that the form displayed."""
        code = self.values["code"]
        return code if code.strip() and compute_code_digest(code) != self.values["code_digest"] else None

    def get_case_overrides(self) -> dict[str, Any]:
        """Return the case fields that the user filled in.

        Empty ones are omitted, so inferred values stay inferred.
        """
        extra_fields = load_yaml(self.values["more"], "more") or {}
        if not isinstance(extra_fields, dict):
            raise InvalidInputError("more", "must be keys of a case with their values, such as `seed: 1`")
        limits = self._get_non_empty_values(*_LIMIT_KEYS)
        return merge_fields(
            extra_fields,
            {**self._get_non_empty_values(*_CASE_KEYS), **({"limits": limits} if limits else {})},
        )

    def get_input_overrides(self) -> dict[str, list[str]]:
        """Return the `shapes` and `dtypes` overrides, in the format that `load_file` accepts."""
        if len(self.values["shape"]) > _MAX_SHAPES_CHARACTERS:
            raise InvalidInputError(
                "shape",
                f"exceeds {_MAX_SHAPES_CHARACTERS:,} characters; list these inputs in a case file instead",
            )
        shapes = [shape for shape in _SHAPE_SEPARATOR.split(self.values["shape"]) if shape.strip()]
        dtypes = re.findall(r"[^\s,/|]+", self.values["dtype"])
        return {name: items for name, items in (("shapes", shapes), ("dtypes", dtypes)) if items}

    def build_triage_plan(self) -> TriagePlan:
        if not self.triage_steps:
            raise InvalidInputError("only", "select at least one triage step")
        return TriagePlan.parse({"only": self.triage_steps, **self._get_non_empty_values("budget")})

    def get_control_id(self, problem: Problem) -> str:
        """Return the id of the form control in which the user can correct `problem`."""
        first, *rest = re.split(r"[.\[]", problem.field)
        if first == "inputs":
            return "dtype" if "dtype" in rest or "data types" in problem.message else "shape"
        name = rest[0] if first == "limits" and rest else first
        if name in (
            *_CASE_KEYS,
            *_LIMIT_KEYS,
            "shape",
            "files",
            "more",
            "only",
            "budget",
            "completion_budget",
        ):
            return name
        if first and re.search(rf"\b{re.escape(first)}\b", self.values["more"]):
            return "more"
        return "text" if self.values["text"].strip() and problem.field not in self.files else "files"

    def _get_non_empty_values(self, *names: str) -> dict[str, str]:
        return {name: text for name in names if (text := self.values[name].strip())}


def compute_code_digest(code: str) -> str:
    """Hash `code`, ignoring the changes to line endings and NULs that a textarea makes."""
    lines = code.replace("\0", "\N{REPLACEMENT CHARACTER}").strip().splitlines()
    return compute_digest("\n".join(lines).encode(errors="replace"))
