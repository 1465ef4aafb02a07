"""Scores releases by what a report states besides its stack and code: its date, versions and wording."""

import datetime
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from crashlab.domain.facts import ReportFacts
from crashlab.frameworks.spec import FrameworkSpec
from crashlab.patterns.report_rules import ReleaseMarker
from crashlab_worker.runtimes.release_catalog import CatalogRelease

_CONFLICT_PENALTY = 1.5
# A report may precede its release if it is about a nightly build.
_UNRELEASED_PENALTY = 0.5
# The penalty grows with the logarithm of the time between the report and the period when a release was the newest.
_AGE_WEIGHT = 0.4
_AGE_SCALE_DAYS = 90
# Without a date, the oldest release gets this penalty and the newest none.
_RECENCY_WEIGHT = 0.1
_RUNTIME_AGE_WEIGHT = 0.05
_TYPICAL_RUNTIME_INDEX = 2
_MAX_MENTION_COUNT = 20
_VERSION_SUFFIX = r"""[ \t:=*`'"|/-]{1,40}v?(\d{1,4}(?:\.\d{1,4}){1,3})"""


@dataclass(frozen=True)
class Prior:
    score: float = 0.0
    clauses: tuple[str, ...] = ()


def compute_priors(
    spec: FrameworkSpec, releases: Sequence[CatalogRelease], facts: ReportFacts, runtime: str | None
) -> list[Prior]:
    """Return a prior for each of `releases`, which are oldest first. `runtime` is the reporter's."""
    columns = [_score_dates(releases, facts.date.value if facts.date else None)]
    if runtime:
        matches = [runtime in release.runtimes for release in releases]
        columns.append(_score_matches(matches, f"it supports the reporter's runtime, {runtime}"))
        columns.append([_score_runtime_age(release, runtime) for release in releases])
    for name in dict.fromkeys(name for release in releases for name in release.companion_versions):
        if version := _find_stated_version(facts.text, name):
            matches = [
                bool(re.fullmatch(release.companion_versions.get(name, ""), version)) for release in releases
            ]
            columns.append(
                _score_matches(matches, f"the report names {name} {version}, which accompanies it")
            )
    lowercase_text = facts.text.lower()
    for marker in (marker for rules in spec.report_rules for marker in rules.release_markers):
        if match := re.search(marker.pattern, lowercase_text):
            matches = [_is_in_range(spec, release.version, marker) for release in releases]
            columns.append(
                _score_matches(matches, f'it is consistent with the report\'s "{" ".join(match[0].split())}"')
            )
    return [
        Prior(sum(prior.score for prior in row), tuple(clause for prior in row for clause in prior.clauses))
        for row in zip(*columns, strict=True)
    ]


def _is_in_range(spec: FrameworkSpec, version: str, marker: ReleaseMarker) -> bool:
    is_too_old = marker.first_version is not None and spec.is_newer(marker.first_version, version)
    return not is_too_old and (marker.end_version is None or spec.is_newer(marker.end_version, version))


def _score_matches(matches: Sequence[bool], clause: str) -> list[Prior]:
    if all(matches) or not any(matches):
        return [Prior()] * len(matches)
    return [Prior(0.0, (clause,)) if is_match else Prior(-_CONFLICT_PENALTY) for is_match in matches]


def _score_runtime_age(release: CatalogRelease, runtime: str) -> Prior:
    """Score `release` by the age of `runtime`. Most users run neither the oldest nor the newest supported
    runtime.
    """
    index = release.runtimes.index(runtime) if runtime in release.runtimes else _TYPICAL_RUNTIME_INDEX
    return Prior(-_RUNTIME_AGE_WEIGHT * abs(index - _TYPICAL_RUNTIME_INDEX))


def _score_dates(releases: Sequence[CatalogRelease], report_date: datetime.date | None) -> list[Prior]:
    if report_date is None or not any(release.date for release in releases):
        return [Prior(_RECENCY_WEIGHT * ((index + 1) / len(releases) - 1)) for index in range(len(releases))]
    priors = []
    # The earliest date of any later version, which may precede that of a patch release.
    superseded_date = datetime.date.max
    for release in reversed(releases):
        priors.append(_score_date(release.date, superseded_date, report_date))
        superseded_date = min(superseded_date, release.date or superseded_date)
    return priors[::-1]


def _score_date(
    release_date: datetime.date | None, superseded_date: datetime.date, report_date: datetime.date
) -> Prior:
    if release_date and release_date > report_date:
        return Prior(-_UNRELEASED_PENALTY - _compute_age_penalty(release_date - report_date))
    if release_date and superseded_date > report_date:
        return Prior(0.0, (f"it was the newest release on the report's date, {report_date}",))
    clause = f"it was released before the report's date, {report_date}"
    return Prior(-_compute_age_penalty(report_date - superseded_date), (clause,) if release_date else ())


def _compute_age_penalty(age: datetime.timedelta) -> float:
    return _AGE_WEIGHT * math.log1p((abs(age.days) + 1) / _AGE_SCALE_DAYS)


def _find_stated_version(text: str, name: str) -> str | None:
    """Return the version that follows `name` most often, as in `name==1.2`, `name-1.2.jar` or `Name version: 1.2`."""
    name_pattern = re.escape(name).replace(r"\-", "[-_]")
    pattern = rf"(?<![\w-]){name_pattern}(?:[ ._-]version)?{_VERSION_SUFFIX}"
    versions = [match[1] for match in islice(re.finditer(pattern, text, re.IGNORECASE), _MAX_MENTION_COUNT)]
    return max(versions, key=versions.count, default=None)
