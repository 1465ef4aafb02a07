"""Ranks the releases and builds on which to run a report's candidates."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from crashlab.domain.facts import ReportFacts
from crashlab.domain.report import Report
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab_worker.completion.releases.evidence import ReleaseEvidence, collect_evidence, describe_evidence
from crashlab_worker.completion.releases.priors import compute_priors
from crashlab_worker.completion.releases.probing import estimate_scores, probe_releases
from crashlab_worker.completion.releases.queries import ReleaseQuery, build_query
from crashlab_worker.completion.releases.release_files import ReleaseFiles
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.release_catalog import BuildOption, CatalogRelease, ReleaseCatalog
from crashlab_worker.toolchains.eviction import ARCHIVE_MEMBERS
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.toolchains.remote_archives import RemoteArchive
lazy from crashlab_worker.toolchains.range_client import RangeClient, RangeLimits, RangeUnavailableError

# The penalty of a release adjacent to an already ranked release. It decreases to 0 over a distance of
# `_SIMILARITY_SPAN`, a fraction of the release history.
_SIMILARITY_PENALTY = 0.3
_SIMILARITY_SPAN = 1 / 3
_SAME_SERIES_PENALTY = 0.15
_FALLBACK_BUILD_PENALTY = 1.0
# A release that is this much later than the report is tried only if it ranks first.
_MAX_RELEASE_DELAY = timedelta(days=730)
# The download that is assumed for another build of a stated release.
_BUILD_DOWNLOAD_BYTES = 100_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PackageRelease:
    """The inferred version of a third-party package."""

    name: str
    version: str
    evidence: str


@dataclass(frozen=True)
class RankedRelease:
    # None selects the adapter's default version.
    version: str | None
    build: str | None
    # A clause for `Result.inferred`: `7 of the stack's 7 line numbers match this release`.
    evidence: str
    # The estimated download size of the release, or 0 if it is installed.
    download_bytes: int = 0
    packages: tuple[PackageRelease, ...] = ()


@dataclass(frozen=True)
class _Choice:
    # The release's index in the history.
    index: int
    option: BuildOption
    score: float


def rank_releases(
    submission: Submission, report: Report, facts: ReportFacts, installer: Installer
) -> Iterator[RankedRelease]:
    """Yield the releases for the candidate `submission`, best first. Installs no toolchain.

    If the case has a version, only its builds are ranked. Raises `CouldNotRunError` if no release can be listed.
    """
    case = submission.case
    catalog = get_adapter(case).create_release_catalog(installer)
    if catalog is None:
        yield RankedRelease(case.version, case.build, "it is the newest release")
    elif case.version:
        for option in catalog.list_builds(case.version, case, report, facts.text):
            download_bytes = 0 if catalog.is_installed(case.version, option.build) else _BUILD_DOWNLOAD_BYTES
            yield RankedRelease(case.version, option.build, option.evidence, download_bytes)
    else:
        yield from rank_catalog(catalog, submission, report, facts, installer)


def rank_catalog(
    catalog: ReleaseCatalog,
    submission: Submission,
    report: Report,
    facts: ReportFacts,
    installer: Installer,
    limits: RangeLimits | None = None,
) -> Iterator[RankedRelease]:
    """Yield each release of `catalog` that can run `submission`, best first, once for each plausible build."""
    case, releases = submission.case, catalog.list_releases()
    priors = compute_priors(get_spec(submission.framework), releases, facts, case.runtime or report.runtime)
    archives = [archive for release in releases for archive in release.archives]
    evidence_by_index = {}
    if query := build_query(catalog, archives, facts, submission.script_text or ""):
        installer.progress.report("Comparing the report with the files of each release")
        message = (report.signature and report.signature.message) or ""
        client = RangeClient(catalog.create_http_client, installer.progress, limits or RangeLimits())
        with closing(client):
            read_evidence = partial(_read_evidence, query, message, client, installer)
            evidence_by_index = probe_releases(
                [release.series for release in releases],
                [prior.score for prior in priors],
                lambda index: read_evidence(releases[index]),
            )
        logger.info("Ranking read %d bytes in %d requests", client.byte_count, client.request_count)
    scores = estimate_scores(evidence_by_index, len(releases))
    choices = [
        _Choice(
            index, option, scores[index] + priors[index].score - _FALLBACK_BUILD_PENALTY * option.is_fallback
        )
        for index, release in enumerate(releases)
        for option in catalog.list_builds(release.version, case, report, facts.text)
    ]
    for position, choice in enumerate(_order_choices(choices, releases)):
        release, build = releases[choice.index], choice.option.build
        if position and facts.date and release.date and release.date - facts.date.value > _MAX_RELEASE_DELAY:
            continue
        evidence = evidence_by_index.get(choice.index)
        clauses = describe_evidence(evidence, list(evidence_by_index.values())) if evidence else []
        clauses += priors[choice.index].clauses
        if not clauses:
            is_newest = release is releases[-1]
            clauses = ["it is the newest release" if is_newest else "it is a sample of the older releases"]
        download_bytes = 0 if catalog.is_installed(release.version, build) else release.download_bytes
        description = "; ".join(filter(None, [*clauses, choice.option.evidence]))
        yield RankedRelease(release.version, build, description, download_bytes)


def _read_evidence(
    query: ReleaseQuery, message: str, client: RangeClient, installer: Installer, release: CatalogRelease
) -> ReleaseEvidence | None:
    """Return the evidence for `release`, or None if a file that `query` needs is unreadable.

    Partial evidence would bias the ranking.
    """
    cache_directory = installer.get_download_directory(ARCHIVE_MEMBERS)
    files = ReleaseFiles(release, lambda location: RemoteArchive(location, client, cache_directory))
    try:
        return (
            collect_evidence(query.create_inspector(files), query.frames, message)
            if release.archives
            else None
        )
    except RangeUnavailableError as error:
        logger.info("The files of release %s are unavailable: %s", release.version, error)
        return None


def _order_choices(choices: Sequence[_Choice], releases: Sequence[CatalogRelease]) -> Iterator[_Choice]:
    """Yield `choices` by descending score, minus a penalty for similarity to a release that was already yielded.

    A later choice runs only if the earlier ones did not crash, so a dissimilar release is more likely to crash.
    """
    remaining_choices, penalties = list(choices), [0.0] * len(releases)
    span = max(len(releases) * _SIMILARITY_SPAN, 1)
    while remaining_choices:
        best_choice = max(remaining_choices, key=lambda choice: choice.score - penalties[choice.index])
        remaining_choices.remove(best_choice)
        yield best_choice
        for index, release in enumerate(releases):
            penalty = _SIMILARITY_PENALTY * max(1 - abs(index - best_choice.index) / span, 0)
            penalty += _SAME_SERIES_PENALTY * (release.series == releases[best_choice.index].series)
            penalties[index] = max(penalties[index], penalty)
