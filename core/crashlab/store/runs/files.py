"""Stores a run's case, files and artifacts in chunks, so that no large file is ever fully in memory."""

import json
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, case, func, select

from crashlab.domain.case import Case
from crashlab.domain.completion_budget import DEFAULT_COMPLETION_BUDGET
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import File, Files, get_file_size, open_file
from crashlab.primitives.units import MiB
from crashlab.store.database import TRANSIENT_ERRORS, Database
from crashlab.store.schema.tables import chunks, uploads
lazy from crashlab.cases.completed_cases import COMPLETED_CASE_FILE, COMPLETED_DIRECTORY, load_completed_case

FileCategory = Literal["case", "files", "artifacts"]

CHUNK_BYTES = MiB // 2
# Bounds the time for which an upload holds SQLite's single write lock, which heartbeats need too.
_CHUNKS_PER_TRANSACTION = 8
CASE_FILE_NAME = "case.json"
# Stored next to `CASE_FILE_NAME`, and only for a run whose options differ from the defaults.
_OPTIONS_FILE_NAME = "options.json"
STAGING_THRESHOLD_BYTES = _CHUNKS_PER_TRANSACTION * CHUNK_BYTES

_INSERT = chunks.insert()
_HAS_RUN_ID = chunks.c.run_id == bindparam("run_id")
_SELECT_CHUNK = select(chunks.c.data).where(
    _HAS_RUN_ID, *(chunks.c[name] == bindparam(name) for name in ("category", "name", "position"))
)
# One row per input file, with its content if the file is small.
_SELECT_INPUTS = select(
    chunks.c.category, chunks.c.name, case((func.length(chunks.c.data) < CHUNK_BYTES // 4, chunks.c.data))
).where(_HAS_RUN_ID, chunks.c.category != "artifacts", chunks.c.position == 0)


def _generate_chunk_rows(run_id: str, category: FileCategory, files: Files) -> Iterator[dict[str, Any]]:
    """Yield the `chunks` rows of `files`. A file ends with its first partial chunk, which may be empty."""
    for name, file in files.items():
        with open_file(file) as source:
            for position in count():
                data = source.read(CHUNK_BYTES)
                yield {
                    "run_id": run_id,
                    "category": category,
                    "name": name,
                    "position": position,
                    "data": data,
                }
                if len(data) < CHUNK_BYTES:
                    break


@dataclass(frozen=True)
class FileTransfer:
    """Files that are already stored under `source_id`, and are moved to a run instead of being written again."""

    source_id: str
    names: Collection[str]


def build_expired_files_error(names: Collection[str]) -> InvalidInputError:
    return InvalidInputError("files", f"expired: {', '.join(sorted(names))}; add the files again")


class Upload:
    """Writes a submission. Large files are staged in advance, and `complete` joins the run's transaction."""

    def __init__(
        self,
        database: Database,
        run_id: str,
        fields: Mapping[str, Any],
        files: Files,
        transfer: FileTransfer | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._database, self._run_id, self._transfer = database, run_id, transfer
        self._transferred_sizes = (
            {name: get_file_size(files[name]) for name in transfer.names} if transfer else {}
        )
        documents = {CASE_FILE_NAME: json.dumps(fields).encode()}
        if options:
            documents[_OPTIONS_FILE_NAME] = json.dumps(options).encode()
        new_files = {name: file for name, file in files.items() if name not in self._transferred_sizes}
        new_bytes = sum(map(len, documents.values())) + sum(map(get_file_size, new_files.values()))
        self.size = new_bytes + sum(self._transferred_sizes.values())
        self._is_staged = new_bytes > STAGING_THRESHOLD_BYTES
        rows = chain(
            _generate_chunk_rows(run_id, "case", documents),
            _generate_chunk_rows(run_id, "files", new_files),
        )
        self._unstaged_rows = [] if self._is_staged else list(rows)
        if self._is_staged:
            try:
                self._stage_chunks(rows, new_bytes)
            except (*TRANSIENT_ERRORS, OSError):
                self.abort()
                raise

    def _stage_chunks(self, rows: Iterator[dict[str, Any]], remaining_bytes: int) -> None:
        with self._database.begin_transaction() as connection:
            connection.execute(uploads.insert(), {"run_id": self._run_id, "started_at": time.time()})
        while batch := list(islice(rows, _CHUNKS_PER_TRANSACTION)):
            self._database.require_disk_space(remaining_bytes)
            # The run's own durable commit syncs these chunks too.
            with self._database.begin_transaction(durable=False) as connection:
                connection.execute(_INSERT, batch)
            remaining_bytes -= sum(len(row["data"]) for row in batch)

    def complete(self, connection: Connection) -> None:
        """Attach the chunks to the run, in the transaction of `connection` that inserts the run."""
        if self._is_staged:
            connection.execute(uploads.delete().where(uploads.c.run_id == self._run_id))
        else:
            connection.execute(_INSERT, self._unstaged_rows)
        if self._transfer:
            self._transfer_files(connection, self._transfer.source_id)

    def _transfer_files(self, connection: Connection, source_id: str) -> None:
        """Move the transferred files to the run. Raises `InvalidInputError` if one is no longer complete."""
        update = chunks.update().where(chunks.c.run_id == source_id, chunks.c.category == "files")
        for name, size in self._transferred_sizes.items():
            result = connection.execute(update.where(chunks.c.name == name).values(run_id=self._run_id))
            if result.rowcount != size // CHUNK_BYTES + 1:
                raise build_expired_files_error([name])

    def abort(self) -> None:
        """Delete the staged chunks. If the database is unavailable, retention deletes them later."""
        if not self._is_staged:
            return
        with suppress(*TRANSIENT_ERRORS):
            # A commit that raised an error may have succeeded. Then the `uploads` row is gone and a run owns the
            # chunks.
            with self._database.begin_transaction() as connection:
                update = uploads.update().where(uploads.c.run_id == self._run_id).values(started_at=0)
                is_orphan = connection.execute(update).rowcount
            if is_orphan:
                delete_files(self._database, self._run_id)


def add_artifacts(connection: Connection, run_id: str, artifacts: Files) -> None:
    if artifacts:
        connection.execute(_INSERT, list(_generate_chunk_rows(run_id, "artifacts", artifacts)))


def get_file_sizes(database: Database, run_id: str, category: FileCategory) -> dict[str, int]:
    """Return the size of each of the run's files in `category`, by name."""
    query = (
        select(chunks.c.name, func.sum(func.length(chunks.c.data)))
        .where(chunks.c.run_id == run_id, chunks.c.category == category)
        .group_by(chunks.c.name)
        .order_by(chunks.c.name)
    )
    with database.connect() as connection:
        return dict(connection.execute(query).all())


def stream_file(database: Database, run_id: str, category: FileCategory, name: str) -> Iterator[bytes]:
    """Yield the chunks of the file `name`. Raises `FileNotFoundError`, also if retention deletes it meanwhile."""
    for position in count():
        with database.connect() as connection:
            data = connection.scalar(
                _SELECT_CHUNK, {"run_id": run_id, "category": category, "name": name, "position": position}
            )
        if data is None:
            raise FileNotFoundError(name)
        yield data
        if len(data) < CHUNK_BYTES:
            return


def load_case(database: Database, run_id: str) -> Case:
    """Return the run's case. Raises `FileNotFoundError` after retention has deleted it."""
    return Case.parse(json.loads(b"".join(stream_file(database, run_id, "case", CASE_FILE_NAME))))


def load_submission(database: Database, run_id: str, directory: Path) -> Submission:
    """Return the run's submission, with its large files written to `directory`.

    Raises `FileNotFoundError` after retention has deleted it.
    """
    with database.connect() as connection:
        rows = connection.execute(_SELECT_INPUTS, {"run_id": run_id}).all()
    files: dict[str, File] = {}
    fields = None
    for category, name, content in rows:
        if category == "case":
            fields = content if name == CASE_FILE_NAME else fields
        elif content is not None:
            files[name] = content
        else:
            files[name] = path = directory / str(len(files))
            with path.open("wb") as file:
                file.writelines(stream_file(database, run_id, "files", name))
    return Submission(Case.parse(json.loads(fields)) if fields else load_case(database, run_id), files)


def load_completed_submission(database: Database, run_id: str, directory: Path) -> Submission:
    """Return the run's completed case, or else its original submission.

    Raises `FileNotFoundError` after retention has deleted it.
    """
    submission = load_submission(database, run_id, directory)
    names = get_file_sizes(database, run_id, "artifacts") if submission.case.report else {}
    if COMPLETED_CASE_FILE not in names:
        return submission
    artifacts = {
        name: b"".join(stream_file(database, run_id, "artifacts", name))
        for name in names
        if name.startswith(COMPLETED_DIRECTORY)
    }
    try:
        return load_completed_case(artifacts, submission.files)
    except InvalidInputError:
        # The completed case refers to a file inside an archive, which only a worker extracts.
        return submission


def load_completion_budget(database: Database, run_id: str) -> float:
    """Return the run's completion budget in seconds."""
    try:
        options = json.loads(b"".join(stream_file(database, run_id, "case", _OPTIONS_FILE_NAME)))
    except FileNotFoundError:
        return DEFAULT_COMPLETION_BUDGET
    return float(options.get("completion_budget", DEFAULT_COMPLETION_BUDGET))


def delete_files(database: Database, run_id: str) -> None:
    """Delete all of the run's chunks. The case is deleted first, so that no reader finds it with files missing."""
    has_run_id = chunks.c.run_id == run_id
    with database.begin_transaction() as connection:
        connection.execute(chunks.delete().where(has_run_id, chunks.c.category == "case"))
        last_position = connection.scalar(select(func.max(chunks.c.position)).where(has_run_id)) or 0
    for position in reversed(range(0, last_position + 1, 8 * _CHUNKS_PER_TRANSACTION)):
        with database.begin_transaction() as connection:
            connection.execute(chunks.delete().where(has_run_id, chunks.c.position >= position))
    with database.begin_transaction() as connection:
        connection.execute(uploads.delete().where(uploads.c.run_id == run_id))
