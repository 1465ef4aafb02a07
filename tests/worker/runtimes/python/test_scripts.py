"""Tests that a script behaves as under `python repro.py`, in both a new and a forked process."""

import pytest

from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME, assert_rejected


@pytest.fixture(scope="module", params=["cold", "warm"])
def run_script(request, run_case_trial):
    def run_trial(source, release=ONNX_RUNTIME, **fields):
        trial = run_case_trial(release, script=source, process_reuse=request.param, **fields)
        assert trial.is_warm == (request.param == "warm")
        return trial

    return run_trial


def test_script_runs_as_main_with_argv_and_sibling_modules(run_script):
    trial = run_script(
        """
        import os, sys, __main__, sibling
        assert __main__.__dict__ is globals()
        print(__name__, sys.argv, os.path.basename(__file__), sibling.NAME, repr(sys.stdin.read()))
        print([name for name in os.environ if "CRASHLAB" in name], os.environ["CASE_VARIABLE"])
        """,
        files={"sibling.py": b"NAME = 'imported'"},
        env={"CASE_VARIABLE": "plain"},
    )
    assert trial.execution.output == "__main__ ['repro.py'] repro.py imported ''\n[] plain\n"


@pytest.mark.parametrize(
    ("last_statement", "status"),
    [
        ("pass", "exit 0"),
        ("sys.exit(7)", "exit 7"),
        ("sys.exit('why')", "exit 1"),
        ("os._exit(9)", "exit 9"),
        ("os.abort()", "SIGABRT"),
        ("print('Segmentation fault')", "exit 0"),
        ("atexit.register(ctypes.string_at, 0)", "SIGSEGV"),
        ("threading.Timer(0.05, ctypes.string_at, [0]).start()", "SIGSEGV"),
        ("threading.Timer(0.05, lambda: 1 / 0).start()", "exit 1"),
        ("threading.Thread(target=sys.exit).start()", "exit 0"),
        ("instance = type('Finalized', (), {'__del__': lambda _, abort=os.abort: abort()})()", "SIGABRT"),
    ],
)
def test_exit_status_is_preserved(run_script, last_statement, status):
    trial = run_script(f"import atexit, ctypes, os, sys, threading\nimport onnxruntime\n{last_statement}\n")
    assert str(trial.execution.status) == status


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("if len(sys.argv) < 2:\n    sys.exit()\nprint('work')", 3),
        ("def check():\n    exit(0)\ncheck()\nprint('work')", 3),
        (
            "def main():\n    print('work')\nif __name__ == '__main__':\n    sys.exit(\n        main()\n    )",
            None,
        ),
        ("try:\n    sys.exit()\nfinally:\n    print('work')", None),
        ("if not os.fork():\n    sys.exit()\nos.wait()", None),
    ],
)
def test_early_exit_reports_line_number(run_script, source, line):
    differences = run_script(f"import os, sys\n{source}\n").runner_report.differences
    assert differences == ((f"the script exited with 0 at line {line}, before its end",) if line else ())


def test_traceback_excludes_runner_frames(run_script):
    trial = run_script("def fail():\n    raise KeyError('missing')\nfail()\n")
    assert trial.execution.output.splitlines() == [
        "Traceback (most recent call last):",
        '  File "/tmp/case/repro.py", line 3, in <module>',
        "    fail()",
        '  File "/tmp/case/repro.py", line 2, in fail',
        "    raise KeyError('missing')",
        "KeyError: 'missing'",
    ]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_script_can_start_child_processes(run_script, start_method):
    trial = run_script(
        f"""
        import multiprocessing
        def double(number):
            import numpy
            return int(numpy.multiply(number, 2))
        if __name__ == "__main__":
            with multiprocessing.get_context("{start_method}").Pool(1) as pool:
                print(pool.map(double, [1, 2]))
        """
    )
    assert trial.execution.output == "[2, 4]\n"


def test_framework_is_imported_after_script_sets_variables(run_script):
    trial = run_script(
        """
        import os, sys
        os.environ["OMP_NUM_THREADS"] = "1"
        assert "onnxruntime" not in sys.modules and "numpy" not in sys.modules
        import onnxruntime
        print("imported")
        """
    )
    assert trial.execution.output == "imported\n"


def test_random_state_differs_between_trials_unless_seeded(run_script):
    source = "import random, numpy, onnxruntime\nprint(random.random())\nprint(numpy.random.rand())\n"
    first_output, second_output, third_output, fourth_output = (
        run_script(source, **seed).execution.output.split() for seed in ({}, {}, {"seed": 3}, {"seed": 3})
    )
    assert set(first_output).isdisjoint(second_output)
    assert third_output == fourth_output


def test_timeout_prints_python_stack(run_script):
    trial = run_script(
        "import time\ndef block_thread():\n    time.sleep(600)\nblock_thread()\n", limits={"timeout": 3}
    )
    assert trial.outcome_name == "timed_out"
    assert 'repro.py", line 3 in block_thread' in trial.execution.output


def test_syntax_error_is_rejected(run_script):
    assert_rejected(run_script("print 'old'\n"), "script: Python 3.")


def test_missing_module_is_not_a_crash(run_script):
    trial = run_script("import not_a_real_module\n")
    assert trial.outcome_name == "could_not_run"
    assert "not_a_real_module" in trial.reason


def test_runner_supports_python_3_6(run_script):
    trial = run_script(
        "import sys, threading, onnxruntime\nprint(sys.version_info[:2])\nthreading.Timer(0, lambda: 1 / 0).start()\n",
        release={**OLD_ONNX_RUNTIME, "runtime": "3.6"},
    )
    assert trial.execution.output.startswith("(3, 6)\n")
    assert "ZeroDivisionError" in trial.execution.output
    assert "line 3 raised ZeroDivisionError" in trial.reason


def test_packages_are_installed_only_for_imported_modules(run_case_trial):
    files = {"models.py": b"import onnx\n", "unused.py": b"import tqdm\n"}
    trial = run_case_trial(ONNX_RUNTIME, files, script="import models\n")
    names = {package.partition("==")[0] for package in trial.launch_spec.packages}
    assert names & {"onnx", "tqdm"} == {"onnx"}
