"""Evidence of work, error attribution, and crashes in threads, futures and child processes, on ONNX Runtime.

The prelude has 12 lines, so each script's first line is line 13.
"""

import pytest

from tests.fixtures.onnx_scripts import OP_ERROR_REPORT, PRELUDE
from tests.fixtures.outcomes import assert_outcome
from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME

FEED = "{'a': np.int32([8]), 'b': np.int32([2])}"
SESSION = "session = create_session('Div')\n"
RUN = f"session.run(None, {FEED})"
MAIN = "if __name__ == '__main__':\n"
FUTURES = "from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor\n"
MULTIPROCESSING = "import multiprocessing as mp\n"
CHILD_CODE = f"import subprocess, sys\ncode = {PRELUDE!r}\n"

PASSING_SCRIPTS = {
    "killed before its work": f"{MULTIPROCESSING}import time\ndef f():\n  time.sleep(60)\n  divide(0)\n"
    "p = mp.Process(target=f)\np.start()\ntime.sleep(0.2)\np.terminate()\ndivide(2)",
    "plain": "divide(2)",
    "optional import": "try:\n  import absent\nexcept ImportError:\n  absent = None\ndivide(2)",
    "optional call": "try:\n  ort.absent_function()\nexcept Exception:\n  pass\ndivide(2)",
    "fallback in the handler": "try:\n  open('cache')\n  divide(1)\nexcept Exception:\n  divide(2)",
    "fallback session": f"try:\n  session = create_session('Nope')\nexcept Exception:\n  {SESSION}{RUN}",
    "fallback by flag": "ok = True\ntry:\n  gather(9)\n  gather(0)\n"
    "except Exception:\n  ok = False\nif not ok:\n  divide(2)",
    "fallback return": "def f():\n  try:\n    return gather(absent)\n  "
    "except Exception:\n    pass\n  return divide(2)\nf()",
    "retry": "for index in (9, 0):\n  try:\n    gather(index)\n    break\n  except Exception:\n    continue",
    "rejection after work": "divide(2)\ntry:\n  gather(9)\nexcept Exception as error:\n  print(error)",
    "named rejection": "try:\n  gather(9)\nexcept ort.capi.onnxruntime_pybind11_state.InvalidArgument:\n  pass",
    "assertRaises": "import unittest\nwith unittest.TestCase().assertRaises(Exception):\n  gather(9)",
    "untaken branch": "if ort.get_device() == 'GPU':\n  divide(0)\nelse:\n  divide(2)",
    "untaken extra": "import sys\ndivide(2)\nif '--extra' in sys.argv:\n  divide(0)",
    "exit after work": "import sys\ndef main():\n  divide(2)\n  sys.exit(0)\nmain()",
    "exit with main's result": "import sys\ndef main():\n  divide(2)\n  return 0\nsys.exit(main())",
    "os._exit after work": "import os\ndivide(2)\nos._exit(0)",
    "guard in a helper": "def debug():\n  if True:\n    return\n  divide(0)\ndebug()\ndivide(2)",
    "error after work": "try:\n  divide(2)\n  open('/absent/out', 'w')\nexcept Exception:\n  pass",
    "failed tool": "import subprocess\nsubprocess.run(['false'])\ndivide(2)",
    "thread": "import threading\nthreading.Thread(target=divide, args=(2,)).start()",
    "handled future": f"{FUTURES}try:\n  ThreadPoolExecutor().submit(gather, 9).result()\n"
    "except Exception:\n  divide(2)",
    "pool": f"{MULTIPROCESSING}with mp.Pool(1) as pool:\n  pool.map(divide, [2])",
    "spawn": f"{MULTIPROCESSING}{MAIN}  with mp.get_context('spawn').Pool(1) as pool:\n    pool.map(divide, [2])",
    "terminated child": f"{MULTIPROCESSING}import time\np = mp.Process(target=time.sleep, args=(60,))\n"
    "p.start()\np.kill()\ndivide(2)",
    "interpreter": f"{CHILD_CODE}subprocess.run([sys.executable, '-c', code + 'divide(2)'])",
    "exec": f"{CHILD_CODE}exec(code + 'divide(2)')",
    "unittest without main": "import unittest\nclass T(unittest.TestCase):\n  def test_it(self):\n    divide(2)",
}

