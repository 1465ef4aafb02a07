"""Collects the facts of a report."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice

from crashlab.domain.facts import CountFact, DtypeFact, ReportFacts
from crashlab.intake.excerpts import excerpt_text
from crashlab.intake.facts.concurrency import read_thread_count, read_worker_count
from crashlab.intake.facts.dates import read_date
from crashlab.intake.facts.dtypes import read_dtypes
from crashlab.intake.facts.operations import read_operations
from crashlab.intake.facts.passages import split_passages
from crashlab.intake.facts.scalars import read_scalars
from crashlab.intake.facts.shapes import read_shapes
from crashlab.intake.facts.stacks import read_stacks
from crashlab.intake.facts.summaries import parse_summary_row
from crashlab.intake.report_bundle import ReportBundle
from crashlab.signatures import classify_crash

_MAX_FACT_COUNT = 300


def read_facts(bundle: ReportBundle) -> ReportFacts:
    """Return the facts in `bundle`. Accepts any text without raising."""
    text = bundle.report_text.text
    parsed_lines = [(line, parse_summary_row(line)) for line in text.split("\n")]
    rows = [row for _, row in parsed_lines if row]
    passage_list = split_passages("\n".join("" if row else line for line, row in parsed_lines))
    stacks = tuple(read_stacks(text)[:_MAX_FACT_COUNT])
    shapes = _deduplicate(
        read_shapes(passage_list), lambda shape: (shape.dimensions, shape.name, shape.evidence)
    )
    scalars = _deduplicate(read_scalars(passage_list), lambda scalar: (scalar.name, scalar.value))
    shape_dtypes = [DtypeFact(shape.dtype, shape.evidence, shape.name) for shape in shapes if shape.dtype]
    operations = _deduplicate(
        read_operations(passage_list, stacks),
        lambda operation: (operation.name, operation.arguments, tuple(operation.keywords.items())),
    )
    crash = classify_crash(bundle.evidence)
    return ReportFacts(
        # Read the date from the raw text, because normalization removes the timestamps of log lines.
        date=read_date(excerpt_text("\n".join([bundle.body, *bundle.documents.values()]))),
        shapes=(*shapes, *(shape for row in rows[:_MAX_FACT_COUNT] for shape in row.shapes)),
        scalars=scalars,
        dtypes=_deduplicate(
            [*shape_dtypes, *read_dtypes(passage_list)], lambda fact: (fact.dtype, fact.name)
        ),
        stacks=stacks,
        operations=(*operations, *(row.layer for row in rows[:_MAX_FACT_COUNT])),
        worker_count=read_worker_count(scalars),
        thread_count=read_thread_count(text, scalars, stacks),
        allocation_bytes=CountFact(crash.requested_bytes, crash.message or crash.title)
        if crash and crash.requested_bytes
        else None,
        text=text,
    )


def _deduplicate[Fact](facts: Iterable[Fact], get_key: Callable[[Fact], Hashable]) -> tuple[Fact, ...]:
    """Return the first fact of each key, for at most `_MAX_FACT_COUNT` keys."""
    facts_by_key: dict[Hashable, Fact] = {}
    for fact in facts:
        facts_by_key.setdefault(get_key(fact), fact)
    return tuple(islice(facts_by_key.values(), _MAX_FACT_COUNT))
