"""Runs in a sandbox. Prints the function that contains each given offset in an x86-64 ELF or PE library.

Standard input is JSON: `directories`, and `addresses`, each with the fields of `FaultAddress`. The output is a
JSON list with, for each address, `{"start": OFFSET, "symbol": NAME or null}`, or null if it is in no known function
or belongs to another build of the library.
"""

import ctypes
import json
import mmap
import struct
import sys
from bisect import bisect_right
from pathlib import Path
from typing import Any, NamedTuple

PAGE_SIZE = 4096
EM_X86_64, PT_LOAD, PT_GNU_EH_FRAME, PF_X = 62, 1, 0x6474E550, 1
SHT_SYMTAB, SHT_DYNSYM, STT_FUNC = 2, 11, 2
# Version 1, with a table of signed 32-bit offsets from the header: the only form that linkers write.
EH_FRAME_HEADER = b"\x01\x1b\x03\x3b"
IMAGE_FILE_MACHINE_AMD64, UNW_FLAG_CHAININFO = 0x8664, 4
MAX_UNWIND_CHAIN_LENGTH = 32


class FunctionSymbol(NamedTuple):
    start: int
    symbol: str | None = None


class Segment(NamedTuple):
    type: int
    flags: int
    file_offset: int
    address: int
    size: int