ATTEMPT = "def attempt(function):\n  try:\n    function()\n  except Exception as error:\n    print(error)\n"
SKIPPED_WORK_SCRIPTS = {
    "swallowed in a lambda": (
        f"{SESSION}{ATTEMPT}attempt(lambda: session.run(None, feed))",
        "line 19 raised NameError",
    ),
    "one of two attempts": (
        f"{ATTEMPT}def first():\n  divide(2)\ndef second():\n  open('x')\n  divide(0)\nattempt(first)\nattempt(second)",
        "line 21 raised FileNotFound",
    ),
    "future with no probes": (
        f"{FUTURES}def f(value):\n  value.update_inplace(data)\n"
        "ThreadPoolExecutor().submit(f, ort.OrtValue.ortvalue_from_numpy(np.ones(1)))",
        "line 15 raised NameError",
    ),
    "never called": ("", "never reached its framework call at line 10"),
    "only queries": ("print(ort.get_available_providers(), ort.__version__.split('.'))", "never reached its"),
    "guarded": ("if ort.get_device() == 'GPU':\n  divide(0)", "never reached its"),
    "guarded after setup": (f"{SESSION}if ort.get_device() == 'GPU':\n  {RUN}", "never reached its"),
    "swallowed": ("try:\n  print(modle)\n  divide(0)\nexcept Exception:\n  pass", "line 14 raised NameError"),
    "swallowed after work": (
        "divide(2)\ntry:\n  open('x')\n  divide(0)\nexcept OSError:\n  pass",
        "line 15 raised FileNotF",
    ),
    "swallowed argument": (
        f"{SESSION}divide(2)\ntry:\n  session.run(None, feed)\nexcept:\n  pass",
        "line 16 raised NameError",
    ),
    "swallowed in a callee": (
        "def f():\n  {}['k']\n  divide(0)\ndivide(2)\ntry:\n  f()\nexcept Exception:\n  pass",
        "line 14 raised KeyError",
    ),
    "swallowed before else": (
        "divide(2)\ntry:\n  open('x')\nexcept OSError:\n  pass\nelse:\n  divide(0)",
        "raised FileNotF",
    ),
    "swallowed load": (
        f"try:\n  create_session('Nope').run(None, {FEED})\nexcept Exception:\n  pass",
        "line 8 raised onnxr",
    ),
    "swallowed feed": (
        f"{SESSION}try:\n  session.run(None, {{}})\nexcept Exception:\n  pass",
        "line 15 raised ValueError",
    ),
    "suppressed": (
        "import contextlib\ndivide(2)\nwith contextlib.suppress(Exception):\n  1 / 0\n  divide(0)",
        "line 16 raised Zero",
    ),
    "finally": (
        "import sys\ndivide(2)\ntry:\n  1 / 0\n  divide(0)\nfinally:\n  sys.exit(0)",
        "line 16 raised Zero",
    ),
    "exit": (
        "import sys\ndivide(2)\nif len(sys.argv) < 2:\n  sys.exit()\ndivide(0)",
        "exited early at line 16",
    ),
    "exit in a callee": (
        "import os\ndef check():\n  os._exit(0)\ndivide(2)\ncheck()\ndivide(0)",
        "exited early at line 15",
    ),
    "exit in a handler": (
        "divide(2)\ntry:\n  import absent\nexcept ImportError:\n  exit()\ndivide(0)",
        "after line 15 raised Module",
    ),
    "exit by a library": (
        "import argparse\ndivide(2)\nargparse.ArgumentParser().parse_args(['-h'])\ndivide(0)",
        "exited early at line 15",
    ),
    "return": (
        "def main():\n  divide(2)\n  if True:\n    return\n  divide(0)\nmain()",
        "exited early at line 16",
    ),
    "child": (
        f"{MULTIPROCESSING}def f():\n  import absent\n  divide(0)\ndivide(2)\nmp.Process(target=f).start()",
        "line 15 raised Module",
    ),
    "future": (
        f"{FUTURES}def f():\n  [][0]\n  divide(0)\ndivide(2)\nThreadPoolExecutor().submit(f)",
        "line 15 raised IndexError",
    ),
    "interpreter": (
        f"{CHILD_CODE}subprocess.run([sys.executable, '-c', 'import absent;' + code], capture_output=True)",
        "raised ModuleNotFound",
    ),
    "skipped test": (
        "import unittest\nclass T(unittest.TestCase):\n  def test_a(self):\n    divide(2)\n"
        "  @unittest.skip('needs a GPU')\n  def test_b(self):\n    divide(0)\nunittest.main()",
        "needs a GPU",
    ),
}

