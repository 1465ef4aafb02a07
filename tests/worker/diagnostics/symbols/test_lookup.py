import struct
import subprocess

import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.signatures.parsers.addresses import FaultAddress
from crashlab.signatures.parsers.frames import format_native_frame
from crashlab_worker.diagnostics.symbols.lookup import ResolvedFunction, look_up_functions
from crashlab_worker.trials.executor import TrialExecutor

# The labels are C++ symbols, so that no C++ compiler is needed.
SOURCE = """
static int gather(int *row) __asm__("_ZN2sd3ops6gatherEPi");
static int scatter(int *row) __asm__("_ZN2sd3ops7scatterEPi");
static int gather(int *row) { return row[row[0]]; }
static int scatter(int *row) { return row[row[1]] = 2; }
int execute(int *row) { return gather(row) + scatter(row); }
"""
TIMESTAMP = 0x66D8A1F0


@pytest.fixture
def look_up_addresses(host, tmp_path):
    tmp_path.chmod(0o755)
    with TrialExecutor(host, Progress()) as executor:
        yield lambda *addresses: look_up_functions(executor, (tmp_path,), addresses)


def build_elf_library(directory):
    """Build libops.so and a stripped copy. Return each function's (start, size) as reported by nm."""
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", directory / "libops.so"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    subprocess.run(["strip", "libops.so", "-o", "libstripped.so"], cwd=directory, check=True)
    listing = subprocess.check_output(["nm", "--print-size", directory / "libops.so"], text=True)
    rows = (line.split() for line in listing.splitlines() if "_ZN2sd" in line)
    return [(int(start, 16), int(size, 16)) for start, size, _, _ in rows]


def build_pe_library():
    """Return a PE image with functions at 0x2000 and 0x2100, a leaf between them, and a chained entry at 0x2300."""
    image = bytearray(0x400)
    struct.pack_into("<2s58xI", image, 0, b"MZ", 0x40)
    struct.pack_into("<4sHHI8xH", image, 0x40, b"PE", 0x8664, 1, TIMESTAMP, 240)
    struct.pack_into("<II", image, 0x58 + 136, 0x1000, 36)
    struct.pack_into("<8sIIII", image, 0x58 + 240, b".pdata", 0x200, 0x1000, 0x200, 0x200)
    struct.pack_into(
        "<9I", image, 0x200, 0x2000, 0x2080, 0x1100, 0x2100, 0x2200, 0x1100, 0x2300, 0x2340, 0x1110
    )
    struct.pack_into("<B15xBxBx4x3I", image, 0x300, 1, 1 | 4 << 3, 1, 0x2100, 0x2200, 0x1100)
    return image


def test_elf_functions_are_found_with_and_without_symbols(look_up_addresses, tmp_path):
    bounds = build_elf_library(tmp_path)
    offsets = [offset for start, size in bounds for offset in (start, start + size - 1)]
    starts = [start for start, _ in bounds for _ in range(2)]
    named_functions = look_up_addresses(*(FaultAddress("libops.so", offset) for offset in offsets))
    assert [function.start for function in named_functions] == starts
    assert [format_native_frame(function.symbol) for function in named_functions[1:3]] == [
        "sd::ops::gather",
        "sd::ops::scatter",
    ]
    stripped_functions = look_up_addresses(
        *(FaultAddress("libstripped.so", offset) for offset in (*offsets, 0, 1 << 40))
    )
    assert stripped_functions == [
        *(ResolvedFunction(start=start, symbol=None) for start in starts),
        None,
        None,
    ]


def test_kernel_log_offset_resolves_only_if_mapping_size_matches_build(look_up_addresses, tmp_path):
    (start, _), _ = build_elf_library(tmp_path)
    same_build, other_build = look_up_addresses(
        *(FaultAddress("libops.so", start % 4096, size) for size in (4096, 8192))
    )
    assert (same_build.start, other_build) == (start, None)


def test_pe_functions_are_found_in_pdata(look_up_addresses, tmp_path):
    (tmp_path / "ops.dll").write_bytes(build_pe_library())
    addresses = [FaultAddress("OPS.dll", offset) for offset in (0x1FFF, 0x207F, 0x2080, 0x2100, 0x2310)]
    addresses += [
        FaultAddress("OPS.dll", 0x2000, timestamp=timestamp) for timestamp in (TIMESTAMP, TIMESTAMP + 1)
    ]
    starts = [function and function.start for function in look_up_addresses(*addresses)]
    assert starts == [None, 0x2000, None, 0x2100, 0x2100, 0x2000, None]


def test_missing_library_returns_none_and_truncated_library_raises(look_up_addresses, tmp_path):
    assert look_up_addresses(FaultAddress("ops.dll", 0x2000)) == [None]
    (tmp_path / "ops.dll").write_bytes(build_pe_library()[:0x100])
    with pytest.raises(CouldNotRunError, match=r"ops\.dll could not be parsed"):
        look_up_addresses(FaultAddress("ops.dll", 0x2000))
