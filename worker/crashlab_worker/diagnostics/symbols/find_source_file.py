"""Runs in a sandbox. Prints what an ELF library records about the source file of the function at an offset.

Standard input is JSON: `directories`, `module` and `offset`. The output is a JSON object with the fields of
`SourceRecords` in `source_links.py`, or null if the function has no symbol.
"""

import json
import mmap
import re
import struct
import sys
from typing import Any

from find_functions import SHT_SYMTAB, STT_FUNC, ElfLibrary, demangle_symbol, open_library

STT_FILE, STB_LOCAL = 4, 0
MAX_PATH_BYTES = 300
MAX_PATH_COUNT = 16
# `lea OFFSET(%rip), REGISTER`, with which position-independent code takes the address of a string.
LOAD_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.DOTALL)
TRANSLATION_UNIT = re.compile(rb"[!-~]+\.(?:cpp|cc)")


def read_string(image: mmap.mmap, offset: int) -> bytes:
    return image[offset : image.find(b"\0", offset)]


def list_referenced_paths(library: ElfLibrary, start: int, size: int) -> set[bytes]:
    """Return the `__FILE__` strings, other than those of headers, that the code at `start` refers to."""
    paths = set()
    for match in LOAD_ADDRESS.finditer(library.read_bytes(start, size)):
        address = start + match.end() + 4 + int.from_bytes(match[1], "little", signed=True)
        text = library.read_bytes(address, MAX_PATH_BYTES).partition(b"\0")[0]
        if b"/" in text and TRANSLATION_UNIT.fullmatch(text):
            paths.add(text)
    return paths


def list_paths_with_name(image: mmap.mmap, file_name: bytes) -> set[bytes]:
    """Return the strings in `image` that are a path to `file_name`."""
    paths: set[bytes] = set()
    suffix, position = b"/" + file_name + b"\0", 0
    while (position := image.find(suffix, position + 1)) > 0 and len(paths) < MAX_PATH_COUNT:
        preceding_bytes = image[max(position - MAX_PATH_BYTES, 0) : position]
        paths.add(re.split(rb"[^!-~]", preceding_bytes)[-1] + suffix[:-1])
    return paths


def find_source_records(directories: list[str], module: str, offset: int) -> dict[str, Any] | None:
    image = open_library(directories, module)
    if image is None or image[:4] != b"\x7fELF":
        return None
    library = ElfLibrary(image)
    if not (table := library.get_symbol_table(SHT_SYMTAB)):
        return None
    symbols, strings_offset = table
    # Each object file's local symbols follow its STT_FILE symbol.
    file_names, symbol, file_name = [], b"", b""
    for name_offset, info, start, size in struct.iter_unpack("<IB3xQQ", symbols):
        if info & 0xF == STT_FILE:
            file_names.append(read_string(image, strings_offset + name_offset))
        elif start <= offset < start + size and info & 0xF == STT_FUNC and not symbol:
            symbol, parts = read_string(image, strings_offset + name_offset), [(start, size)]
            file_name = file_names[-1] if info >> 4 == STB_LOCAL and file_names else b""
    if not symbol:
        return None
    # GCC moves the code that raises errors to a separate symbol.
    cold_offset = image.find(b"\0" + symbol + b".cold\0", strings_offset) + 1 - strings_offset
    if cold_offset > 0:
        entries = struct.iter_unpack("<I4xQQ", symbols)
        parts += [(start, size) for name_offset, start, size in entries if name_offset == cold_offset]
    # A build may compile copies of one file, named as in Kernel.cpp.AVX2.cpp.
    source_name = re.sub(rb"(?<=\.cpp)\..*", b"", file_name)
    is_unique = file_names.count(file_name) == 1 and all(
        (name == source_name) == (file_name == source_name)
        for name in file_names
        if name.startswith(source_name)
    )
    named_paths = {
        path
        for name in {source_name, file_name}
        if is_unique and name
        for path in list_paths_with_name(image, name)
    }
    referenced_paths = {path for part in parts for path in list_referenced_paths(library, *part)}
    # An inline function of a header also has local symbols, in any file that includes it.
    has_internal_linkage = re.search(rb"_GLOBAL__N_|L\d+[A-Za-z_]", symbol)
    return {
        "symbol": demangle_symbol(symbol.partition(b".")[0]),
        "file_name": source_name.decode(errors="replace") if has_internal_linkage else "",
        "named_paths": [path.decode() for path in sorted(named_paths) if has_internal_linkage],
        "referenced_paths": [path.decode() for path in sorted(referenced_paths)[:MAX_PATH_COUNT]],
    }


if __name__ == "__main__":
    print(json.dumps(find_source_records(**json.loads(sys.stdin.readline()))))
