"""Selects the frames and names of a report that are looked up in each release."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from crashlab.domain.facts import ReportFacts
from crashlab.patterns.missing_names import find_missing_name
from crashlab_worker.completion.releases.evidence import (
    MAX_API_USE_COUNT,
    MAX_FRAME_COUNT,
    LibraryFrame,
    ReleaseInspector,
)
from crashlab_worker.completion.releases.release_files import ReleaseFiles, contains_path
from crashlab_worker.runtimes.release_catalog import ReleaseArchive, ReleaseCatalog
lazy from crashlab_worker.completion.releases.java_api_uses import JavaApiUse, list_java_api_uses
lazy from crashlab_worker.completion.releases.java_inspector import JavaInspector, get_class_path
lazy from crashlab_worker.completion.releases.python_api_uses import list_python_api_uses
lazy from crashlab_worker.completion.releases.python_inspector import PythonInspector, get_source_path


@dataclass(frozen=True)
class ReleaseQuery:
    frames: Sequence[LibraryFrame]
    create_inspector: Callable[[ReleaseFiles], ReleaseInspector]


def build_query(
    catalog: ReleaseCatalog, archives: Sequence[ReleaseArchive], facts: ReportFacts, code: str
) -> ReleaseQuery | None:
    """Return the frames and names to look up, or None if there are none.

    `archives` are those of all releases. Of `code`, only the names that the report contains are used, since the
    rest come from stubs.
    """
    archives = list({(archive.packages, archive.is_companion): archive for archive in archives}.values())
    frames_by_location = {
        (frame.path, frame.frame.function, frame.frame.line): frame
        for frame in _iterate_library_frames(catalog, archives, facts)
    }
    frames = list(frames_by_location.values())[:MAX_FRAME_COUNT]
    words = {*re.findall(r"\w+", facts.text), "<init>"}
    if catalog.language == "java":
        java_uses = _filter_java_uses(list_java_api_uses(code), words)
        inspector = partial(JavaInspector, uses=java_uses, importable_packages=catalog.importable_packages)
        return ReleaseQuery(frames, inspector) if frames or java_uses else None
    own_archives = [archive for archive in archives if not archive.is_companion]
    uses = [
        use
        for use in list_python_api_uses(code)
        if use.rpartition(".")[2] in words
        and any(contains_path(archive, use.replace(".", "/")) for archive in own_archives)
    ][:MAX_API_USE_COUNT]
    if missing_name := find_missing_name(facts.text):
        use = f"{missing_name.module}.{missing_name.name}"
        uses += [use] * any(contains_path(archive, use.replace(".", "/")) for archive in archives)
    return ReleaseQuery(frames, partial(PythonInspector, uses=uses)) if frames or uses else None


def _filter_java_uses(uses: Sequence[JavaApiUse], words: set[str]) -> list[JavaApiUse]:
    reported_uses = []
    for use in uses:
        is_reported = [access.name in words for access in use.accesses]
        accesses = use.accesses[: [*is_reported, False].index(False)]
        if words.issuperset(use.class_name.split(".")):
            reported_uses.append(JavaApiUse(use.class_name, accesses))
    return list(dict.fromkeys(reported_uses))[:MAX_API_USE_COUNT]


def _iterate_library_frames(
    catalog: ReleaseCatalog, archives: Sequence[ReleaseArchive], facts: ReportFacts
) -> Iterator[LibraryFrame]:
    packages = [package for archive in archives for package in archive.packages]
    for stack in facts.stacks:
        callees = [None, *(frame.function for frame in stack.frames)]
        for frame, callee in (
            zip(stack.frames, callees, strict=False) if stack.language == catalog.language else ()
        ):
            path = get_class_path(frame) if stack.language == "java" else get_source_path(frame, packages)
            if archive := next((archive for archive in archives if contains_path(archive, path)), None):
                yield LibraryFrame(path, frame, callee, archive.is_companion)
