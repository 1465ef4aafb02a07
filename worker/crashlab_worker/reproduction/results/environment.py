"""Describes the release, the machine and the limits that a trial ran with."""

from dataclasses import asdict

from crashlab.domain.case import Limits
from crashlab.domain.result import Environment
from crashlab.frameworks.registry import get_spec
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.trials.trial import Trial


def build_environment(trial: Trial) -> Environment:
    case, launch_spec, gpu = trial.submission.case, trial.launch_spec, trial.gpu
    limits = {name: value for name, value in asdict(trial.limits).items() if name in Limits.model_fields}
    if get_adapter(case).runtime.has_heap_limit:
        limits["heap"] = trial.limits.java_heap
    return Environment(
        framework=case.framework,
        version=launch_spec.version,
        build=launch_spec.build,
        runtime=launch_spec.runtime,
        os=launch_spec.os,
        wine=launch_spec.wine,
        device=launch_spec.device,
        gpu=gpu.spec.name if gpu else None,
        gpu_memory=gpu.free_memory if gpu else None,
        cpu=trial.host.cpu_description,
        cores=trial.core_count,
        sandbox=trial.host.sandbox_backend,
        memory_cap=trial.limit_mechanism,
        limits=Limits.model_validate(limits),
        packages=list(launch_spec.packages),
    )


def format_release(trial: Trial) -> str:
    """Return a label such as `DL4J 1.0.0-M2.1 (avx2, Windows build)`."""
    launch_spec = trial.launch_spec
    label = f"{get_spec(trial.submission.framework).title} {launch_spec.version}"
    qualifiers = (
        launch_spec.build,
        "Windows build" if launch_spec.os == "windows" else None,
        trial.gpu.spec.name if trial.gpu else None,
    )
    details = ", ".join(filter(None, qualifiers))
    return f"{label} ({details})" if details else label
