"""Configures JAX for a job and reports its GPU use and asynchronous errors."""

import atexit
import os
import re
from typing import Optional

from ....runtimes.python.runner.driver import BaseDriver, Step, import_optional_modules
from ....runtimes.python.runner.failures import exit_immediately, report_failure
from ....runtimes.python.runner.jobs import PythonJob
from ....runtimes.python.runner.memory import set_gpu_memory_reader


class Driver(BaseDriver):
    """Runs JAX jobs.

    Preloading never initialises the backend: it is not fork-safe, and a script may configure it first.
    """

    module = "jax"
    _has_used_gpu = False

    def preload(self, job: Optional[PythonJob]) -> None:
        super().preload(job)
        import_optional_modules(["numpy.random", f"{__package__}.ops"])

    def configure(self, job: PythonJob) -> None:
        from . import gpus
        from .executions import ExecutionMonitor

        self._monitor = ExecutionMonitor()
        if job["device"] == "cuda":
            gpus.reject_cpu_fallback()
            set_gpu_memory_reader(gpus.read_bytes_in_use)
            memory_limit = job.get("gpu_memory")
            if memory_limit and job.get("gpu_total_memory"):
                gpus.scale_memory_pool(memory_limit / job["gpu_total_memory"])
        if job["script"] is not None:
            # Exit handlers run in reverse order, so this one runs before JAX's, which destroys the backends.
            atexit.register(self._finish_script, os.getpid())

    def prepare_step(self, job: PythonJob) -> Optional[Step]:
        from .ops import prepare_op

        assert job["op"], "JAX runs only scripts and ops"
        return prepare_op(job["op"], job)

    def has_used_gpu(self) -> bool:
        from . import gpus

        if not self._has_used_gpu:
            self._has_used_gpu = "gpu" in self._monitor.platforms or gpus.has_gpu_activity()
            if self._has_used_gpu:
                gpus.synchronize_gpus()
        return self._has_used_gpu

    def is_unsupported_gpu_error(self, error: BaseException) -> bool:
        pattern = (
            r"no kernel image is available|CUDA_ERROR_(?:NO_BINARY_FOR_GPU|UNSUPPORTED_PTX)|STATUS_ARCH_MISMATCH"
            r"|ptxas too old|is not defined for option 'gpu-name'"
        )
        return bool(re.search(pattern, str(error)))

    def _finish_script(self, pid: int) -> None:
        if os.getpid() != pid:
            return
        try:
            self._monitor.raise_unobserved_error()
            self.has_used_gpu()
        except Exception as error:
            report_failure(error)
            exit_immediately(1)
