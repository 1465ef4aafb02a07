"""Recomputes stored signatures from their evidence after `FINGERPRINT_VERSION` has changed."""

from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, literal, select

from crashlab.domain.signature import Signature
from crashlab.intake.report_parser import read_report
from crashlab.signatures import FINGERPRINT_VERSION, classify_crash, is_same_crash, prepend_native_frames
from crashlab.signatures.parsers.frames import is_native_frame
from crashlab.store.crashes.crash_records import (
    get_or_create_crash,
    has_run_since,
    update_totals,
)
from crashlab.store.crashes.crash_updates import apply_merge
from crashlab.store.crashes.evidence import deserialize_evidence
from crashlab.store.crashes.search_index import (
    add_search_keys,
)
from crashlab.store.database import Database, acquire_lock, build_upsert
from crashlab.store.schema.tables import crashes, occurrences, runs
from crashlab.store.schema.tracker_tables import retests

_BATCH_SIZE = 50
_IS_OUTDATED = occurrences.c.fingerprint_version < FINGERPRINT_VERSION
_HAS_EVIDENCE = occurrences.c.evidence.is_not(None)


def migrate_fingerprints(database: Database) -> int:
    """Migrate all outdated occurrences and return their count.

    Those without evidence are migrated last, so that they move with the rest of their crash.
    """
    return _migrate_occurrences(database, _HAS_EVIDENCE) + _migrate_occurrences(database, ~_HAS_EVIDENCE)


def _migrate_occurrences(database: Database, condition: Any) -> int:
    migrated_count = 0
    while True:
        with database.connect() as connection:
            query = select(occurrences.c.number).where(_IS_OUTDATED, condition).limit(_BATCH_SIZE)
            numbers = connection.scalars(query).all()
        if not numbers:
            return migrated_count
        signatures = {number: _recompute_signature(database, number) for number in numbers}
        with database.begin_transaction() as connection:
            acquire_lock(connection, "crashes")
            stale_crashes = set()
            for number, signature in signatures.items():
                stale_crashes |= _reassign_occurrence(connection, number, signature)
            for crash in stale_crashes:
                update_totals(connection, crash)
        migrated_count += len(numbers)


def _recompute_signature(database: Database, number: int) -> Signature | None:
    """Return the occurrence's signature under the current rules, or None if it has been deleted."""
    with database.connect() as connection:
        row = connection.execute(
            select(*occurrences.c["role", "evidence", "signature"]).where(occurrences.c.number == number)
        ).first()
    if not row:
        return None
    stored_signature = Signature.model_validate(row.signature)
    if new_signature := row.evidence and _classify_stored_evidence(row.role, row.evidence, stored_signature):
        return _restore_native_frames(new_signature, stored_signature)
    # Without a recomputed signature, keep the digest and update only the version prefix. The digest changes
    # between versions only if a rule that it depends on has changed.
    digest = stored_signature.fingerprint.rpartition("-")[2]
    return stored_signature.model_copy(update={"fingerprint": f"v{FINGERPRINT_VERSION}-{digest}"})


def _classify_stored_evidence(
    role: str, evidence_blob: bytes, stored_signature: Signature
) -> Signature | None:
    evidence = deserialize_evidence(evidence_blob)
    if role == "run":
        return classify_crash(evidence)
    attachments = {name: text.encode(errors="replace") for name, text in evidence.crash_files.items()}
    signature = read_report(evidence.output, attachments).signature
    if attachments and signature and not is_same_crash(stored_signature, signature):
        # A case's attachments may be logs of other runs, so prefer the signature of the report's text if it
        # matches `stored_signature`.
        text_signature = read_report(evidence.output).signature
        return (
            text_signature
            if text_signature and is_same_crash(stored_signature, text_signature)
            else signature
        )
    return signature


def _restore_native_frames(new_signature: Signature, stored_signature: Signature) -> Signature:
    """Copy the frames that a rerun or symbol lookup added to `stored_signature`. The stored evidence lacks them."""
    if not stored_signature.function and any(map(is_native_frame, new_signature.frames)):
        return new_signature
    frames = list(takewhile(lambda frame: frame not in new_signature.frames, stored_signature.frames))
    frames = frames if any(map(is_native_frame, frames)) else []
    return prepend_native_frames(
        new_signature, frames, new_signature.module or stored_signature.module, stored_signature.function
    )


