"""Preloads PyTorch and applies a job's settings, seed and GPU memory limit."""

import functools
import re
import sys
from typing import Any, Callable, Dict, Optional, Set, Tuple

from ....runtimes.python.runner.calls import resolve_attribute
from ....runtimes.python.runner.cuda_state import call_unless_cuda_starts
from ....runtimes.python.runner.driver import BaseDriver, Step, import_optional_modules
from ....runtimes.python.runner.events import report_unsupported_setting
from ....runtimes.python.runner.failures import InvalidCaseError
from ....runtimes.python.runner.jobs import PythonJob
from ....runtimes.python.runner.memory import set_gpu_memory_reader
from .constants import BACKEND_FLAGS, SETTING_FUNCTIONS


class Driver(BaseDriver):
    module = "torch"

    def __init__(self) -> None:
        self._preloaded_keys: Set[str] = set()

    def preload(self, job: Optional[PythonJob]) -> None:
        super().preload(job)
        import_optional_modules(["numpy.random", f"{__package__}.workloads"])
        if job is None or _may_need_deferred_modules(job):
            # The first optimizer and backward pass import these, which takes a second or more.
            deferred_modules = ["torch._dynamo", "torch.fx.experimental.symbolic_shapes"]
            self._preload_once("deferred", lambda: import_optional_modules(deferred_modules))
        if job and job["model_format"] == "huggingface":
            from .huggingface import preload_model_class

            config = job["model"]
            self._preload_once(
                str((config.get("model_type"), config.get("architectures"))),
                lambda: preload_model_class(config),
            )

    def _preload_once(self, key: str, import_modules: Callable[[], None]) -> None:
        """Call `import_modules` once per `key`, unless it initialises CUDA, as in some releases.

        A CUDA context is unusable after a fork.
        """
        if key not in self._preloaded_keys:
            self._preloaded_keys.add(key)
            call_unless_cuda_starts(import_modules)

    def configure(self, job: PythonJob) -> None:
        torch = sys.modules[self.module]
        _apply_settings(torch, job["settings"])
        if job["seed"] is not None:
            torch.manual_seed(job["seed"])
        elif hasattr(torch, "default_generator"):
            # Otherwise all forks of one process generate the same numbers.
            torch.default_generator.seed()
        # Unlike is_available(), device_count() does not initialise CUDA, which a script may do after a fork.
        if job["device"] == "cuda" and not torch.cuda.device_count():
            reason = "detects no GPU" if torch.version.cuda else "was built without CUDA"
            raise InvalidCaseError(f"device: PyTorch {torch.__version__} {reason}")
        if job["device"] == "cuda":
            set_gpu_memory_reader(lambda: _read_gpu_memory(torch.cuda))
            if job["gpu_memory"]:
                _emulate_capacity(torch, job["gpu_memory"], job["gpu_total_memory"])
            if job["script"] is None:
                # Create the CUDA context now, so that a limit too small for it is not attributed to the case.
                torch.cuda.synchronize()

    def prepare_step(self, job: PythonJob) -> Optional[Step]:
        from .workloads import prepare_model, prepare_op

        return prepare_op(job["op"], job) if job["op"] else prepare_model(job)

    def has_used_gpu(self) -> bool:
        cuda = sys.modules[self.module].cuda
        if not cuda._initialized:
            return False
        cuda.synchronize()
        return True

    def is_unsupported_gpu_error(self, error: BaseException) -> bool:
        pattern = r"no kernel image is available|STATUS_ARCH_MISMATCH|NVIDIA driver on your system is too old"
        return bool(re.search(pattern, str(error)))


def _may_need_deferred_modules(job: PythonJob) -> bool:
    if job["script"] is None:
        return (
            job["action"] == "train"
            or job["model_format"] == "exported"
            or bool(job["settings"].get("compile"))
        )
    with open(job["script"], "rb") as script:
        return bool(re.search(rb"optim|backward|grad\(|compile|export|dynamo|\bmeta\b", script.read()))


def _read_gpu_memory(cuda: Any) -> Optional[int]:
    """Return the GPU bytes in use, including the context and library allocations, which count towards the limit."""
    # The query would initialise CUDA or invalidate a graph capture.
    if not (cuda._initialized and hasattr(cuda, "is_current_stream_capturing")):
        return None
    if cuda.is_current_stream_capturing():
        return None
    free_bytes, total_bytes = cuda.mem_get_info()
    return int(total_bytes - free_bytes - cuda.memory_reserved() + cuda.memory_allocated())


def _emulate_capacity(torch: Any, capacity: int, total_memory: int) -> None:
    """Report `capacity`, the case's limit, as the GPU's total memory, for code that sizes its work from that."""
    native_module, memory = torch._C, torch.cuda.memory
    native_module._CudaDeviceProperties.total_memory = property(lambda _: capacity)
    if hasattr(native_module, "_cuda_setMemoryFraction"):
        set_fraction = native_module._cuda_setMemoryFraction
        scale = min(1.0, capacity / total_memory)
        native_module._cuda_setMemoryFraction = lambda fraction, device: set_fraction(
            fraction * scale, device
        )
    if hasattr(memory, "mem_get_info"):
        get_info = memory.mem_get_info

        @functools.wraps(get_info)
        def get_limited_info(*arguments: Any, **keywords: Any) -> Tuple[int, int]:
            return get_info(*arguments, **keywords)[0], capacity

        torch.cuda.mem_get_info = memory.mem_get_info = get_limited_info


def _apply_settings(torch: Any, settings: Dict[str, Any]) -> None:
    for name, value in settings.items():
        try:
            if name in SETTING_FUNCTIONS:
                resolve_attribute(torch, SETTING_FUNCTIONS[name], name)(value)
            for backend, flag in BACKEND_FLAGS.get(name, ()):
                resolve_attribute(torch.backends, f"{backend}.{flag}", name)
                setattr(resolve_attribute(torch.backends, backend, name), flag, value)
        except InvalidCaseError:
            report_unsupported_setting(name)
