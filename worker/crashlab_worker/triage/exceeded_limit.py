"""Identifies the limit that an out-of-memory crash exceeded."""

import re

from crashlab.domain.findings import LimitName
from crashlab.domain.signature import Signature
from crashlab_worker.runtimes.limits import TrialLimits

_JAVACPP_LIMIT_MESSAGE = re.compile(r"maxBytes|maxPhysicalBytes|within limits|usage is too high")


def find_exceeded_limit(signature: Signature, limits: TrialLimits) -> tuple[LimitName, int | None]:
    """Return the limit's name and its size in bytes. The size is None if the case filled a whole GPU."""
    if signature.kind == "device_oom":
        return "gpu_memory", limits.gpu_memory
    if signature.kind == "heap_oom":
        return "heap", limits.java_heap
    if _JAVACPP_LIMIT_MESSAGE.search(signature.message or "") and (limits.off_heap or limits.heap):
        return "off_heap", limits.off_heap or limits.heap
    return "memory", limits.memory
