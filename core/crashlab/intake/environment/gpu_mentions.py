"""Finds the GPU models that a report names, and whether the failure occurs on each."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from crashlab.intake.environment.gpu_models import MODEL_NAME, GpuModel, get_model
from crashlab.patterns.report_text import ReportText, compile_alternatives

_Outcome = Literal["fails", "works"]

_MAX_MENTIONS = 200
_CONTEXT_LENGTH = 200
_SENTENCE_END = re.compile(r"\n|[.!?] ")
_CONTRAST = re.compile(r"; | but | while | whereas |though | however|, yet | unlike ")
_CLAUSE_END = re.compile(r", | and | or |[()]")
_NEGATED_FAILURE = compile_alternatives(
    r"(?:not|n't|cannot|never|no longer|unable to) (?:\w{1,9} ){0,2}?"
    r"(?:crash|fail|segfault|happen|occur|repro|see|seen|get|hit|affected)",
    r"\b(?:no|without(?: any)?) (?:such )?(?:problem|issue|error|trouble|crash)|goes away",
)
_FAILURE = compile_alternatives(
    r"crash|fail|segfault|segmentation|abort|\bdies|broke|breaks|throws|raises|error|illegal|\boom\b",
    r"out of memory|happens|occurs|reproduc|(?:not|n't|longer|stop\w{0,3}) (?:work|run)",
)
_SUCCESS = re.compile(r"\bwork(?:s|ed|ing)\b|\bfine\b|\bok(?:ay)?\b|\bpass(?:es|ed)\b|succe|runs well")
_NEGATION = re.compile(r"(?:\bnot|n't|\bnever)\b")
# The prefix of a model name in a tool's output or an issue form.
_LISTING = re.compile(r"(?:gpu[^\n:]{0,30}:|name:|device \d:|\| {1,4}\d) {0,4}[\[*]{0,2} ?\Z")


@dataclass(frozen=True)
class GpuMention:
    model: GpuModel
    reported_name: str
    start: int
    end: int
    outcome: _Outcome | None
    is_listed: bool


@dataclass(frozen=True)
class ReportedGpus:
    mentions: list[GpuMention]
    # The models on which the code is reported to work and never to fail.
    working_models: set[GpuModel]
    failing: GpuMention | None

    def describes_other_gpu(self, report_text: ReportText, match: re.Match[str]) -> bool:
        """Return whether the GPU named nearest to `match`, on its line or just above, is not the failing one."""

        def get_distance(mention: GpuMention) -> tuple[int, int]:
            start, end = sorted((mention.start, match.end()))
            return report_text.lower.count("\n", start, end), end - start

        nearby_mentions = [
            mention
            for mention in self.mentions
            if abs(mention.start - match.end()) < _CONTEXT_LENGTH
            and get_distance(mention)[0] <= (2 if mention.start < match.end() else 0)
        ]
        nearest_mention = min(nearby_mentions, key=get_distance, default=None)
        return nearest_mention is not None and (
            self.failing is None or nearest_mention.model != self.failing.model
        )


def read_gpus(report_text: ReportText) -> ReportedGpus:
    mentions = [
        _read_mention(report_text, match) for match in islice(report_text.find_all(MODEL_NAME), _MAX_MENTIONS)
    ]
    working_models = {mention.model for mention in mentions if mention.outcome == "works"}
    working_models -= {mention.model for mention in mentions if mention.outcome == "fails"}
    failing_mention = min(
        (mention for mention in mentions if mention.outcome != "works"),
        key=lambda mention: (mention.model in working_models, not (mention.outcome or mention.is_listed)),
        default=None,
    )
    return ReportedGpus(mentions, working_models, failing_mention)


def _read_mention(report_text: ReportText, match: re.Match[str]) -> GpuMention:
    start, end = match.start("name"), match.end()
    is_listed = bool(_LISTING.search(report_text.lower, max(0, start - _CONTEXT_LENGTH), start))
    outcome = read_outcome(report_text, start, end)
    return GpuMention(
        get_model(match), report_text.get_original_text(match, "name"), start, end, outcome, is_listed
    )


def read_outcome(report_text: ReportText, start: int, end: int) -> _Outcome | None:
    """Classify the clause around `start:end`, or else the nearest clause on the same side of a "but"."""
    before = _SENTENCE_END.split(report_text.lower[max(0, start - _CONTEXT_LENGTH) : start])[-1]
    after = _SENTENCE_END.split(report_text.lower[end : end + _CONTEXT_LENGTH])[0]
    *contrasted_clauses, before = _CONTRAST.split(before)
    earlier_clauses, later_clauses = _CLAUSE_END.split(before), _CLAUSE_END.split(_CONTRAST.split(after)[0])
    clause_text = f"{earlier_clauses.pop()} {later_clauses.pop(0)}"
    if outcome := _classify_clause(clause_text):
        return outcome
    preceding_outcome = next(
        filter(None, map(_classify_clause, reversed(contrasted_clauses + earlier_clauses))), None
    )
    if preceding_outcome and _NEGATION.search(before):
        # A negated clause inverts `preceding_outcome`, as in "It fails on an A100 but not on a V100".
        return "works" if preceding_outcome == "fails" else "fails"
    return next(filter(None, map(_classify_clause, [*reversed(earlier_clauses), *later_clauses])), None)


def _classify_clause(clause: str) -> _Outcome | None:
    if _NEGATED_FAILURE.search(clause):
        return "works"
    if _FAILURE.search(clause):
        return "fails"
    return "works" if _SUCCESS.search(clause) else None
