"""Builds the one-line title of a signature."""

import re

from crashlab.domain.signature import Kind, Signature
from crashlab.signatures.parsers.frames import normalize_module_name, select_specific_frames, shorten_frame
from crashlab.signatures.parsers.statuses import STATUS_INFO
from crashlab.signatures.rules.registry import get_message_table
from crashlab.signatures.selection.details import CAUSED_BY

_KIND_TITLES: dict[Kind, str] = {
    "access_violation": "Access violation",
    "fail_fast": "Fail-fast exit",
    "stack_overflow": "Stack overflow",
    "heap_corruption": "Heap corruption",
    "abort": "Abort",
    "illegal_instruction": "Illegal instruction",
    "arithmetic_fault": "Arithmetic fault",
    "oom_killed": "Killed for memory",
    "host_oom": "Out of memory",
    "heap_oom": "Out of Java heap",
    "device_oom": "Out of GPU memory",
    "device_fault": "GPU fault",
    "native_op_error": "Op failure",
    "load_error": "Native library failed to load",
    "exception": "Failure",
}

_MAX_HEADLINE_LENGTH = 100
# A full stop, except in a size such as "128. MiB".
_SENTENCE_END = r"\. (?=[A-Z](?!iB))"


def build_title(signature: Signature) -> str:
    """Return a headline followed by the op, frame or library of `signature`, or else by its status."""
    frames = select_specific_frames(signature.frames)
    module = signature.module if normalize_module_name(signature.module) else None
    location = signature.op or (shorten_frame(frames[0]) if frames else module)
    if location:
        return f"{_build_headline(signature)} in {location}"
    if signature.message or not signature.status:
        return _build_headline(signature)
    cause = " of unknown cause" if signature.kind == "fail_fast" else ""
    return f"{_build_headline(signature)}{cause} ({signature.status})"


def _build_headline(signature: Signature) -> str:
    if not signature.message:
        status_info = STATUS_INFO.get(signature.status or "")
        return (
            status_info.title
            if status_info and status_info.kind == signature.kind
            else _KIND_TITLES[signature.kind]
        )
    end_patterns = [CAUSED_BY, _SENTENCE_END, *get_message_table().title_end_patterns]
    sentence = re.split("|".join(end_patterns), signature.message)[0]
    if len(sentence) > _MAX_HEADLINE_LENGTH:
        return sentence[:_MAX_HEADLINE_LENGTH].rsplit(" ", 1)[0] + "…"
    return sentence.rstrip(".")