class ElfLibrary:
    def __init__(self, image: mmap.mmap) -> None:
        self._image = image
        machine, segments_offset, sections_offset, segment_count, section_count = struct.unpack_from(
            "<18xH12xQQ8xH2xH", image
        )
        if machine != EM_X86_64:
            raise ValueError(f"e_machine is {machine}, not x86-64")
        self._segments = [
            Segment(*struct.unpack_from("<IIQQ16xQ", image, segments_offset + 56 * index))
            for index in range(segment_count)
        ]
        # Each section's type, file offset, size and linked section.
        self._sections = [
            struct.unpack_from("<4xI16xQQI", image, sections_offset + 64 * index)
            for index in range(section_count)
        ]

    def find_function(
        self, offset: int, mapping_size: int | None, timestamp: int | None
    ) -> FunctionSymbol | None:
        if mapping_size is not None:
            if (mapping_start := self._find_executable_mapping(mapping_size)) is None:
                return None
            offset += mapping_start
        return self._find_symbol(offset) or self._find_unwind_entry(offset)

    def _find_executable_mapping(self, size: int) -> int | None:
        for segment in self._segments:
            start = segment.address // PAGE_SIZE * PAGE_SIZE
            end = -(-(segment.address + segment.size) // PAGE_SIZE) * PAGE_SIZE
            if segment.type == PT_LOAD and segment.flags & PF_X and end - start == size:
                return start
        return None

    def get_symbol_table(self, section_type: int) -> tuple[memoryview, int] | None:
        """Return the entries of the table with `section_type` and the file offset of their names, or None."""
        for candidate_type, offset, size, strings_index in self._sections:
            if candidate_type == section_type:
                return memoryview(self._image)[offset : offset + size], self._sections[strings_index][1]
        return None

    def read_bytes(self, address: int, size: int) -> bytes:
        """Return the file's `size` bytes at `address`, or none if no segment has them."""
        try:
            data: bytes = self._unpack_at(address, f"{size}s")[0]
        except ValueError, struct.error:
            return b""
        return data

    def _find_symbol(self, offset: int) -> FunctionSymbol | None:
        if not (table := self.get_symbol_table(SHT_SYMTAB) or self.get_symbol_table(SHT_DYNSYM)):
            return None
        symbols, strings_offset = table
        for name_offset, info, start, size in struct.iter_unpack("<IB3xQQ", symbols):
            if start <= offset < start + size and info & 0xF == STT_FUNC:
                name_start = strings_offset + name_offset
                return FunctionSymbol(
                    start, demangle_symbol(self._image[name_start : self._image.find(b"\0", name_start)])
                )
        return None

    def _find_unwind_entry(self, offset: int) -> FunctionSymbol | None:
        """Return the function at `offset` from .eh_frame, which a stripped library retains."""
        header = next((segment for segment in self._segments if segment.type == PT_GNU_EH_FRAME), None)
        if header is None or self._unpack_at(header.address, "4s") != (EH_FRAME_HEADER,):
            return None

        def read_entry(index: int) -> list[int]:
            """Return the addresses of function `index` and of its frame description entry."""
            return [
                header.address + value for value in self._unpack_at(header.address + 12 + 8 * index, "<ii")
            ]

        (entry_count,) = self._unpack_at(header.address + 8, "<I")
        index = bisect_right(range(entry_count), offset, key=lambda index: read_entry(index)[0]) - 1
        if index < 0:
            return None
        start, description = read_entry(index)
        relative_start, size = self._unpack_at(description + 8, "<iI")
        # The two start addresses agree only for the 32-bit PC-relative pointer encoding.
        is_relative = description + 8 + relative_start == start
        return FunctionSymbol(start) if is_relative and offset < start + size else None

    def _unpack_at(self, address: int, layout: str) -> tuple[Any, ...]:
        for segment in self._segments:
            if segment.type == PT_LOAD and 0 <= address - segment.address < segment.size:
                return struct.unpack_from(
                    layout, self._image, segment.file_offset + address - segment.address
                )
        raise ValueError(f"address {address:#x} is in no segment")


class PeLibrary:
    def __init__(self, image: mmap.mmap) -> None:
        self._image = image
        (header_offset,) = struct.unpack_from("<I", image, 0x3C)
        machine, section_count, self._timestamp, optional_size = struct.unpack_from(
            "<4xHHI8xH", image, header_offset
        )
        if machine != IMAGE_FILE_MACHINE_AMD64:
            raise ValueError(f"Machine is {machine:#x}, not x86-64")
        optional_offset = header_offset + 24
        self._pdata_address, self._pdata_size = struct.unpack_from("<II", image, optional_offset + 136)
        # Each section's size, address and file offset.
        self._sections = [
            struct.unpack_from("<8xII4xI", image, optional_offset + optional_size + 40 * index)
            for index in range(section_count)
        ]

    def find_function(
        self, offset: int, mapping_size: int | None, timestamp: int | None
    ) -> FunctionSymbol | None:
        """Return the function at `offset` from .pdata, which omits only leaves that use no stack."""
        if timestamp not in (None, self._timestamp):
            return None

        def read_entry(index: int) -> tuple[int, ...]:
            return self._unpack_at(self._pdata_address + 12 * index, "<III")

        index = (
            bisect_right(range(self._pdata_size // 12), offset, key=lambda index: read_entry(index)[0]) - 1
        )
        if index < 0:
            return None
        start, end, unwind_address = read_entry(index)
        if offset >= end:
            return None
        # A function may have several entries, each chained to its first.
        for _ in range(MAX_UNWIND_CHAIN_LENGTH):
            version_and_flags, code_count = self._unpack_at(unwind_address, "<BxB")
            if not (version_and_flags >> 3) & UNW_FLAG_CHAININFO:
                return FunctionSymbol(start)
            start, _, unwind_address = self._unpack_at(
                unwind_address + 4 + 2 * (code_count + code_count % 2), "<III"
            )
        return None

    def _unpack_at(self, address: int, layout: str) -> tuple[Any, ...]:
        for size, section_address, file_offset in self._sections:
            if 0 <= address - section_address < size:
                return struct.unpack_from(layout, self._image, file_offset + address - section_address)
        raise ValueError(f"address {address:#x} is in no section")


def demangle_symbol(symbol: bytes) -> str:
    if symbol.startswith(b"_Z"):
        cxa_demangle: Any = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        cxa_demangle.restype = ctypes.c_char_p
        symbol = cxa_demangle(symbol, None, None, None) or symbol
    return symbol.decode(errors="replace")


def open_library(directories: list[str], name: str) -> mmap.mmap | None:
    """Map the file called `name` under `directories`, or return None unless there is exactly one."""
    paths = {
        (parent / file_name).resolve()
        for directory in directories
        for parent, _, file_names in Path(directory).walk()
        for file_name in file_names
        if file_name.lower() == name.lower()
    }
    if len(paths) != 1:
        return None
    with paths.pop().open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def find_functions(directories: list[str], addresses: list[dict[str, Any]]) -> list[FunctionSymbol | None]:
    """Return the function at each of `addresses`, which must all be in one library."""
    if (image := open_library(directories, addresses[0]["module"])) is None:
        return [None] * len(addresses)
    library = ElfLibrary(image) if image[:4] == b"\x7fELF" else PeLibrary(image)
    return [
        library.find_function(address["offset"], address["mapping_size"], address["timestamp"])
        for address in addresses
    ]


if __name__ == "__main__":
    functions = find_functions(**json.loads(sys.stdin.readline()))
    print(json.dumps([function and function._asdict() for function in functions]))
