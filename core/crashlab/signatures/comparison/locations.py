"""The location of a crash, normalized for comparison."""

import re
from typing import NamedTuple

from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.patterns.normalization import normalize_message
from crashlab.signatures.comparison.specificity import has_generic_message
from crashlab.signatures.parsers.frames import (
    is_large_module,
    is_native_frame,
    normalize_module_name,
    select_specific_frames,
)
from crashlab.signatures.rules.registry import get_message_table
from crashlab.signatures.selection.details import CAUSED_BY

_OP_ABBREVIATIONS = {"convolution": "conv", "pooling": "pool", "normalization": "norm", "layer": ""}


class CrashLocation(NamedTuple):
    """The normalized op, library, specific frames and messages of a signature."""

    op: str | None
    # The layer type, if the runner recorded a layer. A layer runs several ops, whose names differ from its own.
    layer: str | None
    module: str | None
    native_frames: list[str]
    managed_frames: list[str]
    messages: list[str]
    is_message_generic: bool

    @classmethod
    def from_signature(cls, signature: Signature) -> CrashLocation:
        frames = select_specific_frames(signature.frames)
        parts = (signature.message or "").split(CAUSED_BY)
        op = signature.op or ""
        layer = op.rpartition("(")[2].rstrip(")") if " " in op else None
        return cls(
            op=_normalize_op_name(layer or op) or None,
            layer=layer,
            module=normalize_module_name(signature.module),
            native_frames=[frame for frame in frames if is_native_frame(frame)],
            managed_frames=[frame for frame in frames if not is_native_frame(frame)],
            messages=[message for part in parts if (message := normalize_message(part))],
            is_message_generic=has_generic_message(signature),
        )

    @property
    def frames(self) -> list[str]:
        return [*self.native_frames, *self.managed_frames]

    @property
    def is_known(self) -> bool:
        return bool(self.op or self.module or self.frames or self.messages)

    @property
    def small_module(self) -> str | None:
        """The library, unless it has too many functions to identify a crash."""
        return self.module if self.module and not is_large_module(self.module) else None

    @property
    def is_specific(self) -> bool:
        """Whether any field distinguishes the crash from unrelated ones."""
        has_specific_message = self.messages and not self.is_message_generic
        return bool(self.op or self.small_module or self.frames or has_specific_message)

    def is_in_same_op(self, other: CrashLocation) -> bool:
        if self.op and self.op == other.op:
            return True
        pairs = ((self, other), (other, self))
        return any(
            first.layer and second.managed_frames and f".{first.layer}." in second.managed_frames[0]
            for first, second in pairs
        )

    def is_in_different_op(self, other: CrashLocation) -> bool:
        return bool(self.op and other.op and self.op != other.op and not (self.layer or other.layer))


def is_generic_oom_location(signature: Signature, location: CrashLocation) -> bool:
    """Return whether the crash is an out-of-memory error at a location where any program could run out.

    GPU memory is exhausted by whichever allocation comes last, and a layer's memory use depends on the model.
    """
    if signature.kind not in OUT_OF_HOST_MEMORY:
        return signature.kind == "device_oom"
    if location.native_frames or (location.op and not location.layer):
        return False
    if not location.managed_frames:
        return bool(location.layer)
    is_python_frame = "/" in location.managed_frames[0]
    return is_python_frame or location.managed_frames[0].startswith(get_message_table().generic_oom_frames)


def is_bare_exception_type(message: str) -> bool:
    """Return whether `message` is only an exception type, which is no more specific than an exit status."""
    return " " not in message and message.endswith(("error", "exception"))


def _normalize_op_name(op: str) -> str:
    """Return a canonical op name, which is the same for `conv3dnew`, `tf.nn.conv3d` and `Convolution3DLayer`."""
    name = re.split(r"[.:]", op)[-1].lower().replace("_", "").strip()
    for word, abbreviation in (*get_message_table().op_aliases, *_OP_ABBREVIATIONS.items()):
        name = name.replace(word, abbreviation) or name
    return name
