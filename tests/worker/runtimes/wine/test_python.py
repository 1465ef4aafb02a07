"""Python runners under Wine. Most tests use ONNX Runtime, whose Windows build starts fastest."""

import textwrap
from dataclasses import replace

import pytest

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, MiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.sandbox.protocol import SandboxSpec
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME, PYTORCH, assert_passed

WINDOWS = {**ONNX_RUNTIME, "os": "windows"}
CHILD_ARGV_TEMPLATE = "[sys.executable, '-c', 'import faulthandler, os; {}']"


@pytest.fixture(scope="module", autouse=True)
def _wine_installation(host, require_wine):
    require_wine(host)


def test_windows_build_runs_in_each_backend_with_isolated_trials(backend_host, require_wine):
    require_wine(backend_host)
    script = """
        import os, subprocess, sys, tempfile
        import onnxruntime
        marker_path = os.path.join(tempfile.gettempdir(), "marker")
        assert not os.path.exists(marker_path)
        open(marker_path, "w").close()
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        print(sys.platform, onnxruntime.capi.onnxruntime_pybind11_state.__file__[-4:], os.environ["MESSAGE"])
    """
    variable_value = 'é "a" %PATH% & \\'
    case = {**WINDOWS, "script": "repro.py", "env": {"MESSAGE": variable_value}}
    submission = validate_submission(case, {"repro.py": (textwrap.dedent(script) + PASSING_SCRIPT).encode()})
    with TrialExecutor(backend_host, Progress()) as executor:
        for _ in range(2):
            trial = executor.run_trial(submission)
            assert_passed(trial)
            assert trial.launch_spec.unwrapped_runner.env["MESSAGE"] == variable_value
            assert trial.execution.output.strip() == f"win32 .pyd {variable_value}"


def test_processes_start_at_any_linux_heap_address(backend_host, require_wine):
    """Requires Wine's preloader.

    Without it, a 1 GiB heap overlaps Windows' shared user data page in 1 of 20 starts (by default, 1 in
    thousands).
    """
    wine = require_wine(backend_host)
    program = "import subprocess; print(sum(subprocess.call('cmd /c exit 1') for _ in range(100)))"
    command = wine.build_command((str(wine.python / "python.exe"), "-c", program), {})
    padded_command = replace(command, env={**command.env, "MALLOC_TOP_PAD_": str(GiB)})
    execution = backend_host.run_in_new_sandbox(
        SandboxSpec(wine.mounts, wine=True), padded_command, 300, Progress()
    )
    assert execution.output.strip() == "100"


@pytest.mark.parametrize(
    ("statement", "status", "kind"),
    [
        ("os.abort()", "0xC0000409", "fail_fast"),
        ("faulthandler._read_null()", "0xC0000005", "access_violation"),
        ("faulthandler._sigfpe()", "0xC0000094", "arithmetic_fault"),
        (f"subprocess.run({CHILD_ARGV_TEMPLATE.format('os.abort()')})", "0xC0000409", "fail_fast"),
        (
            f"child = subprocess.Popen({CHILD_ARGV_TEMPLATE.format('faulthandler._read_null()')})\n"
            "while not child.poll(): pass",
            "0xC0000005",
            "access_violation",
        ),
        # The low byte is 0, and Wine's own exit code keeps only that byte.
        ("ctypes.windll.kernel32.ExitProcess(256)", "exit 256", "exception"),
    ],
)
def test_crash_has_full_32_bit_status(run_case_trial, statement, status, kind):
    trial = run_case_trial(WINDOWS, script=f"import ctypes, faulthandler, os, subprocess, sys\n{statement}")
    assert trial.signature, trial.reason
    assert (trial.signature.status, trial.signature.kind) == (status, kind)


def test_memory_limit_causes_oom_kill(run_case_trial):
    trial = run_case_trial(WINDOWS, script="data = b'x' * 2**30", limits={"memory": "400MiB"})
    assert trial.signature.kind == "oom_killed"


