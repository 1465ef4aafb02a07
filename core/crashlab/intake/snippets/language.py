"""The `Snippet` type, and the language-specific operations that find and join snippets."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from crashlab.domain.report import Inference
from crashlab.languages.name_usage import NameUsage
from crashlab.patterns.report_rules import ReportRules

# Represents a line of failure output in `Snippet.lead` and `Snippet.trail`.
FAILURE_MARKER = "\0"

_CALL_NAME = re.compile(r"\b(\w{1,80})\(")


@dataclass(frozen=True)
class Snippet:
    text: str
    names: NameUsage
    # The number of failure outputs before this snippet. Code after one is often a workaround or a retry.
    section: int = 0
    # A line of code that does not parse, or that marks omitted code.
    invalid_line: str | None = None
    # The text between this snippet and the previous one, and between it and the next.
    lead: str = ""
    trail: str = ""
    # Whether an earlier snippet contains `text`.
    is_repeated: bool = False
    # Whether the report states that this code does not fail.
    is_working: bool = False
    # Whether lines were removed or completed to make `text` parse.
    is_fragment: bool = False
    inferred: tuple[Inference, ...] = ()

    @property
    def calls(self) -> set[str]:
        return set(_CALL_NAME.findall(self.text))


@dataclass(frozen=True)
class StatementMatch:
    # The index of the line after the statement.
    end: int
    is_valid: bool


class SnippetLanguage(ABC):
    """The operations on the snippets of a report about the framework of `rules`."""

    def __init__(self, rules: ReportRules) -> None:
        self.rules = rules

    @abstractmethod
    def extract_code_lines(self, block: str) -> list[str]:
        """Return the lines of `block` without prompts and without source that a traceback quotes."""

    @abstractmethod
    def is_comment(self, line: str) -> bool:
        """Return whether the stripped `line` is a comment."""

    @abstractmethod
    def match_statement(self, lines: Sequence[str], start: int, in_code: bool) -> StatementMatch | None:
        """Match the statement at `lines[start]`, or return None. `in_code` is whether the previous line was code."""

    @abstractmethod
    def find_invalid_line(self, code: str) -> str | None:
        """Return the first line of `code` that does not parse, or None."""

    @abstractmethod
    def recover_fragment(self, code: str) -> str:
        """Return `code` without its elisions and syntax errors. The result may be empty."""

    @abstractmethod
    def terminate_statement(self, text: str) -> str:
        """Return the expression or statement `text` as a statement."""

    @abstractmethod
    def list_uncalled_definitions(self, code: str) -> list[str]:
        """Return the top-level functions and classes of `code` that never run."""

    @abstractmethod
    def analyze_names(self, code: str) -> NameUsage:
        """Return the names that `code` defines, imports and requires."""

    @abstractmethod
    def is_predefined(self, name: str, code: str) -> bool:
        """Return whether `name` is usable in `code` without a definition."""

    @abstractmethod
    def join_snippets(self, snippets: Sequence[Snippet]) -> str:
        """Return `snippets` as one script."""

    @abstractmethod
    def runs_framework(self, code: str) -> bool:
        """Return whether `code` calls the framework to compute something."""

    @abstractmethod
    def add_rethrow(self, code: str, marker: str) -> str:
        """Make the exception handlers in `code` rethrow an error whose text contains `marker`."""
