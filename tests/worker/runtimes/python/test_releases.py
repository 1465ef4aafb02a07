"""Tests published releases of several ages from the public package index."""

import pytest

from crashlab.primitives.progress import Progress
from crashlab_worker.frameworks.registry import list_adapters
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import assert_passed

PYTORCH_FIELDS = {
    "model": [{"layer": "Conv1d", "args": [2, 2, 3]}, "ReLU"],
    "inputs": [[2, 2, 8]],
    "action": "train",
}
DENSE_LAYER = {
    "class_name": "Dense",
    "config": {"name": "d", "units": 2, "batch_input_shape": [None, 3], "dtype": "float32"},
}
KERAS_FIELDS = {
    "model": {"class_name": "Sequential", "config": {"name": "s", "layers": [DENSE_LAYER]}},
    "action": "train",
}
SWEEP_CASES = {
    "pytorch": (PYTORCH_FIELDS, ["1.1.0", "1.7.0", "1.12.0", "2.0.0+cu117", "latest"]),
    "tensorflow": (KERAS_FIELDS, ["1.15.5", "2.1.0", "2.3.0", "2.6.0", "2.11", "2.15.0", "latest"]),
    "onnxruntime": (
        {"script": f"import onnx\n{PASSING_SCRIPT}"},
        ["1.1.0", "1.6.0", "1.13", "1.17.0", "latest"],
    ),
}


def test_final_releases_with_wheels_are_listed(host):
    with host.open_installer(Progress()) as installer:
        releases = list_adapters("onnxruntime")[0].list_releases(installer)
    assert releases.index("1.4.0") < releases.index("1.10.0") < releases.index("1.19.2")
    assert not any("dev" in version for version in releases)


@pytest.mark.sweep
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("framework", "version"),
    [(name, version) for name, (_, versions) in SWEEP_CASES.items() for version in versions],
)
def test_release_runs_cold_and_warm(run_case_trial, framework, version):
    for process_reuse in ("cold", "warm"):
        assert_passed(
            run_case_trial(
                {"framework": framework, "version": version},
                process_reuse=process_reuse,
                **SWEEP_CASES[framework][0],
            )
        )
