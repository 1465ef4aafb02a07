"""The `Submission` model: a case together with its files."""

import copy
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from crashlab.domain.case import Case, FrameworkName
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import (
    Files,
    compute_digest,
    read_text,
)
from crashlab.primitives.serialization import load_document

BINARY_MODEL_SUFFIXES = (".zip", ".h5", ".hdf5", ".keras", ".onnx", ".pt", ".pt2", ".pth", ".ts", ".bin")


@dataclass(frozen=True)
class Submission:
    case: Case
    files: Files = field(default_factory=dict)

    @property
    def framework(self) -> FrameworkName:
        """The case's framework. Validation sets it on every case that has a subject."""
        if self.case.framework is None:
            raise ValueError(f"case.framework is not set (case.subject={self.case.subject!r})")
        return self.case.framework

    @cached_property
    def config(self) -> Any:
        """The model's config, whether inline or in a file; None for a binary model, an op or a script."""
        model = self.case.model
        if not isinstance(model, str):
            return model
        if PurePosixPath(model).suffix.lower() in BINARY_MODEL_SUFFIXES:
            return None
        config = load_document(model, read_text(self.files[model], "model"), "model")
        if not isinstance(config, dict | list):
            raise InvalidInputError("model", f"{model} does not contain a model config")
        return config

    @cached_property
    def subject_digest(self) -> str:
        """A digest of the model, op or script that is independent of encoding and whitespace."""
        case = self.case
        if isinstance(case.model, str) and self.config is None:
            return compute_digest(self.files[case.model])
        subject = self.config or (case.op.model_dump() if case.op else (self.script_text or "").split())
        return compute_digest(json.dumps(subject, sort_keys=True).encode())

    @property
    def script_text(self) -> str | None:
        if self.case.script is None:
            return None
        # Python and Java both end a line at a lone carriage return.
        return read_text(self.files[self.case.script], "script").replace("\r", "\n")

    @property
    def report_text(self) -> str | None:
        return None if self.case.report is None else read_text(self.files[self.case.report], "report")

    @property
    def attachments(self) -> Files:
        """The files that are parsed with the report: all except the report, the script and the model."""
        excluded_names = (self.case.report, self.case.script, self.case.model)
        return {name: file for name, file in self.files.items() if name not in excluded_names}

    def with_fields(self, **changes: Any) -> Submission:
        return replace(self, case=self.case.with_fields(**changes))

    def with_framework(self, name: FrameworkName) -> Submission:
        """Return a copy with `framework` set to `name`, without validating the case or parsing `config` again."""
        submission = copy.copy(self)
        vars(submission)["case"] = self.case.model_copy(update={"framework": name})
        return submission

    def with_normalized_fields(self, **normalized_fields: str | None) -> Submission:
        """Return a copy with the `normalized_fields` fields. If none differs, return `self` and its cached `config`."""
        changes = {
            name: value for name, value in normalized_fields.items() if value != getattr(self.case, name)
        }
        return self.with_fields(**changes) if changes else self

    def with_files(self, files: Files) -> Submission:
        return replace(self, files={**self.files, **files})
