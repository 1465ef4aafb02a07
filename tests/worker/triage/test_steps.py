"""Tests each triage step on the real frameworks."""

import pytest

from crashlab.primitives.units import GiB, MiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.dl4j.adapter import Dl4jAdapter
from tests.fixtures.onnx_scripts import PASSING_SCRIPT, PRELUDE
from tests.fixtures.python_frameworks import ONNX_RUNTIME

LEAKING_SCRIPT = """\
retained = []
for step in range(10_000):
    retained.append(b"x" * (4 << 20))
"""
LARGE_ALLOCATION_SCRIPT = """\
import time
data = []
for part in range(50):
    data.append(b"x" * (4 << 20))
for step in range(30):
    time.sleep(0.02)
"""


@pytest.fixture
def run_steps(triage):
    return lambda case, step_names: triage(case, step_names, budget="1h").result


def build_script_case(code, **fields):
    return {**ONNX_RUNTIME, "script": code + PASSING_SCRIPT, **fields}


def filter_passed_trials(trials):
    return [trial for trial in trials if trial.outcome == "passed"]


def test_leak_is_measured_per_step(run_steps):
    result = run_steps(build_script_case(LEAKING_SCRIPT, limits={"memory": "128MiB"}), "leak,memory")
    leak = result.findings.leak
    assert leak.leaking
    assert leak.bytes_per_step == pytest.approx(4 * MiB, rel=0.05)
    assert 20 <= leak.steps_to_exhaustion <= 32
    assert result.summary.startswith("The case leaks 4")
    assert "leaks" in result.findings.skipped["memory"]


def test_terminating_loop_with_growth_gets_memory_threshold(run_steps):
    findings = run_steps(
        build_script_case(LEAKING_SCRIPT.replace("10_000", "50"), limits={"memory": "128MiB"}), "leak,memory"
    ).findings
    assert findings.leak.leaking
    assert 180 * MiB < findings.memory.passes_at < 260 * MiB


def test_large_allocation_gets_threshold_and_no_leak(run_steps, run_submission):
    findings = run_steps(
        build_script_case(LARGE_ALLOCATION_SCRIPT, limits={"memory": "128MiB"}), "leak,memory"
    ).findings
    assert not findings.leak.leaking
    memory = findings.memory
    assert 180 * MiB < memory.fails_at < memory.passes_at <= min(1.05 * memory.fails_at, 260 * MiB)
    assert (
        run_submission(
            build_script_case(
                LARGE_ALLOCATION_SCRIPT, trials=1, limits={"memory": memory.passes_at + 4 * MiB}
            )
        ).verdict
        == "not_reproduced"
    )


def triage_java_script(run_steps, code, only, **fields):
    code = f"List<INDArray> retained = new ArrayList<>();\n{code}\n"
    return run_steps({"framework": "dl4j", "script": code, "trials": 1, **fields}, only).findings


def test_java_script_leaks_only_if_it_retains_arrays(run_steps):
    def measure_leak(statement):
        return triage_java_script(run_steps, f"for (int i = 0; i < 24; i++) {statement};", "leak").leak

    assert measure_leak("retained.add(Nd4j.ones(2 << 20))").bytes_per_step == pytest.approx(8 * MiB, rel=0.2)
    assert not measure_leak("Nd4j.ones(2 << 20)").leaking


def test_instrumented_java_script_excludes_unreferenced_arrays(run_case_trial):
    script = "for (int i = 0; i < 120; i++) Nd4j.ones(2 << 20);\n"
    instrumented_submission = Dl4jAdapter().add_memory_tracking(
        validate_submission({"framework": "dl4j", "script": script})
    )
    trial = run_case_trial(instrumented_submission.case.to_dict(), instrumented_submission.files, "cold")
    readings = [event.memory for event in trial.runner_report.loops if event.iterations > 2]
    # A reading may precede an array's release, and malloc may trim at any time, so window minima are compared.
    minima = [min(readings[start : start + 6]) for start in range(len(readings) - 5)]
    assert max(minima) - min(minima) < 8 * MiB


@pytest.mark.sweep
def test_leak_exhaustion_uses_the_exceeded_limit(run_steps):
    limits = {"heap": "256MiB", "off_heap": "200MiB"}
    leak = triage_java_script(
        run_steps, "while (true) retained.add(Nd4j.ones(2 << 20));", "leak", limits=limits
    ).leak
    assert leak.steps_to_exhaustion == pytest.approx(25, rel=0.25)


@pytest.mark.sweep
def test_java_oom_distinguishes_leak_from_large_allocation(run_steps):
    limits = {"memory": "400MiB"}
    leak_findings = triage_java_script(
        run_steps, "while (true) retained.add(Nd4j.ones(4 << 20));", "leak,memory", limits=limits
    )
    assert leak_findings.leak.bytes_per_step == pytest.approx(16 * MiB, rel=0.2)
    assert leak_findings.memory is None
    code = "INDArray data = Nd4j.ones(100 << 20);\nfor (int i = 0; i < 12; i++) data.addi(1);"
    large_allocation_findings = triage_java_script(run_steps, code, "leak,memory", limits=limits)
    assert not large_allocation_findings.leak.leaking
    assert 400 * MiB < large_allocation_findings.memory.passes_at < 800 * MiB


