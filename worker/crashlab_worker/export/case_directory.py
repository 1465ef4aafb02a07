"""Exports a case with its release pinned and only the files that it reads."""

import json
from dataclasses import dataclass
from typing import Any

import yaml

from crashlab.domain.signature import OUT_OF_MEMORY
from crashlab.domain.submission import Submission
from crashlab.primitives.files import File, get_file_size, open_file
from crashlab.primitives.units import MiB, format_size, parse_size
from crashlab.signatures import matches_report
from crashlab_worker.export.context import ExportContext
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.standalone_program import MODEL_FILE

CASE_FILE = "case.yaml"
# Text files are embedded in the result, which is fetched far more often than they are needed.
_MAX_INLINE_FILE_BYTES = MiB
# A flaky case gets enough trials for this many expected crashes, so that a run seldom misses it.
_EXPECTED_CRASH_COUNT = 5
_MAX_TRIAL_COUNT = 100


@dataclass(frozen=True)
class PortableCase:
    fields: dict[str, Any]
    text_files: dict[str, str]
    # The files that the case reads but does not embed, because they are binary or too large.
    binary_file_names: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the case as a body for POST /v1/runs."""
        return {**self.fields, "files": self.text_files}

    def to_directory(self) -> dict[str, str]:
        """Return the text of CASE_FILE and of each embedded file, by name."""
        fields = {name: value for name, value in self.fields.items() if value not in ([], {})}
        if limits := fields.get("limits"):
            fields["limits"] = {name: _format_limit(value) for name, value in limits.items()}
        text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
        return {**self.text_files, CASE_FILE: text}


def build_portable_case(submission: Submission, context: ExportContext) -> PortableCase:
    """Return `submission` as a self-contained case. It includes the report only if the crash matches it."""
    case, trial = submission.case, context.crash_trial
    changes: dict[str, Any] = {"version": trial.launch_spec.version}
    if context.needs_memory_check:
        changes["memory_check"] = True
    if (rate := context.rate) and 0 < rate.crashed < rate.trials:
        trial_count = _EXPECTED_CRASH_COUNT * rate.trials // rate.crashed
        changes["trials"] = max(case.trials, min(_MAX_TRIAL_COUNT, trial_count))
    if trial.signature and trial.signature.kind in OUT_OF_MEMORY and not trial.limits.default_heap:
        changes["limits"] = {"memory": trial.limits.memory}
    attachments = get_adapter(case).list_read_attachments(submission)
    file_names = [case.script, *(tensor.file for tensor in case.inputs), *attachments]
    text_files: dict[str, str] = {}
    if submission.config is None:
        file_names.append(case.model)
    else:
        changes["model"], text_files[MODEL_FILE] = MODEL_FILE, format_config(submission)
    if matches_report(context.reported, trial.signature):
        text_attachments = (
            name for name in submission.attachments if _read_inline_text(submission.files[name])
        )
        file_names += [case.report, *text_attachments]
    else:
        changes["report"] = None
    contents = {
        name: _read_inline_text(submission.files[name])
        for name in file_names
        if name and name not in text_files
    }
    return PortableCase(
        fields=json.loads(json.dumps(case.with_fields(**changes).to_dict())),
        text_files=text_files | {name: text for name, text in contents.items() if text is not None},
        binary_file_names=[name for name, text in contents.items() if text is None],
    )


def format_config(submission: Submission) -> str:
    return json.dumps(submission.config, indent=1) + "\n"


def _format_limit(limit: float) -> float | str:
    """Return a byte count with a unit if that is lossless, and any other limit unchanged."""
    is_round = isinstance(limit, int) and limit >= MiB and parse_size(format_size(limit)) == limit
    return format_size(int(limit)) if is_round else limit


def _read_inline_text(file: File) -> str | None:
    """Return the text of `file`, or None if it is binary or larger than _MAX_INLINE_FILE_BYTES."""
    if get_file_size(file) > _MAX_INLINE_FILE_BYTES:
        return None
    with open_file(file) as stream:
        data = stream.read()
    text = data.decode(errors="replace")
    return text if text.encode() == data and "\0" not in text else None
