"""Times a complete reduction against shrinkray on the same config, with a new process as shrinkray's test.

python -m benchmarks.reduction [NAME_FILTER]    # all cases take about eight minutes

crashlab's time covers all of `crashlab triage --only reduce`: the verdict, the search, its confirmation and the
export, each in a sandbox. shrinkray runs unsandboxed on every core. It is stopped when its layer count reaches
crashlab's, whatever its sizes, or at ten times crashlab's time. Its JSON and byte passes are enabled. The passes
that download a language model or a grammar are disabled, the latter because the file has no suffix.
"""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from benchmarks.harness import BaselineProgram, wait_until_idle
from benchmarks.networks import build_pytorch_config
from benchmarks.workloads import (
    DIVISION_ERROR,
    FAULTY_NETWORKS,
    PROGRAM_DIRECTORY,
    Workload,
    build_baseline_program,
    list_op_error_workloads,
)
from crashlab.domain.findings import Reduced, TriagePlan
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.runtimes.python.interpreters import install_python
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.python_frameworks import PYTORCH

TARGET_SPEEDUP = 10
# Later versions of tree-sitter-language-pack lack a function that shrinkray calls.
SHRINKRAY = ("shrinkray==26.9.13.0", "tree-sitter-language-pack==1.12.2")
OPTIONS = "--no-llm --no-history --ui=basic --formatter=none --memory-limit=0 --assume-deterministic --input-type=arg"


def list_reduction_workloads() -> list[Workload]:
    pytorch_workloads = (
        Workload(size, PYTORCH, build_pytorch_config(network), network.shape, crash_output=DIVISION_ERROR)
        for size, network in FAULTY_NETWORKS.items()
    )
    return [*list_op_error_workloads(), *pytorch_workloads]


def install_shrinkray(executor: TrialExecutor, directory: Path) -> Path:
    python, overrides = (
        install_python(executor.installer, 12, "linux").executable,
        directory / "overrides.txt",
    )
    # llama-cpp-python would be built from source, and only the disabled language model pass uses it.
    overrides.write_text("llama-cpp-python; sys_platform == 'none'\n")
    uv, venv = [find_uv_bin(), "--quiet"], directory / "shrinkray"
    subprocess.run([*uv, "venv", "--python", python, venv], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", venv, "--overrides", overrides, *SHRINKRAY], check=True
    )
    return venv / "bin/shrinkray"


def measure_crashlab(workload: Workload, host: Host) -> tuple[float, Reduced]:
    start_time = time.perf_counter()
    result = run_case(
        validate_submission(workload.build_case()), host, Progress(), TriagePlan(only=("reduce",))
    ).result
    assert result.findings.reduced, result.summary
    return time.perf_counter() - start_time, result.findings.reduced


def count_layers(model: Any) -> int:
    return len(model["confs"] if isinstance(model, dict) else model)


def measure_shrinkray(
    workload: Workload, program: BaselineProgram, shrinkray: Path, target_layer_count: int, timeout: float
) -> tuple[float, int]:
    """Return (elapsed seconds, remaining layer count) at `target_layer_count` or `timeout`."""
    directory = program.directory
    # shrinkray runs each test in a new directory, so the class path must be absolute.
    argv = [
        argument.replace(".:", f"{directory}:", 1) if argument.startswith(".:") else argument
        for argument in program.argv[:-3]
    ]
    (directory / "command.json").write_text(
        json.dumps({"argv": argv, "env": program.env, "expected": program.expected_output})
    )
    test_command = shlex.join(
        [sys.executable, "-S", str(shutil.copy(PROGRAM_DIRECTORY / "check_crash.py", directory))]
    )
    case, layer_count = directory / "case", count_layers(workload.model)
    case.write_text(json.dumps({"shape": workload.shape, "model": workload.model}))
    start_time = time.perf_counter()
    command = [shrinkray, *OPTIONS.split(), test_command, case]
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=log) as process,
    ):
        try:
            while layer_count > target_layer_count and time.perf_counter() - start_time < timeout:
                if process.poll():
                    sys.exit(f"shrinkray failed:\n{(directory / 'log').read_text()}")
                time.sleep(0.05)
                # shrinkray may have written only part of the file.
                with suppress(ValueError):
                    layer_count = count_layers(json.loads(case.read_bytes())["model"])
            return time.perf_counter() - start_time, layer_count
        finally:
            process.send_signal(signal.SIGINT)


def main(name_filter: str = "") -> None:
    print("| Case | Layers | crashlab | Layers, input elements | shrinkray | Layers | Ratio | Target |")
    print("|---" * 8 + "|")
    with (
        tempfile.TemporaryDirectory() as directory_name,
        Host(Settings.load()) as host,
        TrialExecutor(host, Progress()) as executor,
    ):
        shrinkray = install_shrinkray(executor, Path(directory_name))
        for workload in (workload for workload in list_reduction_workloads() if name_filter in workload.name):
            program = build_baseline_program(workload, executor, Path(directory_name))
            # Warms the toolchain cache and the page cache for both measurements.
            program.run_on_host()
            wait_until_idle()
            seconds, reduced_case = measure_crashlab(workload, host)
            wait_until_idle()
            shrinkray_seconds, layer_count = measure_shrinkray(
                workload, program, shrinkray, reduced_case.layers or 0, TARGET_SPEEDUP * seconds
            )
            timed_out = layer_count > (reduced_case.layers or 0)
            cells = [
                workload.name,
                count_layers(workload.model),
                f"{seconds:.1f} s",
                f"{reduced_case.layers}, {reduced_case.input_elements}",
                f"{'stopped at ' * timed_out}{shrinkray_seconds:.1f} s",
                layer_count,
                f"{'over ' * timed_out}{shrinkray_seconds / seconds:.1f}x",
            ]
            print(f"| {' | '.join(map(str, cells))} | {TARGET_SPEEDUP}x |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
