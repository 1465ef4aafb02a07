"""Creates drafts for a report that describes in prose what it does with a model."""

import re
from collections.abc import Iterator

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab_worker.runtimes.completion import ADDED_CALL_COMMENT
from crashlab_worker.runtimes.python.completion.generated_cases.candidates import create_candidate
from crashlab_worker.runtimes.python.completion.generated_cases.table import OperationTable


def list_model_drafts(framework: str, facts: ReportFacts, table: OperationTable) -> Iterator[CaseDraft]:
    """Yield a draft with an undefined `model` for each of the table's statements that the report describes."""
    for pattern, statement in table.model_statements:
        if re.search(pattern, facts.text):
            lines = [*table.imports, "", f"{statement}  # {ADDED_CALL_COMMENT}"]
            submission = create_candidate(framework, lines, (), None).submission
            yield CaseDraft(submission, unbound=("model",), is_fragment=True)
