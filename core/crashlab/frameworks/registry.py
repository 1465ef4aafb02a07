"""The supported frameworks. To add one, import its spec and add it to `list_specs`."""

from functools import cache

from crashlab.frameworks.spec import FrameworkSpec
from crashlab.primitives.errors import InvalidInputError
lazy from crashlab.frameworks.dl4j.spec import Dl4jSpec
lazy from crashlab.frameworks.jax.spec import JaxSpec
lazy from crashlab.frameworks.onnxruntime.spec import OnnxRuntimeSpec
lazy from crashlab.frameworks.pytorch.spec import PyTorchSpec
lazy from crashlab.frameworks.tensorflow.spec import TensorFlowSpec
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.primitives.user_model import format_suggestion


@cache
def list_specs() -> tuple[FrameworkSpec, ...]:
    """Return every framework. The order is shown to users, and breaks ties in detection and classification."""
    return (
        Dl4jSpec(),
        PyTorchSpec(),
        TensorFlowSpec(),
        OnnxRuntimeSpec(),
        JaxSpec(),
    )


def list_framework_names() -> list[str]:
    return [spec.name for spec in list_specs()]


def list_report_rules() -> list[ReportRules]:
    """Return the report rules of every language of every framework."""
    return [rules for spec in list_specs() for rules in spec.report_rules]


@cache
def get_spec(name: str) -> FrameworkSpec:
    """Return the spec whose canonical name is `name`. Raises `KeyError`."""
    return {spec.name: spec for spec in list_specs()}[name]


def resolve_framework_name(text: str) -> str:
    """Return the canonical name for a name or alias in any letter case. Raises `InvalidInputError`."""
    name = text.strip().lower()
    for spec in list_specs():
        if name.replace(" ", "") in (spec.name, *spec.aliases):
            return spec.name
    suggestion = format_suggestion(name, list_framework_names())
    raise InvalidInputError("framework", f"{name[:40]!r} is not a supported framework; {suggestion}")
