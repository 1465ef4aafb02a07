"""Collects the exported files of a run under their artifact names."""

from dataclasses import dataclass, field

from crashlab.domain.result import Result
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.files import File
from crashlab_worker.export.case_directory import CASE_FILE, build_portable_case
from crashlab_worker.export.context import ExportContext
from crashlab_worker.export.standalone import ProgramSource, StandaloneExport, build_standalone_export
from crashlab_worker.export.summary import render_summary
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.standalone_program import MODEL_FILE

STANDALONE_DIRECTORY = "standalone"


@dataclass(frozen=True)
class ExportBundle:
    """The exports of one run. An empty bundle, for a run without a crash, renders only summary.md."""

    text_files: dict[str, str] = field(default_factory=dict)
    # The case's binary or large files, under each name by which an export reads them.
    binary_files: dict[str, File] = field(default_factory=dict)
    standalone: StandaloneExport | None = None
    program_status: str = ""

    def render_artifacts(self, result: Result) -> dict[str, str]:
        """Return the text files and the summary.md of `result`."""
        summary = render_summary(result, self.text_files.get(CASE_FILE), self.standalone, self.program_status)
        return {**self.text_files, "summary.md": summary}


def build_export_bundle(
    submission: Submission, program_source: ProgramSource, context: ExportContext
) -> ExportBundle:
    """Export `submission` as a case directory, and `program_source` as a standalone program if that is possible."""
    portable_case = build_portable_case(submission, context)
    text_files = portable_case.to_directory()
    binary_files = {
        f"{prefix}{name}": submission.files[name]
        for name in portable_case.binary_file_names
        for prefix in ("", f"{STANDALONE_DIRECTORY}/")
    }
    try:
        standalone = build_standalone_export(program_source.submission, context)
        program_files = {
            **_collect_data_files(program_source.submission, context),
            **standalone.program.files,
        }
    except CouldNotRunError, InvalidInputError:
        return ExportBundle(text_files, binary_files)
    text_files |= {f"{STANDALONE_DIRECTORY}/{name}": text for name, text in program_files.items()}
    return ExportBundle(text_files, binary_files, standalone, program_source.status)


def _collect_data_files(submission: Submission, context: ExportContext) -> dict[str, str]:
    """Return the text files that the standalone program of `submission` reads."""
    model_name = MODEL_FILE if submission.config else submission.case.model
    names = [*get_adapter(submission.case).list_read_attachments(submission), model_name]
    text_files = build_portable_case(submission, context).text_files
    return {name: text for name, text in text_files.items() if name in names}
