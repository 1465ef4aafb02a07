"""Side-by-side comparisons for the run page: two stacks, and releases by build."""

from collections.abc import Sequence
from dataclasses import dataclass

from crashlab.domain.findings import ReleaseTrial
from crashlab.domain.signature import Signature
from crashlab.signatures.parsers.frames import select_specific_frames


def find_shared_frames(first: Signature | None, second: Signature | None) -> set[str]:
    """Return the frames that occur in both signatures, including those whose package a release has renamed."""
    if not (first and second):
        return set()
    common_frames = set(map(_normalize_frame, first.frames)) & set(map(_normalize_frame, second.frames))
    return {frame for frame in (*first.frames, *second.frames) if _normalize_frame(frame) in common_frames}


def _normalize_frame(frame: str) -> str:
    return next(iter(select_specific_frames([frame])), frame)


@dataclass(frozen=True)
class ReleaseGrid:
    builds: list[str | None]
    rows: dict[str, dict[str | None, ReleaseTrial]]


def build_release_grid(trials: Sequence[ReleaseTrial]) -> ReleaseGrid:
    """Arrange `trials` with one row per version, in their given order, and the plain build in the first column."""
    rows: dict[str, dict[str | None, ReleaseTrial]] = {}
    for trial in trials:
        rows.setdefault(trial.version, {})[trial.build] = trial
    return ReleaseGrid(sorted({trial.build for trial in trials}, key=lambda build: build or ""), rows)
