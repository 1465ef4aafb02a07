"""`DataLoaderCompleter`: builds the data loader that a report describes without code."""

import re
from collections.abc import Iterator
from pathlib import Path

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.completion import Candidate, Completer, Failure, Stub
from crashlab_worker.runtimes.python.completion.generated_cases.candidates import create_candidate
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation, list_input_facts
from crashlab_worker.runtimes.standalone_program import render_template

_TEMPLATE = Path(__file__).with_name("data_loader.py.jinja")
_LOADER_MENTION = re.compile(r"(?i)data ?loader")
_KEPT_BATCHES = re.compile(
    r"(?i)too many open files|ancdata|\b(?:append|keep|stor|collect|accumulat)\w* .{0,30}batch"
)
_OPTIONS = ("prefetch_factor", "persistent_workers", "pin_memory", "shuffle", "multiprocessing_context")
_DEFAULT_SHAPE = (3, 224, 224)
_DEFAULT_EVIDENCE = "the report does not state it, and this value is typical"
_BATCHES_PER_WORKER = 4
_KEPT_BATCH_COUNT = 2048


class DataLoaderCompleter(Completer):
    """Generates a `DataLoader` script. A candidate's state is `keeps_batches`.

    The search applies the reporter's shared memory limit.
    """

    def __init__(self, framework: str, facts: ReportFacts) -> None:
        self._framework, self._facts = framework, facts

    def list_candidates(self) -> Iterator[Candidate]:
        facts = self._facts
        is_described = facts.worker_count or list_input_facts(facts)
        if is_described and _LOADER_MENTION.search(facts.text):
            yield self._render_candidate(0, keeps_batches=False)

    def list_repairs(self, candidate: Candidate, failure: Failure) -> Iterator[Candidate]:
        if failure.outcome == "passed" and _KEPT_BATCHES.search(self._facts.text):
            yield self._render_candidate(0, keeps_batches=True)

    def list_alternatives(self, candidate: Candidate) -> Iterator[Candidate]:
        yield self._render_candidate(1, keeps_batches=candidate.state)

    def _render_candidate(self, variant: int, keeps_batches: bool) -> Candidate:
        facts = self._facts
        shape_fact, batch_fact = next(iter(list_input_facts(facts)), None), facts.find_scalar("batch_size")
        shape = tuple(size or 32 for size in shape_fact.dimensions) if shape_fact else _DEFAULT_SHAPE
        batch_size = batch_fact.value if batch_fact and type(batch_fact.value) is int else None
        batch_evidence = batch_fact.evidence if batch_fact and batch_size else None
        describes_batch = shape_fact and re.search(
            r"(?i)batch(?:es)? (?:of shape|is|are|has|have|shape)", shape_fact.evidence
        )
        if shape_fact and len(shape) > 1 and (shape[0] == batch_size or (describes_batch and not batch_size)):
            batch_size, shape, batch_evidence = shape[0], shape[1:], shape_fact.evidence
        batch_size, worker_count = batch_size or 32, facts.worker_count.value if facts.worker_count else 2
        dtype = (shape_fact and shape_fact.dtype) or "float32"
        options = [fact for name in _OPTIONS if (fact := facts.find_scalar(name))]
        batch_count = _KEPT_BATCH_COUNT if keeps_batches else _BATCHES_PER_WORKER * max(worker_count, 1)
        script = render_template(
            _TEMPLATE,
            length=batch_size * batch_count,
            shape=shape,
            value=1 + variant,
            dtype=dtype,
            batch_size=batch_size,
            worker_count=worker_count,
            options="".join(f", {fact.name}={fact.value!r}" for fact in options),
            keeps_batches=keeps_batches,
        )
        values = (
            ("dataset", f"{dtype} examples of shape {shape}", shape_fact and shape_fact.evidence),
            ("batch_size", str(batch_size), batch_evidence),
            ("num_workers", str(worker_count), facts.worker_count and facts.worker_count.evidence),
        )
        stubs = [
            Stub(name, value, format_quotation(text) if text else _DEFAULT_EVIDENCE)
            for name, value, text in values
        ]
        return create_candidate(self._framework, script.splitlines(), stubs, keeps_batches)
