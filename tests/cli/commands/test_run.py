import json

import pytest

from tests.fixtures.onnx_scripts import OP_ERROR_SCRIPT, PASSING_SCRIPT, PRELUDE

RELEASE_FLAGS = ("--framework", "onnxruntime", "--version", "1.19.2", "--trials", "1")


@pytest.fixture
def run_script(run_crashlab, tmp_path):
    def run_script_text(text, *flags):
        (tmp_path / "repro.py").write_text(text)
        return run_crashlab("run", tmp_path / "repro.py", *RELEASE_FLAGS, *flags)

    return run_script_text


@pytest.mark.parametrize(
    ("text", "verdict", "exit_code", "bisect_exit_code"),
    [
        (PASSING_SCRIPT, "not_reproduced", 0, 0),
        (OP_ERROR_SCRIPT, "crashed", 0, 1),
        ("1 / 0", "could_not_run", 1, 125),
        ("import nothing", "could_not_run", 1, 125),
    ],
    ids=["pass", "op error", "own error", "missing module"],
)
def test_exit_code_follows_verdict(run_script, text, verdict, exit_code, bisect_exit_code):
    process = run_script(text, "--json")
    assert (json.loads(process.stdout)["verdict"], process.returncode) == (verdict, exit_code)
    assert run_script(text, "--exit-code").returncode == bisect_exit_code


@pytest.mark.parametrize(
    ("text", "reported_version", "is_rejected", "bisect_exit_code"),
    [
        (OP_ERROR_SCRIPT, "1.16.2", True, 0),
        (OP_ERROR_SCRIPT, "1.19.2", False, 125),
        (OP_ERROR_SCRIPT, "1.19", False, 125),
        (OP_ERROR_SCRIPT, "1.16.2\nCUDA failure 700: an illegal memory access was encountered", False, 125),
        (f"{PRELUDE}ort.gather(9)", "1.16.2", False, 125),
    ],
    ids=["validation error", "reported release", "reported series", "other device", "missing API"],
)
def test_rejection_of_reported_crash_is_bisect_pass(
    run_script, tmp_path, text, reported_version, is_rejected, bisect_exit_code
):
    (tmp_path / "report.txt").write_text(
        f"onnxruntime=={reported_version}\nSegmentation fault (core dumped)\n"
    )
    process = run_script(text, "--report", tmp_path / "report.txt", "--json", "--exit-code")
    result = json.loads(process.stdout)
    assert (result["rejected"], process.returncode) == (is_rejected, bisect_exit_code)
    assert result["summary"].startswith("Rejected on ONNX Runtime 1.19.2") == is_rejected


def test_invalid_input_exits_2_and_names_the_field(run_script):
    process = run_script("pass", "--memory", "4", "--json")
    assert process.returncode == 2
    assert json.loads(process.stdout)["problems"][0]["field"] == "limits.memory"
    assert "give a unit" in process.stderr


def test_verdict_is_printed_without_control_characters(run_script):
    process = run_script("raise MemoryError('bell\\x07 title\\x1b]0;x\\x07')")
    assert process.stdout.startswith("CRASHED\nCrashed on ONNX Runtime 1.19.2: bell")
    assert not {"\x1b", "\x07"} & set(process.stdout)


def test_out_saves_logs_and_rejects_nonempty_directory(run_script, tmp_path):
    assert run_script(f"print('hello')\n{PASSING_SCRIPT}", "--out", tmp_path / "out").returncode == 0
    assert (tmp_path / "out/trial-1.log").read_text() == "hello\n"
    assert "contains other files" in run_script("pass", "--out", tmp_path).stderr


def test_stdin_case_takes_shapes_from_flags(run_crashlab):
    shapes = ("--shape", "2x3", "--shape", "4,4")
    result = json.loads(
        run_crashlab("run", "-", *shapes, "--json", stdin="framework: dl4j\nop: matmul").stdout
    )
    assert (result["signature"]["kind"], result["signature"]["op"]) == ("native_op_error", "matmul")


def test_help_lists_every_command(run_crashlab):
    help_text = run_crashlab("--help").stdout
    commands = ("run", "triage", "parse", "submit", "serve", "worker", "token", "import", "doctor")
    assert [name for name in commands if f" {name} " not in help_text] == []


@pytest.mark.parametrize(
    "arguments",
    [("run", "--no-such-flag"), ("run", "no-such-file.yaml"), ("submit", "-")],
    ids=["usage", "invalid input", "no service"],
)
def test_exit_code_flag_reports_errors_as_bisect_skip(run_crashlab, arguments):
    process = run_crashlab(*arguments, "--exit-code", stdin="framework: dl4j\nop: relu\ninputs: [2x3]")
    assert process.returncode == 125
    assert process.stderr
