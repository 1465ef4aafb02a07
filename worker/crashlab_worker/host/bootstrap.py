"""Selects a sandbox backend, and installs the supervisor."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.sandbox import supervisor
from crashlab_worker.sandbox.backends.bubblewrap_arguments import SYSTEM_PATHS
from crashlab_worker.sandbox.backends.interface import NOBODY_UID, BackendUnavailableError, SandboxBackend
from crashlab_worker.sandbox.sandbox import SupervisorProgram
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.sandbox.backends.bubblewrap import BubblewrapBackend
lazy from crashlab_worker.sandbox.backends.docker import DockerBackend

_REMOTE_SERVICE_HINT = (
    "Run `crashlab serve` or `docker compose up` on an x86-64 Linux machine, set CRASHLAB_URL and CRASHLAB_TOKEN "
    "here, and use `crashlab submit`."
)
_SUPERVISOR_SOURCE = Path(supervisor.__file__).parent
# Each sysctl, the value that blocks user namespaces, and a value that allows them.
_NAMESPACE_SYSCTLS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


def select_backend(installer: Installer) -> SandboxBackend:
    """Return the configured backend, or the first that works.

    Raises `BackendUnavailableError` if there is none: submitted code never runs outside a sandbox.
    """
    requested_backend = installer.settings.sandbox
    # If `docker_runtime` selects stronger isolation, never fall back to a weaker sandbox.
    if requested_backend == "docker" or installer.settings.docker_runtime:
        return open_docker(installer)
    if requested_backend == "bubblewrap":
        return open_bubblewrap(installer)
    try:
        return open_docker(installer)
    except BackendUnavailableError as docker_error:
        try:
            return open_bubblewrap(installer)
        except BackendUnavailableError as bubblewrap_error:
            raise BackendUnavailableError(
                f"No sandbox backend is available. {docker_error.reason} {bubblewrap_error.reason}",
                f"Enable either one. For Docker: {docker_error.fix} For bubblewrap: {bubblewrap_error.fix}",
            ) from None


def open_docker(installer: Installer) -> SandboxBackend:
    docker_host = os.environ.get("DOCKER_HOST", "")
    if docker_host and not docker_host.startswith("unix://"):
        raise BackendUnavailableError(
            "DOCKER_HOST is not a unix:// socket, but toolchains are mounted from this machine.",
            "Set DOCKER_HOST to a unix:// address.",
        )
    # This check avoids the slow import of the SDK on a machine without Docker.
    if not (
        docker_host or Path("/var/run/docker.sock").exists() or (Path.home() / ".docker/contexts").exists()
    ):
        raise BackendUnavailableError(
            "No Docker engine is running.", "Install and start Docker Engine, or set DOCKER_HOST."
        )
    return DockerBackend(installer.settings, installer.progress)


def open_bubblewrap(installer: Installer) -> SandboxBackend:
    try:
        program = installer.settings.bubblewrap or (
            ensure_conda_environment(installer, "bubblewrap", ["bubblewrap >=0.8"]) / "bin/bwrap"
        )
    except CouldNotRunError as error:
        raise BackendUnavailableError(str(error), "Check that this machine reaches conda-forge.") from error
    _probe_namespaces(program)
    backend = BubblewrapBackend(program)
    backend.remove_orphans()
    return backend


def _probe_namespaces(program: Path) -> None:
    # Binding `/` would remount every mount of the host, and fail if a container's disappears meanwhile.
    bind_options = (option for path in SYSTEM_PATHS for option in ("--ro-bind-try", path, path))
    argv = [str(program), "--unshare-all", "--unshare-user", *bind_options, "--proc", "/proc", "/bin/true"]
    try:
        probe = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BackendUnavailableError(
            f"{program} cannot be run: {error.strerror}.", "Correct CRASHLAB_BUBBLEWRAP."
        ) from error
    # The probe can succeed as root and still fail as `nobody`, the user that root switches to for the sandbox.
    fix = find_namespace_fix(program) if probe.returncode or os.getuid() == 0 else None
    if probe.returncode or (fix and not _can_unshare_as_nobody()):
        raise BackendUnavailableError(
            f"bubblewrap cannot create namespaces ({probe.stderr.strip() or 'not allowed'}).",
            fix
            or f"This process is probably in a container that forbids user namespaces. {_REMOTE_SERVICE_HINT}",
        )


def _can_unshare_as_nobody() -> bool:
    argv = ["unshare", "--user", "--map-root-user", "--net", "true"]
    return subprocess.run(argv, user=NOBODY_UID, group=NOBODY_UID, capture_output=True).returncode == 0


def find_namespace_fix(program: Path, sysctl_directory: Path = Path("/proc/sys")) -> str | None:
    """Return instructions to change the sysctl that blocks user namespaces, or None if none does."""
    for name, blocking_value, allowing_value in _NAMESPACE_SYSCTLS:
        path = sysctl_directory / name.replace(".", "/")
        if path.exists() and path.read_text().strip() == blocking_value:
            if "apparmor" in name and os.getuid():
                profile = (
                    f'abi <abi/4.0>, profile crashlab-bwrap "{program}" flags=(unconfined) {{ userns, }}'
                )
                return (
                    f"Allow this one program: `echo '{profile}' | sudo tee /etc/apparmor.d/crashlab-bwrap"
                    " && sudo apparmor_parser -r /etc/apparmor.d/crashlab-bwrap`."
                )
            return f"Run `sudo sysctl -w {name}={allowing_value}`."
    return None


def install_supervisor(installer: Installer) -> SupervisorProgram:
    """Copy the supervisor to the cache, the only path that the Docker engine and a containerized worker share."""
    if configured_python := installer.settings.supervisor_python:
        python = configured_python.resolve()
        prefix = python.parent.parent
    else:
        prefix = ensure_conda_environment(installer, "Python for the supervisor", ["python 3.15.* *_cp315"])
        python = prefix / "bin/python3"

    def build_interpreter_command(directory: Path) -> tuple[str, ...]:
        return (str(python), "-E", "-s", "-S", "-X", "utf8", "-X", f"pycache_prefix={directory}/compiled")

    def install_package(directory: Path) -> None:
        shutil.copytree(
            _SUPERVISOR_SOURCE, directory / "supervisor", ignore=shutil.ignore_patterns("__pycache__")
        )
        installer.run_on_host(
            [*build_interpreter_command(directory), "-c", "import runpy, shutil, supervisor.__main__"]
        )

    source_digest = hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(_SUPERVISOR_SOURCE.glob("*.py")))
    )
    directory = installer.ensure_toolchain(
        "the supervisor", [source_digest.hexdigest(), python], install_package
    )
    mounts = (directory,) if prefix == Path("/usr") else (prefix, directory)
    return SupervisorProgram((*build_interpreter_command(directory), "-m", "supervisor"), directory, mounts)
