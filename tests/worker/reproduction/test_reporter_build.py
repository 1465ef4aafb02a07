"""Tests that a rerun on the reporter's build keeps a crash that may be the reported one."""

from dataclasses import replace

import pytest

from crashlab_worker.reproduction.reruns import reporter_build
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext
from crashlab_worker.reproduction.results.builder import build_result
from crashlab_worker.reproduction.sampling import Samples
from crashlab_worker.reproduction.state import Reproduction
from tests.fixtures.trials import StubExecutor, build_trial, resolve_script_case

SEGFAULT_REPORT = """Program received signal SIGSEGV, Segmentation fault.
#0  0x00007fffd4a1b2c3 in onnxruntime::GatherCopyData () from /opt/libonnxruntime.so
"""
ARITHMETIC_REPORT = "Floating point exception (core dumped)\n"


@pytest.mark.parametrize(
    ("report", "execution_name", "expected_verdict", "expected_difference"),
    [
        (SEGFAULT_REPORT, "pass", "crashed", "the reporter's own build passed"),
        (SEGFAULT_REPORT, "timeout", "crashed", "the reporter's own build could not be tried"),
        (ARITHMETIC_REPORT, "timeout", "different_crash", "the reporter's own build could not be tried"),
        (ARITHMETIC_REPORT, "pass", "not_reproduced", "the cpu build crashed with"),
    ],
    ids=["compatible crash, pass", "compatible crash, timeout", "other crash, timeout", "other crash, pass"],
)
def test_crash_on_substitute_build(report, execution_name, expected_verdict, expected_difference):
    resolved_case = resolve_script_case(trials=1, report=report)
    trial = build_trial(resolved_case.submission, "segfault")
    trial = replace(trial, launch_spec=replace(trial.launch_spec, build="cpu", replaced_build="gpu"))
    reproduction = Reproduction.from_samples(resolved_case, Samples((trial,)))
    context = RerunContext(StubExecutor(execution_name))
    result = build_result(apply_rerun_policies([reporter_build.POLICY], reproduction, context))
    assert (result.verdict, len(result.trials)) == (expected_verdict, 2)
    assert expected_difference in " ".join(result.differences)
