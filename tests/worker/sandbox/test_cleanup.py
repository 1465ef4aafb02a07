import os
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import docker
import pytest

from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.backends.cgroup import CGROUP_PREFIX, get_cgroup_directories
from crashlab_worker.sandbox.backends.docker import WORKER_LABEL
from tests.fixtures.servers import find_processes, wait_until

WORKER_SCRIPT = """
import os, signal
# Tests that a shell starts in the background inherit an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
from crashlab.primitives.progress import Progress
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.protocol import Command, SandboxSpec
from crashlab.settings.schema import Settings
with Host(Settings.load()) as host:
    host.run_in_new_sandbox(SandboxSpec(), Command(("sh", "-c", os.environ["JOB"])), 600, Progress())
"""


def list_sandbox_resources(backend, pid):
    if backend == "docker":
        return docker.from_env().api.containers(all=True, filters={"label": f"{WORKER_LABEL}={pid}"})
    return [
        group
        for parent in get_cgroup_directories().values()
        for group in parent.glob(f"{CGROUP_PREFIX}{pid}-*")
    ]


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_worker_exit_removes_sandbox_processes_and_resources(backend_host, backend_name, stop_signal):
    marker = str(uuid.uuid4())
    env = {**os.environ, "CRASHLAB_SANDBOX": backend_name, "JOB": f"trap '' TERM INT; sleep 600; : {marker}"}
    with subprocess.Popen(
        [sys.executable, "-c", WORKER_SCRIPT], env=env, stderr=subprocess.DEVNULL
    ) as worker:
        wait_until(lambda: find_processes(marker))
        worker.send_signal(stop_signal)
    if stop_signal == signal.SIGKILL:
        wait_until(lambda: not find_processes(marker))
        wait_until(
            lambda: backend_host.remove_orphans() or not list_sandbox_resources(backend_name, worker.pid)
        )
    assert (find_processes(marker), list_sandbox_resources(backend_name, worker.pid)) == ([], [])


def test_unstarted_container_of_dead_worker_is_removed(docker_engine):
    exit_before_start = "import docker, os; docker.APIClient.start = lambda *_: os._exit(0)"
    env = {**os.environ, "CRASHLAB_SANDBOX": "docker", "JOB": "true"}
    with Host(Settings.load(sandbox="docker")) as host:
        with subprocess.Popen([sys.executable, "-c", exit_before_start + WORKER_SCRIPT], env=env) as worker:
            # The worker counts as alive until it is reaped.
            wait_until(lambda: list_sandbox_resources("docker", worker.pid))
        host.remove_orphans()
    assert list_sandbox_resources("docker", worker.pid) == []


def test_mount_under_tmp_is_preserved_between_jobs(open_sandbox):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        toolchain = Path(parent, "toolchain")
        toolchain.mkdir(mode=0o755)
        (toolchain / "library").touch()
        python_sandbox = open_sandbox(mounts=(toolchain,))
        python_sandbox.run_code(f"open('/tmp/leftover', 'w'); open('{parent}/leftover', 'w')")
        listing = python_sandbox.run_code(
            f"import glob; print(glob.glob('/tmp/leftover') + glob.glob('{parent}/**', recursive=True))"
        )
    assert listing.output.strip() == str([f"{parent}/", str(toolchain), str(toolchain / "library")])
