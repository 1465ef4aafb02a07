"""Stores the uploads of a form that is not submitted yet, because browsers clear file inputs on each page load."""

import secrets
import time
from itertools import accumulate

from sqlalchemy import BigInteger, Column, Double, Table, select

from crashlab.primitives.files import MAX_UPLOAD_BYTES, File, Files, get_file_size
from crashlab.store.database import Database
from crashlab.store.runs import files
from crashlab.store.schema.column_types import SanitizedText
from crashlab.store.schema.tables import metadata
from crashlab_api.http.request_body import Spool

_LIFETIME_SECONDS = 86400
_MAX_DRAFTS_PER_OWNER = 30
_MAX_BYTES_PER_OWNER = 2 * MAX_UPLOAD_BYTES

drafts = Table(
    "drafts",
    metadata,
    Column("id", SanitizedText, primary_key=True),
    Column("owner", SanitizedText, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
)


def save_draft(database: Database, owner: str, contents: Files) -> str:
    """Store `contents` and return the draft's id.

    The oldest drafts of `owner` are evicted to stay within the limits.
    """
    # `draft_id` has the length of a run id, so that SQLite can transfer a chunk to a run without rewriting its
    # data.
    draft_id = f"draft-{secrets.token_hex(7)}"
    upload = files.Upload(database, draft_id, {}, contents)
    owned_drafts_query = select(drafts.c.id, drafts.c.size).where(drafts.c.owner == owner)
    with database.begin_transaction() as connection:
        row = {"id": draft_id, "owner": owner, "size": upload.size, "created_at": time.time()}
        connection.execute(drafts.insert(), row)
        upload.complete(connection)
        owned_drafts = connection.execute(owned_drafts_query.order_by(drafts.c.created_at.desc())).all()
    for index, (stored_draft, total_bytes) in enumerate(
        zip(owned_drafts, accumulate(row.size for row in owned_drafts), strict=True)
    ):
        if index >= _MAX_DRAFTS_PER_OWNER or (index and total_bytes > _MAX_BYTES_PER_OWNER):
            _remove_draft(database, stored_draft.id)
    return draft_id


def load_draft(database: Database, owner: str, draft_id: str, spool: Spool) -> dict[str, File]:
    """Return the draft's files, or an empty dict if it has expired or does not belong to `owner`."""
    with database.connect() as connection:
        if connection.scalar(select(drafts.c.owner).where(drafts.c.id == draft_id)) != owner:
            return {}
    contents = {}
    for name in files.get_file_sizes(database, draft_id, "files"):
        try:
            for chunk in files.stream_file(database, draft_id, "files", name):
                spool.write(chunk)
        except FileNotFoundError:
            # The file was concurrently transferred to a run or removed.
            spool.take_content()
        else:
            contents[name] = spool.take_content()
    return contents


def build_file_transfer(draft_id: str, draft_files: Files, requested_files: Files) -> files.FileTransfer:
    """Select the unchanged files larger than `STAGING_THRESHOLD_BYTES` to move from the draft to a run.

    Smaller files remain in the draft, so that the form can be resubmitted.
    """
    names = [
        name
        for name, file in draft_files.items()
        if requested_files.get(name) == file and get_file_size(file) > files.STAGING_THRESHOLD_BYTES
    ]
    return files.FileTransfer(draft_id, names)


def remove_expired_drafts(database: Database) -> None:
    expired_query = select(drafts.c.id).where(drafts.c.created_at < time.time() - _LIFETIME_SECONDS)
    with database.connect() as connection:
        expired_ids = connection.scalars(expired_query).all()
    for draft_id in expired_ids:
        _remove_draft(database, draft_id)


def _remove_draft(database: Database, draft_id: str) -> None:
    files.delete_files(database, draft_id)
    with database.begin_transaction() as connection:
        connection.execute(drafts.delete().where(drafts.c.id == draft_id))
