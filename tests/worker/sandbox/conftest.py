import textwrap
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab.settings.schema import Settings
from crashlab_worker.host.bootstrap import install_supervisor
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.backends import bubblewrap
from crashlab_worker.sandbox.backends.cgroup import Cgroup
from crashlab_worker.sandbox.protocol import Command, SandboxSpec
from tests.fixtures.sandboxes import require_backend

MEMORY_LIMIT_BYTES = 256 * MiB


class PythonSandbox:
    """A sandbox that runs Python source code."""

    def __init__(self, sandbox, python):
        self.sandbox, self.python = sandbox, python

    def build_command(self, code, **fields):
        return replace(Command((self.python, "-c", textwrap.dedent(code))), **fields)

    def run_code(self, code, timeout=60, files=None, progress=None, **fields):
        self.sandbox.load_files(files or {}, Progress())
        return self.sandbox.run_job(self.build_command(code, **fields), {}, timeout, progress or Progress())


@pytest.fixture(params=["docker", "bubblewrap", "bubblewrap-without-cgroup"])
def sandbox_host(request, monkeypatch):
    backend = request.param.split("-")[0]
    require_backend(backend)
    if request.param.endswith("without-cgroup"):
        # Simulates a user who has no permission to create cgroups.
        monkeypatch.setattr(bubblewrap, "create_cgroup", lambda *_: Cgroup())
    with Host(Settings.load(sandbox=backend)) as host:
        yield host


@pytest.fixture
def open_sandbox(sandbox_host):
    with ExitStack() as stack:
        python = install_supervisor(stack.enter_context(sandbox_host.open_installer(Progress()))).argv[0]

        def open_python_sandbox(memory=MEMORY_LIMIT_BYTES, **spec):
            sandbox = sandbox_host.open_sandbox(SandboxSpec(**spec), memory, Progress())
            return PythonSandbox(stack.enter_context(closing(sandbox)), python)

        yield open_python_sandbox


@pytest.fixture
def python_sandbox(open_sandbox):
    return open_sandbox()
