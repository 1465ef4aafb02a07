"""Tests triage with the memory checker as its oracle."""

import pytest

from crashlab.domain.rejections import ValidationFailure
from crashlab.domain.signature import Signature
from crashlab.validation.submissions import validate_submission
from crashlab_worker.triage.memory_error_oracle import MemoryErrorOracle
from crashlab_worker.triage.variant_result import VariantResult
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH

ORIGINAL = validate_submission({"framework": "dl4j", "op": "matmul", "inputs": ["2x3", "4x4"]})
VARIANT = ORIGINAL.with_fields(seed=1)
CRASH = VariantResult("crashed", Signature(kind="access_violation", title="", fingerprint=""))
PASS, NOT_RUN = VariantResult("passed"), VariantResult("could_not_run")
REJECTION = VariantResult("could_not_run", validation_failures=(ValidationFailure(message="n must be 1"),))

# The fill overruns a large array of 2-byte elements by one byte, which is within malloc's padding.
SILENT_OVERFLOW_SCRIPT = """\
import onnxruntime, onnxruntime.datasets
import ctypes, numpy
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
print("filling")
table = numpy.zeros(2000, dtype="float16")
ctypes.memset(table.ctypes.data, len(session.get_inputs()), table.nbytes + (table.size > 600) * (table.itemsize < 4))
"""


def build_oracle(checked_result, full_check_result=PASS, unchecked_result=PASS, **options):
    """Return an oracle whose runners give these results for `VARIANT`, and the names of the runners it called."""
    calls = []

    def create_runner(name, result):
        def run_trial(variant, *_):
            if variant is ORIGINAL:
                return CRASH
            calls.append(name)
            return result

        return run_trial

    results = {"checked": checked_result, "full": full_check_result, "unchecked": unchecked_result}
    runners = (create_runner(name, result) for name, result in results.items())
    return MemoryErrorOracle(*runners, ORIGINAL, CRASH, **options), calls


@pytest.mark.parametrize("result", [CRASH, PASS])
def test_search_needs_one_trial_per_variant(result):
    oracle, calls = build_oracle(result)
    assert (oracle.probe_variant(VARIANT), oracle.is_flaky, calls) == (result, False, ["checked"])


@pytest.mark.parametrize(
    ("full_check_result", "unchecked_result", "expected_result"),
    [
        (PASS, PASS, PASS),
        (CRASH, PASS, CRASH),
        (PASS, CRASH, CRASH),
        (VariantResult("passed", validation_failures=REJECTION.validation_failures), CRASH, CRASH),
        (PASS, NOT_RUN, NOT_RUN),
        (NOT_RUN, PASS, NOT_RUN),
        (NOT_RUN, CRASH, CRASH),
        (NOT_RUN, REJECTION, REJECTION),
    ],
)
def test_pass_needs_every_checker_configuration_and_unchecked_trial(
    full_check_result, unchecked_result, expected_result
):
    oracle, calls = build_oracle(PASS, full_check_result, unchecked_result)
    assert oracle.confirm_variant(VARIANT) == oracle.confirm_variant(VARIANT) == expected_result
    assert len(calls) == len(set(calls))


@pytest.mark.parametrize(
    ("unchecked_result", "expected_result", "expected_calls"),
    [
        (CRASH, CRASH, ["unchecked"]),
        (REJECTION, REJECTION, ["unchecked"]),
        (PASS, CRASH, ["unchecked", "full"]),
    ],
)
def test_access_to_unmapped_memory_needs_checker_only_for_pass(
    unchecked_result, expected_result, expected_calls
):
    oracle, calls = build_oracle(CRASH, CRASH, unchecked_result, faults_without_checker=True)
    assert (oracle.confirm_variant(VARIANT), calls) == (expected_result, expected_calls)


def test_silent_overflow_gets_trigger_and_reduced_case(triage, run_submission):
    finished_run = triage({**ONNX_RUNTIME, "script": SILENT_OVERFLOW_SCRIPT}, "sanitize,switches,reduce")
    result = finished_run.result
    assert result.summary.startswith("The crash is triggered by float16: ")
    assert result.summary.count("a buffer of 4,000 bytes") == 1
    outcomes = {switch.change: switch.outcome for switch in result.findings.switches}
    assert (outcomes["the script's float16 as float32"], outcomes["the script's size 2000 as 1000"]) == (
        "passed",
        "crashed",
    )
    reduced_case = result.findings.reduced.case
    assert "filling" not in reduced_case["files"]["repro.py"]
    assert "numpy.zeros(601," in reduced_case["files"]["repro.py"]
    assert run_submission(reduced_case).findings.memory_error.allocation_size == 1202
    assert "same invalid access under a memory checker" in finished_run.artifacts["summary.md"]


@pytest.mark.sweep
def test_release_in_which_overrun_is_merely_harmless_is_not_fix(triage):
    code = "import torch\ntorch.ctc_loss(torch.rand(50, 1, 20), torch.tensor([[1, 200]]), [50], [2])\n"
    findings = triage({**PYTORCH, "script": code}, "sanitize,releases").result.findings
    assert (findings.memory_error.type, findings.fixed_in) == ("heap_buffer_overflow", None)
    assert findings.releases[-1].outcome in ("crashed", "rejected")
