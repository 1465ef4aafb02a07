"""Tests how a kernel log's offset in a stripped library determines the verdict."""

import pytest

from crashlab.domain.evidence import Evidence
from crashlab.primitives.progress import Progress
from crashlab.signatures.parsers.addresses import find_fault_address
from crashlab.validation.submissions import validate_submission
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.runs import build_script_case

SCRIPT = (REPRO_CASES / "onnxruntime-divide-by-zero/repro.py").read_text()
MODULE = "onnxruntime_pybind11_state.cpython-311-x86_64-linux-gnu.so"
# The executable segment of MODULE in ONNX Runtime 1.19.2.
SEGMENT_START, SEGMENT_SIZE = 0x7C000, 0xD04000
MAPPING_START = 0x7F3A1B000000


@pytest.fixture(scope="module")
def fault_offset(host):
    finished_run = run_case(validate_submission(build_script_case(SCRIPT)), host, Progress())
    return find_fault_address(Evidence(finished_run.artifacts["trial-2.log"]), MODULE).offset


@pytest.mark.parametrize(
    ("distance", "mapping_size", "expected"),
    [(0, SEGMENT_SIZE, "reproduced"), (0x100000, SEGMENT_SIZE, "different_crash"), (0, 0x1200000, "crashed")],
    ids=["same function", "another function", "another build"],
)
def test_kernel_log_offset_determines_verdict(run_submission, fault_offset, distance, mapping_size, expected):
    ip = MAPPING_START + fault_offset - SEGMENT_START + distance
    report = (
        "ONNX Runtime 1.19.2 dies.\n\nkernel: traps: python[41] trap divide error "
        f"ip:{ip:x} sp:7ffd1 error:0 in {MODULE}[{MAPPING_START:x}+{mapping_size:x}]\n"
    )
    assert run_submission(build_script_case(SCRIPT, report=report)).verdict == expected
