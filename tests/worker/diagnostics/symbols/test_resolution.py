from dataclasses import replace

import pytest

from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.primitives.progress import Progress
from crashlab.signatures import compare_signatures, matches_status
from crashlab.signatures.parsers.addresses import find_fault_address
from crashlab.validation.submissions import validate_submission
from crashlab_worker.diagnostics.symbols.resolution import resolve_offsets
from crashlab_worker.trials.executor import TrialExecutor

SCRIPT = """
INDArray indices = Nd4j.createFromArray(0, 900000000);
Nd4j.exec(DynamicCustomOp.builder("scatter_add").addInputs(Nd4j.rand(4, 4), indices, Nd4j.rand(2, 4)).build());
"""
CASE = {"framework": "dl4j", "version": "1.0.0-M2.1", "script": "Repro.java", "limits": {"memory": "1GiB"}}
REPORT = """ND4J {release}
#  SIGSEGV (0xb) at pc=0x00007fddcd1e8a79, pid=13, tid=37
# Problematic frame:
# C  [{module}+{offset:#x}]
"""
# Inside the std::function wrapper of the lambda in sd::ops::helpers::gather.
GATHER_OFFSET = 0x1BE8A79


@pytest.fixture(scope="module")
def resolve_report_offset(host):
    """A function that resolves a reported `offset`, by default in the crashed function, against one trial."""
    files = {"Repro.java": SCRIPT.encode()}
    with TrialExecutor(host, Progress()) as executor:
        trial = executor.run_trial(validate_submission(CASE, files))
        trial_offset = find_fault_address(trial.evidence, "libnd4jcpu.so").offset

        def resolve_report(
            offset=trial_offset + 1, release="1.0.0-M2.1", module="libnd4jcpu.so", has_output=True
        ):
            text = REPORT.format(release=release, module=module, offset=offset)
            submission = validate_submission(
                {**CASE, "report": "report.txt"}, {**files, "report.txt": text.encode()}
            )
            resolved_case = resolve_case(submission, parse_submission_report(submission))
            evidence = trial.evidence if has_output else replace(trial.evidence, output="", crash_files={})
            crashed_trial = trial.with_outcome(replace(trial.outcome, evidence=evidence))
            reported, observed = resolve_offsets(
                resolved_case, executor, crashed_trial, trial.signature, None
            )
            assert reported.fingerprint == resolved_case.reported.fingerprint
            assert observed.fingerprint == trial.signature.fingerprint
            return reported, observed

        yield resolve_report


@pytest.mark.parametrize("has_output", [True, False], ids=["by address", "by name"])
def test_offset_in_same_function_matches(resolve_report_offset, has_output):
    reported, observed = resolve_report_offset(has_output=has_output)
    assert compare_signatures(reported, observed).match == "exact"
    assert reported.frames == observed.frames[:1]


@pytest.mark.parametrize("has_output", [True, False], ids=["by address", "by name"])
def test_offset_in_another_function_is_different_crash(resolve_report_offset, has_output):
    reported, observed = resolve_report_offset(GATHER_OFFSET, has_output=has_output)
    assert reported.title == "Segmentation fault in sd::ops::helpers::gather"
    assert (compare_signatures(reported, observed).match, matches_status(reported, observed)) == (
        "different",
        False,
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"release": "1.0.0-M2"},
        {"release": "1.0.0-M2.1, classifier linux-x86_64-avx2"},
        {"release": "of an unknown release"},
        {"module": "libnd4jcpu.dll"},
    ],
)
def test_offset_in_another_binary_is_inconclusive(resolve_report_offset, fields):
    reported, observed = resolve_report_offset(GATHER_OFFSET, **fields)
    assert (compare_signatures(reported, observed).match, reported.frames) == ("too_little", [])
