import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from crashlab.primitives.progress import Progress
from crashlab_worker.sandbox import sandbox
from crashlab_worker.sandbox.sandbox import CoreAssignment
from crashlab_worker.sandbox.supervisor.cpu_wait import compute_lost_seconds

FIRST_CORE, LAST_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
COMPUTE_SCRIPT = "import time\nwhile time.process_time() < {}: pass"


def assign_core(python_sandbox, core, next_core=None):
    next_cores = frozenset({core if next_core is None else next_core})
    python_sandbox.sandbox.assign_cores(
        CoreAssignment(frozenset({core}), 1, lambda _: next_cores), Progress()
    )


@pytest.fixture
def busy_sandbox(python_sandbox):
    """A sandbox on one core, which it shares with three other processes."""
    assign_core(python_sandbox, FIRST_CORE)
    with ExitStack() as stack:
        for _ in range(3):
            argv = [sys.executable, "-S", "-c", COMPUTE_SCRIPT.format(30)]
            process = stack.enter_context(subprocess.Popen(argv, start_new_session=True))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, {FIRST_CORE})
        yield python_sandbox


@pytest.mark.parametrize(
    ("used", "queued", "busy", "core_count", "max_core_count", "expected_seconds"),
    [
        pytest.param(0, 0, 2, 2, 2, 0, id="deadlock on a busy host"),
        pytest.param(0.01, 0.02, 2, 2, 2, 0.02, id="polling on a busy host"),
        pytest.param(0.25, 0.75, 2, 2, 2, 0.75, id="one thread on a busy host"),
        pytest.param(1, 7, 2, 2, 2, 0.5, id="eight threads with half of the CPU time"),
        pytest.param(2, 6, 2, 2, 2, 0, id="eight threads on an idle host"),
        pytest.param(1, 3, 1, 2, 2, 0, id="threads that pin themselves to one core"),
        pytest.param(2, 0, 2, 2, 8, 0.75, id="a saturated share of the cores"),
        pytest.param(1, 0, 1, 2, 8, 0, id="one thread on a share of the cores"),
    ],
)
def test_only_other_load_counts_as_lost_time(
    used, queued, busy, core_count, max_core_count, expected_seconds
):
    lost_seconds = compute_lost_seconds(1, used, queued, busy, core_count, max_core_count)
    assert lost_seconds == pytest.approx(expected_seconds)


def test_timeout_excludes_cpu_wait(busy_sandbox):
    execution = busy_sandbox.run_code(COMPUTE_SCRIPT.format(0.35), timeout=0.7)
    assert (execution.stop_reason, execution.status.succeeded) == (None, True)
    assert execution.cpu_wait_seconds > 0


def test_sleeping_job_times_out_on_busy_host(busy_sandbox):
    assert busy_sandbox.run_code("import time; time.sleep(4)", timeout=0.3).stop_reason == "timeout"


def test_excessive_cpu_wait_is_overload_and_not_timeout(busy_sandbox, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_CPU_WAIT_FACTOR", 0)
    monkeypatch.setattr(sandbox, "MAX_CPU_WAIT_EXTRA_SECONDS", 0.05)
    assert busy_sandbox.run_code("while True: pass", timeout=0.5).stop_reason == "overload"


def test_waiting_for_own_processes_counts_towards_timeout(python_sandbox):
    assign_core(python_sandbox, LAST_CORE)
    code = f"import os\nos.fork()\nos.fork()\n{COMPUTE_SCRIPT.format(0.35)}"
    assert python_sandbox.run_code(code, timeout=0.5).stop_reason == "timeout"


def test_running_threads_move_to_reassigned_cores(python_sandbox):
    assign_core(python_sandbox, FIRST_CORE, next_core=LAST_CORE)
    code = f"""
        import os, threading, time
        def wait_for_move():
            while os.sched_getaffinity(0) != {{{LAST_CORE}}}: time.sleep(0.01)
        thread = threading.Thread(target=wait_for_move)
        thread.start()
        wait_for_move()
        thread.join()
    """
    assert python_sandbox.run_code(code, timeout=10).status.succeeded
