"""Extracts the archives attached to a report. Archives are untrusted, so they are parsed only inside a sandbox."""

import base64
import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crashlab.domain.attachments import DOWNLOAD_FAILURES_FILE, list_archives
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import MAX_FILES, File, read_text, validate_file_name
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import KiB, MiB, format_size
from crashlab_worker.host.bootstrap import install_supervisor
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.protocol import Command, SandboxSpec

MAX_UNPACKED_BYTES = 128 * MiB
_MAX_MEMORY_BYTES = 512 * MiB
_TIMEOUT_SECONDS = 60
# Leaves room under MAX_FILES for the files that intake generates.
_RESERVED_FILE_COUNT = 10
# Data leaves a sandbox only as job output. A chunk of this size, encoded as base64, is not truncated.
_CHUNK_BYTES = 900 * KiB
_UNPACK_PROGRAM = Path(__file__).with_name("unpack.py")
_REJECTION_MESSAGES = {
    "damaged": "the archive is corrupt or encrypted, or is not a zip, tar, gzip, bzip2, xz or zstd file.",
    "size": "the total extracted size of the report's archives exceeds {size}.",
    "count": "the archive contains more than {count} files; attach only what the crash needs.",
}


class _InvalidArchiveError(Exception):
    """The archive cannot be extracted because of its own contents. The message is a clause for `missing`."""


def extract_archives(submission: Submission, host: Host, progress: Progress) -> tuple[Submission, list[str]]:
    """Return `submission` with its archives replaced by their members, and sentences for `Result.missing`.

    The sentences name the links that were not fetched and the archives that could not be extracted. Raises
    `CouldNotRunError` if no sandbox is available.
    """
    if submission.case.subject:
        return submission, []
    files = dict(submission.files)
    missing_messages = (
        read_text(files.pop(DOWNLOAD_FAILURES_FILE), DOWNLOAD_FAILURES_FILE).splitlines()
        if DOWNLOAD_FAILURES_FILE in files
        else []
    )
    remaining_bytes = MAX_UNPACKED_BYTES
    for name in list_archives(submission.attachments):
        progress.report(f"Unpacking {name}")
        try:
            members = _extract_members(
                name,
                files[name],
                remaining_bytes,
                MAX_FILES - _RESERVED_FILE_COUNT - len(files),
                host,
                progress,
            )
        except _InvalidArchiveError as error:
            missing_messages.append(f"`{name}` was not unpacked: {error}")
            del files[name]
            continue
        if members is not None:
            del files[name]
            remaining_bytes -= sum(map(len, members.values()))
            files = _merge_members(files, members, name)
    return replace(submission, files=files), missing_messages


def _merge_members(files: dict[str, File], members: dict[str, bytes], archive_name: str) -> dict[str, File]:
    """Add `members` beside `files`, where a script expects them, or under `archive_name/` if a name collides."""
    top_level_names = {name.partition("/")[0] for name in files}
    has_name_collision = any(name.partition("/")[0] in top_level_names for name in members)
    return {
        **files,
        **{f"{archive_name}/{name}" if has_name_collision else name: data for name, data in members.items()},
    }


def _extract_members(
    name: str, archive: File, max_bytes: int, max_file_count: int, host: Host, progress: Progress
) -> dict[str, bytes] | None:
    """Return the archive's members by name, or None if the archive is itself a saved model.

    Raises `_InvalidArchiveError` if it is damaged or exceeds `max_bytes` or `max_file_count`.
    """
    with host.open_installer(progress) as installer:
        command = Command((install_supervisor(installer).argv[0], "-I", "-S", _UNPACK_PROGRAM.name))
    sandbox_files: dict[str, File] = {_UNPACK_PROGRAM.name: _UNPACK_PROGRAM, "archive": archive}
    with (
        host.reserve_memory(min(_MAX_MEMORY_BYTES, host.memory_capacity), progress),
        closing(host.open_sandbox(SandboxSpec(), _MAX_MEMORY_BYTES, progress)) as sandbox,
    ):
        sandbox.set_memory_limit(_MAX_MEMORY_BYTES, sandbox_files)
        sandbox.load_files(sandbox_files, progress)

        def run_job(**job: object) -> str:
            execution = sandbox.run_job(command, job, _TIMEOUT_SECONDS, progress)
            if not execution.status.succeeded:
                raise _InvalidArchiveError("extraction exceeded the time or memory limit.")
            return execution.output

        try:
            index = json.loads(run_job(name=Path(name).name, bytes=max_bytes, files=max_file_count))
            if "rejection" in index:
                limits = {"size": format_size(MAX_UNPACKED_BYTES), "count": max_file_count}
                raise _InvalidArchiveError(_REJECTION_MESSAGES[index["rejection"]].format(**limits))
            if index["is_model"]:
                return None
            sizes = {
                validate_file_name(member, "files"): int(size) for member, size in index["sizes"].items()
            }
            if len(sizes) > max_file_count or sum(map(abs, sizes.values())) > max_bytes:
                raise ValueError(
                    f"The index exceeds max_file_count={max_file_count} or max_bytes={max_bytes}"
                )
            contents = bytearray()
            for start in range(0, sum(sizes.values()), _CHUNK_BYTES):
                contents += base64.b64decode(run_job(start=start, length=_CHUNK_BYTES))
        except InvalidInputError:
            raise _InvalidArchiveError(
                "a member's path is too long, or is outside the archive's root."
            ) from None
        except ValueError, LookupError, TypeError, AttributeError:
            raise _InvalidArchiveError(_REJECTION_MESSAGES["damaged"]) from None
    members = {}
    for member, size in sizes.items():
        members[member] = bytes(contents[:size])
        del contents[:size]
    return members
