"""Merges the crash of a report with that of a run that reproduced it, if their fingerprints differ."""

from typing import Any

from sqlalchemy import Connection, select

from crashlab.domain.signature import Signature
from crashlab.signatures import compare_signatures
from crashlab.store.crashes.crash_records import (
    find_latest_occurrences,
    get_or_create_crash,
    has_run_since,
    resolve_crash,
)
from crashlab.store.crashes.crash_updates import apply_merge
from crashlab.store.schema.tables import crash_keys, crashes, occurrences

# Marks a pair of fingerprints as merged once, so that a later run does not reverse a maintainer's unmerge.
_MERGED_PAIR_KEY = "m "


def merge_with_report(connection: Connection, observed: Signature, reported: Signature) -> None:
    """Merge the crashes of `observed`, whose occurrence is stored, and `reported`. The caller holds the lock.

    They stay separate if a maintainer has unmerged them, or if another run of the report contradicts this one.
    """
    run_crash = resolve_crash(connection, observed.fingerprint)
    assert run_crash
    key = f"{_MERGED_PAIR_KEY}{observed.fingerprint} {reported.fingerprint}"
    if report_crash := resolve_crash(connection, reported.fingerprint):
        if (
            report_crash.fingerprint == run_crash.fingerprint
            or connection.scalar(select(crash_keys.c.key).where(crash_keys.c.key == key).limit(1))
            or _have_conflicting_states(run_crash, report_crash)
            or _has_contradicting_run(connection, report_crash.fingerprint, observed)
        ):
            return
    else:
        # A report with a URL is stored when its tracker is indexed, which may be later.
        report_crash = get_or_create_crash(connection, reported, run_crash.framework, run_crash.last_seen)
    # Prefer the crash whose state a maintainer set, then the one with more runs, since runs have fuller
    # signatures.
    target, source = sorted(
        (report_crash, run_crash), key=lambda crash: (crash.state == "open", -crash.runs, crash.first_seen)
    )
    if target.state == "fixed" and has_run_since(connection, source.fingerprint, target.fixed_in):
        update = crashes.update().where(crashes.c.fingerprint == target.fingerprint)
        connection.execute(update.values(state="open", fixed_in=None))
    apply_merge(connection, source.fingerprint, target.fingerprint)
    connection.execute(crash_keys.insert().values(key=key, fingerprint=target.fingerprint))


def merge_with_symptom(connection: Connection, observed: Signature, symptom: Signature) -> None:
    """Merge the crash of `observed` with an earlier one of its `symptom`, stored without a memory checker.

    The earlier crash keeps its state and retests. The conditions are those of `merge_with_report`.
    """
    if resolve_crash(connection, symptom.fingerprint):
        merge_with_report(connection, observed, symptom)


def _have_conflicting_states(first: Any, second: Any) -> bool:
    is_decided = "open" not in (first.state, second.state)
    return is_decided and (first.state, first.fixed_in) != (second.state, second.fixed_in)


def _has_contradicting_run(connection: Connection, crash: str, observed: Signature) -> bool:
    """Return whether the latest run of `crash` contradicts `observed`.

    A report that names only an op matches every failure of that op, although they are different crashes.
    """
    latest_run = find_latest_occurrences(connection, [crash], occurrences.c.role == "run").get(crash)
    # `function` is comparable only within one binary, and that run may be of another release.
    earlier_signature = latest_run and Signature.model_validate({**latest_run.signature, "function": None})
    return bool(earlier_signature and compare_signatures(earlier_signature, observed).match == "different")
