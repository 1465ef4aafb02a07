"""Completers that rebuild the failing statement of a report from its error message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from crashlab.domain.facts import ReportFacts
from crashlab.frameworks.spec import FrameworkSpec
from crashlab.intake.snippets.python_imports import find_distribution
from crashlab.patterns.missing_names import find_missing_name
from crashlab.patterns.report_text import ReportText
from crashlab_worker.runtimes.completion import Candidate, Completer, Stub
from crashlab_worker.runtimes.python.completion.generated_cases.candidates import create_candidate
from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import (
    ErrorRule,
    ErrorTable,
    compile_error_pattern,
    list_imports,
    list_rules,
)
from crashlab_worker.runtimes.python.completion.resources.rendering import list_definitions
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation

_MAX_CANDIDATE_COUNT = 3
_MAX_MATCH_COUNT = 8
_MARKUP = re.compile(r"`|\*\*")


class ErrorCompleter(Completer):
    """Calls the error rules with the operands that the message prints."""

    def __init__(self, spec: FrameworkSpec, facts: ReportFacts, table: ErrorTable) -> None:
        self._spec, self._facts, self._table = spec, facts, table
        self._text = _MARKUP.sub("", facts.text)

    def list_candidates(self) -> Iterator[Candidate]:
        return islice(self._list_rule_calls(), _MAX_CANDIDATE_COUNT)

    def _list_rule_calls(self) -> Iterator[Candidate]:
        """Yield a call for each distinct match of a rule. The longest is first, as a title may be truncated."""
        matches = [
            (rule, match, pattern.read_fields(match))
            for library in self._table.libraries
            for rule in list_rules(library)
            for pattern in rule.patterns
            for match in islice(pattern.regex.finditer(self._text), _MAX_MATCH_COUNT)
        ]
        calls = set()
        for rule, match, fields in sorted(matches, key=lambda entry: -len(entry[1][0])):
            call = _format_call(rule, self._read_context(match.start()) | fields)
            if call and call not in calls:
                calls.add(call)
                definitions = list_definitions(rule.function_name, self._table.libraries)
                imports = dict.fromkeys(chain.from_iterable(map(list_imports, self._table.libraries)))
                script = "\n\n\n".join(["\n".join(imports), *definitions, call])
                yield _create_error_candidate(self._spec, self._facts, script, match[0], self._table.settings)

    def _read_context(self, position: int) -> dict[str, object]:
        """Return the fields of each context pattern's match that is nearest to `position`."""
        fields: dict[str, object] = {}
        for pattern in map(compile_error_pattern, self._table.context_patterns):
            matches = pattern.regex.finditer(self._text)
            if match := min(matches, key=lambda match: abs(match.start() - position), default=None):
                fields = pattern.read_fields(match) | fields
        return fields


class MissingNameCompleter(Completer):
    """Uses the name that the message says a module of the framework, or of one of its clients, lacks."""

    def __init__(self, spec: FrameworkSpec, facts: ReportFacts) -> None:
        self._spec, self._facts = spec, facts

    def list_candidates(self) -> Iterator[Candidate]:
        rules, missing_name = self._spec.get_report_rules(), find_missing_name(self._facts.text)
        if missing_name is None:
            return
        root = missing_name.module.partition(".")[0]
        if root in rules.framework_modules | rules.client_modules:
            packages = [find_distribution(root) or root] if root in rules.client_modules else []
            script = missing_name.format_use()
            yield _create_error_candidate(
                self._spec, self._facts, script, missing_name.evidence, {}, packages
            )


def _create_error_candidate(
    spec: FrameworkSpec,
    facts: ReportFacts,
    script: str,
    message: str,
    settings: Mapping[str, object],
    packages: Sequence[str] = (),
) -> Candidate:
    """The last line of `script` is the failing call, and `message` is the text that it was built from."""
    evidence = f"built from the error message alone: {format_quotation(message)}"
    stub = Stub("failing call", script.rpartition("\n")[2], evidence)
    candidate = create_candidate(spec.name, [script], [stub], None)
    stated_packages = spec.get_report_rules().read_packages(ReportText(facts.text), script)
    submission = candidate.submission.with_fields(
        packages=[*packages, *stated_packages], settings=dict(settings)
    )
    return replace(candidate, submission=submission)


def _format_call(rule: ErrorRule, fields: dict[str, object]) -> str | None:
    """Return the call of `rule` with `fields` as literals, or None if a required argument is not among them."""
    if not fields.keys() >= set(rule.required_parameters):
        return None
    names = (name for name in (*rule.required_parameters, *rule.optional_parameters) if name in fields)
    return f"{rule.function_name}({', '.join(f'{name}={fields[name]!r}' for name in names)})"
