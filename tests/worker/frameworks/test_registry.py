"""Tests the adapter registry against core's specs, and what importing an adapter loads."""

import re
import subprocess
import sys

import pytest

from crashlab.domain.case import Case
from crashlab.frameworks.registry import get_spec, list_framework_names
from crashlab_worker.frameworks import registry

PRINT_LOADED_MODULES = """
import sys
from crashlab_worker.frameworks.registry import list_adapters
list_adapters(sys.argv[1])
print(*sys.modules)
"""


@pytest.mark.parametrize("framework", list_framework_names())
def test_framework_has_one_adapter_per_runtime(framework):
    adapter_suffixes = [adapter.runtime.script_suffix for adapter in registry.list_adapters(framework)]
    assert adapter_suffixes == [runtime.script_suffix for runtime in get_spec(framework).runtimes]


@pytest.mark.parametrize("framework", list_framework_names())
def test_importing_adapter_loads_no_triage_code_or_other_framework(framework):
    modules = subprocess.check_output(
        [sys.executable, "-c", PRINT_LOADED_MODULES, framework], text=True
    ).split()
    other_frameworks = "|".join(name for name in list_framework_names() if name != framework)
    pattern = rf"jinja2|crashlab_worker.*\.(reduction|export|completion|{other_frameworks})\b"
    assert [module for module in modules if re.match(pattern, module)] == []


@pytest.mark.parametrize(
    ("fields", "expected_index"),
    [({"script": "repro.py"}, 0), ({"script": "Repro.JAVA"}, 1), ({"model": "model.onnx"}, 0)],
)
def test_adapter_is_selected_by_script_language(monkeypatch, fields, expected_index):
    adapters = (registry.list_adapters("onnxruntime")[0], registry.list_adapters("dl4j")[0])
    monkeypatch.setattr(registry, "list_adapters", lambda _: adapters)
    case = Case.parse({"framework": "onnxruntime", **fields})
    assert registry.get_adapter(case) is adapters[expected_index]
