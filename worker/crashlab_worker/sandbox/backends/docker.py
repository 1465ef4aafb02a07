"""The Docker backend."""

import os
import secrets
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import DeviceRequest, LogConfig, Mount

from crashlab.primitives.files import MAX_UPLOAD_BYTES, decode_utf8
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab.settings.schema import Settings
from crashlab_worker.sandbox.backends.interface import (
    NOBODY_UID,
    BackendUnavailableError,
    SandboxLostError,
    get_scratch_size,
)
from crashlab_worker.sandbox.protocol import SandboxSpec

WORKER_LABEL = "crashlab.worker"
# A worker's PID is only meaningful in its own PID namespace.
_NAMESPACE_LABEL = "crashlab.namespace"
ENGINE_ERRORS = (DockerException, OSError)
_STREAM_HEADER = struct.Struct(">BxxxL")
_STDOUT_STREAM = 1
_GPU_CAPABILITIES = ["gpu", "compute", "utility"]
_ROOT_HOME = Path("/root")
_START_TIMEOUT_SECONDS = 120
# gVisor's own memory, plus what a job can allocate between two samples of the resource monitor.
_GVISOR_OVERHEAD_BYTES = 512 * MiB
_HOST_TASKS_PER_GVISOR_TASK = 4


class DockerBackend:
    counts_own_processes = False

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.image, self._runtime = settings.image, settings.docker_runtime
        self._wine_image = settings.wine_image
        self._mount_points = settings.cache / "mount-points"
        try:
            self._api = docker.from_env(max_pool_size=64).api
            self._is_gvisor = self._runtime is not None and self._is_gvisor_runtime(self._runtime)
        except ENGINE_ERRORS as error:
            raise _build_connection_error(error) from error
        self.name = "gVisor" if self._is_gvisor else "docker"
        self.can_fail_allocations = not self._is_gvisor
        try:
            self._ensure_image(progress)
        except ENGINE_ERRORS as error:
            raise BackendUnavailableError(
                f"Docker has no image {self.image}, and the pull failed.",
                f"Run `docker pull {self.image}`, or set CRASHLAB_IMAGE to any minimal Debian image.",
            ) from error

    def _is_gvisor_runtime(self, runtime: str) -> bool:
        return "runsc" in runtime or "runsc" in self._api.info()["Runtimes"].get(runtime, {}).get("path", "")

    def _ensure_image(self, progress: Progress) -> None:
        try:
            self._api.inspect_image(self.image)
        except ImageNotFound:
            progress.report(f"Pulling {self.image}")
            self._api.pull(self.image)
            self._api.inspect_image(self.image)

    def start_sandbox(
        self, spec: SandboxSpec, memory: int, argv: Sequence[str], working_directory: Path
    ) -> DockerContainer:
        # A create request that times out may still succeed, so the name is generated here for cleanup.
        name = f"crashlab-{secrets.token_hex(8)}"
        fixed_memory_limit = None
        if self._is_gvisor:
            # At a cgroup limit the whole gVisor sandbox is killed, so its limits are set above the resource
            # monitor's. They cannot be changed later.
            fixed_memory_limit = memory + MAX_UPLOAD_BYTES
            memory = fixed_memory_limit + _GVISOR_OVERHEAD_BYTES
            spec = replace(spec, processes=spec.processes * _HOST_TASKS_PER_GVISOR_TASK)
        try:
            self._api.create_container(
                self._wine_image if spec.wine else self.image,
                name=name,
                entrypoint=list(argv),
                working_dir=str(working_directory),
                hostname="localhost",
                user=self._select_user(spec),
                # If the worker dies, the supervisor's stdin closes, and the container exits.
                stdin_open=True,
                labels={WORKER_LABEL: str(os.getpid()), _NAMESPACE_LABEL: _get_pid_namespace()},
                healthcheck={"Test": ["NONE"]},
                use_config_proxy=False,
                host_config=self.build_host_config(spec, memory),
            )
            return DockerContainer(self._api, name, fixed_memory_limit)
        except BaseException as error:
            _remove_container(self._api, name)
            if isinstance(error, ENGINE_ERRORS):
                reason = error.explanation if isinstance(error, APIError) else error
                raise SandboxLostError(f"Docker could not start a sandbox: {reason}.") from error
            raise

    def _select_user(self, spec: SandboxSpec) -> str:
        """Return `uid:gid` for the container. The cache's owner must be able to delete what an install writes."""
        if spec.writable is None or os.getuid() == 0:
            return f"{NOBODY_UID}:{NOBODY_UID}"
        is_rootless = "name=rootless" in self._api.info().get("SecurityOptions", [])
        return "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"

    def build_host_config(self, spec: SandboxSpec, memory: int) -> Any:
        paths = [*spec.mounts, *([spec.writable] if spec.writable else [])]
        mounts = [Mount(str(path), str(path), "bind", read_only=path != spec.writable) for path in paths]
        gpus = [spec.gpu] if spec.gpu else []
        return self._api.create_host_config(
            network_mode="none",
            ipc_mode="private",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            read_only=True,
            init=False,
            auto_remove=True,
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=spec.processes,
            shm_size=spec.shm,
            tmpfs={"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={get_scratch_size(spec)}"},
            mounts=[*self._mask_root_home(paths), *mounts],
            log_config=LogConfig(type="none"),
            runtime=self._runtime,
            # Devices that only NVIDIA's hook grants are revoked when the container's memory limit is updated.
            devices=[f"{node}:{node}:rw" for gpu in gpus for node in gpu.list_nodes()],
            device_requests=[
                DeviceRequest(device_ids=[gpu.uuid], capabilities=[_GPU_CAPABILITIES]) for gpu in gpus
            ],
        )

    def _mask_root_home(self, paths: list[Path]) -> list[Mount]:
        """Return a mount that replaces /root with empty mount points, if any of `paths` is under it.

        Root's cache is under /root, which other users cannot traverse in the image.
        """
        relative_paths = [path.relative_to(_ROOT_HOME) for path in paths if path.is_relative_to(_ROOT_HOME)]
        for path in relative_paths:
            for subpath in (*reversed(path.parents), path):
                mount_point = self._mount_points / subpath
                if (_ROOT_HOME / subpath).is_file():
                    mount_point.touch()
                else:
                    mount_point.mkdir(exist_ok=True)
                    mount_point.chmod(0o755)
        return (
            [Mount(str(_ROOT_HOME), str(self._mount_points), "bind", read_only=True)]
            if relative_paths
            else []
        )

    def remove_orphans(self) -> None:
        """Remove containers that were created and never started. A started container exits with its worker."""
        with suppress(*ENGINE_ERRORS):
            filters = {"label": WORKER_LABEL, "status": ["created", "exited", "dead"]}
            for container in self._api.containers(all=True, filters=filters):
                labels = container["Labels"]
                is_same_namespace = labels.get(_NAMESPACE_LABEL) == _get_pid_namespace()
                is_worker_dead = is_same_namespace and not Path("/proc", labels[WORKER_LABEL]).exists()
                if is_worker_dead or container["Created"] < time.time() - _START_TIMEOUT_SECONDS:
                    _remove_container(self._api, container["Id"])


