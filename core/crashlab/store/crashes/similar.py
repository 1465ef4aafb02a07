"""Finds the stored crashes that are similar to a signature."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, select

from crashlab.domain.signature import Kind, Signature
from crashlab.signatures import build_lookup_keys, compute_similarity
from crashlab.store.access import Caller
from crashlab.store.crashes.crash_queries import OCCURRENCE_COLUMNS
from crashlab.store.crashes.crash_records import (
    CrashState,
)
from crashlab.store.crashes.search_index import (
    SIMILARITY_KEY_PREFIX,
    truncate_key,
)
from crashlab.store.database import Database
from crashlab.store.schema.tables import crash_keys, crashes, occurrences

_MAX_CRASHES_PER_KEY = 30
_MAX_CANDIDATES = 20

_SELECT_BY_KEY = (
    select(crash_keys.c.fingerprint).where(crash_keys.c.key == bindparam("key")).limit(_MAX_CRASHES_PER_KEY)
)
_SELECT_MERGE_TARGET = select(crashes.c.fingerprint, crashes.c.merged_into).where(
    crashes.c.fingerprint == bindparam("fingerprint")
)
_SELECT_FIRST_OCCURRENCE = (
    select(*OCCURRENCE_COLUMNS, crashes.c.state, crashes.c.fixed_in)
    .join(crashes, crashes.c.fingerprint == occurrences.c.crash)
    .where(
        occurrences.c.crash == bindparam("crash"),
        occurrences.c.source_id != bindparam("source_id"),
        occurrences.c.source_url.is_distinct_from(bindparam("source_url")),
    )
    .order_by(occurrences.c.number)
    .limit(1)
)
_SELECT_FIRST_PUBLIC = _SELECT_FIRST_OCCURRENCE.where(occurrences.c.public == True)  # noqa: E712
_SELECT_FIRST_OWNED = _SELECT_FIRST_OCCURRENCE.where(occurrences.c.owner == bindparam("owner"))


class SimilarCrash(BaseModel):
    fingerprint: str
    title: str
    kind: Kind
    state: CrashState
    fixed_in: str | None
    score: float = Field(description="Similarity from 0 to 1; 1 means the same crash")
    reasons: list[str]
    run_id: str | None = Field(description="The run of the crash's first visible occurrence")
    source_url: str | None
    source_title: str | None


def find_similar_crashes(
    database: Database,
    signatures: Sequence[Signature],
    caller: Caller,
    *,
    run_id: str | None = None,
    source_url: str | None = None,
    limit: int = 5,
) -> list[SimilarCrash]:
    """Return the crashes most similar to `signatures` that `caller` may read, best first.

    Occurrences from `run_id` and `source_url` are excluded, so that a run does not find itself.
    """
    if not signatures:
        return []
    parameters = {"source_id": run_id or "", "source_url": source_url or "", "owner": caller.name}
    similar_crashes = []
    with database.connect() as connection:
        identical_crashes = {
            row.merged_into or row.fingerprint
            for fingerprint in {signature.fingerprint for signature in signatures}
            for row in connection.execute(_SELECT_MERGE_TARGET, {"fingerprint": fingerprint})
        }
        for crash in identical_crashes | _find_candidates(connection, signatures):
            for query in (
                [_SELECT_FIRST_OCCURRENCE]
                if caller.can_see_all
                else [_SELECT_FIRST_PUBLIC, _SELECT_FIRST_OWNED]
            ):
                if occurrence := connection.execute(query, {**parameters, "crash": crash}).first():
                    similar_crashes += _score_occurrence(signatures, occurrence, crash in identical_crashes)
                    break
    return sorted(similar_crashes, key=lambda crash: (-crash.score, crash.fingerprint))[:limit]


def _find_candidates(connection: Connection, signatures: Sequence[Signature]) -> set[str]:
    """Return the crashes that share the most keys with `signatures`. Rare keys have more weight."""
    weights: defaultdict[str, float] = defaultdict(float)
    for key in sorted({key for signature in signatures for key in build_lookup_keys(signature)}):
        fingerprints = connection.scalars(
            _SELECT_BY_KEY, {"key": truncate_key(SIMILARITY_KEY_PREFIX + key)}
        ).all()
        for crash in fingerprints:
            weights[crash] += 1 / len(fingerprints)
    return set(sorted(weights, key=weights.__getitem__, reverse=True)[:_MAX_CANDIDATES])


def _score_occurrence(
    signatures: Sequence[Signature], occurrence: Any, is_identical: bool
) -> list[SimilarCrash]:
    stored_signature = Signature.model_validate(occurrence.signature)
    similarities = filter(None, (compute_similarity(signature, stored_signature) for signature in signatures))
    best_similarity = max(similarities, key=lambda similarity: similarity.score, default=None)
    if not (best_similarity or is_identical):
        return []
    has_same_fingerprint = any(
        signature.fingerprint == stored_signature.fingerprint for signature in signatures
    )
    crash = SimilarCrash(
        fingerprint=occurrence.crash,
        title=stored_signature.title,
        kind=stored_signature.kind,
        state=occurrence.state,
        fixed_in=occurrence.fixed_in,
        score=best_similarity.score if best_similarity and not is_identical else 1,
        reasons=list(best_similarity.reasons)
        if best_similarity
        else ["the same fingerprint" if has_same_fingerprint else "merged into the same crash"],
        run_id=occurrence.run_id,
        source_url=occurrence.source_url,
        source_title=occurrence.title,
    )
    return [crash]
