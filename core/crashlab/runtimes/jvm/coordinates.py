"""Finds Maven coordinates in a report: in a POM (with or without tags), a Gradle or sbt file, or a build log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from crashlab.patterns.report_text import ReportText

_SEPARATOR = r"(?:</?[a-z]{1,12}>|[\s:'\",%=]|name|version|rev|jar){1,150}+"
_COORDINATE = re.compile(
    rf"(?P<group>(?:org|com|io|net|ai|ch|de)\.[\w.-]{{1,80}}+){_SEPARATOR}(?P<artifact>[a-z][\w.-]{{1,80}}+){_SEPARATOR}"
    r"(?:\$\{?|\+ ?)?(?P<version>[\w.-]{1,60})"
)
_PROPERTY_VALUE = r"(?:>\s{0,40}|['\"]? {0,9}:?= {0,9}['\"]?)(?:\$\{)?([\w.-]{1,60})"
_MAX_COORDINATE_COUNT = 400
_MAX_REFERENCE_DEPTH = 3


@dataclass(frozen=True)
class ReportedCoordinate:
    group: str
    artifact: str
    version: str


def find_coordinates(report_text: ReportText) -> Iterator[ReportedCoordinate]:
    """Yield each coordinate whose version is a literal, or a property that `report_text` defines."""
    properties: dict[str, str | None] = {}
    for match in islice(report_text.find_all(_COORDINATE), _MAX_COORDINATE_COUNT):
        version_text = report_text.get_original_text(match, "version")
        if version_text not in properties:
            properties[version_text] = _resolve_version(report_text, version_text)
        if version := properties[version_text]:
            yield ReportedCoordinate(match["group"], match["artifact"], version)


def _resolve_version(report_text: ReportText, value: str) -> str | None:
    for _ in range(_MAX_REFERENCE_DEPTH):
        if value[0].isdigit():
            return value
        if "ver" not in value.lower():
            return None
        definition = re.escape(value.lower()) + _PROPERTY_VALUE
        if not (match := report_text.find(re.compile(definition))):
            return None
        value = report_text.get_original_text(match, 1)
    return None