def test_hang_times_out_with_stack(run_until_timeout):
    script = "import time\ndef stuck():\n    time.sleep(600)\nstuck()\n"
    result = run_until_timeout(
        {**WINDOWS, "script": PASSING_SCRIPT, "trials": 1}, {**WINDOWS, "script": script}
    )
    assert (result.verdict, result.environment.os) == ("timed_out", "windows"), result.summary
    assert result.stack[0].endswith("stuck")


def test_memory_meter_measures_the_windows_process(run_case_trial):
    script = """
        from crashlab_runner.runtimes.python.runner.memory import read_memory_usage
        before, data = read_memory_usage()["memory"], b"x" * 2**27
        print(read_memory_usage()["memory"] - before)
    """
    trial = run_case_trial(WINDOWS, script=script)
    assert int(trial.execution.output) == pytest.approx(128 * MiB, rel=0.1)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        # The script catches this error and would otherwise pass.
        ("try: ctypes.windll.kernel32.PrivCopyFileExW()\nexcept OSError: pass", "Wine does not implement"),
        ("open('lib.pyd', 'w').write('MZ')\nimport lib", "a library did not load under Wine"),
        # The output and the error of a script whose child process fails to start.
        (
            "print('err:virtual:virtual_alloc_first_teb wine: failed to map the shared user data: c0000018')\n"
            "raise ctypes.WinError(1359)",
            "Wine failed to map the shared user data",
        ),
        # Calls Linux's exit_group directly, so that the process bypasses Wine's exit path, as after an internal
        # fault.
        (
            "allocate = ctypes.windll.kernel32.VirtualAlloc\nallocate.restype = ctypes.c_void_p\n"
            "code = allocate(None, 64, 0x3000, 0x40)\n"
            "ctypes.memmove(code, bytes.fromhex('b8e70000000f05'), 7)\nctypes.CFUNCTYPE(None)(code)()",
            "the program ended under Wine with no exit status",
        ),
    ],
)
def test_wine_fault_is_neither_crash_nor_pass(run_case_trial, statement, reason):
    trial = run_case_trial(WINDOWS, script=f"import ctypes\n{statement}")
    assert (trial.outcome_name, trial.is_wine_fault) == ("could_not_run", True), trial.execution.output
    assert trial.reason.startswith(reason)


@pytest.mark.sweep
@pytest.mark.parametrize("release", [ONNX_RUNTIME, OLD_ONNX_RUNTIME])
def test_script_can_use_extra_packages_and_worker_processes(run_case_trial, release):
    script = """
        import multiprocessing, onnxruntime, onnxruntime.datasets, psutil
        def count_inputs(name):
            return len(onnxruntime.InferenceSession(onnxruntime.datasets.get_example(name)).get_inputs())
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                assert pool.map(count_inputs, ["sigmoid.onnx"]) == [1] and psutil.WINDOWS
    """
    assert_passed(run_case_trial({**release, "os": "windows"}, script=script, limits={"timeout": "10m"}))


@pytest.mark.sweep
def test_thread_terminated_by_wine_is_not_a_timeout(run_case_trial):
    script = "import sys\nsys.setrecursionlimit(10**8)\ndef recurse(_): list(map(recurse, [0]))\nrecurse(0)"
    trial = run_case_trial(WINDOWS, script=script, limits={"timeout": "30s"})
    assert (trial.outcome_name, trial.reason) == (
        "could_not_run",
        "Wine terminated a thread after a stack overflow.",
    )


@pytest.mark.sweep
def test_pytorch_model_trains(run_case_trial):
    model, inputs = [{"layer": "Conv2d", "args": [3, 8, 3]}], [{"shape": [2, 3, 16, 16]}]
    fields = {"model": model, "inputs": inputs, "action": "train", "limits": {"timeout": "10m"}}
    assert_passed(run_case_trial({**PYTORCH, "os": "windows"}, **fields))
