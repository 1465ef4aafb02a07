import pytest

from crashlab.domain.evidence import ExitStatus
from crashlab.primitives.progress import Progress
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.sandbox.responses import parse_compiler_outputs

RUNNER_SCRIPT = """
    import json, os, sys
    def emit_event(**fields):
        os.write(1, (os.environ["CRASHLAB_EVENT_PREFIX"] + json.dumps(fields) + "\\n").encode())
    emit_event(ready=True)
    for line in sys.stdin:
        job = json.loads(line)
        emit_event(phase="run", location=job["location"])
        print(os.getpid(), len(job.get("padding", "")), os.listdir(), flush=True)
        if job.get("abort"):
            os.abort()
        emit_event(exit_status={"code": 3})
"""


def run_warm_job(python_sandbox, fields, files=None):
    python_sandbox.sandbox.load_files(files or {}, Progress())
    return python_sandbox.sandbox.run_job(None, fields, 60, Progress())


def test_warm_runner_serves_jobs_until_it_exits(python_sandbox):
    python_sandbox.sandbox.start_warm_runner(python_sandbox.build_command(RUNNER_SCRIPT), Progress())
    first_execution = run_warm_job(python_sandbox, {"location": "a", "padding": "x" * 500_000}, {"one": b""})
    second_execution = run_warm_job(python_sandbox, {"location": "b", "abort": True}, {"two": b""})
    pid = first_execution.output.split()[0]
    assert (first_execution.output, first_execution.status, first_execution.runner_alive) == (
        f"{pid} 500000 ['one']\n",
        ExitStatus(code=3),
        True,
    )
    assert (second_execution.output, second_execution.status) == (
        f"{pid} 0 ['two']\n",
        ExitStatus(signal="SIGABRT"),
    )
    assert [execution.events[-1] for execution in (first_execution, second_execution)] == [
        {"location": "a"},
        {"location": "b"},
    ]
    assert python_sandbox.sandbox.warm_command is None


def test_cold_job_cannot_override_exit_status_with_event(python_sandbox):
    execution = python_sandbox.sandbox.run_job(
        python_sandbox.build_command(RUNNER_SCRIPT + "    os.abort()"), {"location": "a"}, 60, Progress()
    )
    assert execution.status == ExitStatus(signal="SIGABRT")


def test_compiler_outputs_are_returned_and_remain_for_job(python_sandbox):
    sandbox = python_sandbox.sandbox
    sandbox.load_files({"source": b"\xff"}, Progress())
    sandbox.compile_files(
        Command(("sh", "-c", "mkdir compiled; cp source 'compiled/A$1.class'")), 60, Progress()
    )
    assert sandbox.read_compiler_outputs(Progress()) == {"compiled/A$1.class": b"\xff"}
    execution = sandbox.run_job(
        python_sandbox.build_command(RUNNER_SCRIPT), {"location": "a"}, 60, Progress()
    )
    assert "compiled" in execution.output


@pytest.mark.parametrize(
    "response", [{"../a": "00"}, {"/a": "00"}, {"a": "zz"}, {"a": 1}, [], {"a": "00" * 2**23}], ids=range(6)
)
def test_invalid_compiler_outputs_are_discarded(response):
    assert parse_compiler_outputs(response) == {}


def test_missing_executable_exits_127_with_message(python_sandbox):
    execution = python_sandbox.sandbox.run_job(Command(("/no/such/program",)), {}, 60, Progress())
    assert execution.status == ExitStatus(code=127)
    assert "/no/such/program could not be started" in execution.output
