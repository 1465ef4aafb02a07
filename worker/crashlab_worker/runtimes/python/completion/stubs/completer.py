"""`StubCompleter`: the `Completer` for a draft of Python code."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab_worker.runtimes.completer_composition import interleave_iterables
from crashlab_worker.runtimes.completion import Candidate, Completer, Failure, Stub
from crashlab_worker.runtimes.python.completion.stubs.branch_values import list_branch_plans
from crashlab_worker.runtimes.python.completion.stubs.calls import CallGenerator
from crashlab_worker.runtimes.python.completion.stubs.code_edits import wrap_methods
from crashlab_worker.runtimes.python.completion.stubs.repairs import ScriptRepairer
from crashlab_worker.runtimes.python.completion.stubs.script_builder import CompletedScript, build_script
from crashlab_worker.runtimes.python.completion.stubs.size_scaling import list_scaled_plans
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit, select_toolkit
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Constant, Model, StubPlan, Tensor, Value

_SEED_COUNT = 2**31
_CLASS_EDIT = Stub(
    "class", "added around the methods", "the code defines methods without their class", "edit"
)


class StubCompleter(Completer):
    """Completes a Python draft. A candidate's state is its `CompletedScript`.

    The first of `toolkits` is that of the case's framework.
    """

    def __init__(self, draft: CaseDraft, facts: ReportFacts, toolkits: Sequence[StubToolkit]) -> None:
        statements = re.sub(r'(?s)#[^\n]*|""".*?"""', "", draft.code)
        # A list in a line of code, such as a stride, is not a tensor shape.
        shapes = (fact for fact in facts.shapes if fact.evidence not in statements)
        self._draft, self._facts = draft, replace(facts, shapes=tuple(shapes))
        self._toolkit = select_toolkit(draft.code, toolkits)
        self._code = wrap_methods(draft.code, self._toolkit)

    @cached_property
    def _calls(self) -> list[str]:
        return CallGenerator(self._code, self._draft, self._facts, self._toolkit).list_calls()

    def list_candidates(self) -> Iterator[Candidate]:
        draft = self._draft
        has_gaps = draft.unbound or draft.uncalled_definitions or draft.missing_calls or draft.is_fragment
        calls = self._calls[0] if has_gaps or self._code != draft.code else ""
        return self._build_candidates([StubPlan(calls=calls, missing_modules=draft.missing_modules)])

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        script: CompletedScript = candidate.state
        if failure.phase == "setup":
            return iter(())
        other_calls = self._list_other_calls(script.inference.plan)
        if failure.outcome == "passed" or (failure.outcome == "could_not_run" and not failure.error_type):
            return self._build_candidates(chain(other_calls, list_branch_plans(self._code, script)))
        if failure.signature and failure.signature.requested_bytes and script.inference.plan.is_scaled:
            return self.list_scaled(candidate, failure)
        plans = ScriptRepairer(script, failure).list_plans()
        return self._build_candidates(chain(plans, other_calls if script.inference.plan.calls else ()))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        script: CompletedScript = candidate.state
        plan = script.inference.plan
        if not script.stubs:
            return iter(())
        options = interleave_iterables(
            *(self._list_equivalent_plans(script, usage) for usage in script.values)
        )
        return self._build_candidates(
            chain([replace(plan, variant=1 - plan.variant)], () if plan.variant else options)
        )

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        memory_limit = candidate.submission.case.limits.memory
        return self._build_candidates(list_scaled_plans(candidate.state, failure, memory_limit))

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        script: CompletedScript = candidate.state
        usage = (
            _find_failed_definition(script, failure) or ScriptRepairer(script, failure).find_faulty_usage()
        )
        return script.stubs[usage] if usage else None

    def _list_other_calls(self, plan: StubPlan) -> Iterator[StubPlan]:
        """Yield `plan` with each snippet that ranks after its own."""
        start = self._calls.index(plan.calls) + 1 if plan.calls else 0
        return (replace(plan, calls=calls) for calls in self._calls[start:] if calls)

    def _list_equivalent_plans(self, script: CompletedScript, usage: Usage) -> Iterator[StubPlan]:
        """Yield the later options of `usage` that are as valid as its value, such as other architectures."""
        value, options = script.values[usage], script.inference.list_options(usage)
        for option in options[options.index(value) + 1 :] if value in options else ():
            if _is_equivalent(value, option):
                yield script.inference.plan.with_value(usage.path, option)

    def _build_candidates(self, plans: Iterable[StubPlan]) -> Iterator[Candidate]:
        seen_plans: list[StubPlan] = []
        for plan in plans:
            if plan not in seen_plans:
                seen_plans.append(plan)
                script = build_script(self._code, plan, self._draft, self._facts, self._toolkit)
                if parse_python_ast(script.text):
                    yield self._build_candidate(script, plan)

    def _build_candidate(self, script: CompletedScript, plan: StubPlan) -> Candidate:
        submission, case = self._draft.submission, self._draft.submission.case
        if script.text != self._draft.code:
            submission = submission.with_files({str(case.script): script.text.encode()})
        if plan.variant:
            submission = submission.with_fields(seed=(case.seed + plan.variant) % _SEED_COUNT)
        stubs = [*script.stubs.values(), *script.edits, *[_CLASS_EDIT] * (self._code != self._draft.code)]
        if plan.is_scaled:
            sizes = ", ".join(f"{name} {size}" for name, size in plan.sizes.items())
            stubs.append(Stub("sizes", sizes, "the report shows that memory ran out", "scale"))
        return Candidate(submission, tuple(stubs), script)


def _find_failed_definition(script: CompletedScript, failure: Failure) -> Usage | None:
    """Return an invented stub whose definition failed with none of the reporter's lines on the stack."""
    origins = [script.origins[line - 1] for line in failure.script_lines if 0 < line <= len(script.origins)]
    owners = [origin for origin in origins if isinstance(origin, Usage)]
    if not owners or len(owners) < len(origins):
        return None
    for usage in owners[-1].walk_usages():
        if usage in script.stubs:
            value = script.values[usage]
            if not (value.is_stated or (isinstance(value, Model) and value.architecture == "described")):
                return usage
    return None


def _is_equivalent(value: Value, option: Value) -> bool:
    match value, option:
        case Model(), Model():
            return True
        case Tensor(), Tensor():
            return option.is_stated
        case Constant(sources=[("True" | "False"), *_]), Constant(sources=[("True" | "False"), *_]):
            return not value.is_stated
    return False
