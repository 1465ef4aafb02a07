"""Changes that a maintainer makes to crashes: state, merge and unmerge."""

from typing import Any

from sqlalchemy import Connection, literal, select

from crashlab.domain.signature import Signature
from crashlab.primitives.errors import InvalidInputError
from crashlab.store.crashes.crash_records import (
    CrashState,
    resolve_crash,
    update_totals,
)
from crashlab.store.crashes.search_index import (
    add_search_keys,
)
from crashlab.store.database import Database, acquire_lock, build_upsert
from crashlab.store.schema.tables import crash_keys, crashes, occurrences


def set_crash_state(
    database: Database, fingerprint: str, state: CrashState, fixed_in: str | None = None
) -> None:
    """Set the state of the crash. `fixed_in` is stored only with the state `fixed`."""
    with database.begin_transaction() as connection:
        acquire_lock(connection, "crashes")
        crash = _require_crash(connection, fingerprint, "fingerprint")
        update = crashes.update().where(crashes.c.fingerprint == crash.fingerprint)
        connection.execute(update.values(state=state, fixed_in=fixed_in if state == "fixed" else None))


def merge_crash(database: Database, fingerprint: str, into: str) -> str:
    """Merge the crash `fingerprint` into the crash `into`, and return the target's fingerprint."""
    with database.begin_transaction() as connection:
        acquire_lock(connection, "crashes")
        source = _require_crash(connection, fingerprint, "fingerprint").fingerprint
        target: str = _require_crash(connection, into, "into").fingerprint
        if source == target:
            raise InvalidInputError("into", f"{into[:80]!r} already resolves to the same crash")
        apply_merge(connection, source, target)
    return target


def apply_merge(connection: Connection, source: str, target: str) -> None:
    """Move the occurrences, search keys and earlier merges of `source` to `target`. The caller holds the lock."""
    connection.execute(
        crashes.update()
        .where((crashes.c.fingerprint == source) | (crashes.c.merged_into == source))
        .values(state="merged", merged_into=target)
    )
    connection.execute(occurrences.update().where(occurrences.c.crash == source).values(crash=target))
    is_source_key = crash_keys.c.fingerprint == source
    keys = select(crash_keys.c.key, literal(target)).where(is_source_key)
    connection.execute(
        build_upsert(connection, crash_keys).from_select(crash_keys.c.keys(), keys).on_conflict_do_nothing()
    )
    connection.execute(crash_keys.delete().where(is_source_key))
    update_totals(connection, target)


def unmerge_crash(database: Database, fingerprint: str) -> None:
    """Restore the merged crash `fingerprint` as a separate open crash."""
    has_fingerprint = crashes.c.fingerprint == fingerprint
    with database.begin_transaction() as connection:
        acquire_lock(connection, "crashes")
        crash = connection.execute(select(crashes).where(has_fingerprint)).first()
        if not crash or not crash.merged_into:
            raise InvalidInputError("fingerprint", "no merged crash has this fingerprint")
        connection.execute(crashes.update().where(has_fingerprint).values(state="open", merged_into=None))
        update = occurrences.update().where(
            occurrences.c.crash == crash.merged_into, occurrences.c.fingerprint == fingerprint
        )
        connection.execute(update.values(crash=fingerprint))
        add_search_keys(
            connection,
            fingerprint,
            Signature.model_validate(crash.signature),
            crash.framework,
            *crash.versions,
        )
        update_totals(connection, fingerprint)
        update_totals(connection, crash.merged_into)


def _require_crash(connection: Connection, fingerprint: str, field: str) -> Any:
    if crash := resolve_crash(connection, fingerprint):
        return crash
    raise InvalidInputError(field, f"there is no crash with the fingerprint {fingerprint[:80]!r}")
