"""Creates cgroups for bubblewrap, which does not manage them itself."""

import os
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_PREFIX = "crashlab-"
_TIMEOUT_SECONDS = 10


def get_cgroup_directories(pid: int | str = "self") -> dict[str, Path]:
    """Return the cgroup directories of `pid`, keyed by v1 controller. The key for v2 is the empty string."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    return {controller: CGROUP_ROOT / controller / path.lstrip("/") for _, controller, path in rows}


def get_inherited_memory_limit() -> int | None:
    """Return the lowest memory limit on this process's cgroup and its ancestors. It also applies to sandboxes."""
    own_directories = get_cgroup_directories()
    directory, name = (
        (own_directories["memory"], "memory.limit_in_bytes")
        if "memory" in own_directories
        else (own_directories[""], "memory.max")
    )
    limits = []
    for ancestor in (directory, *directory.parents):
        with suppress(OSError, ValueError):
            limits.append(int((ancestor / name).read_text()))
    return min(limits, default=None)


def get_inherited_cpu_quota() -> int | None:
    """Return the lowest CPU quota on this process's cgroup and its ancestors, in whole cores and at least 1."""
    quotas = []
    with suppress(OSError):
        for controllers, directory in get_cgroup_directories().items():
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            for ancestor in (directory, *directory.parents):
                # An unlimited quota is "max" in cgroup v2, and -1 in v1.
                with suppress(OSError, ValueError):
                    quota, period = map(
                        int, " ".join((ancestor / name).read_text() for name in names).split()
                    )
                    if quota > 0:
                        quotas.append(max(1, quota // period))
    return min(quotas, default=None)


class Cgroup:
    """The null implementation, for a host with no usable cgroup. The supervisor then enforces the memory limit."""

    launcher: tuple[str, ...] = ()

    def add_process(self, process: subprocess.Popen[bytes]) -> dict[Path, Path]:
        """Add the blocked `process` to the cgroup.

        Returns the mounts, source to target, that expose it in the sandbox.
        """
        return {}

    def set_memory_limit(self, size: int) -> None:
        pass

    def remove(self) -> None:
        pass


class V1Cgroup(Cgroup):
    """A child of each cgroup v1 that this process belongs to."""

    def __init__(self, parents: dict[str, Path], name: str, memory: int, processes: int) -> None:
        self._directories = {controller: parent / name for controller, parent in parents.items()}
        for directory in self._directories.values():
            directory.mkdir()
        self.set_memory_limit(memory)
        if "pids" in self._directories:
            (self._directories["pids"] / "pids.max").write_text(str(processes))

    def add_process(self, process: subprocess.Popen[bytes]) -> dict[Path, Path]:
        for directory in self._directories.values():
            (directory / "cgroup.procs").write_text(str(process.pid))
        return {directory: CGROUP_ROOT / controller for controller, directory in self._directories.items()}

    def set_memory_limit(self, size: int) -> None:
        directory = self._directories["memory"]
        limit_files = [directory / "memory.limit_in_bytes", directory / "memory.memsw.limit_in_bytes"]
        # memsw, which includes swap, must never be lower than the memory limit.
        is_increase = size > int(limit_files[0].read_text())
        for limit_file in reversed(limit_files) if is_increase else limit_files:
            if limit_file.exists():
                limit_file.write_text(str(size))

    def remove(self) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        for directory in self._directories.values():
            while directory.exists() and time.monotonic() < deadline:
                try:
                    directory.rmdir()
                except OSError:
                    time.sleep(0.005)


class SystemdScope(Cgroup):
    """A cgroup v2 that systemd creates, because a cgroup with processes cannot delegate controllers to children."""

    def __init__(self, name: str, memory: int, processes: int) -> None:
        self._unit = f"{name}.scope"
        # Without OOMPolicy=continue, systemd 253 and later would stop the supervisor after a kill.
        properties = [
            f"MemoryMax={memory}",
            "MemorySwapMax=0",
            f"TasksMax={processes}",
            *_get_oom_properties(),
        ]
        self.launcher = (
            *_build_systemd_run_command(),
            f"--unit={self._unit}",
            *(f"--property={unit_property}" for unit_property in properties),
            "--",
        )

    def add_process(self, process: subprocess.Popen[bytes]) -> dict[Path, Path]:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            directory = get_cgroup_directories(process.pid)[""]
            if directory.name == self._unit and (directory / "memory.max").read_text().strip() != "max":
                return {directory: CGROUP_ROOT}
            time.sleep(0.002)
        raise OSError("systemd-run did not create a scope with a memory limit")

    def set_memory_limit(self, size: int) -> None:
        # systemd would revert a direct write to memory.max whenever a sibling unit starts.
        argv = [
            "systemctl",
            *_get_manager_options(),
            "set-property",
            "--runtime",
            self._unit,
            f"MemoryMax={size}",
        ]
        process = subprocess.run(argv, capture_output=True, text=True)
        if process.returncode:
            raise OSError(None, process.stderr.strip().rstrip("."))


def create_cgroup(memory: int, processes: int) -> Cgroup:
    name = f"{CGROUP_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    parents = _find_writable_v1_parents()
    if "memory" in parents:
        return V1Cgroup(parents, name, memory, processes)
    if (CGROUP_ROOT / "cgroup.controllers").exists() and _can_limit_scope_memory("MemorySwapMax=0"):
        return SystemdScope(name, memory, processes)
    return Cgroup()


def remove_orphaned_cgroups() -> None:
    for parent in _find_writable_v1_parents().values():
        for directory in parent.glob(f"{CGROUP_PREFIX}*-*"):
            if not Path("/proc", directory.name.split("-")[1]).exists():
                with suppress(OSError):
                    directory.rmdir()


def _find_writable_v1_parents() -> dict[str, Path]:
    own_directories = get_cgroup_directories()
    return {
        name: own_directories[name]
        for name in ("memory", "pids")
        if name in own_directories and os.access(own_directories[name], os.W_OK)
    }


def _get_manager_options() -> list[str]:
    return ["--user"] if os.getuid() else []


def _build_systemd_run_command() -> tuple[str, ...]:
    return ("systemd-run", *_get_manager_options(), "--scope", "--quiet", "--collect")


def _get_oom_properties() -> list[str]:
    return ["OOMPolicy=continue"] if _can_limit_scope_memory("OOMPolicy=continue") else []


@cache
def _can_limit_scope_memory(unit_property: str) -> bool:
    """Return whether a scope with `unit_property` gets a working memory limit.

    systemd accepts MemoryMax even when the memory controller is not delegated to the user.
    """
    if not shutil.which("systemd-run"):
        return False
    read_limit_script = f'cat "{CGROUP_ROOT}$(sed -n "s/^0:://p" /proc/self/cgroup)/memory.max"'
    argv = [*_build_systemd_run_command(), "-pMemoryMax=1G", f"-p{unit_property}", "sh"]
    try:
        probe = subprocess.run(
            argv, input=read_limit_script, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return False
    return probe.stdout.strip() == str(2**30)
