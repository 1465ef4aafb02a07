"""Describes the distributions of a Python framework, and normalizes its version, build and runtime."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError

NIGHTLY = "nightly"
CPU_BUILD, GPU_BUILD = "cpu", "gpu"
MIN_PYTHON_MINOR = 6

_LABEL = re.compile(r"[a-z0-9][a-z0-9._+*-]*")
_PYTHON_VERSION = re.compile(r"(?:c?python|py|cp)?[ -]?3\.?(\d{1,2})(?:\.(?:\d{1,3}\w{0,4}|x|\*))?")


@dataclass(frozen=True)
class DistributionInfo:
    """A framework's names on a package index, and the release metadata that the index lacks."""

    distribution: str
    nightly: str
    # The distribution name for each `build` that is published separately.
    builds: Mapping[str, str] = field(default_factory=dict)
    # Undeclared upper bounds, keyed by the first release that no longer needs them.
    bounds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Releases that exist but are not on the public index.
    withdrawn: tuple[str, ...] = ()
    # The project's own indexes. `{label}` stands for a build label. If there is a `builds_index`, a case on the
    # CPU uses its CPU_BUILD instead of the default wheel, which bundles GPU libraries.
    builds_index: str | None = None
    nightly_index: str | None = None
    # The project's other distributions on those indexes, which must match the framework's build.
    project_distributions: tuple[str, ...] = ()


def normalize_python_release(submission: Submission) -> Submission:
    """Normalize `version`, `build` and `runtime`. Raises `InvalidInputError`.

    Any label is a valid version, because a worker may have an interpreter registered under it.
    """
    case = submission.case
    return submission.with_normalized_fields(
        version=case.version and _normalize_version(case.version),
        build=case.build and _validate_label(case.build.strip().lower().lstrip("+"), "build", "cpu or cu117"),
        runtime=case.runtime and _normalize_python_version(case.runtime),
    )


def _normalize_version(text: str) -> str | None:
    label = re.sub(r"^(?:==\s*|v\.?\s*)(?=\d)", "", text.strip().lower())
    return (
        None
        if label in ("latest", "newest", "stable")
        else _validate_label(label, "version", "2.1.0 or 2.0.0+cu117")
    )


def _validate_label(label: str, field_name: str, example: str) -> str:
    if not _LABEL.fullmatch(label):
        raise InvalidInputError(field_name, f"{label[:40]!r} is not a {field_name}; write it like {example}")
    return label


def _normalize_python_version(text: str) -> str:
    match = _PYTHON_VERSION.fullmatch(text.strip().lower())
    if not match or int(match[1]) < MIN_PYTHON_MINOR:
        raise InvalidInputError(
            "runtime", f"{text[:40]!r} is not a Python from 3.{MIN_PYTHON_MINOR} on; write it like 3.10"
        )
    return f"3.{int(match[1])}"