def _reassign_occurrence(connection: Connection, number: int, signature: Signature | None) -> set[str]:
    """Move occurrence `number` to the crash of `signature`, and return the crashes whose totals are now stale."""
    has_number = occurrences.c.number == number
    update = (
        occurrences.update().where(has_number, _IS_OUTDATED).values(fingerprint_version=FINGERPRINT_VERSION)
    )
    old_occurrence = connection.execute(update.returning(occurrences)).first()
    if not old_occurrence or not signature:
        return set()
    old_crash = connection.execute(select(crashes).where(crashes.c.fingerprint == old_occurrence.crash)).one()
    crash = get_or_create_crash(connection, signature, old_occurrence.framework, old_occurrence.seen_at)
    _copy_crash_state(connection, old_crash, crash)
    signature_json = signature.model_dump(mode="json")
    connection.execute(
        occurrences.update()
        .where(has_number)
        .values(crash=crash.fingerprint, fingerprint=signature.fingerprint, signature=signature_json)
    )
    add_search_keys(
        connection,
        crash.fingerprint,
        signature,
        old_occurrence.framework,
        old_occurrence.version,
        old_occurrence.title,
    )
    if old_occurrence.run_id:
        _update_result(
            connection,
            old_occurrence.run_id,
            "signature" if old_occurrence.role == "run" else "reported",
            signature_json,
        )
    if crash.fingerprint == old_crash.fingerprint:
        return set()
    return _migrate_merges(connection, old_occurrence, old_crash, crash)


def _copy_crash_state(connection: Connection, old_crash: Any, crash: Any) -> None:
    """Copy the state of `old_crash` to `crash`, unless a run on a release with the fix has already reopened it."""
    if (
        old_crash.state != "open"
        and crash.state == "open"
        and not has_run_since(connection, crash.fingerprint, old_crash.fixed_in)
    ):
        update = crashes.update().where(crashes.c.fingerprint == crash.fingerprint)
        connection.execute(update.values(state=old_crash.state, fixed_in=old_crash.fixed_in))


def _migrate_merges(connection: Connection, old_occurrence: Any, old_crash: Any, crash: Any) -> set[str]:
    """Preserve merges, links from old fingerprints and retest results across a change of fingerprint."""
    if old_occurrence.fingerprint != old_crash.fingerprint:
        apply_merge(connection, crash.fingerprint, old_crash.fingerprint)
        return set()
    case_filters = (
        retests.c.source_url == (old_occurrence.source_url or ""),
        retests.c.case_digest == (old_occurrence.case_digest or ""),
    )
    _move_retests(connection, old_crash.fingerprint, crash.fingerprint, *case_filters)
    remaining_query = select(occurrences.c.number).where(
        occurrences.c.crash == old_occurrence.crash,
        occurrences.c.fingerprint == old_occurrence.crash,
        _HAS_EVIDENCE,
    )
    if connection.scalar(remaining_query.limit(1)) is None:
        apply_merge(connection, old_crash.fingerprint, crash.fingerprint)
        _move_retests(connection, old_crash.fingerprint, crash.fingerprint)
        return set()
    return {old_crash.fingerprint, crash.fingerprint}


def _move_retests(connection: Connection, source: str, target: str, *conditions: Any) -> None:
    source_filters = (retests.c.crash == source, *conditions)
    columns = [literal(target) if column.name == "crash" else column for column in retests.c]
    insert = build_upsert(connection, retests).from_select(
        retests.c.keys(), select(*columns).where(*source_filters)
    )
    connection.execute(insert.on_conflict_do_nothing())
    connection.execute(retests.delete().where(*source_filters))


def _update_result(connection: Connection, run_id: str, field: str, signature: dict[str, Any]) -> None:
    result = connection.execute(select(runs.c.result).where(runs.c.id == run_id)).scalar_one()
    connection.execute(runs.update().where(runs.c.id == run_id).values(result={**result, field: signature}))
