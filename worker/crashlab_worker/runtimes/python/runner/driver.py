"""The interface between the Python runner and one framework."""

import abc
import importlib
from contextlib import suppress
from typing import Callable, Iterable, Optional, Tuple

from .jobs import PythonJob

Step = Callable[[], None]


class BaseDriver(abc.ABC):
    """A framework's `runner/driver.py` defines a subclass named `Driver`, without importing the framework."""

    # The framework's top-level module.
    module: str
    # Environment variables that are set only while a warm runner imports the framework.
    warm_variables: Tuple[Tuple[str, str], ...] = ()
    # Runs a small job in advance, for a framework that is slow to initialise on first use.
    run_warmup: Optional[Callable[[], None]] = None

    def preload(self, job: Optional[PythonJob]) -> None:
        """Import the modules that `job` needs or, if it is None, those that any job may need.

        This runs before a fork, so it must not start a thread pool or initialise a GPU.
        """
        importlib.import_module(self.module)

    @abc.abstractmethod
    def configure(self, job: PythonJob) -> None:
        """Apply the job's settings and seed to the framework, which has just been imported.

        Raises InvalidCaseError if the job's device is unavailable.
        """

    @abc.abstractmethod
    def prepare_step(self, job: PythonJob) -> Optional[Step]:
        """Load the model or op and create its inputs. Return the step to repeat, or None if the action is `load`."""

    @abc.abstractmethod
    def has_used_gpu(self) -> bool:
        """Return whether a finished CUDA job used the GPU. Synchronizes it, so that a pending fault is raised."""

    @abc.abstractmethod
    def is_unsupported_gpu_error(self, error: BaseException) -> bool:
        """Return whether `error` means that this build does not support this GPU."""


def import_optional_modules(modules: Iterable[str]) -> None:
    """Import `modules` and ignore errors. A job that needs such a module repeats the import and reports the error."""
    for name in modules:
        with suppress(Exception):
            importlib.import_module(name)
