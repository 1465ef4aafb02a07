"""Tests the CUDA toolchains as far as is possible without a GPU. Each one downloads several gigabytes."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.runtimes.limits import TrialLimits
from crashlab_worker.sandbox.protocol import Command, SandboxSpec
from crashlab_worker.trials.classification import classify_trial
from tests.fixtures.python_frameworks import PYTORCH
from tests.fixtures.trials import build_executed_case

pytestmark = pytest.mark.sweep

LIMITS = TrialLimits(timeout=600)
LOADER = "/lib64/ld-linux-x86-64.so.2"
OP_INPUTS = {"inputs": [{"shape": [2, 2]}]}
SESSION_SCRIPT = """
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])
"""
# Each entry holds the case, its CUDA backend library, and the libraries that it loads with dlopen.
TOOLCHAINS = {
    "dl4j": (
        {"framework": "dl4j", "version": "1.0.0-M2.1", "op": "relu", **OP_INPUTS},
        "libjnind4jcuda.so",
        "",
    ),
    "dl4j-cudnn": (
        {"framework": "dl4j", "version": "1.0.0-M2.1", "build": "cuda-11.6-cudnn", "op": "relu", **OP_INPUTS},
        "libjnind4jcuda.so",
        "libcudnn_cnn_infer.so.8 libcudnn_cnn_train.so.8",
    ),
    "tensorflow": (
        {"framework": "tensorflow", "version": "2.18.0", "op": "tf.nn.relu", **OP_INPUTS},
        "libtensorflow_framework.so.2",
        "libcudart.so.12 libcublas.so.12 libcublasLt.so.12 libcufft.so.11 libcusolver.so.11 libcusparse.so.12 "
        "libcudnn.so.9",
    ),
    "onnxruntime": (
        {"framework": "onnxruntime", "version": "1.19.2", "script": SESSION_SCRIPT},
        "libonnxruntime_providers_cuda.so",
        "",
    ),
    "onnxruntime-wheels": (
        {"framework": "onnxruntime", "version": "1.22.0", "script": SESSION_SCRIPT},
        "libonnxruntime_providers_cuda.so",
        "",
    ),
}


@pytest.fixture(scope="module")
def run_without_gpu(host):
    """A function that runs a case's CUDA launch spec in a sandbox without a GPU and returns the trial."""
    with host.open_installer(Progress()) as installer:

        def run_trial(fields):
            submission = validate_submission({**fields, "device": "cuda"})
            launch_spec = get_adapter(submission.case).build_launch_spec(submission, LIMITS, installer)
            with closing(
                host.open_sandbox(SandboxSpec(launch_spec.mounts), LIMITS.memory, Progress())
            ) as sandbox:
                sandbox.load_files(launch_spec.files, Progress())
                execution = sandbox.run_job(launch_spec.runner, launch_spec.job, LIMITS.timeout, Progress())
            executed_case = build_executed_case(
                submission, replace(launch_spec, device="cuda"), execution, LIMITS
            )
            return classify_trial(executed_case, None)

        yield run_trial


@pytest.mark.parametrize("name", TOOLCHAINS)
def test_toolchain_lacks_only_the_driver_library(host, run_without_gpu, name):
    fields, library, dlopen_libraries = TOOLCHAINS[name]
    trial = run_without_gpu(fields)
    assert trial.outcome_name == "could_not_run", trial.execution.output
    launch_spec = trial.launch_spec
    path = next(path for directory in launch_spec.mounts for path in directory.rglob(library))
    # JavaCPP's CUDA bindings, and the libraries that ONNX Runtime's preload_dlls() loads.
    patterns = ["libjnicudart.so", "libjnicublas.so"] if "dl4j" in name else []
    patterns += ["nvidia/*/lib/lib*.so.*"] if "wheels" in name else []
    library_paths = [
        str(path)
        for pattern in patterns
        for directory in launch_spec.mounts
        for path in directory.rglob(pattern)
    ]
    env = {**launch_spec.runner.env, "LD_TRACE_LOADED_OBJECTS": "1"}
    command = Command((LOADER, "--preload", " ".join([dlopen_libraries, *library_paths]), str(path)), env)
    listing = host.run_in_new_sandbox(SandboxSpec(launch_spec.mounts), command, 120, Progress()).output
    assert "libcublas.so" in listing
    assert "cannot be preloaded" not in listing
    assert set(re.findall(r"(\S+) => not found", listing)) <= {"libcuda.so.1"}


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("version", ["2.11.0", "2.15.0", "2.18.0"])
def test_tensorflow_has_ptxas_and_libdevice(run_without_gpu, host, version):
    case_flags = "--xla_gpu_cuda_data_dir=/usr/local/cuda --xla_gpu_autotune_level=0"
    fields = {"framework": "tensorflow", "version": version, "op": "tf.nn.relu", **OP_INPUTS}
    launch_spec = run_without_gpu({**fields, "env": {"XLA_FLAGS": case_flags}}).launch_spec
    assert launch_spec.runner.env["XLA_FLAGS"].startswith(
        "--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir="
    )
    assert run_probe(host, launch_spec, "xla_compiler.py").endswith("ptxas and libdevice work\n")


@pytest.mark.timeout(3000)
def test_triton_has_a_c_compiler_and_python_headers(run_without_gpu, host):
    launch_spec = run_without_gpu({**PYTORCH, "script": "import torch\ntorch.ones(1).cuda()\n"}).launch_spec
    assert run_probe(host, launch_spec, "triton_compiler.py").endswith("the extension compiles\n")


def run_probe(host, launch_spec, name):
    source = (Path(__file__).with_name("cuda_probes") / name).read_text()
    command = Command((launch_spec.runner.argv[0], "-c", source), launch_spec.runner.env)
    execution = host.run_in_new_sandbox(SandboxSpec(launch_spec.mounts), command, 600, Progress())
    assert execution.status.succeeded, execution.output
    return execution.output
