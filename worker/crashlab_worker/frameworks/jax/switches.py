"""The switches that triage tries on a JAX case."""

from collections.abc import Iterator
from typing import NamedTuple

from packaging.version import Version

from crashlab.domain.case import Device
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.jax.variables import is_x64_enabled
from crashlab_worker.frameworks.python_switches import is_setting_relevant
from crashlab_worker.frameworks.switches import (
    Switch,
    list_op_dtype_switches,
    list_setting_switches,
    list_single_thread_switches,
)
from crashlab_worker.host.machine import get_cpu_flags
from crashlab_worker.runtimes.python.versions import parse_version


class _XlaFlag(NamedTuple):
    device: Device
    text: str
    suspect: str
    # XLA aborts on an unknown flag, so each flag records the range of releases that support it.
    first_version: str = "0"
    removed_in: str | None = None


_AVX2_ONLY = _XlaFlag("cpu", "--xla_cpu_max_isa=AVX2", "XLA's AVX-512 code", "0.4.35")
_XLA_FLAGS = (
    _XlaFlag("cpu", "--xla_backend_optimization_level=0", "LLVM's optimizations"),
    _XlaFlag("cpu", "--xla_disable_hlo_passes=algsimp", "XLA's algebraic simplifier"),
    _XlaFlag("cpu", "--xla_cpu_use_thunk_runtime=false", "XLA's thunk runtime", "0.4.32", "0.7"),
    _XlaFlag("cpu", "--xla_cpu_use_fusion_emitters=false", "XLA's fusion emitters", "0.6", "0.11"),
    _XlaFlag("cpu", "--xla_cpu_experimental_ynn_fusion_type=", "XLA's YNNPACK fusions", "0.8.1"),
    _XlaFlag("cuda", "--xla_gpu_autotune_level=0", "XLA's autotuning"),
    _XlaFlag("cuda", "--xla_gpu_enable_triton_gemm=false", "XLA's Triton matrix multiplications"),
    _XlaFlag("cuda", "--xla_gpu_enable_command_buffer=", "XLA's CUDA graphs", "0.4.21"),
)


def list_switches(submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
    case = submission.case
    if case.op:
        yield from list_op_dtype_switches(case, out_of_memory)
    if case.settings.get("jit") is False:
        yield Switch("jit on", {"settings": {"jit": None}}, "execution without jit")
    elif is_setting_relevant(submission, "jax", override_text="jax_disable_jit"):
        yield from list_setting_switches(case, "jit", False, "jit off", "compilation with jit")
    if case.script and is_setting_relevant(submission, "jax", override_text="enable_x64"):
        if is_x64_enabled(case):
            yield Switch("x64 off", {"settings": {"x64": False}}, "64-bit types")
        elif not out_of_memory:
            yield Switch("x64 on", {"settings": {"x64": True}}, "32-bit types")
    if out_of_memory:
        yield from _list_allocator_switches(submission)
        return
    if is_setting_relevant(submission, "jax"):
        yield from list_single_thread_switches(case)
    for flag in _XLA_FLAGS:
        yield from _add_xla_flag(submission, flag)
    yield from list_cpu_dispatch_switches(submission)


def list_cpu_dispatch_switches(submission: Submission) -> Iterator[Switch]:
    if "avx512f" in get_cpu_flags():
        yield from _add_xla_flag(submission, _AVX2_ONLY)


def _add_xla_flag(submission: Submission, flag: _XlaFlag) -> Iterator[Switch]:
    """Yield a switch that adds `flag`, unless the case sets it or its script may overwrite XLA_FLAGS."""
    case = submission.case
    current_flags = case.env.get("XLA_FLAGS", "")
    is_overridden = flag.text.partition("=")[0] in current_flags or not is_setting_relevant(
        submission, "jax", override_text="XLA_FLAGS"
    )
    if flag.device == case.device and _is_flag_available(flag, case.version) and not is_overridden:
        fields = {"env": {"XLA_FLAGS": f"{current_flags} {flag.text}".strip()}}
        yield Switch(f"XLA_FLAGS={flag.text}", fields, flag.suspect)


def _is_flag_available(flag: _XlaFlag, version_text: str | None) -> bool:
    """Return whether the release supports `flag`. A non-numeric `version_text` counts as the newest release."""
    version = parse_version(version_text)
    if version is None:
        return flag.removed_in is None
    return Version(flag.first_version) <= version and not (
        flag.removed_in and version >= Version(flag.removed_in)
    )


def _list_allocator_switches(submission: Submission) -> Iterator[Switch]:
    """Yield a switch to the `platform` allocator, which has no pool and so can use all GPU memory."""
    name = "XLA_PYTHON_CLIENT_ALLOCATOR"
    case = submission.case
    if (
        case.device == "cuda"
        and name not in case.env
        and is_setting_relevant(submission, "jax", override_text=name)
    ):
        yield Switch(f"{name}=platform", {"env": {name: "platform"}})
