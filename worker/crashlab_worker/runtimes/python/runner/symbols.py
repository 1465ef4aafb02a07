"""Resolves addresses in this process to function names. `dladdr` cannot, since most kernels are not exported."""

import ctypes
import mmap
import struct
from typing import Any, Dict, Iterator, List, NamedTuple, Set, Tuple

import numpy as np

_SHT_SYMTAB, _SHT_DYNSYM, _STT_FUNC = 2, 11, 2
_SECTION_HEADER = struct.Struct("<4xI16xQQI20x")
_SYMBOL_DTYPE = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "V3"), ("start", "<u8"), ("size", "<u8")]
)
# A framework has about a million symbols. A batch of this size fits in the CPU cache.
_SYMBOL_BATCH_SIZE = 16_384


class CodeLocation(NamedTuple):
    library: str
    offset: int


def locate_addresses(addresses: List[int]) -> List[CodeLocation]:
    bases: Dict[str, int] = {}
    locations = {}
    with open("/proc/self/maps", errors="replace") as maps:
        for address_range, permissions, _, _, _, path in (
            line.rstrip("\n").split(None, 5) for line in maps if "/" in line
        ):
            start, end = (int(address, 16) for address in address_range.split("-"))
            base = bases.setdefault(path, start)
            if "x" in permissions:
                locations.update(
                    {
                        target: CodeLocation(path, target - base)
                        for target in addresses
                        if start <= target < end
                    }
                )
    return [locations.get(address, CodeLocation("??", 0)) for address in addresses]


def resolve_function_names(locations: List[CodeLocation]) -> Dict[CodeLocation, str]:
    """Return the function name at each location.

    JIT code and unexported functions of stripped libraries are omitted.
    """
    names = {}
    for library in {location.library for location in locations} - {"??"}:
        offsets = {location.offset for location in locations if location.library == library}
        for offset, symbol in _find_function_symbols(library, offsets):
            names[CodeLocation(library, offset)] = _demangle_symbol(symbol).decode(errors="replace")
    return names


def _find_function_symbols(library: str, offsets: Set[int]) -> Iterator[Tuple[int, bytes]]:
    with open(library, "rb") as file:
        image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    header_offset, section_count = struct.unpack_from("<Q12xH", image, 0x28)
    sections = [
        _SECTION_HEADER.unpack_from(image, header_offset + index * _SECTION_HEADER.size)
        for index in range(section_count)
    ]
    sections_by_type = {section[0]: section for section in sections}
    _, start, size, string_section_index = sections_by_type.get(_SHT_SYMTAB) or sections_by_type[_SHT_DYNSYM]
    table = np.frombuffer(image, _SYMBOL_DTYPE, size // _SYMBOL_DTYPE.itemsize, start)
    for position in range(0, len(table), _SYMBOL_BATCH_SIZE):
        symbols = table[position : position + _SYMBOL_BATCH_SIZE]
        starts, sizes = symbols["start"].astype("u4"), symbols["size"].astype("u4")
        for offset in list(offsets):
            # An offset below the start wraps around to a large number.
            for symbol in symbols[(np.uint32(offset) - starts < sizes).nonzero()]:
                if symbol["info"] & 0xF == _STT_FUNC and offset in offsets:
                    offsets.remove(offset)
                    name_offset = sections[string_section_index][1] + int(symbol["name"])
                    yield offset, image[name_offset : image.find(b"\0", name_offset)]


def _demangle_symbol(symbol: bytes) -> bytes:
    if not symbol.startswith(b"_Z"):
        return symbol
    demangle: Any = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    return demangle(symbol, None, None, None) or symbol
