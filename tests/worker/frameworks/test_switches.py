import ast

import pytest

from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter
from tests.fixtures.cases import load_dl4j_config
from tests.fixtures.python_frameworks import TENSORFLOW

IMAGES = load_dl4j_config("images-nchw")
NETWORK = {"model": IMAGES, "inputs": ["2x3x8x8"]}
LAYERS = {"model": [{"layer": "Conv2d", "args": [3, 8, 3]}], "inputs": ["1x3x8x8"]}


def list_changes(case, out_of_memory=False):
    submission = validate_submission({"limits": {"cpus": 2}, **case})
    switches = list(get_adapter(submission.case).list_switches(submission, out_of_memory))
    for switch in switches:
        assert (
            validate_submission(submission.with_fields(**switch.fields).case.to_dict(), submission.files)
            != submission
        )
    return {switch.change for switch in switches if "AVX" not in switch.change}


def test_frameworks_offer_only_switches_that_change_the_case():
    default_changes = {"the network and inputs as float64", "workspaces off", "the layout NHWC", "one thread"}
    assert list_changes(NETWORK) == default_changes
    assert (
        list_changes({**NETWORK, "build": "onednn"})
        == list_changes({**NETWORK, "version": "beta7"})
        == default_changes | {"oneDNN off"}
    )
    assert list_changes({**NETWORK, "settings": {"threads": 1}}) == default_changes - {"one thread"}
    common_changes = {"inputs as channels_last", "oneDNN off", "one thread"}
    assert list_changes(LAYERS) == common_changes | {"the model and inputs as float64"}
    assert list_changes(LAYERS, out_of_memory=True) == common_changes | {"the model and inputs as bfloat16"}
    assert list_changes({"op": "tf.nn.relu", "inputs": ["2x2"], "settings": {"onednn": True}}) == {
        "inputs as float64",
        "oneDNN off",
        "one thread",
    }
    assert list_changes({"framework": "onnxruntime", "script": "import os\nos.abort()\n"}) == set()


@pytest.mark.parametrize(("version", "is_offered"), [("2.8.0", False), ("2.9.0", True), ("2.x", True)])
def test_onednn_switch_is_offered_on_releases_that_auto_enable_it(version, is_offered):
    changes = list_changes({"op": "tf.nn.relu", "inputs": ["2x2"], "version": version})
    assert bool(changes & {"oneDNN on", "oneDNN off"}) == is_offered


def test_onednn_switch_inverts_tensorflow_default_for_host_cpu(run_case_trial):
    script = (
        "from tensorflow.python.util._pywrap_util_port import IsMklEnabled\nprint('enabled', IsMklEnabled())"
    )
    trial = run_case_trial(TENSORFLOW, script=script, process_reuse="cold")
    assert trial.execution.status.succeeded
    is_enabled = "enabled True" in trial.execution.output
    onednn_changes = list_changes({**TENSORFLOW, "op": "tf.nn.relu", "inputs": ["2x2"]}) & {
        "oneDNN on",
        "oneDNN off",
    }
    assert onednn_changes == {"oneDNN off" if is_enabled else "oneDNN on"}


@pytest.mark.parametrize(
    ("code", "probe_count"),
    [
        ("for a in b: c(a); d()\n", 1),
        ("while True:  # forever\n\t# first\n\tif a:\n\t\tbreak\n", 1),
        ("for a in b:\n  for c in d:\n    for e in f:\n      pass\n", 2),
        ("@torch.jit.script\ndef f(x):\n    for a in x:\n        pass\n", 0),
        ("é = 1\r\nfor a in b:\r\n    @c\r\n    def d(): pass\r\n", 1),
    ],
)
def test_instrumented_script_is_valid_python(code, probe_count):
    submission = validate_submission({"framework": "pytorch", "script": code})
    instrumented_script = get_adapter(submission.case).add_memory_tracking(submission).script_text
    assert ast.dump(ast.parse(instrumented_script)).count("record_iteration") == probe_count
