"""Scripts that exit with code 0 although a child process crashed or an error was caught."""

import pytest

from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME

CHILD_CRASHES = {
    "multiprocessing": """import ctypes, multiprocessing
child = multiprocessing.Process(target=ctypes.string_at, args=(0,))
child.start()
child.join()
""",
    "subprocess": """import subprocess, sys
print(subprocess.run([sys.executable, "-c", "import ctypes; ctypes.string_at(0)"], capture_output=True).returncode)
""",
    "poll": """import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import ctypes; ctypes.string_at(0)"])
while child.poll() is None:
    time.sleep(0.01)
""",
    "shell": "import os\nos.system('python -c \"import ctypes; ctypes.string_at(0)\"; exit $?')\n",
    "forkserver": """import ctypes, faulthandler, multiprocessing
if __name__ == "__main__":
    child = multiprocessing.get_context("forkserver").Process(target=faulthandler._sigsegv)
    child.start()
    child.join()
""",
    "fork": "import ctypes, os\nos.wait() if os.fork() else ctypes.string_at(0)\n",
}


@pytest.mark.parametrize("spawn_method", CHILD_CRASHES)
def test_child_process_fault_is_the_trials_crash(run_submission, spawn_method):
    result = run_submission({**ONNX_RUNTIME, "script": CHILD_CRASHES[spawn_method], "trials": 1})
    assert (result.verdict, result.signature.kind) == ("crashed", "access_violation")
    assert "a process that it started had crashed with SIGSEGV" in result.differences[-1]


INTENTIONAL_CHILD_FAULTS = {
    "stopped": "import subprocess\nchild = subprocess.Popen(['sleep', '60'])\nchild.send_signal(6)\nchild.wait()\n",
    "a library's": f"exec(compile({CHILD_CRASHES['fork']!r}, 'site-packages/probe.py', 'exec'))\n",
}


@pytest.mark.parametrize("child", INTENTIONAL_CHILD_FAULTS)
def test_intentional_child_fault_is_not_a_crash(run_submission, child):
    assert (
        run_submission(
            {**ONNX_RUNTIME, "script": INTENTIONAL_CHILD_FAULTS[child] + PASSING_SCRIPT, "trials": 1}
        ).verdict
        == "not_reproduced"
    )


def test_pass_summary_mentions_caught_reported_error(run_submission):
    script = "import traceback\ntry:\n  raise KeyError('no such kernel')\nexcept KeyError:\n  traceback.print_exc()\n"
    report = "Traceback (most recent call last):\nKeyError: 'no such kernel'\n"
    result = run_submission(
        {**ONNX_RUNTIME, "script": script + PASSING_SCRIPT, "report": report, "trials": 1}
    )
    assert result.verdict == "not_reproduced"
    assert "its output shows what was reported" in result.summary