def test_memory_step_finds_largest_batch(run_steps):
    # Each batch element takes 200 MiB of output.
    case = {
        "framework": "dl4j",
        "op": {"name": "add", "outputs": [[4, 6400, 8192]]},
        "inputs": [[4, 6400, 1], [1, 8192]],
        "limits": {"memory": "600MiB"},
    }
    findings = run_steps(case, "leak,memory").findings
    assert (findings.leak.leaking, findings.memory.largest_batch) == (False, 2)
    assert 800 * MiB < findings.memory.passes_at < 1200 * MiB


def test_cpu_rewrite_of_cuda_crash_is_triggered_by_dtype_mismatch(run_steps):
    result = run_steps("001-conv1d-cpu-mirror", "switches")
    assert result.summary.startswith(
        "The crash is triggered by a dtype mismatch (float32 inputs to a float64 network): "
        "`sd::ops::helpers::col2im_` reads just past the end of a buffer of 153,600 bytes"
    )
    assert (
        "the size of `inputs[0], float32 [64, 10, 60]` (op conv2d_bp)." in result.summary.split(". ")[0] + "."
    )
    workarounds = {switch.change: switch.fields for switch in filter_passed_trials(result.findings.switches)}
    assert workarounds["inputs as float64"] == {"inputs": [{"shape": [64, 10, 60], "dtype": "float64"}]}


@pytest.mark.sweep
def test_summary_names_switch_that_turns_abort_into_error(run_steps):
    result = run_steps("tensorflow-max-pool3d-check", "switches")
    assert result.summary.startswith("With oneDNN off, it fails in another way: tensor_in must be 5-dim")
    assert not filter_passed_trials(result.findings.switches)


def test_script_dimension_is_trigger_and_refused_variant_is_no_workaround(run_steps):
    # The graph's types become numbers, which no switch edits. So int64 operands raise the required error.
    script = f"""{PRELUDE}import unittest
with unittest.TestCase().assertRaises(Exception):
    operands = {{"a": np.ones(7, "int32"), "b": np.int32(np.zeros(7).size != 7)[None]}}
    create_session("Div").run(None, operands)
    raise ValueError
"""
    script = script.replace("TensorProto.INT32", "6")
    findings = run_steps({**ONNX_RUNTIME, "script": script}, "switches").findings
    switches = {switch.change: switch for switch in findings.switches}
    assert switches["the script's int32 as int64"].note.startswith("The framework refused the variant")
    assert switches["the script's size 7 as 8"].outcome == "passed"
    assert findings.trigger == "the size 7"


def test_skipped_steps_report_reason(run_steps):
    findings = run_steps(build_script_case("print('fine')\n"), "rate,memory,leak,releases,switches").findings
    assert (findings.rate.crashed, findings.rate.trials) == (0, 10)
    assert findings.skipped == {
        "leak": "the script has no loop whose iterations could be measured",
        **dict.fromkeys(["memory", "switches", "releases"], "the case did not crash"),
    }


@pytest.mark.sweep
def test_conv3d_of_128_cubed_needs_between_11_and_12_gib(run_steps):
    op = {"name": "conv3dnew", "iargs": [3, 3, 3, *[1] * 11]}
    case = {"version": "1.0.0-M2", "build": "compat", "op": op, "inputs": ["1x128x128x128x48", "3x3x3x48x16"]}
    assert 11 * GiB < run_steps(case, "memory").findings.memory.passes_at < 12 * GiB


@pytest.mark.sweep
def test_release_after_mmap_crash_rejects_configuration(run_steps):
    result = run_steps("002-mmap-workspace", "releases")
    beta7 = next(trial for trial in result.findings.releases if trial.version == "1.0.0-beta7")
    assert (beta7.outcome, result.findings.rejected_since) == ("rejected", "1.0.0-beta7")
    assert "LearningPolicy" in beta7.note
    assert result.findings.fixed_in is None
    assert "Since 1.0.0-beta7 the input is rejected: " in result.summary
    assert "LearningPolicy" in result.summary


@pytest.mark.sweep
def test_release_that_checks_for_division_by_zero_rejects_input(run_steps):
    findings = run_steps("onnxruntime-divide-by-zero", "releases").findings
    rejection = next(trial for trial in findings.releases if trial.outcome == "rejected")
    assert (findings.rejected_since, findings.fixed_in) == (rejection.version, None)
    assert "division by zero" in rejection.note


@pytest.mark.sweep
def test_builds_without_onednn_pass_the_causal_convolution(run_steps):
    findings = run_steps("003-dilated-causal-conv", "releases").findings
    builds = {
        trial.build for trial in filter_passed_trials(findings.releases) if trial.version == "1.0.0-M2.1"
    }
    assert {None, "avx2", "compat"} <= builds <= {None, "avx2", "avx512", "compat"}
    assert findings.fixed_in is None
    assert ("1.0.0-M2", "onednn", "crashed") in {
        (trial.version, trial.build, trial.outcome) for trial in findings.releases
    }


@pytest.mark.sweep
def test_word2vec_oom_is_fixed_in_beta4(run_steps):
    assert run_steps("004-word2vec-threads", "releases").findings.fixed_in == "1.0.0-beta4"


@pytest.mark.sweep
def test_crash_that_requires_pinned_package_is_not_reported_as_fixed(run_steps):
    code = "import os, six\nif six.__version__ == '1.12.0': os.abort()\n"
    findings = run_steps(build_script_case(code, packages=["six==1.12.0"]), "releases").findings
    assert findings.fixed_in is None
    assert {trial.outcome for trial in findings.releases} == {"crashed"}
    assert len(findings.releases) == 3