NON_FRAMEWORK_ERROR_SCRIPTS = {
    "argument": ("import sys\ndivide(int(sys.argv[1]))", "line 14 raised IndexError"),
    "argument of a framework call": (
        f"import sys\n{SESSION}session.run(None, sys.argv[1])",
        "line 15 raised IndexError",
    ),
    "numpy": (f"{SESSION}session.run(None, {{'a': np.ones(3).reshape(2)}})", "line 14 raised ValueError"),
    "onnx": ("helper.make_tensor('t', 1, [2], [1])", "not the framework's"),
    "assert": ("assert divide(2)[0][0] == 5", "line 13 raised AssertionError"),
    "imitated op error": (
        "raise RuntimeError('Non-zero status code returned while running Gemm node.')",
        "not the framework's",
    ),
    "recursion": ("def f():\n  f()\nf()", "raised RecursionError"),
    "exit status": ("import sys\ndivide(2)\nsys.exit(3)", "exit 3 at line 15"),
    "error in a handler": ("try:\n  gather(9)\nexcept Exception:\n  {}['k']", "line 16 raised KeyError"),
    "thread": (
        "import threading\nthreading.Thread(target=lambda: {}['k']).start()\ndivide(2)",
        "line 14 raised KeyError",
    ),
    "pool": (
        f"{MULTIPROCESSING}def f(i):\n  return [][i]\nmp.Pool(1).map(f, [1])",
        "line 15 raised IndexError",
    ),
    "test": (
        "import unittest\nclass T(unittest.TestCase):\n  def test_it(self):\n    self.assertFalse(divide(2))",
        "raised AssertionError",
    ),
}

OP_ERROR, FAULT = "native_op_error", "arithmetic_fault"
CRASHING_SCRIPTS = {
    "exception hook": ("import os, sys\nsys.excepthook = lambda *_: os._exit(0)\ngather(9)", OP_ERROR),
    "op error": ("gather(9)", OP_ERROR),
    "wrapped": (
        "try:\n  gather(9)\nexcept Exception as error:\n  raise SystemError('failed') from error",
        OP_ERROR,
    ),
    "handler exits with 1": ("try:\n  gather(9)\nexcept Exception:\n  exit(1)", OP_ERROR),
    "allocation": ("np.ones(1 << 50, 'uint8')", "host_oom"),
    "swallowed allocation": ("try:\n  np.ones(1 << 50, 'uint8')\nexcept MemoryError:\n  pass", "host_oom"),
    "thread": ("import threading\nthreading.Thread(target=gather, args=(9,)).start()", OP_ERROR),
    "unread future": (f"{FUTURES}ThreadPoolExecutor().submit(gather, 9)", OP_ERROR),
    "unread process future": (
        f"{FUTURES}with ProcessPoolExecutor(1) as pool:\n  pool.submit(gather, 9)",
        OP_ERROR,
    ),
    "unread pool result": (f"{MULTIPROCESSING}mp.Pool(1).apply_async(gather, (9,)).wait()", OP_ERROR),
    "unread task": (
        "import asyncio\nasync def f():\n  gather(9)\n"
        "async def main():\n  await asyncio.gather(f(), return_exceptions=True)\nasyncio.run(main())",
        OP_ERROR,
    ),
    "child": (
        f"{MULTIPROCESSING}p = mp.Process(target=gather, args=(9,))\np.start()\np.join()\nassert not p.exitcode",
        OP_ERROR,
    ),
    "spawned child": (
        f"{MULTIPROCESSING}{MAIN}  mp.get_context('spawn').Process(target=gather, args=(9,)).start()",
        OP_ERROR,
    ),
    "interpreter": (
        f"{CHILD_CODE}subprocess.run([sys.executable, '-c', code + 'gather(9)'], capture_output=True)",
        OP_ERROR,
    ),
    "checked interpreter": (
        f"{CHILD_CODE}subprocess.check_call([sys.executable, '-c', code + 'divide(0)'])",
        FAULT,
    ),
    "broken pool": (f"{FUTURES}ProcessPoolExecutor(1).submit(divide, 0).result()", FAULT),
    "parent blocked on a fault": (
        f"{MULTIPROCESSING}mp.Process(target=divide, args=(0,)).start()\nmp.Queue().get()",
        FAULT,
    ),
    "parent blocked on an error": (
        f"{MULTIPROCESSING}mp.Process(target=gather, args=(9,)).start()\nmp.Queue().get()",
        OP_ERROR,
    ),
    "unittest": (
        "import unittest\nclass T(unittest.TestCase):\n  def test_it(self):\n    gather(9)\nunittest.main(exit=False)",
        OP_ERROR,
    ),
}

