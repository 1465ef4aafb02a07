"""Runs in gdb. Streams an ELF core file of the selected inferior.

gdb's own `generate-core-file` needs the whole file in the sandbox's memory, and includes every page of address
space that a JVM or the memory checker has only reserved. Here it writes only the notes, which hold the registers.
"""

import mmap
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import gdb

_ELF_HEADER = struct.Struct("<32sQQ8xHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_PT_LOAD, _PT_NOTE = 1, 4
# e_phnum has 16 bits, and its largest value is reserved.
_MAX_SEGMENT_COUNT = 0xFFFE
_PERMISSION_FLAGS = {"r": 4, "w": 2, "x": 1}
_CHUNK_BYTES = 1 << 20
_MAPPING = re.compile(
    r"^([0-9a-f]+)-([0-9a-f]+) (\S+) ([0-9a-f]+) \S+ \d+ *(.*)\n((?:[A-Z].*\n)*)", re.MULTILINE
)


class CoreTooLargeError(Exception):
    """The core file would exceed its size limit, or the number of segments that ELF allows."""


class Segment(NamedTuple):
    address: int
    size: int
    flags: int


def list_segments(pid: int) -> Iterator[Segment]:
    """Yield the memory of `pid` that a debugger cannot read from its executable and libraries."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    for start, end, permissions, file_offset, name, details in _MAPPING.findall(smaps):
        address, size = int(start, 16), int(end, 16) - int(start, 16)
        flags = sum(_PERMISSION_FLAGS.get(permission, 0) for permission in permissions)
        if "r" not in permissions or re.search(r"^VmFlags:.* (?:dd|io)\b", details, re.MULTILINE):
            continue
        is_modified = re.search(r"^(?:Anonymous|Swap): +[1-9]", details, re.MULTILINE)
        if is_modified or name == "[vdso]" or permissions.startswith("rw-s"):
            yield Segment(address, size, flags)
        elif name.startswith("/") and not int(file_offset, 16):
            # The first page of a library has its build ID.
            yield Segment(address, mmap.PAGESIZE, flags)


def generate_notes(pid: int) -> tuple[bytes, bytes]:
    """Return the ELF header and the note segment of gdb's core file of `pid`."""
    Path(f"/proc/{pid}/coredump_filter").write_text("0")
    with tempfile.NamedTemporaryFile() as file:
        gdb.execute(f"generate-core-file {file.name}", to_string=True)
        image = Path(file.name).read_bytes()
    _, table_offset, _, segment_count, *_ = _ELF_HEADER.unpack_from(image)
    table = image[table_offset : table_offset + segment_count * _PROGRAM_HEADER.size]
    notes = (
        image[offset : offset + size]
        for segment_type, _, offset, _, _, size, _, _ in _PROGRAM_HEADER.iter_unpack(table)
        if segment_type == _PT_NOTE
    )
    return image[: _ELF_HEADER.size], b"".join(notes)


def build_headers(original_header: bytes, notes: bytes, segments: list[Segment]) -> bytes:
    """Return the part of the core file that precedes the contents of `segments`."""
    segment_count = len(segments) + 1
    elf_header = bytearray(original_header)
    # The program headers follow the ELF header, and there are no section headers.
    struct.pack_into("<QQ", elf_header, 32, _ELF_HEADER.size, 0)
    struct.pack_into("<HHHH", elf_header, 56, segment_count, 0, 0, 0)
    notes_offset = _ELF_HEADER.size + segment_count * _PROGRAM_HEADER.size
    offset = headers_size = -(-(notes_offset + len(notes)) // mmap.PAGESIZE) * mmap.PAGESIZE
    parts = [bytes(elf_header), _PROGRAM_HEADER.pack(_PT_NOTE, 0, notes_offset, 0, 0, len(notes), 0, 4)]
    for address, size, flags in segments:
        parts.append(_PROGRAM_HEADER.pack(_PT_LOAD, flags, offset, address, 0, size, size, mmap.PAGESIZE))
        offset += size
    return b"".join([*parts, notes]).ljust(headers_size, b"\0")


def write_core(output: BinaryIO, max_bytes: int) -> int:
    """Write the core file to `output`, and return its size. Raises `CoreTooLargeError` before it writes."""
    pid = gdb.selected_inferior().pid
    segments = list(list_segments(pid))
    if len(segments) >= _MAX_SEGMENT_COUNT:
        raise CoreTooLargeError(f"The process has {len(segments)} mappings, which an ELF file cannot hold.")
    headers = build_headers(*generate_notes(pid), segments)
    total_bytes = len(headers) + sum(segment.size for segment in segments)
    if total_bytes > max_bytes:
        raise CoreTooLargeError(f"The core file needs {total_bytes >> 20} MiB.")
    output.write(headers)
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for address, size, _ in segments:
            for offset in range(0, size, _CHUNK_BYTES):
                chunk, chunk_size = b"", min(_CHUNK_BYTES, size - offset)
                # A mapping may extend past the end of its file.
                with suppress(OSError):
                    memory.seek(address + offset)
                    chunk = memory.read(chunk_size)
                output.write(chunk.ljust(chunk_size, b"\0"))
    return total_bytes
