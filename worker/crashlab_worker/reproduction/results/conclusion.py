"""The part of a result that depends on the deciding trial's outcome."""

from dataclasses import dataclass

from crashlab.domain.evidence import Evidence
from crashlab.domain.result import Match, Verdict
from crashlab.domain.signature import Signature


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    # Sentences that a maintainer can paste into the thread. The first one states the result.
    summary: str
    match: Match | None = None
    # `signature` and `evidence` are set only for a crash verdict.
    signature: Signature | None = None
    evidence: Evidence | None = None
    # The crash without a memory checker, if `signature` is that of its cause.
    symptom: Signature | None = None
    # Questions for the reporter.
    missing: tuple[str, ...] = ()
    # The stack of a trial that timed out, innermost frame first.
    stack: tuple[str, ...] = ()
    # Clauses to append to `Result.differences`.
    differences: tuple[str, ...] = ()
