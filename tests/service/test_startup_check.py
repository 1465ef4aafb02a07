"""Tests the sandbox isolation check that a worker runs at startup."""

import pytest

from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.sandbox.backends.docker import DockerBackend
from crashlab_worker.sandbox.backends.interface import BackendUnavailableError
from tests.fixtures.processes import BackgroundCommand

pytestmark = pytest.mark.usefixtures("docker_engine")


def check_sandbox(monkeypatch, **overrides):
    """Run the check against a simulated engine that silently replaces host config options with `overrides`."""
    original_host_config = DockerBackend.build_host_config
    monkeypatch.setattr(
        DockerBackend,
        "build_host_config",
        lambda *arguments: {**original_host_config(*arguments), **overrides},
    )
    with Host(Settings.load(sandbox="docker")) as host:
        return host.verify_sandbox()


def test_sandbox_without_isolation_is_rejected(monkeypatch):
    with pytest.raises(
        BackendUnavailableError, match="no_new_privs is not set; the root file system is writable"
    ):
        check_sandbox(monkeypatch, ReadonlyRootfs=False, SecurityOpt=[])


def test_memory_limit_ignored_by_engine_is_enforced_by_monitor(monkeypatch):
    assert check_sandbox(monkeypatch, Memory=0, MemorySwap=0) == "process watch"


def test_missing_runtime_does_not_fall_back_to_weaker_runtime(tmp_path, redis_server):
    settings = {"home": tmp_path, "redis_url": redis_server.url, "docker_runtime": "absent-runtime"}
    with BackgroundCommand(tmp_path / "log", "worker", **settings) as worker:
        assert worker.process.wait() == 1
    assert "absent-runtime" in worker.read_log()
    assert not worker.find_log_records(message="Ready")
