"""Builds the launch spec of a DL4J case."""

from dataclasses import replace
from functools import partial

from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j.options import Dl4jOptions
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab_worker.frameworks.dl4j import jobs, system_properties
from crashlab_worker.frameworks.dl4j.artifacts import is_managed_artifact, resolve_backend
from crashlab_worker.frameworks.dl4j.toolchain import install_extra_jars, install_release
from crashlab_worker.runtimes.jvm.jars import parse_coordinates
from crashlab_worker.runtimes.jvm.jdk import select_jdk_version
from crashlab_worker.runtimes.jvm.jobs import build_base_job
from crashlab_worker.runtimes.jvm.launch import JvmEnvironment, JvmWorkload, build_launch_spec
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.runtimes.wine.installation import install_wine_for_case
from crashlab_worker.toolchains.installer import Installer
lazy from crashlab_worker.frameworks.dl4j.scripts.workload import build_script_workload

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def build_dl4j_launch_spec(submission: Submission, limits: TrialLimits, installer: Installer) -> LaunchSpec:
    case = submission.case
    backend = resolve_backend(case)
    release = backend.release
    options, differences = _resolve_options(submission, release)
    packages = []
    for coordinates in case.packages:
        if is_managed_artifact(artifact := parse_coordinates(coordinates)):
            differences.append(f"{coordinates} was ignored, as crashlab selects the backend and the logger")
        else:
            packages.append(artifact)

    wine = install_wine_for_case(case, installer)
    base_job = build_base_job(case, limits, bool(options.collect_garbage))
    # Build the job first, so that a case that this release does not support fails before the installation.
    job_spec = None if case.script else jobs.build_job(submission, release, options, base_job)
    jdk_version = select_jdk_version(case.runtime or release.runtime, release.minimum_jdk, case.os)
    toolchain = install_release(installer, backend, jdk_version, wine)
    install_modules = partial(install_extra_jars, installer, backend, toolchain.jars, packages)
    if job_spec:
        workload = JvmWorkload(job_spec.job, job_spec.files, install_modules(job_spec.modules))
    else:
        workload = build_script_workload(submission, release, toolchain, base_job, install_modules)

    environment = JvmEnvironment(
        toolchain,
        version=release.version,
        build=f"cuda-{backend.cuda}{'-cudnn' if backend.extension else ''}" if backend.cuda else case.build,
        packages=packages,
        system_properties={
            **system_properties.build_javacpp_limits(release, limits),
            **system_properties.build_option_properties(release, options),
            **system_properties.build_native_properties(toolchain, workload.extra_jars),
        },
        variables=dict.fromkeys(_THREAD_VARIABLES, str(options.threads)) if options.threads else {},
        differences=differences,
    )
    launch_spec = build_launch_spec(case, limits, environment, workload)
    # ND4J sizes its own and OpenBLAS's thread pools from the machine's core count, unless this variable is set.
    return replace(launch_spec, runner=replace(launch_spec.runner, core_count_variables=("OMP_NUM_THREADS",)))


def _resolve_options(submission: Submission, release: Dl4jRelease) -> tuple[Dl4jOptions, list[str]]:
    """Return the case's settings as `release` can apply them, and a difference for each one that it cannot."""
    case, differences = submission.case, []
    # Building the Pydantic validator would take a noticeable part of a small run.
    options = Dl4jOptions.parse(case.settings, "settings") if case.settings else Dl4jOptions.model_construct()
    if release.is_at_least("1.0.0-beta4"):
        return options, []
    if options.helpers is not None:
        differences.append(f"settings.helpers was ignored, as {release.version} has no such switch")
    dtype = options.dtype if case.script else jobs.select_process_dtype(submission, release, options)
    return options.model_copy(update={"helpers": None, "dtype": dtype}), differences
