"""Tests crashlab installed outside the checkout, and run by an unprivileged user."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.fixtures.cases import PROJECT_ROOT, REPRO_CASES
from tests.fixtures.processes import ServeCommand
from tests.fixtures.servers import list_descendants

PACKAGE_DIRECTORIES = ("core", "worker", "api", "cli")
CASE = REPRO_CASES / "003-dilated-causal-conv"


def run_command(*argv):
    env = {**os.environ, "UV_NATIVE_TLS": "1"}
    process = subprocess.run(list(map(str, argv)), env=env, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """A Git repository with the working tree's current files, except ignored ones."""
    directory = tmp_path_factory.mktemp("snapshot") / "crashlab.git"
    run_command("git", "init", "--bare", directory)
    git = [
        "git",
        f"--git-dir={directory}",
        "--work-tree=.",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
    ]
    run_command(*git, "add", "pyproject.toml", "README.md", ".gitignore", *PACKAGE_DIRECTORIES)
    run_command(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot")
    return directory


@pytest.fixture(scope="module")
def venv(unprivileged_user):
    directory = unprivileged_user.home / "venv"
    run_command(find_uv_bin(), "venv", "--no-project", "--python", sys.executable, directory)
    return directory


@pytest.fixture(params=["wheel", "git"])
def installed_executable(request, snapshot, venv, tmp_path):
    source = f"git+{snapshot.as_uri()}"
    if request.param == "wheel":
        run_command(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path)
        (source,) = tmp_path.glob("*.whl")
    options = ["--python", venv, "--constraints", "constraints.txt", "--reinstall-package", "crashlab"]
    run_command(find_uv_bin(), "pip", "install", *options, source)
    return venv / "bin/crashlab"


def test_installed_package_is_complete_and_reproduces_a_crash(
    installed_executable, snapshot, venv, unprivileged_user
):
    (site_packages,) = venv.glob("lib/*/site-packages")
    sources = run_command(
        "git", f"--git-dir={snapshot}", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGE_DIRECTORIES
    )
    assert [
        name for name in sources.splitlines() if not (site_packages / name.partition("/")[2]).is_file()
    ] == []

    home = Path(
        unprivileged_user.run_command(
            "mktemp", "--directory", "--tmpdir=" + str(unprivileged_user.home)
        ).stdout.strip()
    )
    # The user cannot write to the installed packages.
    env = {"CRASHLAB_HOME": str(home), "PYTHONPYCACHEPREFIX": str(unprivileged_user.home / "bytecode")}
    with ServeCommand(
        home, program=unprivileged_user.build_command(installed_executable, env=env)
    ) as service:
        try:
            submit_process = unprivileged_user.run_command(
                installed_executable, "submit", CASE, "--json", env=env
            )
            assert submit_process.returncode == 0, (
                submit_process.stdout + submit_process.stderr + service.read_log()
            )
            result = json.loads(submit_process.stdout)
            assert (result["verdict"], result["signature"]["kind"]) == ("reproduced", "native_op_error")
            assert (home / "crashlab.db").stat().st_uid != 0
            page = service.admin.get("/", follow_redirects=True)
            assert (page.status_code, "site.css" in page.text) == (200, True)
        finally:
            # The wrapper process that switches user does not forward signals.
            serve_pid = (
                list_descendants(service.process.pid)[0] if unprivileged_user.prefix else service.process.pid
            )
            os.kill(serve_pid, signal.SIGTERM)
            assert service.process.wait() == 0