PYTEST_FILES = {
    "passes": ("def test_it():\n  assert divide(2)", "passed"),
    "fault": ("import pytest\n@pytest.mark.parametrize('n', [2, 0])\ndef test_it(n):\n  divide(n)", FAULT),
    "op error": ("class TestOps:\n  def test_it(self):\n    gather(9)", OP_ERROR),
    "expected": ("import pytest\ndef test_it():\n  with pytest.raises(Exception):\n    gather(9)", "passed"),
    "skipped": (
        "import pytest\n@pytest.mark.skipif(True, reason='no GPU')\ndef test_it():\n  divide(0)",
        "no GPU",
    ),
    "skipped inside": (
        "import pytest\ndef test_it():\n  divide(2)\n  pytest.importorskip('absent')\n  divide(0)",
        "at line 17",
    ),
    "assert": ("def test_it():\n  assert not divide(2)", "line 14 raised AssertionError"),
    "calls pytest.main": (
        f"import pytest\ndef test_it():\n  gather(9)\n{MAIN}  pytest.main([__file__])",
        OP_ERROR,
    ),
}


@pytest.mark.parametrize("name", PASSING_SCRIPTS)
def test_script_that_executes_its_computation_passes(run_script, name):
    assert_outcome(run_script(ONNX_RUNTIME, PASSING_SCRIPTS[name], PRELUDE), "passed")


@pytest.mark.parametrize("name", SKIPPED_WORK_SCRIPTS)
def test_script_that_skips_its_computation_is_could_not_run(run_script, name):
    text, reason = SKIPPED_WORK_SCRIPTS[name]
    assert_outcome(run_script(ONNX_RUNTIME, text, PRELUDE), reason)


@pytest.mark.parametrize("name", NON_FRAMEWORK_ERROR_SCRIPTS)
def test_error_outside_the_framework_is_not_a_crash(run_script, name):
    text, reason = NON_FRAMEWORK_ERROR_SCRIPTS[name]
    assert_outcome(run_script(ONNX_RUNTIME, text, PRELUDE), reason)


@pytest.mark.parametrize("name", CRASHING_SCRIPTS)
def test_crash_in_any_thread_future_or_child_is_detected(run_script, name):
    text, kind = CRASHING_SCRIPTS[name]
    trial = run_script(ONNX_RUNTIME, text, PRELUDE, limits={"timeout": 120})
    assert_outcome(trial, kind)
    assert trial.execution.seconds < 120


@pytest.mark.parametrize("name", PYTEST_FILES)
def test_pytest_file_runs_its_tests(run_script, name):
    text, expected = PYTEST_FILES[name]
    assert_outcome(run_script(ONNX_RUNTIME, text, PRELUDE), expected)


