"""The interface through which shared code queries a framework's properties, without running it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from crashlab.runtimes.spec import RuntimeSpec
lazy from crashlab.domain.result import Environment
lazy from crashlab.domain.submission import Submission
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout


class FrameworkSpec(ABC):
    """A framework's names, validation, releases, report rules and crash messages.

    Every process imports every spec, so a spec module must use `lazy` imports for the rest of its package.
    """

    # The value of `Case.framework`, the name in text for users, and other accepted values in lowercase.
    name: str
    title: str
    aliases: tuple[str, ...] = ()
    # One runtime per supported language. The first is the default, and runs models and ops.
    runtimes: tuple[RuntimeSpec, ...]
    supports_training = True
    # The value of `build` that explicitly selects the default build, if there is one.
    default_build: str | None = None

    @property
    @abstractmethod
    def messages(self) -> MessageTable:
        """The rules that classify this framework's failure output."""

    @property
    @abstractmethod
    def report_rules(self) -> tuple[ReportRules, ...]:
        """The rules that parse reports about this framework, one per element of `runtimes`."""

    @property
    def source_layout(self) -> SourceLayout | None:
        """Where the native sources are published. With None, crashes have no source link."""
        return None

    @property
    @abstractmethod
    def release_probe(self) -> Mapping[str, Any]:
        """The fields of a minimal passing case, which is run to discover the newest release."""

    @abstractmethod
    def matches_model(self, submission: Submission) -> bool:
        """Return whether the model of `submission` has a format that identifies this framework."""

    @abstractmethod
    def matches_op(self, op_name: str) -> bool:
        """Return whether `op_name` has the form of this framework's op names."""

    @abstractmethod
    def score_script(self, script_name: str, script_text: str) -> int:
        """Return how strongly a script indicates this framework, or 0. The highest score selects the framework."""

    @abstractmethod
    def normalize_release(self, submission: Submission) -> Submission:
        """Validate and normalize `version`, `build` and `runtime`. Raises `InvalidInputError`."""

    @abstractmethod
    def validate_case(self, submission: Submission) -> Submission:
        """Validate the subject, and normalize `packages` and `settings`. Raises `InvalidInputError`."""

    @abstractmethod
    def is_newer(self, version: str, than: str) -> bool:
        """Return whether `version` is a later release than `than`. False if their order is unknown."""

    @abstractmethod
    def adapt_to_release(self, submission: Submission, version: str) -> list[Submission]:
        """Implement `cases.release_changes.move_to_release` for this framework."""

    def pin_build(self, submission: Submission, environment: Environment) -> Submission:
        """Return `submission`, which ran in `environment`, with the `build` that selects that build again."""
        return submission

    def get_runtime(self, script_name: str | None = None) -> RuntimeSpec:
        """Return the runtime whose suffix `script_name` has, or else the default runtime."""
        candidates = (runtime for runtime in self.runtimes if runtime.matches_script(script_name or ""))
        return next(candidates, self.runtimes[0])

    def get_runtime_for_version(self, runtime_version: str | None) -> RuntimeSpec:
        """Return the runtime that has versions like `runtime_version`, or else the default runtime."""
        candidates = (
            runtime
            for runtime in self.runtimes
            if re.fullmatch(runtime.version_pattern, runtime_version or "")
        )
        return next(candidates, self.runtimes[0])

    def get_report_rules(self, script_name: str | None = None) -> ReportRules:
        """Return the report rules for the language of `script_name`, or else for the default language."""
        language = self.get_runtime(script_name).language
        return next(rules for rules in self.report_rules if rules.language == language)
