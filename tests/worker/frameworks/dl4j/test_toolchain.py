import subprocess
from pathlib import Path

import pytest

from crashlab.frameworks.dl4j.releases import RELEASES, get_release
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, TiB
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.dl4j.adapter import Dl4jAdapter
from crashlab_worker.frameworks.dl4j.artifacts import Nd4jBackend
from crashlab_worker.frameworks.dl4j.system_properties import build_javacpp_limits
from crashlab_worker.frameworks.dl4j.toolchain import install_release_jars
from crashlab_worker.runtimes.jvm.jdk import select_jdk_version
from crashlab_worker.runtimes.limits import TrialLimits

PRINT_CONFIG_SCRIPT = """
MultiLayerNetwork net = new MultiLayerNetwork(new NeuralNetConfiguration.Builder().list()
    .layer(0, new GravesLSTM.Builder().nIn(3).nOut(2).activation(Activation.TANH).build())
    .layer(1, new RnnOutputLayer.Builder().nIn(2).nOut(3).activation(Activation.SOFTMAX).build()).build());
net.init();
System.out.println("CONFIG" + net.getLayerWiseConfigurations().toJson() + "CONFIG");
"""


def select_jdk(release, requested_jdk, system="linux"):
    return select_jdk_version(requested_jdk or release.runtime, release.minimum_jdk, system)


def test_cached_toolchain_starts_no_process(host, monkeypatch):
    submission = validate_submission({"op": "add", "inputs": ["2", "2"]})
    with host.open_installer(Progress()) as installer:
        first_launch_spec = Dl4jAdapter().build_launch_spec(submission, TrialLimits(), installer)
    progress_messages = []
    monkeypatch.delattr(subprocess, "Popen")
    with host.open_installer(Progress(progress_messages.append)) as installer:
        assert Dl4jAdapter().build_launch_spec(submission, TrialLimits(), installer) == first_launch_spec
    assert progress_messages == []


def test_build_includes_only_its_own_native_jar(host):
    with host.open_installer(Progress()) as installer:
        jars = install_release_jars(installer, Nd4jBackend(get_release("M2.1"), extension="onednn"))
    classifiers = {artifact.classifier for artifact in jars.files if artifact.name == "nd4j-native"}
    assert classifiers == {"", "linux-x86_64-onednn"}


def test_registered_class_path_is_usable_as_a_version(host, run_trial, tmp_path, monkeypatch):
    with host.open_installer(Progress()) as installer:
        jar_directory = install_release_jars(installer, Nd4jBackend(get_release("0.9.1"))).directory
    (tmp_path / "crashlab.toml").write_text(
        f'[dl4j_versions.patched]\nclasspath = ["{jar_directory}"]\nlike = "0.9.1"\n'
        f'[dl4j_versions.gone]\nclasspath = ["{tmp_path}/gone.jar"]\n'
    )
    monkeypatch.setenv("CRASHLAB_HOME", str(tmp_path))
    trial = run_trial("cold", version="patched", model="dense-0.9.1.json")
    assert (trial.outcome_name, trial.launch_spec.version) == ("passed", "patched")
    with pytest.raises(CouldNotRunError, match=r"registered as DL4J gone lacks .*gone\.jar"):
        run_trial(version="gone", model="dense.json")


@pytest.mark.parametrize(
    ("version", "requested_jdk", "expected_jdk"),
    [("beta", None, "8"), ("beta6", "16", "17"), ("M2", "7", "8"), ("M2.1", "8", "11"), ("M2.1", "26", "25")],
)
def test_selected_jdk_is_the_nearest_that_supports_the_release(version, requested_jdk, expected_jdk):
    assert select_jdk(get_release(version), requested_jdk) == expected_jdk


def test_jdk_selection_on_windows_is_limited_to_17_and_21():
    assert [select_jdk(get_release("M2.1"), requested_jdk, "windows") for requested_jdk in (None, "25")] == [
        "17",
        "21",
    ]


@pytest.mark.parametrize(
    ("version", "limits", "expected_sizes"),
    [
        ("M2.1", {}, [TiB, TiB]),
        ("M2.1", {"off_heap": GiB}, [GiB, TiB]),
        ("M2.1", {"heap": GiB}, []),
        ("M2.1", {"heap": GiB, "off_heap": 5 * GiB}, [5 * GiB]),
        ("beta", {"heap": GiB, "off_heap": 5 * GiB}, [5 * GiB, 6 * GiB]),
    ],
)
def test_javacpp_limits_derive_from_heap_and_off_heap_limits(version, limits, expected_sizes):
    assert list(build_javacpp_limits(get_release(version), TrialLimits(**limits)).values()) == list(
        map(str, expected_sizes)
    )


@pytest.mark.sweep
@pytest.mark.parametrize("tested_release", RELEASES, ids=lambda tested_release: tested_release.version)
def test_each_release_runs_a_script_a_config_and_an_op(run_trial, tested_release):
    script_trial = run_trial("cold", version=tested_release.version, script=PRINT_CONFIG_SCRIPT)
    assert script_trial.outcome_name == "passed", script_trial.reason
    files = {"own.json": script_trial.execution.output.split("CONFIG")[1].encode()}
    model = {
        "version": tested_release.version,
        "model": "own.json",
        "files": files,
        "inputs": ["2x3x4"],
        "action": "train",
    }
    for trial in (
        run_trial("cold", **model, settings={"helpers": False, "workspaces": False}),
        run_trial(**model),
    ):
        assert trial.outcome_name == "passed", trial.reason
        assert "Exception in thread" not in trial.execution.output
    if tested_release.is_at_least("1.0.0-alpha"):
        trial = run_trial(
            version=tested_release.version, op={"name": "add", "outputs": ["2x2"]}, inputs=["2x2", "2x2"]
        )
        assert trial.outcome_name == "passed", trial.reason


@pytest.mark.sweep
@pytest.mark.parametrize("build", get_release("M2.1").builds)
def test_each_build_of_the_newest_release_runs(run_trial, build):
    if "avx512" in build and "avx512" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor lacks AVX-512")
    assert run_trial("cold", build=build, model="dense.json", action="train").outcome_name == "passed"
