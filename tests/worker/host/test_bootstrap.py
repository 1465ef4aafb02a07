import json
from pathlib import Path

import pytest

from crashlab_worker.host.bootstrap import find_namespace_fix
from tests.fixtures.cases import CRASHLAB_EXECUTABLE
from tests.fixtures.sandboxes import require_backend


@pytest.mark.parametrize("backend", ["docker", "bubblewrap"])
def test_unprivileged_user_passes_isolation_check(unprivileged_user, backend):
    require_backend(backend)
    process = unprivileged_user.run_command(CRASHLAB_EXECUTABLE, "doctor", "--json")
    check = next(check for check in json.loads(process.stdout)["checks"] if check["name"] == backend)
    assert check["ok"], check


def test_case_is_not_run_without_backend_and_fix_is_reported(run_crashlab, tmp_path):
    (tmp_path / "repro.py").write_text(f"import torch\nopen({str(tmp_path / 'ran')!r}, 'w')")
    no_backend_env = {
        "CRASHLAB_SANDBOX": "auto",
        "DOCKER_HOST": f"unix://{tmp_path}/none.sock",
        "CRASHLAB_BUBBLEWRAP": "/bin/false",
    }
    process = run_crashlab("run", tmp_path / "repro.py", "--json", env=no_backend_env)
    result = json.loads(process.stdout)
    assert (process.returncode, result["verdict"]) == (1, "could_not_run")
    assert "Install and start Docker Engine" in result["summary"]
    assert not (tmp_path / "ran").exists()
    assert run_crashlab("doctor", env=no_backend_env).returncode == 1


def test_doctor_reports_missing_image(docker_engine, run_crashlab):
    # An invalid reference, so that the engine contacts no registry.
    process = run_crashlab("doctor", "--json", env={"CRASHLAB_IMAGE": "NoSuch/Image::"})
    docker_check = next(check for check in json.loads(process.stdout)["checks"] if check["name"] == "docker")
    assert not docker_check["ok"]
    assert "docker pull NoSuch/Image::" in docker_check["fix"]


@pytest.mark.parametrize(
    ("setting", "value", "uid", "expected_fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", 1000, 'crashlab-bwrap "/cache/bwrap"'),
        ("kernel/unprivileged_userns_clone", "0", 1000, "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", 0, "sysctl -w user.max_user_namespaces=15000"),
    ],
)
def test_find_namespace_fix_identifies_blocking_sysctl(
    tmp_path, monkeypatch, setting, value, uid, expected_fix
):
    monkeypatch.setattr("os.getuid", lambda: uid)
    assert find_namespace_fix(Path("/cache/bwrap"), tmp_path) is None
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    assert expected_fix in find_namespace_fix(Path("/cache/bwrap"), tmp_path)
