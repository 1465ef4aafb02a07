"""The interface through which a framework proposes completions of a report's code.

Completers are pure and deterministic: they generate source text, and run no trials. The search consumes their
iterables lazily and in order, so each lists the most likely first and may be long.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission

# value: a tensor, number, model, function or argument. file: a file or a download.
# edit: a change that invents no data, such as an import, a package or a call without arguments.
# scale: a repetition, a thread pool or a larger size.
StubKind = Literal["value", "file", "edit", "scale"]
# setup: no process started, as when an install fails. start: the compiler or an import of the framework.
FailurePhase = Literal["setup", "start", "run"]
# The text of a trailing comment on a generated call that runs the reporter's own code, such as `model.fit(x, y)`.
# A fault at that line counts as one in the reporter's statements.
ADDED_CALL_COMMENT = "added call"

_QUOTATION_PREFIXES = ('the report says "', 'the report has "')
_SCALAR = re.compile(r"-?\d[\d.]*(?:e-?\d+)?[fdl]?|true|false", re.I)
_INTEGER_RANGE = re.compile(r"randint\((-?\d+), (-?\d+),")
_RANDOM_VALUE = re.compile(r"\brand|\buniform|create_stub_array")


@dataclass(frozen=True)
class Stub:
    """One difference between a candidate and the report. It becomes an entry of `Result.inferred`."""

    # As the reporter would recognize it: `x`, `data/train.csv`, `--batch-size`, `main()`.
    name: str
    # One short line: `torch.randn(8, 3)`, `a CSV file of 64 rows`.
    value: str
    # A clause: `the report prints "torch.Size([8, 3])"`, `the code passes it to Conv2d`.
    evidence: str
    kind: StubKind = "value"
    # For an element of an iterable, the reporter's name for that iterable.
    owner_name: str | None = None
    # Whether the edit lets the script continue after one of the reporter's assertions failed.
    skips_failed_assertion: bool = False

    @property
    def is_scalar(self) -> bool:
        """Whether the value is a number or a boolean, which no seed changes."""
        return self.kind == "value" and bool(_SCALAR.fullmatch(self.value))

    @property
    def is_stated(self) -> bool:
        """Whether the report gives the whole value, as opposed to only its shape or type."""
        is_literal = self.kind == "value" and not re.search(r"\w\(|^an? ", self.value)
        return is_literal and not self.is_random and self.evidence.startswith(_QUOTATION_PREFIXES)

    @property
    def is_random(self) -> bool:
        """Whether another seed changes the value. A range of one integer is constant."""
        if integer_range := _INTEGER_RANGE.search(self.value):
            return int(integer_range[2]) - int(integer_range[1]) > 1
        return bool(_RANDOM_VALUE.search(self.value))

    @property
    def is_invented_constant(self) -> bool:
        """Whether the value is an invented number, boolean or integer array that another seed does not change."""
        is_discrete = self.is_scalar or bool(_INTEGER_RANGE.search(self.value))
        return is_discrete and not (self.is_stated or self.is_random)


@dataclass(frozen=True)
class Candidate:
    """A runnable case. The search sets its release, and identifies it by its fields and files."""

    submission: Submission
    stubs: tuple[Stub, ...] = ()
    # Private to the completer that created the candidate, which receives it back unchanged.
    state: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """How a candidate's trial ended, which is usually not with the reported crash."""

    # `crashed` is any crash but the reported one, which includes the framework's validation errors.
    outcome: Literal["could_not_run", "crashed", "passed", "timed_out"]
    phase: FailurePhase = "run"
    # Without its package: `NameError`, `DL4JInvalidInputException`, or `CompileError` for compiler output.
    error_type: str | None = None
    # The error's whole message, or the trial's reason if there was no exception.
    message: str = ""
    # The traceback or the compiler output, or else the end of the process's output.
    output: str = ""
    # The 1-based lines of the candidate's script on the stack, innermost first, or those with compile errors.
    script_lines: tuple[int, ...] = ()
    # How many of the script's instrumented statements completed.
    completed_statement_count: int = 0
    signature: Signature | None = None
    # The release that ran, if one did.
    version: str | None = None
    seconds: float = 0.0
    peak_memory: int = 0

    @property
    def script_line(self) -> int | None:
        return self.script_lines[0] if self.script_lines else None


class Completer:
    """Proposes candidates for one draft, or for a report without code. This base class proposes none."""

    def list_candidates(self) -> Iterable[Candidate]:
        """Return the initial candidates. For a draft without gaps, the first is the draft itself, with no stubs."""
        return ()

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterable[Candidate]:
        """Return variants of `candidate` that may avoid `failure`, or that make a call which it never made."""
        return ()

    def list_alternatives(self, candidate: Candidate) -> Iterable[Candidate]:
        """Return variants of `candidate` with different invented values and the same stated ones.

        The first must be as valid as `candidate`, as it decides whether a crash persists with other values.
        """
        return ()

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterable[Candidate]:
        """Return variants of `candidate`, which passed, with more repetitions, threads or data.

        A variant keeps the case's limits. If it passes too, it is passed to this method in turn.
        """
        return ()

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        """Return the stub whose invented rank, size or type caused `failure`, which matches the report.

        An incorrect stub can raise the reported message. The search then repairs the candidate instead.
        """
        return None


class CompletionStage[State](ABC):
    """Transforms the candidates of another completer, as a function of a `State`. See `chain_stages`."""

    @abstractmethod
    def list_initial_states(self, base: Candidate) -> Iterable[State]:
        """Return at least one state for an initial candidate of the preceding completer."""

    @abstractmethod
    def apply_state(self, base: Candidate, state: State) -> Candidate:
        """Return `base` with this stage's edits, and with its stubs appended. The result's `state` is ignored.

        It is called again with the same `state` whenever the preceding completer changes `base`.
        """

    def list_repairs(self, base: Candidate, state: State, failure: Failure) -> Iterable[State]:
        """Return states that may avoid `failure`, whose lines are those of `apply_state(base, state)`."""
        return ()

    def list_alternatives(self, base: Candidate, state: State) -> Iterable[State]:
        return ()

    def list_scaled(self, base: Candidate, state: State, failure: Failure) -> Iterable[State]:
        return ()

    def find_faulty_stub(self, base: Candidate, state: State, failure: Failure) -> Stub | None:
        return None