class DockerContainer:
    def __init__(self, api: docker.APIClient, name: str, fixed_memory_limit: int | None) -> None:
        self._api, self._name, self._fixed_memory_limit = api, name, fixed_memory_limit
        self._socket: Any = api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self.reader = self.writer = self._socket.fileno()
        self._buffer = bytearray()
        self._stderr = b""
        try:
            api.start(name)
        except BaseException:
            self._close_socket()
            raise

    def extract_stdout(self, received_bytes: bytes) -> bytes:
        """Demultiplex `received_bytes`: the engine sends stdout and stderr on one socket, each chunk with a header."""
        self._buffer += received_bytes
        output = bytearray()
        while len(self._buffer) >= _STREAM_HEADER.size:
            stream, length = _STREAM_HEADER.unpack_from(self._buffer)
            end = _STREAM_HEADER.size + length
            if len(self._buffer) < end:
                break
            if stream == _STDOUT_STREAM:
                output += self._buffer[_STREAM_HEADER.size : end]
            else:
                self._stderr = (self._stderr + self._buffer[_STREAM_HEADER.size : end])[-16384:]
            del self._buffer[:end]
        return bytes(output)

    def read_stderr(self) -> str:
        return decode_utf8(self._stderr)

    def set_memory_limit(self, size: int) -> None:
        if self._fixed_memory_limit:
            if size > self._fixed_memory_limit:
                raise SandboxLostError("gVisor cannot raise a running sandbox's memory limit.")
            return
        try:
            self._api.update_container(self._name, mem_limit=size, memswap_limit=size)
        except ENGINE_ERRORS as error:
            raise SandboxLostError(
                f"The sandbox's memory limit could not be set to {size} bytes: {error}."
            ) from error

    def kill(self) -> None:
        self._close_socket()
        _remove_container(self._api, self._name)

    def _close_socket(self) -> None:
        # The SDK attaches the HTTP response to the socket, which keeps the connection open.
        self._socket._response.close()
        self._socket.close()


def _get_pid_namespace() -> str:
    return str(Path("/proc/self/ns/pid").readlink())


def _remove_container(api: docker.APIClient, name: str) -> None:
    with suppress(*ENGINE_ERRORS):
        try:
            api.remove_container(name, force=True, v=True)
        except NotFound:
            pass
        except APIError:
            # The engine is already removing it.
            api.wait(name, timeout=30, condition="removed")


def _build_connection_error(error: Exception) -> BackendUnavailableError:
    if "Permission denied" in str(error):
        return BackendUnavailableError(
            "This user may not use the Docker engine.",
            "Run `sudo usermod -aG docker $USER` and sign in again.",
        )
    return BackendUnavailableError(
        "The Docker engine is unreachable.", "Install and start Docker Engine, or set DOCKER_HOST."
    )
