import subprocess
import sys
from dataclasses import replace

import pytest

from crashlab.frameworks.onnxruntime.spec import OnnxRuntimeSpec
from crashlab.frameworks.registry import list_specs, resolve_framework_name
from crashlab.runtimes.spec import JVM, PYTHON
from crashlab.validation.submissions import validate_submission

for_each_spec = pytest.mark.parametrize("spec", list_specs(), ids=lambda spec: spec.name)


class TwoLanguageSpec(OnnxRuntimeSpec):
    runtimes = (PYTHON, JVM)

    @property
    def report_rules(self):
        (python_rules,) = super().report_rules
        return python_rules, replace(python_rules, language="java")


@for_each_spec
def test_name_title_and_aliases_resolve_to_name(spec):
    for text in (spec.name, spec.title, *spec.aliases):
        assert resolve_framework_name(f" {text.upper()} ") == spec.name


@for_each_spec
def test_each_runtime_has_report_rules(spec):
    expected = [(spec.name, runtime.language) for runtime in spec.runtimes]
    assert [(rules.name, rules.language) for rules in spec.report_rules] == expected


@for_each_spec
def test_release_probe_and_default_build_are_valid(spec):
    case = validate_submission(
        {"framework": spec.name, "build": spec.default_build, **spec.release_probe}
    ).case
    assert (case.framework, case.build) == (spec.name, None)


@pytest.mark.parametrize(
    ("script_name", "runtime_version", "expected_runtime"),
    [("Main.JAVA", "11", JVM), ("repro.py", "3.10", PYTHON), (None, None, PYTHON)],
)
def test_runtime_is_selected_by_script_name_or_version(script_name, runtime_version, expected_runtime):
    spec = TwoLanguageSpec()
    assert spec.get_runtime(script_name) == spec.get_runtime_for_version(runtime_version) == expected_runtime
    assert spec.get_report_rules(script_name).language == expected_runtime.language


def test_listing_specs_imports_only_spec_modules():
    code = (
        "import sys\nfrom crashlab.frameworks.registry import list_specs\nlist_specs()\nprint(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    framework_modules = [
        name for name in modules if name.startswith("crashlab.frameworks.") and name.count(".") > 2
    ]
    assert sorted(framework_modules) == sorted(
        f"crashlab.frameworks.{spec.name}.spec" for spec in list_specs()
    )
    assert "pydantic" not in modules
