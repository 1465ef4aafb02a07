"""Applies a job's settings to ONNX Runtime sessions and verifies their execution providers."""

import ctypes
import functools
import re
import sys
from typing import Any, Dict, Optional

from ....runtimes.python.runner.driver import BaseDriver, Step, import_optional_modules
from ....runtimes.python.runner.events import report_unsupported_setting
from ....runtimes.python.runner.failures import InvalidCaseError, reject_and_exit
from ....runtimes.python.runner.jobs import PythonJob
from .constants import OPTIMIZATION_LEVELS, SESSION_OPTIONS
from .providers import watch_providers
from .thread_pools import configure_thread_pools

CUDA_PROVIDER = "CUDAExecutionProvider"
_GPU_PROVIDERS = {CUDA_PROVIDER, "TensorrtExecutionProvider"}


class Driver(BaseDriver):
    module = "onnxruntime"
    # Telemetry starts a thread, which would be missing in a forked process.
    warm_variables = (("ORT_DISABLE_TELEMETRY", "1"),)
    _has_used_gpu = False

    def preload(self, job: Optional[PythonJob]) -> None:
        super().preload(job)
        import_optional_modules(["numpy.random", f"{__package__}.session"])

    def configure(self, job: PythonJob) -> None:
        ort = sys.modules[self.module]
        is_cuda = job["device"] == "cuda"
        if job["seed"] is not None and hasattr(ort, "set_seed"):
            ort.set_seed(job["seed"])
        if is_cuda and CUDA_PROVIDER not in ort.get_available_providers():
            raise InvalidCaseError("device: this build of ONNX Runtime has no CUDA provider")
        if is_cuda and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        if job["script"] is not None:
            watch_providers(ort)
        settings = dict(job["settings"])
        if job.get("disable_memory_pools"):
            settings.update(memory_arena=False, memory_pattern=False)
        if hasattr(ort, "InferenceSession"):
            self._patch_session_constructor(ort, settings, is_cuda)

    def _patch_session_constructor(self, ort: Any, settings: Dict[str, Any], is_cuda: bool) -> None:
        """Apply `settings` to every session and check its providers, since a script creates its own sessions."""
        original_init = ort.InferenceSession.__init__

        @functools.wraps(original_init)
        def initialize_session(
            session: Any, path_or_bytes: Any, sess_options: Any = None, *args: Any, **kwargs: Any
        ) -> None:
            options = sess_options or ort.SessionOptions()
            for name, value in settings.items():
                _set_option(ort, options, name, value)
            configure_thread_pools(options)
            requests_cuda = is_cuda and CUDA_PROVIDER in repr((args, kwargs))
            if requests_cuda:
                _require_gpu()
            original_init(session, path_or_bytes, options, *args, **kwargs)
            if is_cuda and not _GPU_PROVIDERS.isdisjoint(session.get_providers()):
                self._has_used_gpu = True
                # Otherwise a session retries on the CPU after a GPU error.
                session.disable_fallback()
            elif requests_cuda:
                reject_and_exit(
                    "device: ONNX Runtime could not start its CUDA provider, and fell back to the CPU"
                )

        ort.InferenceSession.__init__ = initialize_session

    def prepare_step(self, job: PythonJob) -> Optional[Step]:
        from .session import prepare_model

        return prepare_model(job, CUDA_PROVIDER if job["device"] == "cuda" else "CPUExecutionProvider")

    def has_used_gpu(self) -> bool:
        return self._has_used_gpu

    def is_unsupported_gpu_error(self, error: BaseException) -> bool:
        return bool(re.search(r"no kernel image is available|NoKernelImage|STATUS_ARCH_MISMATCH", str(error)))


def _require_gpu() -> None:
    """Reject the job if the driver finds no GPU, since loading the CUDA provider would then segfault."""
    try:
        has_failed = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        has_failed = True
    if has_failed:
        reject_and_exit("device: no GPU is available to the NVIDIA driver in the sandbox")


def _set_option(ort: Any, options: Any, name: str, value: Any) -> None:
    if not hasattr(options, SESSION_OPTIONS[name]):
        report_unsupported_setting(name)
        return
    if name == "graph_optimization":
        value = getattr(ort.GraphOptimizationLevel, OPTIMIZATION_LEVELS[value])
    if name == "parallel":
        value = ort.ExecutionMode.ORT_PARALLEL if value else ort.ExecutionMode.ORT_SEQUENTIAL
    setattr(options, SESSION_OPTIONS[name], value)
