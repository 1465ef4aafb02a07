"""The releases, builds and inputs that triage can vary in a DL4J case."""

from crashlab.domain.case import Case, Tensor
from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import models, releases
from crashlab.frameworks.dl4j.model_inputs import build_default_inputs, read_model_inputs
from crashlab_worker.host.machine import get_cpu_flags

_DISTINCT_BUILDS = (None, "onednn", "avx2")
_REQUIRED_CPU_FLAGS = {"avx2": "avx2", "avx512": "avx512f"}


def list_versions(current_version: str) -> list[str]:
    """Return all versions, oldest first. A registered `current_version` follows the release that it is `like`."""
    versions = list(releases.VERSIONS)
    if base_version := releases.get_release(current_version).like:
        versions.insert(versions.index(base_version) + 1, current_version)
    return versions


def list_builds(case: Case) -> tuple[list[str | None], list[str | None]]:
    """Return the CPU builds of the case's release that this machine can run: the most distinct, and the rest."""
    release_builds = releases.get_release(case.version).builds if case.device == "cpu" else ()
    missing_extensions = [name for name, flag in _REQUIRED_CPU_FLAGS.items() if flag not in get_cpu_flags()]
    supported_builds = [
        build for build in release_builds if not any(name in build for name in missing_extensions)
    ]
    distinct_builds = [
        build for build in _DISTINCT_BUILDS if release_builds and build in (None, *supported_builds)
    ]
    return distinct_builds, [build for build in supported_builds if build not in distinct_builds]


def get_inputs(submission: Submission) -> list[Tensor]:
    """Return the case's inputs or, if it has none, those that its model's config implies."""
    case = submission.case
    if case.inputs or case.model is None or case.action == "load":
        return case.inputs
    return build_default_inputs(
        read_model_inputs(models.load_config(submission), releases.get_release(case.version))
    )
