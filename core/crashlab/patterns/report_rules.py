"""The types with which a framework describes how its reports are recognized and parsed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from crashlab.domain.case import Device, FrameworkName
from crashlab.domain.report import Inference
from crashlab.patterns.report_text import ReportText


@dataclass(frozen=True)
class ReportedRelease:
    version: str | None = None
    build: str | None = None
    inferred_version: Inference | None = None
    # Whether the report gives `version` without naming the software, so that it may be a library's.
    is_unnamed: bool = False


@dataclass(frozen=True)
class RequiredCall:
    """A call that a reproducer requires: if the report matches `in_report`, the code must match `in_code`."""

    # Completes the request "The code that ...", as in "calls fit()".
    action: str
    in_report: re.Pattern[str]
    in_code: re.Pattern[str]


@dataclass(frozen=True)
class ReleaseMarker:
    """Text that only the releases from `first_version` up to, and excluding, `end_version` print or accept."""

    # Matched against the lowercase text of a report.
    pattern: str
    first_version: str | None = None
    end_version: str | None = None


def build_model_use_call(in_code: str) -> RequiredCall:
    """Return the rule that a failure in training or inference needs code that runs the model, not only builds it."""
    in_report = re.compile(
        r" (?:train(?:ing|s|ed)?|fit(?:ting)?|inference|predict\w{0,4}|forward|backward)\b"
    )
    return RequiredCall("runs the model", in_report, re.compile(in_code))


@dataclass(frozen=True)
class ReportRules:
    """How to parse the reports about one framework in one language."""

    name: FrameworkName
    language: Literal["java", "python"]
    # Evidence that a report is about the framework, strongest first: its failure output, code that uses it, its name.
    failure: re.Pattern[str]
    use: re.Pattern[str]
    mention: re.Pattern[str]
    # Lowercase literals whose context is retained when a very long report is excerpted.
    keywords: tuple[str, ...]
    read_release: Callable[[ReportText, Device | None], ReportedRelease]
    # Text for the questions to the reporter. `{}` is the model's variable in `model_command`, and a list of
    # variables in `print_command`.
    version_command: str
    model_request: str
    model_command: str
    print_command: str
    shape_command: str
    required_calls: tuple[RequiredCall, ...] = ()
    # Extracts the `op` and `inputs` fields of a case from a logged failure.
    read_op: Callable[[ReportText], dict[str, Any] | None] | None = None
    # Returns pins for the separately versioned parts of the framework that a report states and a script uses.
    read_packages: Callable[[ReportText, str], list[str]] = lambda report_text, script: []
    release_markers: tuple[ReleaseMarker, ...] = ()
    # Whether the framework runs models from other frameworks, so that its reports also mention those frameworks.
    runs_foreign_models: bool = False
    # Whether the framework's scripts run on the CPU unless they select a GPU.
    has_explicit_device: bool = False
    # Prefixes of the environment variables that configure the framework.
    variable_prefixes: tuple[str, ...] = ()
    # The Python modules that the framework installs, and the modules of other packages that use it as their
    # backend.
    framework_modules: frozenset[str] = frozenset()
    client_modules: frozenset[str] = frozenset()
    # The Python import statement for each name that snippets use without importing it: in a report about any
    # framework (`shared_imports`), or only about this one (`own_imports`, which takes precedence).
    shared_imports: Mapping[str, str] = field(default_factory=dict)
    own_imports: Mapping[str, str] = field(default_factory=dict)
    # For drafts only: a pattern of an undefined name and its use, and its import statement with `{}` for the name.
    pattern_imports: tuple[tuple[str, str], ...] = ()
    # The other names under which reports state a package's version, as space-separated patterns by distribution.
    package_aliases: Mapping[str, str] = field(default_factory=dict)
    # Matches Java code that runs a computation with the framework.
    computation: re.Pattern[str] | None = None
    # The Java packages that are installed with the framework.
    bundled_packages: tuple[str, ...] = ()
    # The Java classes whose static calls are code even without a semicolon, and those whose instances need init().
    factory_classes: tuple[str, ...] = ()
    classes_requiring_init: tuple[str, ...] = ()
