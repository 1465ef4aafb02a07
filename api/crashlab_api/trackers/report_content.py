"""The text and files of a report, assembled from a thread's posts and attachments."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from crashlab.cases.completion_inputs import describe_completion_input
from crashlab.domain.attachments import DOWNLOAD_FAILURES_FILE, list_archives
from crashlab.domain.report import Report
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab.intake.report_parser import read_report
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import MAX_TEXT_BYTES, File, compute_digest
from crashlab.validation.submissions import validate_submission
from crashlab_api.trackers.attachments import Attachment
from crashlab_api.trackers.conversation import Post

_REPORT_FILE_NAME = "thread.md"


def serialize_without_fingerprint(signature: Signature | None) -> str | None:
    """Return `signature` as JSON without `fingerprint`.

    For a crash with no location, the fingerprint changes with every word of the thread.
    """
    return signature.model_dump_json(exclude={"fingerprint"}) if signature else None


@dataclass(frozen=True)
class ReportContent:
    text: str
    files: dict[str, File]

    @classmethod
    def from_posts(cls, posts: Iterable[Post], attachments: Iterable[Attachment]) -> ReportContent:
        """Join `posts`. A later attachment replaces an earlier one with the same name."""
        text = "\n\n".join(post.text for post in posts if post.text)
        files = {
            f"_{attachment.name}"
            if attachment.name == _REPORT_FILE_NAME
            else attachment.name: attachment.file
            for attachment in attachments
        }
        return cls(text[: MAX_TEXT_BYTES // 4], files)

    @cached_property
    def report(self) -> Report:
        return read_report(self.text, self.files)

    @property
    def can_run(self) -> bool:
        return bool(self.report.case or list_archives(self.files) or self._completion_input)

    @cached_property
    def _completion_input(self) -> list[str]:
        """The input for completing a report that has no runnable case."""
        if self.report.case or self.report.signature is None:
            return []
        try:
            return describe_completion_input(self.build_submission([]), self.report)
        except InvalidInputError:
            return []

    @cached_property
    def digest(self) -> str:
        """Hash of the inputs that determine a run's result.

        Of the prose, it includes only the facts that complete a case, so that an unrelated reply starts no run.
        """
        report = self.report
        files = {name: compute_digest(file) for name, file in self.files.items()}
        crash = serialize_without_fingerprint(report.signature)
        return compute_digest(
            json.dumps(
                [report.case, report.version, crash, files, *self._completion_input], sort_keys=True
            ).encode()
        )

    def build_submission(self, download_failures: list[str]) -> Submission:
        texts = {
            _REPORT_FILE_NAME: self.text,
            **({DOWNLOAD_FAILURES_FILE: "\n".join(download_failures)} if download_failures else {}),
        }
        encoded_files = {name: text.encode(errors="replace") for name, text in texts.items()}
        return validate_submission({"report": _REPORT_FILE_NAME}, {**self.files, **encoded_files})
