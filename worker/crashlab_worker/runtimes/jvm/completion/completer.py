"""`JavaCompleter`: generates each candidate from the draft and a `Plan`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.domain.signature import OUT_OF_MEMORY
from crashlab.languages.java.names import analyze_names
from crashlab.languages.java.parser import parse_java
from crashlab_worker.runtimes.completion import Candidate, Completer, Failure, Stub
from crashlab_worker.runtimes.jvm.completion import classes, corrections, declarations, removals
from crashlab_worker.runtimes.jvm.completion.calls import call_methods
from crashlab_worker.runtimes.jvm.completion.compile_repairs import list_compile_repairs, parse_compile_errors
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.files import (
    find_unreadable_paths,
    replace_paths,
    supply_arguments,
)
from crashlab_worker.runtimes.jvm.completion.plan import Plan
from crashlab_worker.runtimes.jvm.completion.scaling import list_scales, scale_statements
from crashlab_worker.runtimes.jvm.completion.size_repairs import list_size_repairs
from crashlab_worker.runtimes.jvm.completion.support_code import append_support_code, is_support_line

_ALTERNATIVE_COUNT = 3
_ASSERTION_ERRORS = ("AssertionError", "AssertionFailedError", "ComparisonFailure", "ArrayComparisonFailure")
_LOGGER_NAMES = frozenset({"log", "logger", "LOG", "LOGGER"})


class JavaCompleter(Completer):
    """Completes a Java draft. A candidate's state is the `StubFactory` that generated it, which holds its plan."""

    def __init__(
        self, draft: CaseDraft, facts: ReportFacts, factory_class: type[StubFactory] = StubFactory
    ) -> None:
        self._draft, self._facts, self._factory_class = draft, facts, factory_class

    def list_candidates(self) -> Iterator[Candidate]:
        draft = self._draft
        root = parse_java(draft.code.encode())
        if root is None or root.has_error:
            return
        has_gaps = bool(
            draft.unbound or draft.missing_files or draft.uncalled_definitions or draft.missing_calls
        )
        loggers = _LOGGER_NAMES.intersection(analyze_names(draft.code).required)
        plan = Plan(
            adds_calls=has_gaps,
            names=loggers.union(draft.unbound),
            classes=classes.find_test_superclasses(root),
            files=frozenset(draft.missing_files),
        )
        factory = self._factory_class(draft, self._facts, plan)
        plan = replace(plan, files=plan.files.union(factory.find_input_paths()))
        first, *others = (replace(plan, hints=hints) for hints in factory.list_initial_hints())
        candidate = self._generate_candidate(first)
        if candidate.stubs and not has_gaps:
            yield Candidate(draft.submission, (), candidate.state)
        yield candidate
        yield from self._generate_variants(candidate, others)

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        return self._generate_variants(candidate, self._list_repaired_plans(candidate, failure))

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        plan: Plan = candidate.state.plan
        variants = range(plan.variant + 1, _ALTERNATIVE_COUNT + 1 + bool(plan.variant))
        return self._generate_variants(candidate, (replace(plan, variant=variant) for variant in variants))

    def list_scaled(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        factory: StubFactory = candidate.state
        plans = (replace(factory.plan, scale=scale) for scale in list_scales(factory, failure))
        return self._generate_variants(candidate, plans)

    def find_faulty_stub(self, candidate: Candidate, failure: Failure) -> Stub | None:
        factory: StubFactory = candidate.state
        is_exhaustion = failure.signature and failure.signature.kind in OUT_OF_MEMORY
        script = candidate.submission.script_text or ""
        if not is_exhaustion and failure.script_line and is_support_line(script, failure.script_line):
            return next(iter(candidate.stubs), None)
        return factory.find_faulty_stub(failure)

    def _list_repaired_plans(self, candidate: Candidate, failure: Failure) -> Iterator[Plan]:
        factory: StubFactory = candidate.state
        plan = factory.plan
        if not candidate.stubs and factory.stubs:
            # `candidate` is the unchanged draft. Its version with stubs is already an initial candidate, so no
            # repair is needed.
            return
        if failure.error_type == "CompileError":
            errors = parse_compile_errors(
                failure.output or failure.message, candidate.submission.script_text or ""
            )
            yield from list_compile_repairs(errors, factory)
            yield replace(plan, ends_at_reported_call=True)
            if "effectively final" in failure.output:
                yield replace(plan, scale=replace(plan.scale, includes_setup=True))
        elif paths := find_unreadable_paths(factory.root, failure) - plan.files:
            yield replace(plan, files=plan.files | paths)
        elif failure.error_type in _ASSERTION_ERRORS:
            yield replace(plan, ignores_assertions=True)
        else:
            if failure.outcome in ("crashed", "could_not_run"):
                yield from (replace(plan, hints=hints) for hints in factory.list_repaired_hints(failure))
                yield from list_size_repairs(failure.message, factory)
            if failure.outcome in ("passed", "could_not_run"):
                yield replace(plan, adds_calls=True)

    def _generate_variants(self, original: Candidate, plans: Iterable[Plan]) -> Iterator[Candidate]:
        """Yield the candidates of `plans`, without those whose script is that of `original` or an earlier one."""
        scripts = {original.submission.script_text}
        for candidate in map(self._generate_candidate, plans):
            if candidate.submission.script_text not in scripts:
                scripts.add(candidate.submission.script_text)
                yield candidate

    def _generate_candidate(self, plan: Plan) -> Candidate:
        submission, code = self._draft.submission, self._draft.code
        factory = self._factory_class(self._draft, self._facts, plan)
        code = removals.remove_monitoring(code, factory)
        code = removals.remove_trailing_statements(code, factory)
        code = removals.disable_assertions(code, factory)
        code = corrections.remove_this_qualifiers(code, factory)
        code = corrections.replace_lombok_types(code, factory)
        code = classes.remove_inert_annotations(code, factory)
        code = factory.replace_downloads(code)
        code = replace_paths(code, factory)
        code = supply_arguments(code, factory)
        code = declarations.initialize_variables(code, factory)
        code = call_methods(code, factory)
        code = classes.declare_classes(code, factory)
        code = declarations.declare_names(code, factory)
        code = factory.add_framework_calls(code) if plan.adds_calls else code
        code = corrections.convert_types(code, factory)
        code = corrections.declare_exceptions(code, factory)
        code = scale_statements(code, factory)
        if plan.scale.data_bytes:
            factory.record_stub("data size", f"{plan.scale.data_bytes:,} bytes", plan.scale.evidence, "scale")
        code = append_support_code(code, factory.support_files, factory.get_constants())
        assert submission.case.script
        completed_submission = submission.with_files({submission.case.script: code.encode()})
        return Candidate(completed_submission, tuple(factory.stubs.values()), factory)
