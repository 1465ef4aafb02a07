"""Parses the offset of the faulting instruction in its library."""

import re
from typing import NamedTuple

from crashlab.domain.evidence import Evidence
from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.searchable_log import SearchableLog

_HEX = r"[0-9a-f]{1,16}\b"
# Each entry is (literals, pattern). None matches a caller's frame, whose offset is not that of the fault.
_ADDRESS_FORMATS = (
    # HotSpot
    (
        "problematic frame:|native frames: (",
        rf"(?:Problematic frame:|Native frames: \(.*)\s+#? *C +\[(?P<module>[^\]\n]{{1,80}}?)\+0x(?P<offset>{_HEX})\]",
    ),
    # Windows' event log, and its error reporting
    (
        "module name:",
        rf"Fault(?:ing)? module name:\s*(?P<module>[^\s,]+)"
        rf"(?s:.{{0,200}}?(?:time ?stamp:\s*(?:0x)?(?P<timestamp>{_HEX})"
        rf".{{0,200}}?)?)(?:Fault|Exception) offset:\s*(?:0x)?(?P<offset>{_HEX})",
    ),
    # Linux's kernel log
    (
        "segfault at|trap",
        rf"\bip:? ?(?P<ip>{_HEX}) sp:? ?\w+ error:? ?\w+ in (?P<module>[^\s\[]+)"
        rf"\[(?:{_HEX},)?(?P<start>{_HEX})\+(?P<size>{_HEX})\]",
    ),
    # The Python runner
    ("fault address: ", rf"^Fault address: (?:.*/)?(?P<module>[^\s/]+)\+0x(?P<offset>{_HEX})"),
)
_OTHER_ARCHITECTURE = (
    "aarch64|arm64|armhf|ppc64|s390|-x86|i386",
    r"(?:linux|windows|bsd)[-_](?:aarch64|arm64|armhf|ppc64|s390|i386|x86(?![-_]64))|aarch64-linux",
)


class FaultAddress(NamedTuple):
    """The position of a faulting instruction in the library `module`."""

    module: str
    # Relative to the library's load address or, if `mapping_size` is set, to the start of its executable mapping.
    offset: int
    mapping_size: int | None = None
    # The link time in a Windows library's header.
    timestamp: int | None = None


def find_fault_address(evidence: Evidence, module: str) -> FaultAddress | None:
    """Return the fault address if `evidence` shows one in the x86-64 library `module`, else None."""
    log = SearchableLog(normalize_log("\n".join([evidence.output, *evidence.crash_files.values()])))
    if evidence.status is None and log.find_first(*_OTHER_ARCHITECTURE):
        return None
    for literals, pattern in _ADDRESS_FORMATS:
        if (match := log.find_first(literals, pattern)) and match["module"].lower() == module.lower():
            return _parse_address(match)
    return None


def _parse_address(match: re.Match[str]) -> FaultAddress | None:
    numbers = {name: int(text, 16) for name, text in match.groupdict().items() if text and name != "module"}
    if "ip" not in numbers:
        return FaultAddress(match["module"], numbers["offset"], timestamp=numbers.get("timestamp"))
    offset = numbers["ip"] - numbers["start"]
    return FaultAddress(match["module"], offset, numbers["size"]) if 0 <= offset < numbers["size"] else None
