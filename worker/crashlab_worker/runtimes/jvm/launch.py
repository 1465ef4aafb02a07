"""Builds the launch spec of a job on a JVM toolchain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from crashlab.domain.case import Case
from crashlab.primitives.files import Files
from crashlab.primitives.units import MiB
from crashlab_worker.host.machine import get_cpu_count
from crashlab_worker.runtimes.jvm.jars import JarSet, format_coordinates
from crashlab_worker.runtimes.jvm.jobs import TaskJob
from crashlab_worker.runtimes.jvm.toolchain import FAST_STARTUP_OPTIONS, JvmToolchain
from crashlab_worker.runtimes.launch_spec import Compilation, LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.sandbox.thread_pools import MIN_THREAD_COUNT
from crashlab_worker.toolchains.maven import Artifact
lazy from crashlab_worker.runtimes.outlines.outline import Outline

# RLIMIT_DATA counts the heap once it is committed, and the default initial heap is 1/64 of physical memory.
_INITIAL_HEAP_BYTES = 128 * MiB
# After heap corruption, the JVM's error report can deadlock in malloc until this timeout (default: 120 s).
_ERROR_LOG_TIMEOUT_SECONDS = 8
# Under Wine on a loaded machine, the report takes seconds for each native frame.
_WINE_ERROR_LOG_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class JvmWorkload:
    """A job, with the files and jars that it needs. The fields are those of `LaunchSpec`."""

    job: TaskJob
    files: Files
    extra_jars: JarSet | None = None
    compilation: Compilation | None = None
    outline: Outline | None = None
    differences: tuple[str, ...] = ()


@dataclass(frozen=True)
class JvmEnvironment:
    """The release that runs a case, and the configuration of its JVM."""

    toolchain: JvmToolchain
    version: str
    build: str | None = None
    # The case's packages that are on the class path.
    packages: Sequence[Artifact] = ()
    system_properties: Mapping[str, str] = field(default_factory=dict)
    # Environment variables, which those of the case override.
    variables: Mapping[str, str] = field(default_factory=dict)
    differences: Sequence[str] = ()


def build_launch_spec(
    case: Case, limits: TrialLimits, environment: JvmEnvironment, workload: JvmWorkload
) -> LaunchSpec:
    toolchain, jdk = environment.toolchain, environment.toolchain.jdk
    is_requested_jdk = case.runtime in (None, jdk.version)
    jdk_differences = () if is_requested_jdk else (f"it ran on JDK {jdk.version}, not {case.runtime}",)
    build_runner = partial(_build_runner_command, case, limits, environment, workload.extra_jars)
    quick_runner = build_runner(FAST_STARTUP_OPTIONS)
    return LaunchSpec(
        version=environment.version,
        build=environment.build,
        runtime=jdk.version,
        mounts=toolchain.mounts + ((workload.extra_jars.directory,) if workload.extra_jars else ()),
        # A script runs with the JVM's default garbage collector and JIT compilers, as it did for the reporter.
        runner=build_runner(()) if case.script else quick_runner,
        quick_start_argv=quick_runner.argv if case.script else None,
        job=workload.job,
        files=workload.files,
        outline=workload.outline,
        compilation=workload.compilation,
        wine=jdk.wine.version if jdk.wine else None,
        device=case.device,
        packages=tuple(map(format_coordinates, environment.packages)),
        differences=(*jdk_differences, *environment.differences, *workload.differences),
    )


def _build_runner_command(
    case: Case,
    limits: TrialLimits,
    environment: JvmEnvironment,
    extra_jars: JarSet | None,
    startup_options: Sequence[str],
) -> Command:
    toolchain = environment.toolchain
    error_log_timeout = _WINE_ERROR_LOG_TIMEOUT_SECONDS if toolchain.jdk.wine else _ERROR_LOG_TIMEOUT_SECONDS
    has_too_few_cores = get_cpu_count() < MIN_THREAD_COUNT and not limits.cpus
    argv = toolchain.build_java_argv(
        *startup_options,
        *toolchain.class_sharing_options,
        *([f"-XX:ActiveProcessorCount={MIN_THREAD_COUNT}"] if has_too_few_cores else []),
        f"-XX:ErrorLogTimeout={error_log_timeout}",
        f"-Xms{min(limits.java_heap, _INITIAL_HEAP_BYTES) // MiB}m",
        f"-Xmx{limits.java_heap // MiB}m",
        *(f"-D{name}={value}" for name, value in environment.system_properties.items()),
        "crashlab.Runner",
        "script" if case.script else "model",
        *filter(None, [toolchain.framework.plugin_class]),
        extra_jars=extra_jars,
    )
    case_variables = {name: value for name, value in case.env.items() if not name.startswith("CRASHLAB_")}
    return toolchain.build_command(argv, {**environment.variables, **case_variables}, limits.timeout)
