"""Selects the ranked releases that one search may install."""

from collections.abc import Iterable, Iterator

from crashlab.domain.facts import ReportFacts
from crashlab.domain.report import Report
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.units import GiB
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.releases.ranking import RankedRelease, rank_releases
from crashlab_worker.toolchains.installer import Installer

MAX_RELEASE_COUNT = 6
MAX_INSTALL_COUNT = 4
MAX_DOWNLOAD_BYTES = 2 * GiB


def iterate_releases(
    submission: Submission,
    report: Report,
    facts: ReportFacts,
    installer: Installer,
    is_version_inferred: bool,
) -> Iterator[RankedRelease]:
    """Yield the case's own release if it has one, and only then rank others. Yields at least one release."""
    case = submission.case
    own_release = RankedRelease(case.version, case.build, "")
    if case.version:
        yield own_release
    ranked_submission = submission.with_fields(version=None) if is_version_inferred else submission
    is_empty = not case.version
    try:
        for release in rank_releases(ranked_submission, report, facts, installer):
            if not case.version or (release.version, release.build or case.build) != (
                case.version,
                case.build,
            ):
                is_empty = False
                yield release
    except CouldNotRunError, InvalidInputError:
        # Without a package index, the default release may still be installed.
        pass
    if is_empty:
        yield own_release


def limit_releases(releases: Iterator[RankedRelease], budget: CompletionBudget) -> Iterable[RankedRelease]:
    """Yield the first of `releases`, and each later one that keeps the installs within their bounds."""
    release_count = install_count = download_bytes = 0
    while release_count < MAX_RELEASE_COUNT:
        # Ranking downloads sources and class files, which are cached like toolchains.
        with budget.exclude_time():
            release = next(releases, None)
        if release is None:
            return
        exceeds_bounds = (
            install_count >= MAX_INSTALL_COUNT or download_bytes + release.download_bytes > MAX_DOWNLOAD_BYTES
        )
        if release_count and release.download_bytes and exceeds_bounds:
            continue
        release_count += 1
        install_count += release.download_bytes > 0
        download_bytes += release.download_bytes
        yield release
