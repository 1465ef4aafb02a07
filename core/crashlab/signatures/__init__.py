"""Classifies evidence as a crash signature, and compares signatures. Trials and reports use the same rules.

Each subpackage imports only those listed before it:

- `rules`: tables of crash messages. A framework's own table is `crashlab.frameworks.<name>.messages`.
- `parsers`: stack traces, exceptions, exit statuses and fault addresses.
- `selection`: which of the failures in a log is the crash.
- `comparison`: whether two signatures are the same crash, or similar ones.
- `fingerprints`, `titles`, `classifier`: build the `Signature`.
- `validation_errors`: whether an exception is a check of the input, and replaces a crash.
"""

lazy from crashlab.signatures.classifier import classify_crash, classify_failure, prepend_native_frames
lazy from crashlab.signatures.comparison.kinds import has_deterministic_location
lazy from crashlab.signatures.comparison.report_match import (
    Comparison,
    compare_signatures,
    is_refinement,
    matches_message,
    matches_report,
    matches_status,
)
lazy from crashlab.signatures.comparison.similarity import Similarity, build_lookup_keys, compute_similarity
lazy from crashlab.signatures.comparison.trial_match import is_same_crash
lazy from crashlab.signatures.fingerprints import FINGERPRINT_VERSION
lazy from crashlab.signatures.parsers.stacks import parse_hang_stack
lazy from crashlab.signatures.validation_errors import find_rejection, read_validation_error

__all__ = [
    "FINGERPRINT_VERSION",
    "Comparison",
    "Similarity",
    "build_lookup_keys",
    "classify_crash",
    "classify_failure",
    "compare_signatures",
    "compute_similarity",
    "find_rejection",
    "has_deterministic_location",
    "is_refinement",
    "is_same_crash",
    "matches_message",
    "matches_report",
    "matches_status",
    "parse_hang_stack",
    "prepend_native_frames",
    "read_validation_error",
]
