"""Writes a completed case as a run's artifacts, and reads it back for reruns and retests."""

from collections.abc import Mapping

lazy import yaml

from crashlab.domain.submission import Submission
from crashlab.primitives.files import Files, decode_utf8, read_text
from crashlab.primitives.serialization import load_yaml
from crashlab.validation.submissions import validate_submission

COMPLETED_DIRECTORY = "completed/"
COMPLETED_CASE_FILE = f"{COMPLETED_DIRECTORY}case.yaml"


def render_completed_case(
    completed_submission: Submission, original_submission: Submission
) -> dict[str, str]:
    """Return the artifacts of `completed_submission`: fields, report, script and generated files."""
    case = completed_submission.case
    artifacts = {
        COMPLETED_DIRECTORY + name: read_text(file, name)
        for name, file in completed_submission.files.items()
        if name in (case.script, case.report) or original_submission.files.get(name) != file
    }
    return artifacts | {
        COMPLETED_CASE_FILE: yaml.safe_dump(
            case.model_dump(mode="json", exclude_unset=True, exclude_none=True), sort_keys=False
        )
    }


def load_completed_case(artifacts: Mapping[str, bytes], original_files: Files) -> Submission:
    """Return the case that `render_completed_case` wrote, with the attachments in `original_files`.

    Raises `InvalidInputError`.
    """
    files = {
        name.removeprefix(COMPLETED_DIRECTORY): content
        for name, content in artifacts.items()
        if name.startswith(COMPLETED_DIRECTORY) and name != COMPLETED_CASE_FILE
    }
    fields = load_yaml(decode_utf8(artifacts[COMPLETED_CASE_FILE]))
    return validate_submission(fields, {**original_files, **files})
