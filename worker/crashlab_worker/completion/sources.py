"""Lists the sources of a report's candidates: each draft with its completer, and the completers that need no code."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from crashlab.cases.drafts import has_reporter_code
from crashlab.cases.resolution import Provenance, ResolvedCase
from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.domain.report import Inference
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.adapter import FrameworkAdapter
from crashlab_worker.frameworks.registry import get_adapter, list_adapters
from crashlab_worker.reproduction.matching import depends_on_invented_values
from crashlab_worker.runtimes.completion import Candidate, Completer

_MAX_DRAFT_COUNT = 6
# The number of drafts that precede the use of a missing name, which shows less of the cause than they do.
_PREFERRED_DRAFT_COUNT = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CandidateSource:
    completer: Completer
    # The reporter's code, or None if the candidates are built from facts alone.
    draft: CaseDraft | None = None
    # The provenance of a candidate without generated values.
    provenance: Provenance = "reporter"
    # The inferences that intake made for this source.
    inferred: tuple[Inference, ...] = ()
    # Whether the source's only candidate is the case that the run would execute without completion.
    is_original: bool = False
    # For a source without a draft, the ops and layers that the report names.
    operation_names: tuple[str, ...] = ()
    # Whether the candidates are built from the reported error's message alone.
    is_from_error: bool = False


class _FixedCompleter(Completer):
    def __init__(self, submission: Submission) -> None:
        self._submission = submission

    def list_candidates(self) -> list[Candidate]:
        return [Candidate(self._submission)]


def create_original_source(resolved_case: ResolvedCase) -> CandidateSource:
    """Return a source that offers the case of `resolved_case`, which must have a subject, unchanged."""
    submission = resolved_case.submission
    return CandidateSource(
        _FixedCompleter(submission),
        CaseDraft(submission) if submission.case.script else None,
        resolved_case.provenance,
        resolved_case.inferred,
        is_original=True,
    )


def list_sources(
    resolved_case: ResolvedCase, drafts: list[CaseDraft], facts: ReportFacts
) -> list[CandidateSource]:
    """Return the sources for the report of `resolved_case`, best first."""
    report = resolved_case.report
    assert report
    sources = [create_original_source(resolved_case)] if resolved_case.submission.case.subject else []
    # Inferences for other fields apply only to the subject that intake extracted.
    shared_inferences = tuple(
        inference
        for inference in resolved_case.inferred
        if inference.field in ("version", "build", "os", "device")
    )
    for draft in drafts[:_MAX_DRAFT_COUNT]:
        completer = _create_completer(get_adapter(draft.submission.case), draft, facts)
        sources.append(CandidateSource(completer, draft, inferred=(*shared_inferences, *draft.inferred)))
    if framework := resolved_case.submission.case.framework or report.framework:
        operation_names = tuple(operation.name for operation in facts.operations)
        sources += [
            CandidateSource(
                _create_completer(adapter, None, facts),
                provenance="invented",
                inferred=shared_inferences,
                operation_names=operation_names,
            )
            for adapter in list_adapters(framework)
        ]
        if not resolved_case.submission.case.subject:
            index = min(len(drafts), _PREFERRED_DRAFT_COUNT)
            has_code = bool(drafts) or has_reporter_code(resolved_case.submission, report, framework)
            sources[index:index] = _list_error_sources(framework, facts, shared_inferences, has_code)
    if resolved_case.submission.case.op and depends_on_invented_values(resolved_case):
        # A random shape or index can raise the reported error on any release, so valid operands replace it.
        replacements = [source for source in sources[1:] if source.draft is None and _has_candidates(source)]
        sources = sources[1:] if replacements else sources
    return sources


def iterate_guarded[Item](list_items: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """Yield from `list_items()` until it raises, so that a defect in a completer ends only one branch."""
    try:
        yield from list_items()
    except Exception:
        logger.exception("A completer failed")


def _list_error_sources(
    framework: str, facts: ReportFacts, inferred: tuple[Inference, ...], has_code: bool
) -> list[CandidateSource]:
    adapters = list_adapters(framework)
    completers = [adapter.create_missing_name_completer(facts) for adapter in adapters]
    # A call that is built from a validation message raises it on every release, so it is no evidence about code.
    if not has_code:
        completers += [adapter.create_error_completer(facts) for adapter in adapters]
    sources = (
        CandidateSource(completer, provenance="invented", inferred=inferred, is_from_error=True)
        for completer in completers
    )
    return list(filter(_has_candidates, sources))


def _has_candidates(source: CandidateSource) -> bool:
    return any(True for _ in iterate_guarded(source.completer.list_candidates))


def _create_completer(adapter: FrameworkAdapter, draft: CaseDraft | None, facts: ReportFacts) -> Completer:
    return next(iterate_guarded(lambda: [adapter.create_completer(draft, facts)]), Completer())
