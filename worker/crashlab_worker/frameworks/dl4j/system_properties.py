"""The system properties that configure JavaCPP, ND4J and DL4J's part of the runner."""

from crashlab.frameworks.dl4j.options import Dl4jOptions
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab.primitives.units import TiB
from crashlab_worker.frameworks.dl4j.toolchain import NATIVES_DIRECTORY
from crashlab_worker.runtimes.jvm.jars import JarSet
from crashlab_worker.runtimes.jvm.toolchain import JvmToolchain
from crashlab_worker.runtimes.limits import TrialLimits

_DTYPE_PROPERTY_VALUES = {"float16": "half", "float32": "float", "float64": "double"}


def build_javacpp_limits(release: Dl4jRelease, limits: TrialLimits) -> dict[str, str]:
    """Return the properties that limit JavaCPP's off-heap memory.

    With `limits.heap`, JavaCPP derives its limits from the heap size, as it did for the reporter. Without it,
    only `limits.off_heap` and the sandbox's memory limit apply.
    """
    max_bytes, max_physical_bytes = limits.off_heap, None
    if limits.heap is None:
        max_bytes, max_physical_bytes = max_bytes or TiB, TiB
    elif max_bytes and not release.is_at_least("1.0.0-beta5"):
        # Before beta5, the physical limit defaults to twice the heap, regardless of `maxbytes`.
        max_physical_bytes = max(max_bytes, limits.heap) + limits.heap
    sizes = {"maxbytes": max_bytes, "maxphysicalbytes": max_physical_bytes}
    return {f"org.bytedeco.javacpp.{name}": str(size) for name, size in sizes.items() if size}


def build_option_properties(release: Dl4jRelease, options: Dl4jOptions) -> dict[str, str]:
    """Return the properties for `options`. Nd4jStartup.java reads those that start with `crashlab.`."""
    flags = {"helpers": options.helpers, "debug": options.debug, "periodic_gc": options.periodic_gc}
    properties = {
        f"crashlab.{name}": str(value).lower() for name, value in flags.items() if value is not None
    }
    if options.helpers is not None:
        properties["crashlab.helpers.method"] = (
            "allowHelpers" if release.is_at_least("1.0.0-beta7") else "setUseMKLDNN"
        )
    if options.dtype in _DTYPE_PROPERTY_VALUES:
        properties["dtype"] = _DTYPE_PROPERTY_VALUES[options.dtype]
    return {**options.properties, **properties}


def build_native_properties(toolchain: JvmToolchain, extra_jars: JarSet | None) -> dict[str, str]:
    """Return the property that points the runner to the native libraries that were unpacked at installation.

    It is omitted if `extra_jars` replace one of them. JavaCPP then unpacks into the sandbox's home directory.
    """
    release_names = {(artifact.group, artifact.name) for artifact in toolchain.jars.files}
    extra_artifacts = extra_jars.files if extra_jars else ()
    if any(
        artifact.classifier and (artifact.group, artifact.name) in release_names
        for artifact in extra_artifacts
    ):
        return {}
    return {"crashlab.natives": str(toolchain.runner_directory / NATIVES_DIRECTORY)}
