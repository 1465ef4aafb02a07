import json
import os
import signal
import subprocess

import pytest

from tests.fixtures.cases import CRASHLAB_EXECUTABLE, DIVIDE_BY_ZERO_CASE
from tests.fixtures.runs import build_script_case
from tests.fixtures.slow_triage import RATE_MESSAGE, SLOW_TRIAGE_CASE, SLOW_TRIAGE_STEPS


def test_findings_are_printed_and_saved(run_crashlab, tmp_path):
    process = run_crashlab(
        "triage", DIVIDE_BY_ZERO_CASE, "--only", "rate", "--only", "Memory, leak", "--out", tmp_path
    )
    assert process.returncode == 0
    assert "It crashed in 5 of 5 trials" in process.stdout
    assert "Measuring" in process.stderr
    assert "memory: the crash is not an out-of-memory error" in process.stdout
    findings = json.loads((tmp_path / "result.json").read_text())["findings"]
    assert findings["rate"] == {"crashed": 5, "trials": 5}
    assert set(findings["skipped"]) == {"memory", "leak"}
    assert "switches" not in findings


@pytest.mark.parametrize(("flag", "value"), [("--only", "rat"), ("--budget", "soon"), ("--budget", "0")])
def test_invalid_triage_option_names_the_field(run_crashlab, flag, value):
    process = run_crashlab("triage", DIVIDE_BY_ZERO_CASE, flag, value, "--json")
    assert process.returncode == 2
    assert json.loads(process.stdout)["problems"][0]["field"].startswith(flag[2:])


def interrupt_triage(directory, case, after_message):
    """Send SIGINT to the process group, as a terminal does. Returns the exit code and stdout."""
    (directory / "case.json").write_text(json.dumps(case))
    argv = [
        CRASHLAB_EXECUTABLE,
        "triage",
        directory,
        "--only",
        SLOW_TRIAGE_STEPS,
        "--budget",
        "1h",
        "--out",
        directory / "out",
    ]
    with subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(after_message in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        stdout, _ = process.communicate()
    return process.returncode, stdout


def test_sigint_prints_and_saves_partial_result(tmp_path):
    exit_code, stdout = interrupt_triage(tmp_path, SLOW_TRIAGE_CASE, RATE_MESSAGE)
    assert (exit_code, stdout.splitlines()[0]) == (130, "CRASHED, STOPPED")
    assert "It crashed in 5 of 5 trials" in stdout
    assert json.loads((tmp_path / "out" / "result.json").read_text())["stopped"] is True


def test_sigint_before_verdict_prints_nothing(tmp_path):
    assert interrupt_triage(tmp_path, build_script_case("import time\ntime.sleep(600)"), "Trial") == (130, "")
