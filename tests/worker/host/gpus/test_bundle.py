import re
import subprocess
import sys
from importlib.metadata import packages_distributions

from packaging.utils import canonicalize_name

from tests.fixtures.cases import PROJECT_ROOT

# Prints each module that crashlab imports to triage a case on a registered PyTorch interpreter.
TRACE_IMPORTS_SCRIPT = """import builtins
def trace_import(name, scope=None, *args, original_import=builtins.__import__, **kwargs):
    if (scope or {}).get("__name__", "").startswith("crashlab"):
        print(name.partition(".")[0])
    return original_import(name, scope, *args, **kwargs)
builtins.__import__ = trace_import
import crashlab.cases.case_loader
import crashlab_worker.pipeline.run
import crashlab_worker.sandbox.backends.bubblewrap
import crashlab_worker.sandbox.isolation_check
import crashlab_worker.frameworks.pytorch.adapter
import crashlab_worker.runtimes.python.preloading
import crashlab_worker.pipeline.report_completion
import crashlab_worker.triage.pipeline
import crashlab_worker.triage.steps.reduce
import crashlab_worker.frameworks.pytorch.export
import crashlab_worker.frameworks.pytorch.reduction
"""


def test_bundle_contains_every_library_that_gpu_tests_import():
    modules = subprocess.check_output([sys.executable, "-c", TRACE_IMPORTS_SCRIPT], text=True).split()
    distributions_by_module = packages_distributions()
    imported_distributions = {
        canonicalize_name(distribution)
        for module in modules
        for distribution in distributions_by_module.get(module, ())
    }
    bundled_distributions = set(
        re.findall(r"[\w-]+", (PROJECT_ROOT / "scripts/gpu-bundle").read_text().partition("--target")[2])
    )
    assert {"pydantic", "jinja2"} <= imported_distributions
    assert imported_distributions - {"crashlab"} <= bundled_distributions
