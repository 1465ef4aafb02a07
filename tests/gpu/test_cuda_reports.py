"""Pasted CUDA reports, and emulation of the reporter's GPU capacity."""

from pathlib import Path

import pytest

from crashlab.primitives.units import GiB

pytestmark = pytest.mark.gpu

REPORTS = {path.stem: path.read_text() for path in Path(__file__).with_name("reports").glob("*.md")}
OUT_OF_MEMORY = REPORTS["out-of-memory"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("device-side-assert", "t >= 0 && t < n_classes"),
        ("illegal-address", "illegal memory access"),
        ("invalid-configuration", "invalid configuration argument"),
        ("compile-fault", "index out of bounds"),
    ],
)
def test_reported_device_fault_is_reproduced(get_gpu_result, name, message):
    result = get_gpu_result({"report": REPORTS[name]})
    assert (result.verdict, result.signature.kind) == ("reproduced", "device_fault")
    assert message in result.signature.message


def test_oom_report_runs_with_the_reported_gpu_capacity(get_gpu_result):
    result = get_gpu_result({"report": OUT_OF_MEMORY})
    assert (result.verdict, result.signature.requested_bytes) == ("reproduced", 4 * GiB)
    assert result.environment.gpu_memory == pytest.approx(5.79 * GiB, rel=0.01)


def test_pass_for_an_oom_report_without_gpu_capacity_is_needs_info(get_gpu_result):
    result = get_gpu_result({"report": OUT_OF_MEMORY.partition(" GPU 0 has")[0] + "\n```\n"})
    assert (result.verdict, result.trials[0].outcome) == ("needs_info", "passed")


def test_oom_on_a_gpu_smaller_than_the_reported_one_is_could_not_run(get_gpu_result):
    report = OUT_OF_MEMORY.replace("5.79 GiB", "280.00 GiB").replace("8, 8, 4096", "8, 8, 32768")
    result = get_gpu_result({"report": report})
    assert (result.verdict, result.signature) == ("could_not_run", None)
    assert "the reporter's GPU has 280 GiB" in result.summary


def test_script_reads_the_limit_as_total_gpu_memory(get_gpu_result):
    script = """import torch
total = torch.cuda.get_device_properties(0).total_memory
assert total == torch.cuda.mem_get_info()[1] == 4 << 30
torch.cuda.set_per_process_memory_fraction(0.25)
torch.empty(total // 2, dtype=torch.uint8, device="cuda")
"""
    result = get_gpu_result({"script": script, "limits": {"gpu_memory": "4g"}})
    assert (result.signature.kind, result.signature.requested_bytes) == ("device_oom", 2 * GiB)
