"""Formats crash signatures and stack traces as terminal rows."""

from collections.abc import Sequence

from crashlab.domain.signature import Signature
from crashlab_cli.output.terminal import Row, join_parts

MAX_FRAMES = 8


def build_signature_rows(label: str, signature: Signature | None) -> list[Row]:
    if signature is None:
        return []
    return [
        (label, [join_parts(signature.kind, signature.status, signature.op, signature.module)]),
        ("Message", [signature.message]),
        ("Frames", truncate_frames(signature.frames)),
        ("Fingerprint", [signature.fingerprint]),
    ]


def truncate_frames(frames: Sequence[str]) -> list[str]:
    omitted_count = len(frames) - MAX_FRAMES
    return [*frames[:MAX_FRAMES], *([f"and {omitted_count} more"] if omitted_count > 0 else [])]
