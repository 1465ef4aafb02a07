"""Verifies from inside a sandbox that its memory limit, isolation and GPU access work."""

import json
from contextlib import closing
from pathlib import Path

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab_worker.sandbox.backends.interface import BackendUnavailableError, SandboxBackend
from crashlab_worker.sandbox.protocol import CUDA_PROBE, Command, GpuDevice, SandboxSpec
from crashlab_worker.sandbox.sandbox import Sandbox, SupervisorProgram

_ISOLATION_PROBE_MEMORY_BYTES = 128 * MiB
_CUDA_PROBE_MEMORY_BYTES = 1024 * MiB
_PROBE_TIMEOUT_SECONDS = 60
_ISOLATION_PROBE = Path(__file__).parent / "probes/isolation_probe.py"


def verify_isolation(backend: SandboxBackend, program: SupervisorProgram, gpu: GpuDevice | None) -> str:
    """Return the mechanism that enforces the memory limit. Raises `BackendUnavailableError` on any violation."""
    progress = Progress()
    command = Command((program.argv[0], "-I", "-S", _ISOLATION_PROBE.name))
    job = {
        "host_path": str(_ISOLATION_PROBE),
        "host_network_namespace": str(Path("/proc/self/ns/net").readlink()),
        "allocation_bytes": 4 * _ISOLATION_PROBE_MEMORY_BYTES,
        "gpu_count": int(bool(gpu)),
    }
    with closing(
        Sandbox(backend, program, SandboxSpec(gpu=gpu), _ISOLATION_PROBE_MEMORY_BYTES, progress)
    ) as sandbox:
        sandbox.load_files({_ISOLATION_PROBE.name: _ISOLATION_PROBE}, progress)
        execution = sandbox.run_job(command, job, _PROBE_TIMEOUT_SECONDS, progress)
    try:
        violations = json.loads(execution.output.splitlines()[0])
    except ValueError, IndexError:
        violations = [f"the probe did not run ({execution.output[-200:].strip() or execution.status})"]
    if not violations and not execution.oom_killed:
        violations = ["the memory limit is not enforced"]
    if violations:
        raise BackendUnavailableError(
            f"A {backend.name} sandbox is not safe here: {'; '.join(violations)}.",
            "Choose another with CRASHLAB_SANDBOX or CRASHLAB_DOCKER_RUNTIME.",
        )
    return sandbox.memory_limit_mechanism


def verify_cuda_access(backend: SandboxBackend, program: SupervisorProgram, gpu: GpuDevice) -> None:
    """Create a CUDA context inside a sandbox, and test the GPU's memory. Raises `BackendUnavailableError`."""
    progress = Progress()
    command = Command((program.argv[0], "-I", "-S", CUDA_PROBE.name))
    with closing(
        Sandbox(backend, program, SandboxSpec(gpu=gpu), _CUDA_PROBE_MEMORY_BYTES, progress)
    ) as sandbox:
        sandbox.load_files({CUDA_PROBE.name: CUDA_PROBE}, progress)
        execution = sandbox.run_job(command, {"reserve": 0}, _PROBE_TIMEOUT_SECONDS, progress)
    if execution.status.succeeded:
        return
    try:
        cause = json.loads(execution.output)["error"]
    except ValueError, KeyError:
        cause = execution.output[-200:].strip() or execution.status
    raise BackendUnavailableError(
        f"CUDA does not start in a {backend.name} sandbox: {cause}.",
        "Every user must be able to open /dev/nvidia*. Docker needs the NVIDIA Container Toolkit, and gVisor "
        "needs --nvproxy.",
    )
