"""The verdict rules of docs/verdicts.md, on real frameworks."""

import textwrap

import pytest

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, MiB
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.runtimes.limits import TrialLimits
from tests.fixtures.cases import SEGFAULT_SCRIPT
from tests.fixtures.onnx_scripts import OP_ERROR_SCRIPT, PASSING_SCRIPT, PRELUDE
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, TENSORFLOW

ALLOCATION_TEMPLATE = "import numpy\narray = numpy.ones({} << 20, 'uint8')\n"
NODE_REPORT = (
    "onnxruntime 1.19.2 on Linux\n\nRuntimeError: Non-zero status code returned while running Gather node."
)


@pytest.fixture(scope="module")
def run_script():
    def run_script_case(text, settings=None, **fields):
        text = f"{textwrap.dedent(text)}\n{PASSING_SCRIPT}"
        submission = validate_submission({**ONNX_RUNTIME, "script": text, "trials": 1, **fields})
        with Host(Settings.load(**{"debugger": False, **(settings or {})})) as host:
            return run_case(submission, host, Progress()).result

    return run_script_case


def test_printed_crash_message_is_not_a_crash(run_script):
    result = run_script("print('Fatal Python error: Segmentation fault\\nSIGSEGV 0xC0000005')", trials=3)
    assert (result.verdict, [trial.outcome for trial in result.trials]) == ("not_reproduced", ["passed"] * 3)


def test_intermittent_exception_is_not_attributed_to_warm_runner(run_script, numbered_trials):
    result = run_script(
        f"{PRELUDE}import os\ndivide(2)\nif os.environ['TRIAL'] in '14': create_session('LostRace')"
    )
    assert [trial.outcome for trial in result.trials] == ["passed", "passed", "crashed"]
    assert (result.verdict, "LostRace" in result.signature.message) == ("crashed", True)


@pytest.mark.parametrize(("trials", "verdict"), [(2, "crashed"), (3, "reproduced")])
def test_heap_corruption_is_rerun_for_reported_symptom(run_script, numbered_trials, trials, verdict):
    text = """
        import ctypes, os
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        block = libc.malloc(64)
        is_third_unchecked_trial = os.environ["TRIAL"] == "3" and "LD_PRELOAD" not in os.environ
        libc.free(ctypes.c_void_p(block + 1 if is_third_unchecked_trial else 16))
    """
    result = run_script(text, report="free(): invalid pointer\nAborted (core dumped)", trials=trials)
    purposes = [trial.purpose for trial in result.trials]
    assert (result.verdict, purposes.count("for the reported symptom")) == (verdict, trials - 1)


def test_crash_during_framework_shutdown_is_detected(run_submission):
    abort_at_exit_op = {"name": "torch._dynamo.utils.atexit.register", "args": ["torch.os.abort"]}
    result = run_submission({**PYTORCH, "op": abort_at_exit_op, "inputs": [], "trials": 2})
    assert (result.verdict, [trial.outcome for trial in result.trials[:2]]) == (
        "crashed",
        ["passed", "crashed"],
    )


def test_trials_stop_at_first_crash(run_script):
    result = run_script(SEGFAULT_SCRIPT, trials=5)
    assert (result.verdict, result.signature.kind, len(result.trials)) == ("crashed", "access_violation", 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("open('weights.onnx')", "weights.onnx"),
        ("import urllib.request\nurllib.request.urlopen('http://127.0.0.1:9/')", "network"),
        ("with open('f', 'wb') as f:\n  while True: f.write(bytes(1 << 20))", "files"),
    ],
)
def test_missing_resource_or_sandbox_limit_is_could_not_run(run_script, text, cause):
    result = run_script(text, limits={"memory": "256m"})
    assert (result.verdict, result.signature) == ("could_not_run", None)
    assert cause in result.summary


def test_reported_environment_error_is_reproduced(run_script):
    report = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'no_such_module'"
    assert run_script("import no_such_module", report=report).verdict == "reproduced"


def test_oom_kill_is_rerun_to_identify_failed_allocation(run_script):
    result = run_script(ALLOCATION_TEMPLATE.format(2048), limits={"memory": "1g"})
    assert (result.signature.kind, result.signature.requested_bytes) == ("host_oom", 2 * GiB)
    assert [trial.status for trial in result.trials] == ["SIGKILL", "exit 1"]
    assert result.summary.endswith("The memory limit was 1 GiB.")


def test_oom_kill_is_kept_when_data_limit_rerun_fails_differently(run_script):
    assert_no_data_limit = "import resource\nassert resource.getrlimit(resource.RLIMIT_DATA)[0] < 0\n"
    assert (
        run_script(
            assert_no_data_limit + ALLOCATION_TEMPLATE.format(2048), limits={"memory": "1g"}
        ).signature.kind
        == "oom_killed"
    )


def test_summary_identifies_default_memory_limit(run_script):
    result = run_script(ALLOCATION_TEMPLATE.format(2048), {"memory": GiB})
    assert "1 GiB, which is crashlab's default" in result.summary


