"""The part of a `Completer` that generated op cases and layer cases share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from crashlab.domain.case import Case
from crashlab.domain.facts import ReportFacts
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.dl4j.generated_cases.attribution import Assumption, find_causal_assumption
from crashlab_worker.runtimes.completion import Candidate, Completer, Failure, Stub

_SCRIPT_NAME = "Repro.java"
_SCALED_STEP_COUNT = 50
_REPETITION_EVIDENCE = "one call passed, and a heap corruption may be detected only by a later one"


@dataclass(frozen=True)
class ScriptOptions:
    # Selects the generated values, and serves as the random seed.
    variant: int = 0
    # Whether the release has `DataType`, as those from 1.0.0-beta4 on do.
    has_data_types: bool = True
    step_count: int = 1


@dataclass(frozen=True)
class GeneratedScript:
    text: str
    stubs: Sequence[Stub]
    assumptions: Sequence[Assumption]


class GeneratedCaseCompleter(Completer, ABC):
    """The base class of the op and layer completers. A candidate's state is its `ScriptOptions`."""

    def __init__(self, facts: ReportFacts, variant_count: int) -> None:
        self.facts, self._variant_count = facts, variant_count

    @abstractmethod
    def generate_script(self, options: ScriptOptions) -> GeneratedScript: ...

    def list_candidates(self) -> Iterator[Candidate]:
        yield self._build_candidate(ScriptOptions())

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        if (
            failure.error_type == "CompileError"
            and "DataType" in failure.message
            and candidate.state.has_data_types
        ):
            yield self._build_candidate(replace(candidate.state, has_data_types=False))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        for offset in range(1, self._variant_count):
            variant = (candidate.state.variant + offset) % self._variant_count
            yield self._build_candidate(replace(candidate.state, variant=variant))

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        has_memory_fault = any(
            word in self.facts.text for word in ("SIG", "EXCEPTION_", "corrupt", "0xC0", "free(")
        )
        if candidate.state.step_count == 1 and has_memory_fault:
            yield self._build_candidate(replace(candidate.state, step_count=_SCALED_STEP_COUNT))

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        return find_causal_assumption(
            self.generate_script(candidate.state).assumptions, failure, self.facts.text
        )

    def _build_candidate(self, options: ScriptOptions) -> Candidate:
        script = self.generate_script(options)
        stubs = list(script.stubs)
        if options.step_count > 1:
            stubs.append(Stub("repetitions", str(options.step_count), _REPETITION_EVIDENCE, "scale"))
        submission = Submission(
            Case(framework="dl4j", script=_SCRIPT_NAME), {_SCRIPT_NAME: script.text.encode()}
        )
        return Candidate(submission, tuple(stubs), options)
