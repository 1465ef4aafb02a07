import pytest

from crashlab_worker.runtimes.python.preloading import list_preloadable_imports
from tests.fixtures.onnx_scripts import PASSING_SCRIPT, PRELUDE
from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME, assert_passed


@pytest.mark.parametrize(
    ("script", "expected_modules"),
    [
        (
            '"""Docstring."""\n# Comment.\nimport os, numpy as np\nfrom torch import nn\nimport cv2\n',
            ["torch"],
        ),
        (
            "import scipy.linalg as la, torch.nn\nfrom timm import x\nimport torch\n",
            ["scipy", "torch", "timm"],
        ),
        ("import torch\nprint(1)\nimport timm\n", ["torch"]),
        ("import cv2\nimport torch\n", []),
        ("from . import scipy\nimport torch\n", []),
        ("import resource\nresource.setrlimit(1, 2)\nimport torch\n", []),
        ("import os, torch\nos.environ['TORCHDYNAMO_DISABLE'] = '1'\n", []),
        ("import scipy\ndef main():\n    import torch\n", []),
        ("print(1)\n", []),
    ],
)
def test_leading_imports_are_preloaded(script, expected_modules):
    assert list_preloadable_imports(script, "torch", {"scipy", "timm"}) == expected_modules


@pytest.mark.parametrize("process_reuse", ["warm", "cold"])
@pytest.mark.parametrize("order", [["onnx", "onnxruntime"], ["onnxruntime", "onnx"]])
def test_libraries_load_in_script_order(run_case_trial, order, process_reuse):
    loaded_modules_expression = "[name for name in vars(sys)['modules'] if name in ('onnx', 'onnxruntime')]"
    script = (
        f"import sys, {', '.join(order)}\nassert {loaded_modules_expression} == {order}\n{PASSING_SCRIPT}"
    )
    trial = run_case_trial(ONNX_RUNTIME, process_reuse=process_reuse, script=script)
    assert_passed(trial)
    assert trial.is_warm == (process_reuse == "warm")


def test_runner_forks_when_library_stops_threads_at_fork(run_case_trial):
    trial = run_case_trial(ONNX_RUNTIME, script=f"import numpy\n{PASSING_SCRIPT}")
    assert_passed(trial)
    assert trial.execution.runner_alive


@pytest.mark.sweep
@pytest.mark.parametrize(("env", "is_fork_expected"), [({}, True), ({"ORT_DISABLE_TELEMETRY": "0"}, False)])
def test_runner_forks_unless_import_starts_a_thread(run_case_trial, env, is_fork_expected):
    # A fork would abort at exit, when it joins a thread that exists only in its parent.
    for _ in range(2):
        trial = run_case_trial({**ONNX_RUNTIME, "version": "1.32.0"}, script=PASSING_SCRIPT, env=env)
        assert_passed(trial)
        assert trial.is_warm
        assert trial.execution.runner_alive == is_fork_expected


def test_preloaded_module_does_not_shadow_case_module(run_case_trial):
    trial = run_case_trial(
        ONNX_RUNTIME, {"platform.py": b"import os\nos.abort()\n"}, script="import onnxruntime\n"
    )
    assert (trial.is_warm, trial.signature.kind) == (True, "abort")


def test_python_3_6_finds_case_directory_on_pythonpath(run_case_trial):
    old_release = {**OLD_ONNX_RUNTIME, "runtime": "3.6", "env": {"PYTHONPATH": "lib"}}
    assert_passed(
        run_case_trial(old_release, {"lib/helper.py": b""}, script=f"import helper\n{PASSING_SCRIPT}")
    )


@pytest.mark.parametrize(
    ("operator", "verdict", "summary_prefix"),
    [
        ("in", "crashed", "Crashed"),
        (
            "not in",
            "not_reproduced",
            "No crash: 7 trials passed on ONNX Runtime 1.19.2, but it failed once in a warm",
        ),
    ],
)
def test_verdict_is_independent_of_preloading(run_submission, operator, verdict, summary_prefix):
    script = f"{PRELUDE}import sys\n"
    script += (
        f"create_session('Div' if 'numpy.random' {operator} vars(sys)['modules'] else 'Absent')\ndivide(2)\n"
    )
    result = run_submission({**ONNX_RUNTIME, "script": script})
    assert (result.verdict, result.summary[: len(summary_prefix)]) == (verdict, summary_prefix)
