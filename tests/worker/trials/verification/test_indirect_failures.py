"""Execution provider fallbacks, interpreters launched through a shell, and faulthandler's exit timer."""

import pytest

from tests.fixtures.onnx_scripts import PRELUDE
from tests.fixtures.outcomes import assert_outcome
from tests.fixtures.python_frameworks import OLD_ONNX_RUNTIME, ONNX_RUNTIME

CPU, CUDA, OPENVINO = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "OpenVINO"))
FAULT, OP_ERROR = "arithmetic_fault", "native_op_error"
SEGFAULT_REPORT = "Segmentation fault (core dumped)\n"


def create_prelude(arguments):
    return PRELUDE.replace("model.SerializeToString()", f"model.SerializeToString(), {arguments}")


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        (f"providers={[CUDA]}", "divide(2)", f"fell back from {CUDA}"),
        (f"None, {[(OPENVINO, {})]}", "divide(2)", f"fell back from {OPENVINO}"),
        (f"providers={[CUDA, OPENVINO]}", "divide(2)", f"fell back from {CUDA}"),
        ("None", f"create_session('Div').set_providers({[CUDA]})\ndivide(2)", f"fell back from {CUDA}"),
        (f"providers={[CUDA]}", "divide(0)", FAULT),
        (f"providers={[CUDA]}", "gather(9)", OP_ERROR),
    ],
)
def test_provider_fallback_invalidates_only_a_pass(run_script, arguments, text, expected):
    assert_outcome(run_script(ONNX_RUNTIME, text, create_prelude(arguments)), expected)


@pytest.mark.parametrize(
    ("providers", "has_fallback"),
    [([CUDA, CPU], True), ([CPU, CUDA], False), ("ort.get_available_providers()", False), (None, False)],
)
def test_listed_fallback_passes_with_a_difference(run_script, providers, has_fallback):
    trial = run_script(ONNX_RUNTIME, "divide(2)", create_prelude(f"providers={providers}"))
    assert_outcome(trial, "passed")
    assert any("fell back from" in difference for difference in trial.differences) == has_fallback


@pytest.mark.parametrize(
    ("prose", "expected"), [("Only with OpenVINO.", f"fell back from {OPENVINO}"), ("On Linux.", "passed")]
)
def test_listed_fallback_is_invalid_if_the_report_names_the_provider(run_script, prose, expected):
    prelude = create_prelude(f"providers={[OPENVINO, CPU]}")
    report = f"{prose}\n{prelude}\n{SEGFAULT_REPORT}"
    assert_outcome(run_script(ONNX_RUNTIME, "divide(2)", prelude, report), expected)


PIPELINE = "subprocess.run('python worker.py 2>&1 | tee log.txt', shell=True{})"
LAUNCHERS = {
    "pipeline": PIPELINE.format(""),
    "captured": PIPELINE.format(", capture_output=True, env=dict(os.environ)"),
    "discarded": "os.system('python worker.py > /dev/null 2>&1 || true')",
    "background": "subprocess.run(['sh', '-c', 'timeout 100 python worker.py & wait'])",
    "killed": "os.system('python worker.py & sleep 1; kill -ABRT $!; wait')\ndivide(2)",
    "asyncio": "async def main():\n  await (await asyncio.create_subprocess_exec('python', 'worker.py')).wait()\n"
    "asyncio.run(main())",
}


@pytest.mark.parametrize(
    ("launcher", "statement", "expected"),
    [
        ("pipeline", "divide(0)", FAULT),
        ("pipeline", "gather(9)", OP_ERROR),
        ("pipeline", "import absent", "raised ModuleNotFoundError"),
        ("pipeline", "divide(2)", "passed"),
        ("captured", "gather(9)", OP_ERROR),
        ("discarded", "divide(0)", FAULT),
        ("discarded", "import absent", "a child process exited with 1"),
        ("background", "divide(0)", FAULT),
        ("killed", "import time; time.sleep(60)", "passed"),
        ("asyncio", "divide(0)", FAULT),
        ("asyncio", "gather(9)", OP_ERROR),
        ("asyncio", "divide(2)", "passed"),
    ],
)
def test_child_interpreter_status_is_detected_through_a_launcher(run_script, launcher, statement, expected):
    text = f"import asyncio, os, subprocess\n{LAUNCHERS[launcher]}"
    files = {"worker.py": f"{PRELUDE}{statement}\n".encode()}
    assert_outcome(run_script(ONNX_RUNTIME, text, PRELUDE, files=files), expected)


@pytest.mark.parametrize("release", [ONNX_RUNTIME, {**OLD_ONNX_RUNTIME, "runtime": "3.6"}])
def test_monitored_interpreter_preserves_status_stdin_and_sitecustomize(run_script, release):
    text = """
        import os
        os.environ["PYTHONPATH"] = "custom"
        os.system('''echo 7 | python -c "exit(int(input()))"; echo $?''')
        print(os.environ["PYTHONPATH"])
    """
    trial = run_script(release, text, files={"custom/sitecustomize.py": b"print('customized')"})
    assert trial.execution.output.split() == ["customized", "7", "custom"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("start(0.2, exit=True)\ntime.sleep(60)", "dump_traceback_later timer"),
        ("start(0.2, False, open('log', 'w'), True)\ntime.sleep(60)", "dump_traceback_later timer"),
        ("start(100, exit=True)\ndivide(2)", "passed"),
        ("start(100, exit=True)\ngather(9)", OP_ERROR),
        ("start(100, exit=True)\ndivide(0)", FAULT),
        ("start(0.1)\ntime.sleep(0.3)\nctypes.CDLL(None)._exit(1)", "exception"),
    ],
)
def test_faulthandler_timer_of_the_script_is_not_a_crash(run_script, text, expected):
    imports = "import ctypes, time\nfrom faulthandler import dump_traceback_later as start\ndivide(2)\n"
    assert_outcome(run_script(ONNX_RUNTIME, imports + text, PRELUDE), expected)
