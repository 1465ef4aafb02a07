"""Size-limited excerpts of a run's logs and exports, for its page."""

import re
from dataclasses import dataclass
from itertools import groupby

from crashlab.primitives.files import decode_utf8
from crashlab.primitives.units import KiB, format_size
from crashlab.store.database import Database
from crashlab.store.runs import files

# An excerpt includes both ends of a file: a JVM crash file shows the fault at its start, and a log at its end.
_HEAD_BYTES = 12 * KiB
_TAIL_BYTES = 20 * KiB
# The maximum number of artifacts shown inline. Exports and logs are counted separately.
_MAX_INLINE_ARTIFACTS = 12
_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_LOG_NAME = re.compile(r"(?:cpu-)?(?:trial-(\d{1,9})|setup\.log)")


@dataclass(frozen=True)
class ArtifactExcerpt:
    name: str
    size: int
    # None if the artifact is available only as a download.
    text: str | None
    is_log: bool

    @property
    def is_complete(self) -> bool:
        return self.size <= _HEAD_BYTES + _TAIL_BYTES


def load_excerpts(database: Database, run_id: str) -> list[ArtifactExcerpt]:
    """Return the exports, then the logs in reverse trial order, because the last trial decides the verdict."""
    sizes = files.get_file_sizes(database, run_id, "artifacts")
    return [
        ArtifactExcerpt(
            name,
            sizes[name],
            _read_excerpt(database, run_id, name) if index < _MAX_INLINE_ARTIFACTS else None,
            is_log,
        )
        for is_log, names in groupby(
            sorted(sizes, key=_get_sort_key), lambda name: bool(_LOG_NAME.match(name))
        )
        for index, name in enumerate(names)
    ]


def _get_sort_key(name: str) -> tuple[bool, int, bool]:
    log_match = _LOG_NAME.match(name)
    return (
        bool(log_match),
        -int(log_match[1] or 0) if log_match else 0,
        bool(log_match and name[log_match.end() :] != ".log"),
    )


def _read_excerpt(database: Database, run_id: str, name: str) -> str | None:
    try:
        data = b"".join(files.stream_file(database, run_id, "artifacts", name))
    except FileNotFoundError:
        return None
    if (omitted_bytes := len(data) - _HEAD_BYTES - _TAIL_BYTES) > 0:
        omission_notice = (
            f"\n\n[{format_size(omitted_bytes)} omitted; download the file to see all of it]\n\n"
        )
        data = data[:_HEAD_BYTES] + omission_notice.encode() + data[-_TAIL_BYTES:]
    return _ANSI_ESCAPE.sub("", decode_utf8(data))
