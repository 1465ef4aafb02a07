"""Computes the fingerprint, the identifier that all runs and reports of one crash share."""

import hashlib
import unicodedata

from crashlab.domain.evidence import Evidence
from crashlab.domain.signature import Signature
from crashlab.patterns.normalization import normalize_log, normalize_message
from crashlab.signatures.comparison.locations import CrashLocation, is_generic_oom_location

# Increment this whenever a rule change gives stored evidence a different fingerprint.
FINGERPRINT_VERSION = 2
_MAX_END_CHARACTERS = 20_000


def compute_fingerprint(signature: Signature, evidence: Evidence) -> str:
    """Return `v<FINGERPRINT_VERSION>-<digest>`, a hash of the kind and the location of `signature`."""
    location = CrashLocation.from_signature(signature)
    op = None if location.layer and location.frames else location.op
    # If `op` is known, omit Python and Java frames, because the op's crash is the same from every caller.
    frame = location.frames[0] if location.frames and (location.native_frames or not op) else None
    module = None if frame else location.small_module
    # Omit the message of a heap corruption, because it depends on which bytes the invalid write overwrote.
    message = location.messages[-1] if location.messages and signature.kind != "heap_corruption" else None
    features = [op, frame, module, message and " ".join(message.split()[:12])]
    if not location.is_specific:
        # The location is generic, so the crash is grouped only with those of the same case or report.
        features = [signature.status, evidence.subject_digest or _normalize_text_ends(evidence.output)]
    elif is_generic_oom_location(signature, location) or _is_unlocated_gpu_fault(signature, location):
        features.append(evidence.subject_digest or _normalize_text_ends(evidence.output))
    kind = "abort" if signature.kind == "fail_fast" and message else signature.kind
    digest = hashlib.sha256(repr([kind, *features]).encode()).hexdigest()
    return f"v{FINGERPRINT_VERSION}-{digest[:20]}"


def _is_unlocated_gpu_fault(signature: Signature, location: CrashLocation) -> bool:
    """Return whether this is a kernel fault with no op. A later call raises it, so frames do not locate it."""
    has_op = location.op and not location.layer
    return signature.kind == "device_fault" and location.is_message_generic and not has_op


def _normalize_text_ends(text: str) -> str:
    """Return the normalized start and end of `text`, independent of its encoding and line endings.

    The text is cut before and after normalization, so that the second cut counts only words.
    """
    length = _MAX_END_CHARACTERS
    head, tail = (
        normalize_message(normalize_log(unicodedata.normalize("NFC", end)))
        for end in (text[:length], text[-length:])
    )
    return f"{head[: length // 8]}\n{tail[-length // 8 :]}"
