"""Defines the benchmark workloads and builds a baseline program for each."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import BaselineProgram
from benchmarks.networks import DL4J, LENET, VGG, build_dl4j_config, build_keras_config, build_pytorch_config
from crashlab.frameworks.registry import get_spec
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.processes import ServeCommand
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, TENSORFLOW

PROJECT_ROOT = Path(__file__).parent.parent
PROGRAM_DIRECTORY = PROJECT_ROOT / "benchmarks/standalone_programs"
TRAINING_SCRIPTS = {"pytorch": "train_torch.py", "tensorflow": "train_keras.py"}
NETWORKS = {"small": LENET, "large": VGG}
FAULTY_NETWORKS = {size: network.with_fault() for size, network in NETWORKS.items()}
DIVISION_ERROR = "Fatal Python error: Floating"


@dataclass(frozen=True)
class Workload:
    """`step_count` training steps of a model, or a script."""

    label: str
    release: dict[str, str]
    model: Any = None
    shape: tuple[int, ...] = ()
    script: Path | None = None
    # Text that the workload prints when it crashes; None if it passes.
    crash_output: str | None = None
    step_count: int = 1

    @property
    def name(self) -> str:
        return f"{get_spec(self.release['framework']).title} {self.label}"

    @property
    def is_dl4j(self) -> bool:
        return self.release["framework"] == "dl4j"

    def build_case(self, seed: int = 0) -> dict[str, Any]:
        training = {
            "model": self.model,
            "inputs": [list(self.shape)],
            "action": "train",
            "steps": self.step_count,
        }
        subject = {"script": self.script.read_text()} if self.script else training
        return {**self.release, **subject, "trials": 1, "seed": seed}


def list_workloads() -> list[Workload]:
    return [
        *(
            Workload(size, DL4J, build_dl4j_config(network), network.shape)
            for size, network in NETWORKS.items()
        ),
        *list_op_error_workloads(),
        *(
            Workload(size, PYTORCH, build_pytorch_config(network), network.shape)
            for size, network in NETWORKS.items()
        ),
        Workload(
            "overflow", PYTORCH, script=PROGRAM_DIRECTORY / "torch_divide.py", crash_output=DIVISION_ERROR
        ),
        *(Workload(size, TENSORFLOW, *build_keras_config(network)) for size, network in NETWORKS.items()),
        Workload(
            "abort",
            TENSORFLOW,
            script=PROGRAM_DIRECTORY / "tensorflow_gradient_descent.py",
            crash_output="Check failed",
        ),
        Workload(
            "division by zero",
            ONNX_RUNTIME,
            script=PROGRAM_DIRECTORY / "onnx_remainder.py",
            crash_output=DIVISION_ERROR,
        ),
    ]


def list_op_error_workloads() -> list[Workload]:
    release, crash_output = {**DL4J, "build": "onednn"}, "could not create a descriptor"
    return [
        Workload(
            f"op error, {size}", release, build_dl4j_config(network), network.shape, crash_output=crash_output
        )
        for size, network in FAULTY_NETWORKS.items()
    ]


def submit_workload(service: ServeCommand, workload: Workload, seed: int = 0) -> None:
    """Submit `workload` over REST, and wait for its expected verdict."""
    result = service.admin.post("/v1/runs?wait=300", json=workload.build_case(seed), timeout=310).json()[
        "result"
    ]
    assert result["verdict"] == ("crashed" if workload.crash_output else "not_reproduced"), result["summary"]


def build_baseline_program(workload: Workload, executor: TrialExecutor, directory: Path) -> BaselineProgram:
    """Return a program that uses the case's JDK and jars, or its Python, without crashlab's code or options."""
    submission = validate_submission(workload.build_case())
    launch_spec = get_adapter(submission.case).build_launch_spec(
        submission, executor.resolve_limits(submission), executor.installer
    )
    (directory / "model.json").write_text(json.dumps(workload.model))
    runtime = launch_spec.runner.argv[0]
    arguments = ["model.json", ",".join(map(str, workload.shape)), str(workload.step_count)]
    if workload.is_dl4j:
        jars = launch_spec.runner.argv[launch_spec.runner.argv.index("-cp") + 1].partition(os.pathsep)[2]
        javac = Path(runtime).with_name("javac")
        subprocess.run(
            [javac, "-proc:none", "-cp", jars, "-d", directory, *PROGRAM_DIRECTORY.glob("*.java")], check=True
        )
        argv = [runtime, f"-Dorg.bytedeco.javacpp.cachedir={directory}/natives", "-cp", f".:{jars}", "Train"]
    else:
        program = workload.script or PROGRAM_DIRECTORY / TRAINING_SCRIPTS[submission.framework]
        argv = [runtime, "-X", "faulthandler", str(shutil.copy(program, directory))]
    required_variables = ("LD_LIBRARY_PATH", "GLIBC_TUNABLES", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    env = {
        name: value
        for name, value in {**os.environ, **launch_spec.runner.env}.items()
        if name in required_variables
    }
    return BaselineProgram(
        [*argv, *arguments], directory, launch_spec.mounts, workload.crash_output or "trained", env
    )
