"""The `ReleaseCatalog` of DL4J: which jar holds which package, and which builds a report suggests."""

import datetime
import re
from functools import cached_property
from pathlib import Path

lazy import httpx

from crashlab.domain.case import Case
from crashlab.domain.report import Report
from crashlab.domain.signature import MEMORY_CORRUPTION
from crashlab.frameworks.dl4j import releases
from crashlab.frameworks.dl4j.releases import Dl4jRelease
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.units import MiB
from crashlab_worker.frameworks.dl4j import variants
from crashlab_worker.frameworks.dl4j.artifacts import Nd4jBackend, get_module_artifact, resolve_backend
from crashlab_worker.runtimes.release_catalog import (
    BuildOption,
    CatalogRelease,
    ReleaseArchive,
    ReleaseCatalog,
)
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.maven import Artifact
from crashlab_worker.toolchains.maven_repository import MavenRepository, read_maven_repository

# An estimate for one release's jars, most of which are native libraries.
_DOWNLOAD_BYTES = 250 * MiB
_RELEASE_MONTHS = {
    "0.9.1": "2017-08",
    "1.0.0-alpha": "2018-04",
    "1.0.0-beta": "2018-05",
    "1.0.0-beta2": "2018-08",
    "1.0.0-beta3": "2018-11",
    "1.0.0-beta4": "2019-05",
    "1.0.0-beta5": "2019-09",
    "1.0.0-beta6": "2019-12",
    "1.0.0-beta7": "2020-05",
    "1.0.0-M1": "2021-05",
    "1.0.0-M1.1": "2021-07",
    "1.0.0-M2": "2022-04",
    "1.0.0-M2.1": "2022-08",
}
# The packages of each module, below its group. A class is looked up in this order.
_MODULE_PACKAGES = {
    "nd4j-native": "linalg.cpu nativeblas",
    "nd4j-native-api": "nativeblas rng compression storage",
    "nd4j-buffer": "linalg.api.buffer linalg.api.memory",
    "nd4j-api": "linalg autodiff imports evaluation weightinit enums adapters context list",
    "nd4j-common": "base common util linalg.primitives linalg.io linalg.util linalg.function linalg.collection",
    "deeplearning4j-modelimport": "nn.modelimport",
    "deeplearning4j-nn": "nn optimize util eval earlystopping exception gradientcheck",
    "deeplearning4j-nlp": "models text bagofwords iterator",
    "deeplearning4j-zoo": "zoo",
    "deeplearning4j-parallel-wrapper": "parallelism",
    "datavec-api": "api",
    "datavec-data-image": "image",
}
_CORE_MODULES = ("nd4j-buffer", "nd4j-api", "deeplearning4j-nn")
_ONEDNN_MENTION = re.compile(r"mkl-?dnn|dnnl|onednn", re.I)
_AVX_MENTION = re.compile(r"\bavx-?2\b", re.I)
# The plain build prints this on a CPU that has AVX2, and HotSpot lists the CPU's features.
_IRRELEVANT_AVX_MENTION = re.compile(r"generic x86 binary|sse4\.2", re.I)


def _may_replace_version(version: str, stated_version: str | None) -> bool:
    """Return whether the release `version` is near enough to a `stated_version` that cannot be installed."""
    if not (stated_version and stated_version.startswith("0.")):
        return True
    # The snapshots of 0.9 became 1.0.0-alpha.
    return version in releases.VERSIONS[: 2 if stated_version.startswith("0.9") else 1]


class Dl4jCatalog(ReleaseCatalog):
    language = "java"
    # Excludes the packages of op classes, whose names (Set, Stack, Range) collide with common class names.
    importable_packages = (
        r"org\.deeplearning4j\..*|org\.nd4j\.(?!linalg\.api\.ops\.(?:impl|random|compat)|shade).*"
    )

    def __init__(self, installer: Installer) -> None:
        self._installer = installer

    def list_releases(self) -> list[CatalogRelease]:
        return [
            CatalogRelease(
                release.version,
                series=re.sub(r"(?<=-M\d)\.\d$", "", release.version),
                date=datetime.date.fromisoformat(f"{_RELEASE_MONTHS[release.version]}-01"),
                archives=self._list_archives(release),
                companion_versions={
                    "javacpp": re.escape(release.javacpp.partition("-")[0]),
                    "nd4j-cuda": "|".join(map(re.escape, release.cuda)),
                },
                download_bytes=_DOWNLOAD_BYTES,
            )
            for release in releases.RELEASES
        ]

    def list_builds(self, version: str, case: Case, report: Report, text: str) -> list[BuildOption]:
        if case.version is None and not _may_replace_version(version, report.version):
            return []
        release_case = case.with_fields(version=version)
        if case.build or case.device == "cuda":
            try:
                resolve_backend(release_case)
            except CouldNotRunError:
                return []
            return [BuildOption(case.build)]
        builds, signature = variants.list_builds(release_case)[0], report.signature
        options = [BuildOption(None)]
        if _ONEDNN_MENTION.search(f"{signature and signature.rule} {text}"):
            is_certain = bool(signature and _ONEDNN_MENTION.search(signature.model_dump_json()))
            evidence = "the failure is in oneDNN" if is_certain else "the report mentions oneDNN"
            options = [BuildOption(None, is_fallback=is_certain)]
            if releases.get_release(version).bundles_onednn:
                options = [BuildOption(None, f"{evidence}, which it bundles")]
            elif "onednn" in builds:
                options.insert(0 if is_certain else 1, BuildOption("onednn", evidence))
        if "avx2" in builds and signature and signature.kind != "exception":
            if _AVX_MENTION.search(text) and not _IRRELEVANT_AVX_MENTION.search(text):
                options.append(BuildOption("avx2", "the report mentions AVX2"))
            elif case.version is None and signature.kind in MEMORY_CORRUPTION:
                options.append(
                    BuildOption("avx2", "a memory fault may depend on the build", is_fallback=True)
                )
        return options

    def is_installed(self, version: str, build: str | None) -> bool:
        backend = Nd4jBackend(releases.get_release(version), extension=build)
        return self._installer.has_toolchain(f"{backend.title} jars")

    def create_http_client(self, url: str) -> httpx.Client:
        return self._repository.create_http_client()

    @cached_property
    def _repository(self) -> MavenRepository:
        return read_maven_repository(Path.home() / ".m2/settings.xml")

    def _list_archives(self, release: Dl4jRelease) -> tuple[ReleaseArchive, ...]:
        packages_by_artifact = {
            Artifact("org.bytedeco", "javacpp", release.javacpp): ("org.bytedeco.javacpp",),
            get_module_artifact(f"nd4j-cuda-{release.cuda[-1]}", release): (
                "org.nd4j.linalg.jcublas",
                "org.nd4j.jita",
            ),
        }
        for name, subpackages in _MODULE_PACKAGES.items():
            # 1.0.0-beta7 merged nd4j-buffer into nd4j-api.
            if name != "nd4j-buffer" or not release.is_at_least("1.0.0-beta7"):
                artifact = get_module_artifact(name, release)
                packages_by_artifact[artifact] = tuple(
                    f"{artifact.group}.{subpackage}" for subpackage in subpackages.split()
                )
        return tuple(
            ReleaseArchive(
                self._repository.locate_jar(self._installer, artifact),
                packages,
                artifact.name in _CORE_MODULES,
            )
            for artifact, packages in packages_by_artifact.items()
        )
