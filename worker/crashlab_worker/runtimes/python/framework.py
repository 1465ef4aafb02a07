"""The description of a framework that the Python runtime needs in order to install and run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from crashlab.frameworks.python_spec import PythonFrameworkSpec
from crashlab.runtimes.python.releases import DistributionInfo
from crashlab_worker.toolchains.cuda_builds import CudaBuild


@dataclass(frozen=True)
class Companion:
    """A distribution that is released with the framework, so that its version indicates the framework's."""

    distribution: str
    # Returns the companion's version, without the patch number, for a framework release, or None if there is none.
    get_series: Callable[[Version], str | None]
    # The companion's top-level packages, if their stack frames are also evidence for a release.
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class PythonFramework:
    spec: PythonFrameworkSpec
    # The package that holds the framework's `driver.py`. It is copied into the sandbox.
    runner_directory: Path
    distribution_info: DistributionInfo
    # Requirements of the runner or of typical scripts that the wheel does not declare.
    extra_requirements: tuple[str, ...] = ("numpy",)
    # Requirements that the wheel declares but loads only for a GPU.
    cuda_only_requirements: tuple[str, ...] = ()
    # The wheel's extras that install the CUDA libraries.
    cuda_extras: tuple[str, ...] = ()
    # conda-forge's CUDA packages for releases without such extras, keyed by an exclusive upper version bound.
    cuda_libraries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The first release whose default distribution supports GPUs, or None if only the `gpu` build does.
    first_cuda_version: str | None = "0"
    # Returns the CUDA build of a wheel's version. With None, every wheel is assumed to run on every GPU.
    get_cuda_build: Callable[[Version], CudaBuild] | None = None
    # A file in the wheel whose `__version__` includes the build label of the default distribution.
    version_file: str | None = None
    # The top-level packages besides `module` that hold the sources of some releases.
    extra_packages: tuple[str, ...] = ()
    companions: tuple[Companion, ...] = ()

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def title(self) -> str:
        return self.spec.title

    @property
    def module(self) -> str:
        return self.spec.module
