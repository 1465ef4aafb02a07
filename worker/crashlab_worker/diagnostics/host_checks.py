"""The checks of `crashlab doctor`. Each one exercises the feature that it reports on."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, format_size
from crashlab.settings.schema import Settings
from crashlab_worker.host.host import Host
from crashlab_worker.host.machine import describe_cpu, get_usable_memory
from crashlab_worker.runtimes.runner_events import parse_runner_events
from crashlab_worker.runtimes.wine.exit_status import apply_windows_status
from crashlab_worker.runtimes.wine.installation import (
    IMAGE_SOURCE_DIRECTORY,
    WineUnavailableError,
    install_wine,
)
from crashlab_worker.sandbox.backends.interface import BackendUnavailableError
from crashlab_worker.sandbox.protocol import SandboxSpec

BACKEND_NAMES = ("docker", "bubblewrap")
MIN_FREE_CACHE_BYTES = 6 * GiB
_WINE_TIMEOUT_SECONDS = 120
_WSL_GPU_DEVICE = Path("/dev/dxg")


@dataclass(frozen=True)
class HostCheck:
    name: str
    ok: bool
    detail: str
    fix: str | None = None


def check_host(settings: Settings, progress: Progress) -> tuple[bool, list[HostCheck]]:
    """Return whether a case can run with `settings`, and the result of each check."""
    memory = format_size(settings.memory or get_usable_memory())
    machine_check = HostCheck("machine", True, f"{describe_cpu()}, with {memory} for cases")
    sandbox_checks = [_check_sandbox(name, settings, progress) for name in BACKEND_NAMES]
    requested_backend = "docker" if settings.docker_runtime else settings.sandbox
    can_run = any(check.ok and requested_backend in ("auto", check.name) for check in sandbox_checks)
    wine_checks = [_check_wine(settings, progress)] if can_run else []
    return can_run, [
        machine_check,
        *sandbox_checks,
        *wine_checks,
        _check_cuda(settings, progress),
        _check_cache(settings),
    ]


def _check_sandbox(name: str, settings: Settings, progress: Progress) -> HostCheck:
    overrides = {"sandbox": name, **({} if name == "docker" else {"docker_runtime": None})}
    try:
        with Host(settings.with_overrides(**overrides)) as host:
            host.get_backend(progress)
            return HostCheck(name, True, f"isolation verified; memory is limited by {host.verify_sandbox()}")
    except BackendUnavailableError as error:
        return HostCheck(name, False, error.reason, error.fix)
    except CouldNotRunError as error:
        return HostCheck(name, False, str(error))


def _check_wine(settings: Settings, progress: Progress) -> HostCheck:
    with Host(settings) as host, host.open_installer(progress) as installer:
        try:
            wine = install_wine(installer)
            command = wine.build_command((str(wine.python / "python.exe"), "-c", "import os; os.abort()"), {})
            execution = host.run_in_new_sandbox(
                SandboxSpec(wine.mounts, wine=True), command, _WINE_TIMEOUT_SECONDS, progress
            )
        except WineUnavailableError:
            fix = "Install Wine: `sudo apt install --no-install-recommends wine wine64 wine64-preloader`."
            if host.get_backend(progress).name != "bubblewrap":
                fix = f"Run `docker build --tag {settings.wine_image} {IMAGE_SOURCE_DIRECTORY}`."
            return HostCheck("wine", False, "not in the sandbox; Windows cases fall back to Linux", fix)
        except CouldNotRunError as error:
            return HostCheck("wine", False, str(error))
    status = str(apply_windows_status(execution, parse_runner_events(execution.events)).status)
    if status != "0xC0000409":
        return HostCheck(
            "wine", False, f"under {wine.version}, abort() exits with {status}, expected 0xC0000409"
        )
    return HostCheck("wine", True, f"{wine.version} runs Windows builds and reports their full exit status")


def _check_cuda(settings: Settings, progress: Progress) -> HostCheck:
    with Host(settings) as host:
        if "cuda" not in host.devices:
            fix = "CUDA cases return could_not_run with a CPU result. To run them, start a worker with a GPU."
            if _WSL_GPU_DEVICE.exists():
                return HostCheck("cuda", False, "a GPU under WSL 2 cannot be passed to a sandbox", fix)
            return HostCheck("cuda", False, "no NVIDIA GPU and driver were found", fix)
        try:
            host.get_backend(progress)
            for gpu in host.gpus.in_service:
                host.verify_sandbox(gpu)
        except BackendUnavailableError as error:
            return HostCheck("cuda", False, error.reason, error.fix)
        except CouldNotRunError as error:
            return HostCheck("cuda", False, str(error))
        gpu_descriptions = ", ".join(f"{spec.name} ({format_size(spec.memory)})" for spec in host.gpu_specs)
        return HostCheck("cuda", True, f"CUDA starts in a sandbox on {gpu_descriptions}")


def _check_cache(settings: Settings) -> HostCheck:
    existing_directory = next(
        directory for directory in (settings.cache, *settings.cache.parents) if directory.exists()
    )
    free_bytes = shutil.disk_usage(existing_directory).free
    fix = (
        None
        if free_bytes >= MIN_FREE_CACHE_BYTES
        else "One toolchain can take 5 GiB. Free disk space, or set CRASHLAB_CACHE."
    )
    return HostCheck("cache", fix is None, f"{settings.cache} has {format_size(free_bytes)} free", fix)
