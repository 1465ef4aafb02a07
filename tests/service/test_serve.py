"""Tests `crashlab serve`, `submit` and `token` on a single machine."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.processes import BackgroundCommand, ServeCommand
from tests.fixtures.runs import OP_CASE
from tests.fixtures.servers import is_alive, list_descendants, wait_until
from tests.fixtures.service import create_http_client

CRASHING_CASE = REPRO_CASES / "onnxruntime-divide-by-zero"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ServeCommand(tmp_path_factory.mktemp("served")) as running_service:
        yield running_service


@pytest.fixture
def run_cli(service, run_crashlab):
    return lambda *arguments, **env: run_crashlab(*arguments, env={"CRASHLAB_HOME": str(service.home), **env})


def test_submit_discovers_service_url_and_token(service, run_cli, tmp_path):
    assert service.url.startswith("http://127.0.0.1:")
    process = run_cli("submit", CRASHING_CASE, "--json", "--exit-code", "--out", tmp_path)
    result = json.loads(process.stdout)
    assert (process.returncode, result["verdict"], result["signature"]["status"]) == (
        1,
        "reproduced",
        "SIGFPE",
    )
    assert {"result.json", "trial-1.log"} <= {path.name for path in tmp_path.iterdir()}
    assert service.admin.get(f"/v1/runs/{result['id']}").json()["owner"] == "administrator"
    for file_name in ("admin-token", "crashlab.db"):
        assert (service.home / file_name).stat().st_mode & 0o077 == 0


def test_submit_follows_run_across_api_restart(service, tmp_path):
    (tmp_path / "slow.py").write_text(f"import onnxruntime, time\ntime.sleep(4)\n{PASSING_SCRIPT}")
    arguments = ["submit", tmp_path / "slow.py", "--version", "1.19.2", "--trials", 1]
    with BackgroundCommand(tmp_path / "log", *arguments, home=service.home) as submit:
        wait_until(lambda: "Run " in submit.read_log())
        os.kill(service.get_child_pid("API"), signal.SIGKILL)
        assert submit.process.wait() == 0, submit.read_log()


def test_submit_keeps_every_repeated_flag(run_cli, tmp_path):
    process = run_cli(
        "submit", CRASHING_CASE, "--only", "leak", "--only", "rate", "--budget", 1, "--no-wait", "--json"
    )
    assert json.loads(process.stdout)["triage"]["only"] == ["leak", "rate"]
    (tmp_path / "report.txt").write_text("Another log")
    rejected_process = run_cli(
        "submit", CRASHING_CASE, "--attach", tmp_path / "report.txt", "--attach", CRASHING_CASE / "report.txt"
    )
    assert (rejected_process.returncode, "another attachment is also named" in rejected_process.stderr) == (
        2,
        True,
    )


def test_tokens_are_created_listed_and_revoked(service, run_cli):
    token = run_cli("token", "create", "ada", "--role", "Maintainer").stdout.strip()
    assert create_http_client(service.url, token).get("/v1/queue").status_code == 200
    assert run_cli("token", "create", "ada").returncode == 2
    listing = run_cli("token", "list", "--json").stdout
    assert [(item["name"], item["role"]) for item in json.loads(listing)["items"]] == [("ada", "maintainer")]
    assert token not in listing
    assert run_cli("token", "revoke", "ada").returncode == 0
    rejected_process = run_cli("submit", CRASHING_CASE, "--json", CRASHLAB_TOKEN=token)
    assert (rejected_process.returncode, "revoked" in json.loads(rejected_process.stdout)["error"]) == (
        1,
        True,
    )


def test_admin_token_is_not_sent_to_another_service(run_cli, api):
    rejected_process = run_cli("submit", CRASHING_CASE, "--url", api.url)
    assert (rejected_process.returncode, "CRASHLAB_TOKEN" in rejected_process.stderr) == (2, True)


def test_serve_reports_home_or_port_in_use(service, run_cli, tmp_path):
    assert f"already served at {service.url}" in run_cli("serve", "--port", 0).stderr
    assert (
        "another --port"
        in run_cli("serve", "--port", service.url.rpartition(":")[2], CRASHLAB_HOME=str(tmp_path)).stderr
    )


def test_serve_exits_when_worker_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with ServeCommand(tmp_path, sandbox="docker") as service:
        assert service.process.wait() == 1
    assert "The worker failed to start" in service.read_log()


def test_children_exit_with_serve_and_restart_preserves_state(tmp_path):
    scratch = tempfile.TemporaryDirectory()
    with (
        scratch,
        mock.patch.dict(os.environ, TMPDIR=scratch.name),
        ServeCommand(tmp_path, "--no-worker") as service,
    ):
        token = service.admin.headers["Authorization"]
        run = service.admin.post("/v1/runs", json=OP_CASE).headers["Location"]
        children = list_descendants(service.process.pid)
        assert len(children) == 2
        service.kill()
        wait_until(lambda: not any(map(is_alive, children)))
        assert list(Path(scratch.name).iterdir())
        service.start()
        assert service.admin.headers["Authorization"] == token
        assert service.admin.get(run).json()["state"] == "queued"
        service.process.terminate()
        assert service.process.wait() == 0
        assert list(Path(scratch.name).iterdir()) == []


NON_LINUX_LAUNCHER = """
import os, platform, select, sys, sysconfig, urllib.request
sysconfig.get_config_vars()
sys.platform, platform.system = "darwin", lambda: "Darwin"
del os.pipe2, os.sched_getaffinity, select.epoll
# Windows lacks these too.
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
from crashlab_cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("arguments", "status", "expected_text"),
    [
        (["--help"], 0, "submit"),
        (["parse", CRASHING_CASE / "report.txt", "--json"], 0, "arithmetic_fault"),
        (["submit", CRASHING_CASE], 0, "SIGFPE"),
        (["doctor"], 1, "crashlab submit"),
        (["run", CRASHING_CASE, "--json"], 1, '"verdict": "could_not_run"'),
        (["serve"], 1, "crashlab submit"),
        (["worker"], 1, "crashlab submit"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_client_commands_work_on_platform_without_sandbox(service, arguments, status, expected_text):
    token = service.admin.headers["Authorization"].removeprefix("Bearer ")
    env = {**os.environ, "CRASHLAB_HOME": str(service.home), "COLUMNS": "500"}
    env |= {"CRASHLAB_URL": service.url, "CRASHLAB_TOKEN": token}
    process = subprocess.run(
        [sys.executable, "-c", NON_LINUX_LAUNCHER, *arguments], env=env, capture_output=True, text=True
    )
    output = process.stdout + process.stderr
    assert (process.returncode, expected_text in output, "Traceback" in output) == (status, True, False), (
        output
    )
