"""Infers the versions of the third-party packages on a report's stack, from the sources in their wheels."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from crashlab.domain.facts import ReportFacts
from crashlab.domain.report import Report
from crashlab.domain.submission import Submission
from crashlab.intake.snippets.stack_packages import find_path_module
from crashlab.primitives.errors import CouldNotRunError
from crashlab_worker.completion.releases.ranking import PackageRelease, RankedRelease, rank_catalog
from crashlab_worker.runtimes.python.release_catalog import PackageCatalog
from crashlab_worker.toolchains.installer import Installer

# The number of versions of the outermost package that are tried on the framework's best release.
_MAX_VERSION_COUNT = 2

logger = logging.getLogger(__name__)


def add_package_releases(
    releases: Iterable[RankedRelease],
    modules: Mapping[str, str],
    submission: Submission,
    report: Report,
    facts: ReportFacts,
    installer: Installer,
) -> Iterator[RankedRelease]:
    """Yield each of `releases` with the best version of each package, and the first also with other versions.

    `modules` maps each unversioned package to its top-level module, outermost on the stack first.
    """
    rankings = [
        ranking
        for name, module in modules.items()
        if (ranking := _rank_package(name, module, submission, report, facts, installer))
    ]
    best_packages = tuple(ranking[0] for ranking in rankings)
    for index, release in enumerate(releases):
        yield replace(release, packages=best_packages)
        if index == 0 and rankings:
            installed_release = replace(release, download_bytes=0)
            for package in rankings[0][1:]:
                yield replace(installed_release, packages=(package, *best_packages[1:]))
            # The inferred versions may conflict with each other or with the framework's.
            yield installed_release


def _rank_package(
    name: str, module: str, submission: Submission, report: Report, facts: ReportFacts, installer: Installer
) -> list[PackageRelease]:
    """Return the best releases of the package `name`, or none if its wheels cannot be listed."""
    stacks = tuple(
        replace(
            stack,
            frames=tuple(
                replace(frame, is_library=True) if find_path_module(frame.file or "", [module]) else frame
                for frame in stack.frames
            ),
        )
        for stack in facts.stacks
    )
    catalog = PackageCatalog(installer, name, module)
    try:
        releases = rank_catalog(catalog, submission, report, replace(facts, stacks=stacks), installer)
        return [
            PackageRelease(name, release.version, release.evidence)
            for release in islice(releases if catalog.list_releases() else (), _MAX_VERSION_COUNT)
            if release.version
        ]
    except CouldNotRunError as error:
        logger.info("The releases of %s cannot be ranked: %s", name, error)
        return []