def test_suppressed_error_is_a_crash_if_it_matches_the_report(run_script):
    text = "divide(2)\ntry:\n  gather(9)\nexcept Exception:\n  pass"
    assert_outcome(run_script(ONNX_RUNTIME, text, PRELUDE, OP_ERROR_REPORT), OP_ERROR)


@pytest.mark.parametrize(
    ("source", "expected"), [("name = sys.argv[1]", "exception"), ("b = inputs[2]", "line 2 raised")]
)
def test_error_outside_the_framework_is_a_crash_only_at_the_reported_statement(run_script, source, expected):
    report = f'Traceback (most recent call last):\n  File "a.py", line 7, in <module>\n    {source}\n'
    report += "IndexError: list index out of range\n"
    assert_outcome(run_script(ONNX_RUNTIME, "import sys\nname = sys.argv[1]", report=report), expected)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (None, "no framework computation"),
        ("session.run() dies.\nSegmentation fault (core dumped)", "no framework computation"),
        (">>> import onnxruntime\nIllegal instruction (core dumped)", "passed"),
        ("Segmentation fault (core dumped) when importing the package", "passed"),
        (
            "Fatal Python error: Segmentation fault\n\nCurrent thread 0x01 (most recent call first):\n"
            '  File "/venv/site-packages/onnxruntime/__init__.py", line 23 in <module>\n',
            "passed",
        ),
    ],
)
def test_import_counts_as_work_only_if_the_report_shows_a_crash_on_import(run_script, report, expected):
    assert_outcome(run_script(ONNX_RUNTIME, "import onnxruntime", report=report), expected)


def test_work_in_an_attached_module_counts(run_script):
    files = {"ops.py": PRELUDE.encode()}
    assert_outcome(run_script(ONNX_RUNTIME, "import onnx, ops\nops.divide(2)", files=files), "passed")


def test_probes_preserve_tracing_docstrings_and_globals(run_script):
    text = '''
        import sys
        async def documented():
            """Kept."""
            divide(2)
        def traced():
            divide(2)
            divide(4)
        lines = []
        def trace(frame, event, argument):
            if frame.f_code.co_name == "traced":
                lines.append((event, frame.f_lineno))
                return trace
        print(sys.gettrace(), sys.getprofile(), documented.__doc__, [n for n in globals() if "crashlab" in n])
        sys.settrace(trace)
        traced()
        print(lines)
    '''
    assert run_script(ONNX_RUNTIME, text, PRELUDE).execution.output.splitlines() == [
        "None None Kept. []",
        "[('call', 17), ('line', 18), ('line', 19), ('return', 19)]",
    ]


LOAD_EXAMPLE = "import onnxruntime as ort, onnxruntime.datasets as data\nimport multiprocessing as mp\n"
LOAD_EXAMPLE += "def load():\n  ort.InferenceSession(data.get_example('sigmoid.onnx'))\n"


@pytest.mark.parametrize(
    "release",
    [
        {**OLD_ONNX_RUNTIME, "runtime": "3.6"},
        pytest.param({**ONNX_RUNTIME, "runtime": "3.8"}, marks=pytest.mark.sweep),
        pytest.param({"framework": "onnxruntime", "runtime": "3.14"}, marks=pytest.mark.sweep),
    ],
    ids=lambda release: release["runtime"],
)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("load()", "passed"),
        ("try:\n  1 / 0\n  load()\nexcept Exception:\n  pass", "line 6 raised ZeroDivisionError"),
        ("import contextlib\nwith contextlib.suppress(Exception):\n  1 / 0\n  load()", "line 7 raised Zero"),
        (f"{MAIN}  mp.get_context('forkserver').Process(target=load).start()", "passed"),
        (f"{MAIN}  mp.Process(target=ort.InferenceSession, args=(b'not a model',)).start()", "exception"),
    ],
)
def test_evidence_is_collected_on_each_python_version(run_script, release, text, expected):
    assert_outcome(run_script(release, text, LOAD_EXAMPLE), expected)
