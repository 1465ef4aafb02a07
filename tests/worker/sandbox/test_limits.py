import os
import subprocess
import threading

import pytest

from crashlab.domain.evidence import ExitStatus
from crashlab.primitives.errors import RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab_worker.sandbox.backends import cgroup
from tests.fixtures.sandboxes import ALLOCATE_MIB_SCRIPT


@pytest.mark.parametrize(
    ("code", "expected_status"),
    [
        ("import os; os.abort()", ExitStatus(signal="SIGABRT")),
        ("import ctypes; ctypes.string_at(0)", ExitStatus(signal="SIGSEGV")),
        ("print('SIGSEGV'); raise SystemExit(139)", ExitStatus(code=139)),
        ("import os; os.kill(os.getpid(), 9)", ExitStatus(signal="SIGKILL")),
    ],
)
def test_exit_status_distinguishes_signals_from_exit_codes(python_sandbox, code, expected_status):
    execution = python_sandbox.run_code(code)
    assert (execution.status, execution.oom_killed, execution.stop_reason) == (expected_status, False, None)


def test_memory_limit_kills_job_and_peak_is_measured(python_sandbox):
    killed_execution, passed_execution = (
        python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(400)),
        python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(150)),
    )
    assert (killed_execution.oom_killed, killed_execution.status) == (True, ExitStatus(signal="SIGKILL"))
    assert (passed_execution.oom_killed, passed_execution.status) == (False, ExitStatus(code=0))
    assert 150 * MiB < passed_execution.peak_memory < 180 * MiB
    assert max(size for _, size in passed_execution.memory_samples) > 150 * MiB


@pytest.fixture
def small_parent_cgroup(monkeypatch):
    parents = cgroup._find_writable_v1_parents()
    if "memory" not in parents:
        pytest.skip("The parent cgroup needs a writable cgroup v1 memory controller.")
    parent_cgroup = cgroup.V1Cgroup(parents, f"machine-{os.getpid()}", 200 * MiB, 100)
    monkeypatch.setattr(cgroup, "_find_writable_v1_parents", lambda: parent_cgroup._directories)
    yield
    parent_cgroup.remove()


@pytest.mark.parametrize("sandbox_host", ["bubblewrap"], indirect=True)
def test_host_oom_kill_is_not_attributed_to_memory_limit(small_parent_cgroup, open_sandbox):
    execution = open_sandbox(1024 * MiB).run_code(ALLOCATE_MIB_SCRIPT.format(400))
    assert (execution.status, execution.oom_killed) == (ExitStatus(signal="SIGKILL"), False)


def test_memory_limit_applies_to_all_processes_combined(python_sandbox):
    execution = python_sandbox.run_code(
        f"import os\nos.fork(); os.fork()\n{ALLOCATE_MIB_SCRIPT.format(120)}; time.sleep(3)"
    )
    assert execution.oom_killed


def test_pages_shared_by_forks_count_once(python_sandbox):
    execution = python_sandbox.run_code(
        "import os, time; allocation = b'x' * (120 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    )
    assert not execution.oom_killed
    assert execution.peak_memory < 200 * MiB


def test_forks_exiting_during_sampling_do_not_exceed_memory_limit(python_sandbox):
    execution = python_sandbox.run_code("""
        import os, time
        allocation = b'x' * (180 << 20)
        for _ in range(60):
            for number in range(4):
                if not os.fork():
                    time.sleep(0.02 + 0.002 * number)
                    os._exit(0)
            for _ in range(4):
                os.wait()
    """)
    assert not execution.oom_killed
    assert execution.peak_memory < 220 * MiB


def test_memory_limit_can_be_raised_and_lowered(python_sandbox):
    python_sandbox.sandbox.set_memory_limit(600 * MiB, {})
    if python_sandbox.sandbox.memory_limit_mechanism == "cgroup v2" and cgroup._can_limit_scope_memory(
        "IOWeight=50"
    ):
        # When a sibling unit needs another controller, systemd rewrites the limits that it has recorded.
        subprocess.run(
            [*cgroup._build_systemd_run_command(), "-pCPUWeight=50", "-pIOWeight=50", "sleep", "1"],
            check=True,
        )
    assert not python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(400)).oom_killed
    python_sandbox.sandbox.set_memory_limit(100 * MiB, {})
    assert python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(150)).oom_killed


def test_data_limit_fails_allocation_instead_of_killing(python_sandbox):
    execution = python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(400), data_limit=256 * MiB)
    assert "MemoryError" in execution.output
    assert not execution.oom_killed


def test_timeout_dumps_stack_and_kills_job_that_ignores_signals(python_sandbox):
    code = """
        import faulthandler, signal, time
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        faulthandler.register(signal.SIGUSR1)
        def sleep_forever():
            while True: time.sleep(1)
        sleep_forever()
    """
    execution = python_sandbox.run_code(code, timeout=2, stack_signal="SIGUSR1")
    assert execution.stop_reason == "timeout"
    assert "in sleep_forever" in execution.output


def test_process_limit_stops_job(open_sandbox):
    code = "import subprocess\nfor _ in range(300): subprocess.Popen(['sleep', '60'])"
    assert open_sandbox(processes=40).run_code(code).stop_reason == "processes"


def test_process_limit_is_reported_if_job_exits_immediately(open_sandbox):
    code = "import os, time\ntry:\n  for _ in range(40): os.fork() or time.sleep(60)\nfinally: os._exit(1)"
    assert open_sandbox(processes=20).run_code(code).stop_reason == "processes"


@pytest.mark.parametrize(
    "code",
    [
        "with open('big', 'wb') as file:\n  while True: file.write(bytes(1 << 16)); __import__('time').sleep(0.001)",
        "import itertools\nfor n in itertools.count(): open(str(n), 'w').close()",
    ],
    ids=["bytes", "files"],
)
def test_disk_limit_stops_job(open_sandbox, code):
    assert open_sandbox(disk=16 * MiB).run_code(code).stop_reason == "disk"


def test_output_limit_stops_job_and_truncates_output(open_sandbox):
    execution = open_sandbox(output=8 * MiB).run_code("print('first')\nwhile True: print('y' * 1000)")
    assert execution.stop_reason == "output"
    assert execution.output.startswith("first\n")
    assert len(execution.output) < 2 * MiB


def test_job_can_be_cancelled(python_sandbox):
    progress = Progress()
    threading.Timer(0.3, progress.cancellation.cancel).start()
    with pytest.raises(RunCancelledError):
        python_sandbox.run_code("import time; time.sleep(600)", timeout=600, progress=progress)


def test_oom_kill_does_not_affect_concurrent_sandbox(open_sandbox):
    over_limit_sandbox, within_limit_sandbox, executions = open_sandbox(), open_sandbox(), []
    thread = threading.Thread(
        target=lambda: executions.append(
            within_limit_sandbox.run_code("import time; time.sleep(1); print('ok')")
        )
    )
    thread.start()
    assert over_limit_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(1000)).oom_killed
    thread.join()
    assert (executions[0].output, executions[0].oom_killed) == ("ok\n", False)
