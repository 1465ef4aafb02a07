"""Compares the files of a release with a report, in a way that is independent of the language."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crashlab.domain.facts import StackFrame
from crashlab.patterns.missing_names import find_missing_name
from crashlab_worker.completion.releases.release_files import ReleaseFiles

# The minimum score of a frame whose reported line is inside its function. A missing function scores 0.
LINE_MATCH_SCORE = 0.8
MAX_FRAME_COUNT = 16
MAX_API_USE_COUNT = 40

_FUNCTION_SCORE = 0.2
_MAX_PROXIMITY_SCORE = 0.3
_HALF_PROXIMITY_LINES = 20
_FRAME_WEIGHT = 2.5
_MESSAGE_WEIGHT = 1.0
_MISSING_API_PENALTY = 1.5
_UNKNOWN_API_PENALTY = 0.4
_MAX_API_PENALTY = 6.0
# A message is built in the innermost frames, or by their caller if they are a precondition check.
_MESSAGE_FRAME_COUNT = 3
_PHRASE_WORD_COUNT = 3
_MAX_MESSAGE_CHARACTERS = 400
_ABSENCE_PREFIX = "no "

# Whether a release defines each name. None means that this cannot be determined from its files.
ApiPresence = Mapping[str, bool | None]


@dataclass(frozen=True)
class LibraryFrame:
    """A reported frame that may be in the framework's archives."""

    # The path of the archive member that would contain the frame's code.
    path: str
    frame: StackFrame
    # The function of the next inner frame, or None for the innermost one.
    callee: str | None = None
    is_companion: bool = False


class ReleaseInspector(ABC):
    """Looks up frames and names in one release. Methods raise `RangeUnavailableError`."""

    def __init__(self, files: ReleaseFiles) -> None:
        self.files = files

    @abstractmethod
    def score_frame(self, library_frame: LibraryFrame) -> float:
        """Return how well the release's file agrees with the frame, from 0 to 1."""

    @abstractmethod
    def check_api(self) -> ApiPresence:
        """Return whether the release defines each name that the case's code uses."""


@dataclass(frozen=True)
class ReleaseEvidence:
    frame_scores: Mapping[LibraryFrame, float]
    # The fraction of the message's phrases that the innermost frames' files contain.
    message_score: float
    api_presence: ApiPresence


def score_near_miss(line_distance: int) -> float:
    """Return the score of a frame whose function exists, but is `line_distance` lines away.

    Neighboring releases have similar line numbers, so this gives the search a gradient to follow.
    """
    return _FUNCTION_SCORE + _MAX_PROXIMITY_SCORE / (1 + line_distance / _HALF_PROXIMITY_LINES)


def collect_evidence(
    inspector: ReleaseInspector, frames: Sequence[LibraryFrame], message: str
) -> ReleaseEvidence:
    frame_scores = {frame: inspector.score_frame(frame) for frame in frames}
    # A similar file of a companion is no evidence, as the reporter may have an unrelated version of it.
    frame_scores |= {
        frame: 0.0 for frame, score in frame_scores.items() if frame.is_companion and score < LINE_MATCH_SCORE
    }
    contents = [inspector.files.read_file(frame.path) or b"" for frame in frames[:_MESSAGE_FRAME_COUNT]]
    phrases = _list_phrases(message)
    found_count = sum(any(phrase in content for content in contents) for phrase in phrases)
    api_presence = _expect_missing_name(inspector.check_api(), message)
    return ReleaseEvidence(frame_scores, found_count / max(len(phrases), 1), api_presence)


def _expect_missing_name(api_presence: ApiPresence, message: str) -> ApiPresence:
    """Return `api_presence`, in which a name that `message` reports as missing counts for releases that lack it."""
    if (missing_name := find_missing_name(message)) is None:
        return api_presence
    expected_presence: dict[str, bool | None] = {}
    for name, is_present in api_presence.items():
        if name.rpartition(".")[2] == missing_name.name:
            expected_presence[_ABSENCE_PREFIX + name] = not is_present
        elif missing_name.name not in name.split("."):
            expected_presence[name] = is_present
    return expected_presence


def score_evidence(evidence: ReleaseEvidence, all_evidence: Sequence[ReleaseEvidence]) -> float:
    """Return a score that is comparable within `all_evidence`. A name that no release defines is ignored."""
    api_penalty = sum(
        _UNKNOWN_API_PENALTY if is_present is None else _MISSING_API_PENALTY
        for name, is_present in evidence.api_presence.items()
        if not is_present and any(other.api_presence.get(name) for other in all_evidence)
    )
    return (
        _FRAME_WEIGHT * sum(evidence.frame_scores.values())
        + _MESSAGE_WEIGHT * evidence.message_score
        - min(api_penalty, _MAX_API_PENALTY)
    )


def describe_evidence(evidence: ReleaseEvidence, all_evidence: Sequence[ReleaseEvidence]) -> list[str]:
    """Return a clause for each way in which `evidence` favors its release."""
    clauses = []
    line_scores = [score for frame, score in evidence.frame_scores.items() if frame.frame.line]
    if match_count := sum(score >= LINE_MATCH_SCORE for score in line_scores):
        verb = "matches" if match_count == 1 else "match"
        clauses.append(f"{match_count} of the stack's {len(line_scores)} line numbers {verb} this release")
    elif any(score > 0 for score in evidence.frame_scores.values()) and any(
        other.frame_scores[frame] == 0 < score
        for other in all_evidence
        for frame, score in evidence.frame_scores.items()
    ):
        clauses.append("it has functions of the stack that other releases lack")
    if evidence.message_score > min(other.message_score for other in all_evidence):
        clauses.append("its files contain text of the error message")
    missing_counts = {
        name: sum(other.api_presence.get(name) is False for other in all_evidence)
        for name, is_present in evidence.api_presence.items()
        if is_present
    }
    rarest_name = max(missing_counts, key=missing_counts.__getitem__, default=None)
    if rarest_name and missing_counts[rarest_name]:
        clauses.append(f"it has {rarest_name}, which the code uses and other releases lack")
    return clauses


def _list_phrases(message: str) -> list[bytes]:
    """Return the sequences of plain words in `message`, which exclude the values that were formatted into it."""
    words = message[:_MAX_MESSAGE_CHARACTERS].split()
    phrases = (" ".join(words[index : index + _PHRASE_WORD_COUNT]) for index in range(len(words) - 2))
    return [phrase.encode() for phrase in phrases if re.fullmatch(r"[A-Za-z_ ,.:'-]+", phrase)]
