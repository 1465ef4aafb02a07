"""Generates the standalone program of a DL4J case from the templates in this directory."""

import json
import math
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.dl4j.artifacts import resolve_backend
from crashlab_worker.runtimes.jvm.export.maven_project import build_maven_project, list_extra_dependencies
from crashlab_worker.runtimes.jvm.export.sources import export_script
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.runtimes.standalone_program import StandaloneProgram, render_template

_TEMPLATE_DIRECTORY = Path(__file__).parent
# The prefixes of the runner's system properties that derive from the case's limits and dtype.
_CASE_PROPERTY_PREFIXES = ("dtype=", "org.bytedeco.javacpp.max")
# The settings that are applied through JVM options or environment variables, not by the program's source.
_EXTERNAL_SETTINGS = ("dtype", "properties", "threads")
_MODULE_GROUPS = ("org.deeplearning4j", "org.datavec")


def export_program(submission: Submission, launch_spec: LaunchSpec) -> StandaloneProgram:
    case = submission.case
    backend = resolve_backend(case.with_fields(os=launch_spec.os))
    context = {
        "case": case,
        "job": launch_spec.job,
        "release": backend.release,
        "to_literal": _to_java_literal,
    }
    option_statements = render_template(
        _TEMPLATE_DIRECTORY / "options.java.jinja", settings=case.settings, **context
    ).strip()
    if case.script:
        source, main_class = export_script(launch_spec, option_statements)
    else:
        template = _TEMPLATE_DIRECTORY / "Repro.java.jinja"
        source, main_class = (
            render_template(template, option_statements=option_statements, **context),
            "Repro",
        )
    return build_maven_project(
        launch_spec,
        source,
        main_class,
        dependencies=[*list_extra_dependencies(launch_spec, _MODULE_GROUPS), *backend.list_artifacts()],
        property_prefixes=[
            *_CASE_PROPERTY_PREFIXES,
            *(f"{name}=" for name in case.settings.get("properties", ())),
        ],
        settings={name: value for name, value in case.settings.items() if name in _EXTERNAL_SETTINGS},
    )


def _to_java_literal(value: object) -> str:
    """Return `value` as Java source. A list becomes its comma-separated elements."""
    if isinstance(value, float) and math.isnan(value):
        return "Double.NaN"
    if isinstance(value, float) and math.isinf(value):
        return "Double.POSITIVE_INFINITY" if value > 0 else "Double.NEGATIVE_INFINITY"
    if isinstance(value, list):
        return ", ".join(map(_to_java_literal, value))
    return json.dumps(value) + ("L" if isinstance(value, int) and abs(value) >= 2**31 else "")