def test_default_memory_limit_is_raised_to_reach_reported_crash(run_script):
    text = ALLOCATION_TEMPLATE.format(4300) + OP_ERROR_SCRIPT
    result_with_enough_memory, result_with_too_little_memory = (
        run_script(text, {"memory": size}, report=NODE_REPORT) for size in (6 * GiB, 600 * MiB)
    )
    assert (result_with_enough_memory.verdict, result_with_enough_memory.environment.limits.memory) == (
        "reproduced",
        6 * GiB,
    )
    assert result_with_too_little_memory.verdict == "could_not_run"
    assert "more memory" in result_with_too_little_memory.summary


def test_default_timeout_and_memory_limit_are_raised_in_sequence(run_script, monkeypatch):
    monkeypatch.setattr(
        TrialLimits, "from_case_limits", lambda case_limits: TrialLimits(memory=256 * MiB, timeout=3)
    )
    text = "import time\ntime.sleep(7)\n" + ALLOCATION_TEMPLATE.format(400) + OP_ERROR_SCRIPT
    result = run_script(text, report=NODE_REPORT)
    assert (result.verdict, result.trials[0].outcome) == ("reproduced", "timed_out")


def test_memory_limit_above_worker_capacity_is_could_not_run(run_script):
    result = run_script("pass", {"memory": GiB}, limits={"memory": "2g"})
    assert (result.verdict, result.trials) == ("could_not_run", [])
    assert "requests 2 GiB, and this worker's maximum is 1 GiB" in result.summary


@pytest.mark.parametrize(
    ("report", "verdict", "match"),
    [
        (NODE_REPORT, "reproduced", "exact"),
        (NODE_REPORT.replace("Linux", "macOS"), "reproduced", "equivalent"),
        (NODE_REPORT.replace("Gather", "Conv"), "different_crash", None),
    ],
)
def test_crash_is_compared_with_report(run_script, report, verdict, match):
    result = run_script(OP_ERROR_SCRIPT, report=report)
    assert (result.verdict, result.match) == (verdict, match)


def test_submitted_script_does_not_match_by_status(run_script):
    assert (
        run_script(SEGFAULT_SCRIPT, report="It ends with Segmentation fault (core dumped)").verdict
        == "crashed"
    )


def test_pass_summary_lists_differences_from_report(run_script):
    result = run_script("pass", report=NODE_REPORT.replace("1.19.2 on Linux", "1.18.0 on macOS"))
    assert result.verdict == "not_reproduced"
    assert result.summary.startswith(
        "No crash: 1 trial passed on ONNX Runtime 1.19.2, but it ran on Linux, not macOS; "
        "it ran on 1.19.2, and the report is of 1.18.0"
    )


def test_reported_version_is_used_when_case_has_none(run_script):
    result = run_script("pass", version=None, report=NODE_REPORT)
    assert (result.verdict, result.environment.version) == ("not_reproduced", "1.19.2")


def test_pass_on_inferred_version_needs_info(run_submission):
    case = {"framework": "dl4j", "op": {"name": "relu", "targs": [0]}, "inputs": "3", "trials": 1}
    result = run_submission({**case, "report": "java.lang.RuntimeException: Op [relu] execution failed\n"})
    assert (result.verdict, result.trials[0].outcome) == ("needs_info", "passed")
    assert any("version" in question for question in result.missing)


def test_timeout_result_has_stack(run_script):
    result = run_script("import time\ndef wait():\n    time.sleep(600)\nwait()", limits={"timeout": 8})
    assert (result.verdict, result.stack[0]) == ("timed_out", "repro.py:wait")


def test_unsupported_hardware_is_named_in_summary(run_submission):
    report = "torch 2.5.1\n```python\nimport torch\nprint(torch.ones(2, device='mps'))\n```\nSegmentation fault: 11"
    result = run_submission({"report": report})
    assert result.verdict == "could_not_run"
    assert "MPS" in result.summary


def test_oom_killed_child_is_not_a_pass(run_script):
    text = "import os\nif not os.fork():\n    data = b'x' * (1 << 30)\n    __import__('time').sleep(9)\nos.wait()"
    assert run_script(text, limits={"memory": "256m"}).signature.kind in ("oom_killed", "host_oom")


@pytest.mark.parametrize(
    "report",
    [
        "F tensorflow/core/framework/tensor_shape.cc:357] Check failed: d < dims() (4 vs. 4)",
        "InvalidArgumentError: tensor_in must be 5-dimensional [Op:MaxPool3D]",
    ],
    ids=["with oneDNN", "without"],
)
def test_tensorflow_report_is_reproduced_with_either_onednn_default(run_submission, report):
    op = {"name": "tf.nn.max_pool3d", "kwargs": {"ksize": 2, "strides": 2, "padding": "VALID"}}
    result = run_submission({**TENSORFLOW, "op": op, "inputs": "2x8x8x3", "report": report})
    assert result.verdict == "reproduced", result.summary


def test_crash_that_requires_no_avx512_is_reproduced_on_any_cpu(run_submission):
    text = "import torch\nassert torch.backends.cpu.get_cpu_capability() == 'AVX512', 'no kernel for this type here'\n"
    report = "Traceback (most recent call last):\nAssertionError: no kernel for this type here"
    assert run_submission({**PYTORCH, "script": text, "report": report, "trials": 1}).verdict == "reproduced"
