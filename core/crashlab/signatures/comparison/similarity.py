"""Scores crashes that may be the same bug although their fingerprints differ."""

import hashlib
from typing import NamedTuple

from crashlab.domain.signature import Signature
from crashlab.primitives.units import GiB, MiB
from crashlab.signatures.comparison.kinds import have_related_kinds
from crashlab.signatures.comparison.locations import CrashLocation, is_generic_oom_location
from crashlab.signatures.comparison.overlap import EvidenceType, find_overlap

# The probability that each type of shared evidence contributes to the score.
_WEIGHTS: dict[EvidenceType, float] = {
    "op": 0.6,
    "frame": 0.6,
    "stack": 0.6,
    "message": 0.5,
    "library": 0.4,
    "size": 0.5,
}
# Unrelated programs share smaller allocation sizes, and sizes that are round or printed rounded (1.53 GiB).
_MIN_SPECIFIC_BYTES = 64 * MiB
_OTHER_KIND_FACTOR = 0.8
_GENERIC_LOCATION_FACTOR = 0.5
_MAX_KEYED_FRAMES = 3


class Similarity(NamedTuple):
    score: float
    reasons: list[str]


def compute_similarity(first: Signature, second: Signature) -> Similarity | None:
    """Return a score from 0 to 1 with its reasons, or None if the signatures are not similar.

    Similar signatures share an op, message, library, frame or allocation size, and have no conflict.
    """
    if not have_related_kinds(first, second) or build_lookup_keys(first).isdisjoint(
        build_lookup_keys(second)
    ):
        return None
    shared_evidence, conflict, _ = find_overlap(first, second)
    is_same_size = _get_specific_size(first) and first.requested_bytes == second.requested_bytes
    if is_same_size:
        shared_evidence["size"] = f"the same size of failed allocation ({first.requested_bytes:,} bytes)"
    if conflict or not shared_evidence:
        return None
    reasons = list(shared_evidence.values())
    if first.fingerprint == second.fingerprint:
        return Similarity(1.0, reasons)
    uncertainty = 1.0
    for evidence_type in shared_evidence:
        uncertainty *= 1 - _WEIGHTS[evidence_type]
    is_generic = not is_same_size and all(
        is_generic_oom_location(signature, CrashLocation.from_signature(signature))
        for signature in (first, second)
    )
    score = (1 - uncertainty) * (_GENERIC_LOCATION_FACTOR if is_generic else 1)
    if first.kind == second.kind:
        return Similarity(round(score, 2), reasons)
    kinds = " and ".join(sorted((first.kind, second.kind)))
    return Similarity(round(score * _OTHER_KIND_FACTOR, 2), [*reasons, f"related symptoms ({kinds})"])


def _get_specific_size(signature: Signature) -> int | None:
    size = signature.requested_bytes or 0
    is_round = any(int(round(size / unit, 2) * unit) == size for unit in (MiB, GiB))
    return size if size >= _MIN_SPECIFIC_BYTES and not is_round else None


def build_lookup_keys(signature: Signature) -> set[str]:
    """Return index keys, of which similar crashes share at least one. A bare status or generic message has none."""
    location = CrashLocation.from_signature(signature)
    features = [
        ("frame", frame)
        for frames in (location.native_frames, location.managed_frames)
        for frame in frames[:_MAX_KEYED_FRAMES]
    ]
    if not location.is_message_generic:
        features += [("message", " ".join(message.split()[:3])) for message in location.messages]
    if location.op:
        features.append(("op", location.op))
    if location.small_module:
        features.append(("library", location.small_module))
    if size := _get_specific_size(signature):
        features.append(("size", str(size)))
    return {
        f"{name}:{hashlib.sha256(ascii(feature).encode()).hexdigest()[:16]}" for name, feature in features
    }
