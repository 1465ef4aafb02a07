"""Preloads TensorFlow and applies a job's settings and seed."""

import re
import sys
from contextlib import suppress
from typing import Any, Dict, Optional

from ....runtimes.python.runner.calls import resolve_attribute
from ....runtimes.python.runner.driver import BaseDriver, Step, import_optional_modules
from ....runtimes.python.runner.events import report_unsupported_setting
from ....runtimes.python.runner.failures import InvalidCaseError
from ....runtimes.python.runner.jobs import PythonJob
from .constants import SETTING_FUNCTIONS


class Driver(BaseDriver):
    module = "tensorflow"

    def preload(self, job: Optional[PythonJob]) -> None:
        super().preload(job)
        # Keras is loaded on first use.
        with suppress(Exception):
            resolve_attribute(sys.modules[self.module], "keras.layers", "")
        import_optional_modules(["numpy.random", "tf_keras", f"{__package__}.workloads"])

    def run_warmup(self) -> None:
        from .warmup import train_warmup_model

        train_warmup_model()

    def configure(self, job: PythonJob) -> None:
        tf = sys.modules[self.module]
        for name, value in job["settings"].items():
            try:
                _apply_setting(tf, name, value)
            except InvalidCaseError:
                report_unsupported_setting(name)
        if job["script"] is None and job["op"] and hasattr(tf, "enable_eager_execution"):
            tf.enable_eager_execution()
        if job["seed"] is not None:
            (getattr(tf, "set_random_seed", None) or tf.random.set_seed)(job["seed"])
        if job["device"] == "cuda" and not _list_gpus(tf):
            raise InvalidCaseError(f"device: TensorFlow {tf.__version__} detects no usable GPU")

    def prepare_step(self, job: PythonJob) -> Optional[Step]:
        from .workloads import prepare_model, prepare_op

        return prepare_op(job["op"], job) if job["op"] else prepare_model(job)

    def has_used_gpu(self) -> bool:
        tf = sys.modules[self.module]
        if not tf.config.experimental.get_visible_devices("GPU"):
            return False
        # Older releases have no memory statistics, but they run every op that has a GPU kernel on a visible GPU.
        with suppress(AttributeError):
            tf.test.experimental.sync_devices()
        with suppress(AttributeError):
            return bool(tf.config.experimental.get_memory_info("GPU:0")["peak"])
        return True

    def is_unsupported_gpu_error(self, error: BaseException) -> bool:
        pattern = r"no kernel image is available|CUDA_ERROR_(?:NO_BINARY_FOR_GPU|INVALID_PTX|UNSUPPORTED_PTX)"
        return bool(re.search(pattern, str(error)))


def _list_gpus(tf: Any) -> Any:
    return resolve_attribute(tf, "config.experimental.list_physical_devices", "device")("GPU")


def _apply_setting(tf: Any, name: str, value: Any) -> None:
    options: Dict[str, bool] = {"disable_meta_optimizer": not value}
    if name in SETTING_FUNCTIONS:
        resolve_attribute(tf, f"config.{SETTING_FUNCTIONS[name]}", name)(value)
    elif name == "graph_optimization":
        resolve_attribute(tf, "config.optimizer.set_experimental_options", name)(options)
    elif name == "deterministic" and value:
        resolve_attribute(tf, "config.experimental.enable_op_determinism", name)()
    elif name == "memory_growth":
        for gpu in _list_gpus(tf):
            tf.config.experimental.set_memory_growth(gpu, value)
