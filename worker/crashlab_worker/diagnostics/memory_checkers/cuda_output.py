"""Parses the first invalid access in compute-sanitizer's output, which is untrusted."""

import re
from itertools import islice, takewhile

from crashlab.domain.findings import MemoryAccessError, MemoryErrorType
from crashlab.primitives.units import KiB, MiB
from crashlab.signatures.rules.gpu_messages import SANITIZER_ACCESS
from crashlab_worker.diagnostics.memory_checkers.framework_rules import merge_framework_rules

_PREFIX = "========="
_MAX_RECORD_LENGTH = 256 * KiB
_MAX_LINE_LENGTH = 4000
_MAX_NAME_LENGTH = 200
_MAX_FRAMES = 16
_NULL_PAGE_BYTES = 4096
# An access farther from the nearest allocation than both this and its size is probably unrelated to that
# allocation.
_MAX_OVERRUN_BYTES = MiB

_HEADER = re.compile(rf"{_PREFIX} {SANITIZER_ACCESS}")
_KERNEL = re.compile(r"^at (?:0x[0-9a-f]+ in (?:\S+:\d+:)?)?(.+?)(?:\+0x[0-9a-f]+(?: in .*)?)?$", re.M)
_INDEX = r"\((\d{1,10}),(\d{1,10}),(\d{1,10})\)"
_THREAD = re.compile(rf"^by thread {_INDEX} in block {_INDEX}", re.M)
_ADDRESS = re.compile(r"^(?:Address|Access (?:to|at)) 0x([0-9a-f]{1,16})\b", re.M)
_ALLOCATION = re.compile(r"nearest allocation at 0x([0-9a-f]{1,16}) of size (\d[\d,]{0,24}) byte")
_HOST_FRAME = re.compile(r"^Host Frame: ?(\S.*?) ?\[0x[0-9a-f]+\]", re.M)
_PYTHON_FRAME = re.compile(r"^Host Frame: \S+ in (\S+\.py):(\d{1,9})$", re.M)
_LAUNCH_FRAMES = ("cudaLaunch", "cuLaunch", "libcudart_static")


def extract_error_record(output: str) -> str:
    """Return the sanitizer's lines for the first invalid access, without the program's output, or "" if there is
    none.
    """
    header = _HEADER.search(output)
    lines = output[header.start() : header.start() + _MAX_RECORD_LENGTH].splitlines() if header else []
    sanitizer_lines = (line[:_MAX_LINE_LENGTH] for line in lines if line.startswith(_PREFIX))
    return "\n".join(takewhile(lambda line: line.strip() != _PREFIX, sanitizer_lines))


def read_memory_error(output: str, script_name: str | None) -> MemoryAccessError | None:
    prefixed_record = extract_error_record(output)
    header = _HEADER.match(prefixed_record)
    if header is None:
        return None
    record = "\n".join(line.removeprefix(_PREFIX).strip() for line in prefixed_record.splitlines())
    kernel, thread = _KERNEL.search(record), _THREAD.search(record)
    function = kernel and _shorten_symbol(kernel[1])
    host_frames = [
        name
        for name in map(_shorten_symbol, _HOST_FRAME.findall(record))
        if not name.startswith(_LAUNCH_FRAMES)
    ]
    op_names = [
        name for pattern in merge_framework_rules().gpu_op_symbols for name in re.findall(pattern, record)
    ]
    script_lines = (
        int(line) for path, line in _PYTHON_FRAME.findall(record) if path.rpartition("/")[2] == script_name
    )
    error_type, allocation_size, offset = _locate_access(record)
    return MemoryAccessError.model_validate(
        {
            "type": error_type,
            "access": "read" if header[0].endswith("read") else "write",
            "function": function,
            "frames": list(islice(filter(None, [function, *host_frames]), _MAX_FRAMES)),
            "op": op_names[0][:_MAX_NAME_LENGTH] if op_names else None,
            "script_line": next(script_lines, None),
            "allocation_size": allocation_size,
            "offset": offset,
            "thread": thread and thread.groups()[:3],
            "block": thread and thread.groups()[3:],
            "tool": "compute-sanitizer",
        }
    )


def _locate_access(record: str) -> tuple[MemoryErrorType, int | None, int | None]:
    """Return the error type, the size of the nearest allocation, and the offset from its start."""
    address, allocation = _ADDRESS.search(record), _ALLOCATION.search(record)
    # Shared and local memory have no allocations.
    if address is None or allocation is None:
        return "wild_access", None, None
    if int(address[1], 16) < _NULL_PAGE_BYTES:
        return "null_dereference", None, None
    size, offset = int(allocation[2].replace(",", "")), int(address[1], 16) - int(allocation[1], 16)
    if "is misaligned" in record or max(-offset, offset - size) > max(size, _MAX_OVERRUN_BYTES):
        return "wild_access", size, offset
    return "heap_buffer_underflow" if offset < 0 else "heap_buffer_overflow", size, offset


def _shorten_symbol(symbol: str) -> str:
    """Return the qualified name in `symbol`, without return type, template arguments or parameters."""
    depth, characters = 0, []
    for character in re.sub(r"(?:\(anonymous namespace\)|<unnamed>)::", "", symbol):
        if character == "(" and depth == 0:
            break
        depth += character == "<"
        if depth == 0:
            characters.append(character)
        depth -= character == ">" and depth > 0
    return "".join(characters).strip().rpartition(" ")[2][:_MAX_NAME_LENGTH]
