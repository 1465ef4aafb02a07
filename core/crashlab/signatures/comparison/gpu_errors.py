"""Compares errors of the GPU runtime.

Kernels run asynchronously, so a fault is raised by whichever call synchronizes next, and memory runs out at
whichever allocation comes last. Python and Java frames then neither confirm nor contradict a match.
"""

import re
from typing import NamedTuple, Self

from crashlab.domain.signature import Signature
from crashlab.patterns.normalization import normalize_message
from crashlab.signatures.comparison.locations import CrashLocation
from crashlab.signatures.comparison.specificity import get_kernel_assertion
from crashlab.signatures.rules.gpu_messages import SANITIZER_ACCESS

_ASSERTION, _OUT_OF_MEMORY = "a device-side assertion", "out of memory"
# A pattern for each runtime error: its description, its enumerator and ND4J's numeric code.
_ERROR_PATTERNS = {
    _ASSERTION: r"device-side assert|error_?assert|code:? \[(?:59|710)\]",
    "an illegal memory access": rf"illegal memory access|illegal_?address|code:? \[(?:77|700)\]|{SANITIZER_ACCESS}",
    "a misaligned address": r"misaligned.?address|code:? \[(?:74|716)\]",
    "an illegal instruction": r"illegal.?instruction",
    "a launch failure": r"unspecified launch failure|error_?launch_?fail|code:? \[719\]",
    "a launch timeout": r"launch timed out|launch_?timeout",
    "an invalid configuration": r"invalid.?configuration",
    "too many resources requested": r"too many resources requested|launch_?out_?of_?resources",
}


class GpuError(NamedTuple):
    """A generic error of the GPU runtime."""

    name: str
    # The kernel whose assertion failed, or the op that the error names.
    op: str | None
    assertion: str | None
    location: CrashLocation
    is_op_a_kernel: bool

    @classmethod
    def parse(cls, signature: Signature) -> Self | None:
        """Return the generic runtime error that `signature` shows, or None."""
        assertion = get_kernel_assertion(signature)
        if assertion:
            name: str | None = _ASSERTION
        elif signature.kind == "device_oom":
            name = _OUT_OF_MEMORY if signature.message else None
        elif signature.kind == "device_fault":
            message = signature.message or ""
            name = next(
                (name for name, pattern in _ERROR_PATTERNS.items() if re.search(pattern, message, re.I)), None
            )
        else:
            name = None
        is_op_a_kernel = bool(assertion or re.match(SANITIZER_ACCESS, signature.message or ""))
        return (
            cls(name, signature.op, assertion, CrashLocation.from_signature(signature), is_op_a_kernel)
            if name
            else None
        )

    def find_conflict(self, other: Self) -> str | None:
        """Return a description of how this error contradicts `other`, or None."""
        if self.name != other.name:
            return f"one is {self.name}, and the other {other.name}"
        if (
            self.assertion
            and other.assertion
            and normalize_message(self.assertion) != normalize_message(other.assertion)
        ):
            return f"one has the assertion {self.assertion!r}, and the other {other.assertion!r}"
        # A kernel's name cannot be compared with an op's.
        if self.is_op_a_kernel == other.is_op_a_kernel and self.location.is_in_different_op(other.location):
            return f"one is in {self.op}, and the other in {other.op}"
        return None
