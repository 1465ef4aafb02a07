"""The four outcomes of a trial. Each `name` is the value of `trials[].outcome` in a result."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from crashlab.domain.evidence import Evidence
from crashlab.domain.signature import Signature

OutcomeName = Literal["crashed", "passed", "timed_out", "could_not_run"]


@dataclass(frozen=True)
class Crashed:
    """The process crashed, or one of its children, threads or futures did."""

    name: ClassVar[OutcomeName] = "crashed"
    signature: Signature
    # What `signature` was derived from. For a child, a thread or a future, it differs from the execution's.
    evidence: Evidence


@dataclass(frozen=True)
class Passed:
    """The case executed its computation and exited normally."""

    name: ClassVar[OutcomeName] = "passed"


@dataclass(frozen=True)
class TimedOut:
    """The case was still running at its timeout."""

    name: ClassVar[OutcomeName] = "timed_out"


@dataclass(frozen=True)
class NotRun:
    """The execution gave no evidence about the case. It never counts as a pass or as a crash."""

    name: ClassVar[OutcomeName] = "could_not_run"
    # Complete sentences, for the result's summary.
    reason: str
    is_wine_fault: bool = False


type TrialOutcome = Crashed | Passed | TimedOut | NotRun
