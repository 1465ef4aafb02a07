"""Adapts the build, JDK and packages of a DL4J case to another release."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.dl4j import releases
from crashlab.frameworks.dl4j.releases import Dl4jRelease

_DL4J_GROUPS = ("org.deeplearning4j", "org.nd4j", "org.datavec")


def adapt_to_release(submission: Submission, version: str) -> list[Submission]:
    case = submission.case
    old_release, new_release = releases.get_release(case.version), releases.get_release(version)
    adapted_submission = submission.with_fields(
        version=version,
        runtime=case.runtime and str(max(int(case.runtime), new_release.minimum_jdk)),
        packages=[_adapt_package(package, old_release, new_release) for package in case.packages],
    )
    if case.device == "cuda":
        return [adapted_submission.with_fields(build="cudnn" if "cudnn" in (case.build or "") else None)]
    return [
        adapted_submission.with_fields(build=build)
        for build in _find_successor_builds(case.build, old_release, new_release)
    ]


def _adapt_package(package: str, old_release: Dl4jRelease, new_release: Dl4jRelease) -> str:
    group, name, version = package.split(":")
    follows_release = group in _DL4J_GROUPS and version == (old_release.like or old_release.version)
    return f"{group}:{name}:{new_release.version}" if follows_release else package


def _find_successor_builds(
    build: str | None, old_release: Dl4jRelease, new_release: Dl4jRelease
) -> list[str | None]:
    """Return the builds of `new_release` that replace `build`.

    1.0.0-M1 removed oneDNN from the default builds, so a pass on those alone does not show a fix.
    """
    if old_release.bundles_onednn and "onednn" in new_release.builds:
        return [build, f"onednn-{build}" if build else "onednn"]
    if build not in new_release.builds:
        build = (build or "").removeprefix("onednn").lstrip("-")
    return [build if build in new_release.builds else None]
