"""Provides ptxas and libdevice, which XLA and TensorFlow's JIT-compiled GPU kernels need."""

import os
from dataclasses import replace
from pathlib import Path

from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.toolchains.indexes import PackageIndexes
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.toolchains.wheels import WheelTarget, install_wheels

# The compiler wheel for releases before 2.14, which have no `and-cuda` extra. conda-forge's cudatoolkit has no
# ptxas.
_COMPILER_PINS = {"nvidia-cuda-nvcc-cu11": "11.8.89"}
_DATA_DIRECTORY_FLAG = "--xla_gpu_cuda_data_dir="


def add_cuda_compiler(launch_spec: LaunchSpec, installer: Installer) -> LaunchSpec:
    """Return `launch_spec` with ptxas on PATH and under XLA's data directory. Some releases search only one."""
    pattern = "lib/python3*/site-packages/nvidia/*/bin/ptxas"
    ptxas = next((path for mount in reversed(launch_spec.mounts) for path in mount.glob(pattern)), None)
    if ptxas is None:
        prefix = _install_compiler(installer)
        ptxas = prefix / "nvidia/cuda_nvcc/bin/ptxas"
        launch_spec = replace(launch_spec, mounts=(*launch_spec.mounts, prefix))
    env = dict(launch_spec.runner.env)
    # A data directory in the case's own XLA_FLAGS is a path on the reporter's machine.
    flags = [flag for flag in env.get("XLA_FLAGS", "").split() if not flag.startswith(_DATA_DIRECTORY_FLAG)]
    env["XLA_FLAGS"] = " ".join([*flags, f"{_DATA_DIRECTORY_FLAG}{ptxas.parent.parent}"])
    env["PATH"] = f"{ptxas.parent}{os.pathsep}{env['PATH']}"
    return replace(launch_spec, runner=replace(launch_spec.runner, env=env))


def _install_compiler(installer: Installer) -> Path:
    def populate_directory(prefix: Path) -> None:
        # The wheel holds no Python code, so any Python version selects it.
        install_wheels(PackageIndexes(installer), WheelTarget(python=11), _COMPILER_PINS, prefix)

    return installer.ensure_toolchain("CUDA compiler", _COMPILER_PINS, populate_directory)
