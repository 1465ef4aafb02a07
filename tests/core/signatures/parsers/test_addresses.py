import pytest

from crashlab.domain.evidence import Evidence
from crashlab.signatures.parsers.addresses import FaultAddress, find_fault_address
from tests.core.signatures.samples import format_jvm_banner

EVENT_LOG = """Faulting application name: python.exe, version: 3.11.9150.1013, time stamp: 0x660bda91
Faulting module name: ort.dll, version: 1.19.2.0, time stamp: 0x66d8a1f0
Exception code: 0xc0000005
Fault offset: 0x00000000004b1f10
"""
ERROR_REPORT = """Fault Module Name:\tort.dll
Fault Module Version:\t0.0.0.0
Fault Module Timestamp:\t66d8a1f0
Exception Code:\tc0000005
Exception Offset:\t00000000004b1f10
"""
KERNEL_LOG = (
    "kernel: python[4]: segfault at 0 ip 00007f3a1b004f10 sp 00007ffd1 error 4 in ort.so[{}7f3a1b000000+{}]"
)
TRAP_LOG = "traps: python[4] trap divide error ip:7f3a1b004f10 sp:7ffd1 error:0 in ort.so[7f3a1b000000+9000]"


@pytest.mark.parametrize(
    ("text", "module", "expected"),
    [
        (format_jvm_banner("ort.so"), "ort.so", FaultAddress("ort.so", 0x51AB0)),
        (EVENT_LOG, "ort.dll", FaultAddress("ort.dll", 0x4B1F10, timestamp=0x66D8A1F0)),
        (ERROR_REPORT, "ort.dll", FaultAddress("ort.dll", 0x4B1F10, timestamp=0x66D8A1F0)),
        (EVENT_LOG.replace(", time stamp: 0x66d8a1f0", ""), "ort.dll", FaultAddress("ort.dll", 0x4B1F10)),
        (KERNEL_LOG.format("", "9000"), "ort.so", FaultAddress("ort.so", 0x4F10, 0x9000)),
        (KERNEL_LOG.format("6f10,", "9000"), "ort.so", FaultAddress("ort.so", 0x4F10, 0x9000)),
        (TRAP_LOG, "ort.so", FaultAddress("ort.so", 0x4F10, 0x9000)),
        ("Fault address: /env/ort.so+0x4f10", "ort.so", FaultAddress("ort.so", 0x4F10)),
        (KERNEL_LOG.format("", "1000"), "ort.so", None),
        (format_jvm_banner("libc.so.6") + "C  [ort.so+0x4f10]\n", "ort.so", None),
        (
            "# Java VM: OpenJDK 64-Bit Server VM (linux-aarch64)\n" + format_jvm_banner("ort.so"),
            "ort.so",
            None,
        ),
    ],
)
def test_fault_address_is_parsed_from_each_format(text, module, expected):
    assert find_fault_address(Evidence(text), module) == expected
