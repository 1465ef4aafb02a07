"""Builds the bwrap arguments that define a sandbox's namespaces and file system."""

from pathlib import Path

from crashlab_worker.sandbox.backends.interface import NOBODY_UID, get_scratch_size
from crashlab_worker.sandbox.protocol import GpuDevice, SandboxSpec

# The distribution's programs and libraries. /usr/local and /usr/src are omitted, as they may hold private files.
SYSTEM_PATHS = (
    *(f"{prefix}/{name}" for prefix in ("/usr", "") for name in ("bin", "sbin", "lib", "lib32", "lib64")),
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
)
ISOLATION_OPTIONS = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--as-pid-1", "--new-session", "--clearenv"),
    *("--cap-drop", "ALL", "--uid", str(NOBODY_UID), "--gid", str(NOBODY_UID), "--hostname", "localhost"),
)
ETC_DIRECTORY = Path(__file__).with_name("etc")

# The bwrap option, the source and the target.
BindMount = tuple[str, Path, Path]


# In a user namespace that root creates, processes are still root to the kernel. So root first switches to the user
# `nobody`, inside an outer bwrap that only re-mounts the paths at locations that this user can read.
DROP_ROOT_COMMAND = (
    "setpriv",
    f"--reuid={NOBODY_UID}",
    f"--regid={NOBODY_UID}",
    "--clear-groups",
    "--inh-caps=-all",
)


def get_alias_path(index: int) -> Path:
    """Return where the outer bwrap exposes mount number `index`. Number 0 is the bwrap executable."""
    return Path("/tmp", str(index))


def build_outer_arguments(program: Path, mounts: list[BindMount]) -> list[str]:
    """Return the arguments of the outer bwrap, which only root needs."""
    arguments = ["--dev-bind", "/", "/", "--tmpfs", "/tmp", "--chdir", "/"]
    # bwrap loads its libraries relative to its own path.
    arguments += ["--ro-bind", str(program.parent.parent), "/tmp/bubblewrap"]
    arguments += ["--symlink", "/tmp/bubblewrap/bin/bwrap", str(get_alias_path(0))]
    for index, (option, source, _) in enumerate(mounts, 1):
        arguments += [option, str(source), str(get_alias_path(index))]
    return arguments


def list_mounts(spec: SandboxSpec, cgroup_mounts: dict[Path, Path]) -> list[BindMount]:
    read_only = {
        **{file: Path("/etc", file.name) for file in ETC_DIRECTORY.iterdir()},
        **cgroup_mounts,
        **{path: path for path in spec.mounts},
    }
    mounts = [("--ro-bind", source, target) for source, target in read_only.items()]
    if spec.writable:
        mounts.append(("--bind", spec.writable, spec.writable))
    return mounts + (get_gpu_mounts(spec.gpu) if spec.gpu else [])


def get_gpu_mounts(gpu: GpuDevice, device_directory: Path = Path("/dev")) -> list[BindMount]:
    driver_paths = [gpu.driver_directory, *Path("/sys/module").glob("nvidia*")]
    mounts = [("--dev-bind", node, node) for node in gpu.list_nodes(device_directory)]
    return mounts + [("--ro-bind", path, path) for path in driver_paths]


def build_sandbox_arguments(spec: SandboxSpec, mounts: list[BindMount]) -> list[str]:
    arguments = [*ISOLATION_OPTIONS, "--proc", "/proc", "--dev", "/dev"]
    for path in map(Path, SYSTEM_PATHS):
        if path.is_symlink():
            arguments += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            arguments += ["--ro-bind", str(path), str(path)]
    arguments += ["--size", str(get_scratch_size(spec)), "--tmpfs", "/tmp"]
    arguments += ["--size", str(spec.shm), "--tmpfs", "/dev/shm"]
    for option, source, target in mounts:
        arguments += [option, str(source), str(target)]
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/"]
