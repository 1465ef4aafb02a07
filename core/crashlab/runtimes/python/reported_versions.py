"""Reads the versions of Python distributions from a report's forms, package lists, paths and prose."""

import re
from collections.abc import Callable
from itertools import islice

from crashlab.domain.case import Device
from crashlab.patterns.report_rules import ReportedRelease
from crashlab.patterns.report_text import UPGRADE_PREFIX, ReportText, compile_form_field

_VERSION = (
    r"(?P<version>\d{1,4}\.\d{1,3}(?:\.\d{1,4}){0,2}(?:[-.]?(?:a|b|rc|dev|post)\d{1,14}){0,2}"
    r"(?:\+[a-z0-9]{1,20}(?:\.[a-z0-9]{1,12}){0,3})?)(?!\.?\d| ?(?:[gmk]i?b|%|x\b|times|sec|ms\b))"
)
# Framework major versions are 0 to 2, which distinguishes them from Python, CUDA and Ubuntu versions.
_LOOSE_VERSION = r"(?=[0-2]\.)" + _VERSION
_VERSION_IN_VALUE = re.compile(r"(?:[^\n]{0,40}?(?<![\d.]))" + _LOOSE_VERSION)
# TensorFlow prints its git description first, whose tag is that of an earlier release.
_GIT_DESCRIPTION = re.compile(r"v[\d.]{3,12}(?:-rc\d)?-\d{1,7}-g[0-9a-f]{6,40}(?=\W{1,6}\d)")
_UNNAMED_VERSION = re.compile(
    r"(?: (?:using|with|on|in|use|running) (?:the )?(?:version|release)"
    r"|[\n.] ?(?:my )?version(?: is:?)?|\n### versions\n)[ \n]v?" + _LOOSE_VERSION
)
_VERSION_PREFIX = (
    r"(?<!build pytorch)[*`'\"]{0,2}(?:[ -]\(?nightly\)?)?"
    r"(?: ?\(?(?:versions?|ver\.?|releases?|builds?))?(?: is| was|:| ?=>?| -)?"
    rf"[ (*`'\"]{{0,4}}{UPGRADE_PREFIX}[vr]?"
)
_MAX_MENTION_COUNT = 50


def _build_word_pattern(names: str) -> str:
    """Match any of `names`. The boundary check follows the first letter, which keeps the literal-prefix search."""
    return "(?:" + "|".join(rf"{name[0]}(?<![\w-].){name[1:]}" for name in names.split()) + ")"


def _compile_package_list_pattern(distributions: str) -> re.Pattern[str]:
    """Match a version in pip list, pip freeze, pip show, conda list, a wheel name or a site-packages directory."""
    return re.compile(
        _build_word_pattern(distributions)
        + r"(?:\[[\w,-]{1,30}\])?(?: ?={1,3} ?| {2,60}|\t{1,4}| \(| v|\nversion: |-)"
        + _VERSION
    )


def find_listed_version(report_text: ReportText, distribution: str) -> str | None:
    """Return the reported release of `distribution`. Nightly and source builds are on no index and give None."""
    name = distribution.lower()
    match = name in report_text.lower.replace("_", "-") and report_text.find(
        _compile_package_list_pattern(re.sub("[-_]", "[-_]", name))
    )
    version = match["version"].partition("+")[0] if match else ""
    return version if version.replace(".", "").isdigit() else None


def find_stated_version(report_text: ReportText, distribution: str, aliases: str) -> str | None:
    """Return a version specifier for the release of `distribution` that a form, a heading or a sentence states.

    `aliases` are space-separated patterns. A version without a patch number stands for its whole series.
    """
    name = _build_word_pattern(f"{re.sub('[-_]', r'[-_\\x20]', distribution.lower())} {aliases}")
    pattern = re.compile(
        name + r"[*`'\"]{0,2}(?: (?:version|release))?(?: ?\([^()\n]{0,40}\))?[*`]{0,2}(?: is| ?[:=]{1,2})?"
        rf"(?:\n{{1,2}}|[ *`'\"]{{0,4}}){UPGRADE_PREFIX}v?{_VERSION}"
    )
    # A form's label may have an example, which would otherwise describe the field as a suggestion.
    matches = [
        match for match in islice(report_text.find_all(pattern), _MAX_MENTION_COUNT) if ":" in match[0]
    ]
    match = next(iter(matches), None) or next(report_text.find_affected(pattern), None)
    version = match["version"].partition("+")[0] if match else ""
    if not re.fullmatch(r"[\d.]+(?:\.post\d+)?", version):
        return None
    return f"{version}.*" if version.count(".") == 1 else version


def build_release_reader(
    names: str, distributions: str, file_prefixes: str
) -> Callable[[ReportText, Device | None], ReportedRelease]:
    """Return a function that reads a framework's release from a report.

    `names` and `distributions` are space-separated patterns. `file_prefixes` precedes a version in a file name.
    """
    name = _build_word_pattern(f"{names} {distributions}")
    form_field = compile_form_field(
        name + r"(?:[ _]version(?: or commit id)?|\.__version__\)?|\.version\.version\)?)"
    )
    in_package_list = _compile_package_list_pattern(distributions)
    in_file_name = re.compile(f"(?:{file_prefixes}){_VERSION}")
    # A directory name, as in envs/torch1.5/lib, may not match the installed version.
    in_prose = re.compile(name + r"(?!\d[\d.]{1,8}[/\\])" + _VERSION_PREFIX + _LOOSE_VERSION)

    after_git_description = re.compile(_GIT_DESCRIPTION.pattern + r"\W{1,6}" + _VERSION)

    def read_release(report_text: ReportText, device: Device | None) -> ReportedRelease:
        for field_match in report_text.find_all(form_field):
            if match := _VERSION_IN_VALUE.match(_GIT_DESCRIPTION.sub("", field_match["value"])):
                return ReportedRelease(match["version"])
        # Install commands are often advice in a reply, so the earliest mention is used.
        mentions = [
            next(report_text.find_affected(pattern), None)
            for pattern in (in_package_list, in_prose, in_file_name, after_git_description)
        ]
        first_mention = min(filter(None, mentions), key=lambda match: match.start(), default=None)
        if first_mention:
            return ReportedRelease(first_mention["version"])
        unnamed_mention = next(report_text.find_affected(_UNNAMED_VERSION), None)
        return ReportedRelease(unnamed_mention["version"] if unnamed_mention else None, is_unnamed=True)

    return read_release
