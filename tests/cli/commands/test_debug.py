import fcntl
import os
import re
import select
import shlex
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

import pytest

from tests.fixtures.cases import CRASHLAB_EXECUTABLE, DIVIDE_BY_ZERO_CASE, REPRO_CASES
from tests.fixtures.onnx_scripts import PASSING_SCRIPT, PRELUDE
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH

TIMEOUT_SECONDS = 180
PROMPT = r"\(gdb\) "
PRINT_SIGNAL = "print $_siginfo.si_signo\n"
CHILD_CRASH_SCRIPT = """
import ctypes, multiprocessing, subprocess
import onnxruntime

def read_null():
    ctypes.string_at(0)

if __name__ == "__main__":
    subprocess.run(["true"])
    process = multiprocessing.get_context("spawn").Process(target=read_null)
    process.start()
    process.join()
"""
PAUSABLE_SCRIPT = f"""{PRELUDE}
import os, time
if os.path.exists("pause"):
    print("paused")
    time.sleep(600)
divide(0)
"""
SILENT_OVERRUN_SCRIPT = """
import torch
log_probs = torch.rand(50, 1, 20).log_softmax(2)
torch.nn.functional.ctc_loss(log_probs, torch.tensor([[1, 40]]), [50], [2])
"""


class TerminalSession:
    """The user's end of a pseudo-terminal on which `process` runs."""

    def __init__(self, process, master_descriptor):
        self.process, self.master_descriptor = process, master_descriptor
        self._unread_output = ""

    def send_keys(self, keys):
        os.write(self.master_descriptor, keys.encode())

    def read_until(self, pattern):
        """Return the output up to the end of the next match of `pattern`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (match := re.search(pattern, self._unread_output)):
            assert time.monotonic() < deadline, self._unread_output
            if select.select([self.master_descriptor], [], [], 0.2)[0]:
                self._unread_output += os.read(self.master_descriptor, 1 << 16).decode(errors="replace")
            else:
                assert self.process.poll() is None, self._unread_output
        output, self._unread_output = self._unread_output[: match.end()], self._unread_output[match.end() :]
        return output

    def run_command(self, keys):
        self.send_keys(f"{keys}\r")
        return self.read_until(rf"\n(?:.*\r)?{PROMPT}")


@contextmanager
def debug_on_terminal(*arguments, env=None):
    master_descriptor, slave_descriptor = os.openpty()
    termios.tcsetwinsize(master_descriptor, (24, 100))
    original_mode = termios.tcgetattr(slave_descriptor)
    process = subprocess.Popen(
        [CRASHLAB_EXECUTABLE, "debug", *map(str, arguments)],
        stdin=slave_descriptor,
        stdout=slave_descriptor,
        stderr=slave_descriptor,
        env={**os.environ, **(env or {})},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    try:
        yield TerminalSession(process, master_descriptor)
        assert termios.tcgetattr(slave_descriptor) == original_mode
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        process.wait(TIMEOUT_SECONDS)
        os.close(master_descriptor)
        os.close(slave_descriptor)


@pytest.fixture
def debug_script(run_crashlab, tmp_path):
    def run_debug_command(script, *arguments, release=ONNX_RUNTIME, stdin=""):
        (tmp_path / "repro.py").write_text(script)
        release_options = ("--framework", release["framework"], "--version", release["version"])
        return run_crashlab(
            "debug", tmp_path / "repro.py", *release_options, "--trials", 1, *arguments, stdin=stdin
        )

    return run_debug_command


def test_a_terminal_session_has_line_editing_and_interrupts_but_not_the_users_terminal(
    backend_name, tmp_path
):
    (tmp_path / "repro.py").write_text(PAUSABLE_SCRIPT)
    arguments = (tmp_path / "repro.py", "--version", ONNX_RUNTIME["version"])
    with debug_on_terminal(*arguments, env={"CRASHLAB_SANDBOX": backend_name}) as session:
        assert re.search(r"Stopped at the fault.*\n.*idiv", session.read_until(PROMPT))
        # Left arrow, then up arrow for the previous command.
        assert "= 123" in session.run_command("print 13\x1b[D2")
        assert "= 1234" in session.run_command("\x1b[A4")

        session.run_command("shell touch pause")
        session.send_keys("run-to-fault\r")
        session.read_until("paused")
        session.send_keys("\x03")
        assert "Interrupted, in thread" in session.read_until(PROMPT)

        termios.tcsetwinsize(session.master_descriptor, (30, 131))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while "30 131" not in session.run_command("shell stty size"):
            assert time.monotonic() < deadline

        terminal_device = os.stat(os.ptsname(session.master_descriptor)).st_dev  # noqa: PTH116
        output = session.run_command("shell echo uid=$(id -u) device=$(stat -L -c %d /proc/self/fd/0)")
        assert "uid=65534" in output
        assert re.search(r"device=(\d+)", output)[1] != str(terminal_device)
        assert "\x1b]" not in session.run_command(r"shell printf '\033]0;title\007\n'")

        session.send_keys("quit\r")
        assert session.process.wait(TIMEOUT_SECONDS) == 0


@pytest.mark.parametrize(
    ("end_session", "exit_code"),
    [(lambda session: session.send_keys("\x1c"), 130), (lambda session: session.process.terminate(), 143)],
    ids=["quit key", "SIGTERM"],
)
def test_a_session_ends_even_if_gdb_does_not_respond(end_session, exit_code):
    with debug_on_terminal(DIVIDE_BY_ZERO_CASE) as session:
        session.read_until(PROMPT)
        session.send_keys("shell trap '' INT QUIT; echo sleep$((1 + 1)); sleep 600\r")
        session.read_until("sleep2")
        end_session(session)
        assert session.process.wait(TIMEOUT_SECONDS) == exit_code


def test_piped_commands_run_at_the_fault_of_a_child_process(debug_script):
    process = debug_script(CHILD_CRASH_SCRIPT, stdin=f"{PRINT_SIGNAL}run-to-fault\n")
    assert process.returncode == 0, process.stdout + process.stderr
    assert "$1 = 11" in process.stdout
    assert len(re.findall(r"Stopped at the fault.*\n.*\n#0 .*\n#1 .* string_at", process.stdout)) == 2
    assert '"phase"' not in process.stdout


def test_the_core_file_of_a_jvm_opens_at_the_fault(run_crashlab, tmp_path):
    process = run_crashlab("debug", REPRO_CASES / "002-mmap-workspace", "--core", tmp_path / "core", stdin="")
    assert process.returncode == 0, process.stdout + process.stderr
    argv = [*shlex.split(process.stdout.splitlines()[-1]), "-batch", "-ex", "backtrace 2"]
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    assert "terminated with signal SIGSEGV" in output
    assert re.search(r"^#0 .* in sgemm_\w+", output, re.MULTILINE)
    assert [path.name for path in tmp_path.iterdir()] == ["core"]


def test_a_core_file_over_the_limit_leaves_the_existing_file(run_crashlab, tmp_path):
    (tmp_path / "core").write_text("earlier")
    process = run_crashlab(
        "debug", DIVIDE_BY_ZERO_CASE, "--core", tmp_path / "core", "--max-core-size", "1MiB"
    )
    assert process.returncode == 1
    assert "exceeds --max-core-size of 1 MiB" in process.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.sweep
def test_a_silent_overrun_stops_at_the_invalid_access(debug_script):
    process = debug_script(SILENT_OVERRUN_SCRIPT, release=PYTORCH, stdin=PRINT_SIGNAL)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "and the memory checker" in process.stderr
    assert re.search(r"^#0 .*ctc_loss_cpu_template", process.stdout, re.MULTILINE)
    assert "$1 = 11" in process.stdout


@pytest.mark.sweep
def test_a_heap_corruption_in_a_jvm_stops_at_the_overrun(run_crashlab):
    process = run_crashlab("debug", REPRO_CASES / "001-conv1d-cpu-mirror", stdin="")
    assert process.returncode == 0, process.stdout + process.stderr
    assert re.search(r"^#0 .*col2im_<double>", process.stdout, re.MULTILINE)


@pytest.mark.sweep
def test_an_incomplete_report_is_completed_first(run_crashlab, tmp_path):
    (tmp_path / "issue.txt").write_text(
        "With torch 2.5.1 on Linux this kills Python:\n\n```python\nimport torch\n"
        "log_probs = torch.rand(50, batch_size, 20).log_softmax(2)\n"
        "targets = torch.full((batch_size, 2), 2**40)\n"
        "torch.nn.functional.ctc_loss(log_probs, targets, [50] * batch_size, [2] * batch_size)\n```\n\n"
        "```\nSegmentation fault (core dumped)\n```\n"
    )
    process = run_crashlab("debug", tmp_path / "issue.txt", stdin="")
    assert process.returncode == 0, process.stdout + process.stderr
    assert re.search(r"^#0 .*ctc_loss_cpu_template", process.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("script", "exit_code", "message"),
    [
        (
            PASSING_SCRIPT,
            3,
            "did not crash",
        ),
        ("import onnxruntime\nonnxruntime.InferenceSession(undefined_name)", 1, "could not be run"),
    ],
)
def test_a_case_without_a_fault_starts_no_session(debug_script, script, exit_code, message):
    process = debug_script(script)
    assert process.returncode == exit_code, process.stdout + process.stderr
    assert message in process.stderr
    assert "(gdb)" not in process.stdout


@pytest.mark.parametrize(
    "options", [("--core", "."), ("--core", "missing/core"), ("--max-core-size", "large")]
)
def test_invalid_core_options_are_rejected_before_any_trial(run_crashlab, options):
    process = run_crashlab("debug", DIVIDE_BY_ZERO_CASE, *options)
    assert process.returncode == 2
    assert process.stderr.startswith(f"invalid input: {options[0]}")
