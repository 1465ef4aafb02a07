"""Measures the CPU time that evidence collection adds to a script trial.

python -m benchmarks.evidence_overhead [NAME_FILTER]    # all cases take about five minutes

CPU time is summed over the runner, the sandbox supervisor and the worker. The baseline is the same trial with
no outline: the runner then adds no probes and no hooks, and only the exit status determines the outcome.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from crashlab.domain.submission import Submission
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.trials.executor import ProcessReuse, TrialExecutor
from tests.fixtures.onnx_scripts import PRELUDE
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH

BATCH_SECONDS = 0.8
DL4J = {"framework": "dl4j", "version": "1.0.0-M2.1"}
TRAINING = """\
import torch
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(100):
    optimizer.zero_grad()
    loss = model(torch.rand(32, 64)).square().mean()
    loss.backward()
    optimizer.step()
"""
SMALL_OPS = "import torch\nx = torch.ones(1)\nfor step in range(200_000):\n    x = x + 1\n"
JAVA_OPS = "INDArray x = Nd4j.ones(2, 2);\nfor (int i = 0; i < 5000; i++) x.addi(1);\n"
# Case name -> (release fields, script, process reuse, round count).
CASES: dict[str, tuple[dict[str, str], str, ProcessReuse, int]] = {
    "ONNX Runtime, one node, warm": (ONNX_RUNTIME, f"{PRELUDE}divide(2)\n", "warm", 30),
    "ONNX Runtime, one node, cold": (ONNX_RUNTIME, f"{PRELUDE}divide(2)\n", "cold", 25),
    "PyTorch, 100 training steps, warm": ({**PYTORCH, "settings": {"threads": 1}}, TRAINING, "warm", 25),
    "PyTorch, 200,000 scalar ops, warm": (PYTORCH, SMALL_OPS, "warm", 15),
    "DL4J, 5,000 small ops, warm": (DL4J, JAVA_OPS, "reused", 25),
}


def remove_evidence(launch_spec: LaunchSpec) -> LaunchSpec:
    """Return `launch_spec` without its outline and probes. A Java script is compiled from its plain source."""
    job: Any = {name: value for name, value in launch_spec.job.items() if name != "probes"}
    files = dict(launch_spec.files)
    if "probed_source" in job:
        files[job["probed_source"]] = files[job["source"]]
    return replace(launch_spec, job=job, files=files, outline=None)


def read_cpu_seconds() -> float:
    """Return the CPU time of all descendants of this process, including their reaped children."""
    parents, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(") ")[2].split()
        except OSError:
            continue
        pid = int(path.parent.name)
        parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    process_tree = {os.getpid()}
    while children := {pid for pid, parent in parents.items() if parent in process_tree} - process_tree:
        process_tree |= children
    return sum(ticks[pid] for pid in process_tree - {os.getpid()}) / os.sysconf("SC_CLK_TCK")


def measure_trial(
    executor: TrialExecutor,
    submission: Submission,
    process_reuse: ProcessReuse,
    transform: Callable[[LaunchSpec], LaunchSpec],
) -> float:
    sandbox_before, worker_before = read_cpu_seconds(), time.process_time()
    trial_count = 0
    # The kernel counts in ticks of 10 ms, so short trials are measured in batches.
    deadline = time.monotonic() + BATCH_SECONDS
    while not trial_count or time.monotonic() < deadline:
        trial = executor.run_trial(submission, process_reuse, transform_spec=transform)
        assert trial.outcome_name == "passed", trial.reason
        trial_count += 1
    worker_seconds = time.process_time() - worker_before
    return (worker_seconds + read_cpu_seconds() - sandbox_before) / trial_count


def main() -> None:
    name_filter = sys.argv[1] if len(sys.argv) > 1 else ""
    with Host(Settings.load()) as host:
        for name, (release, script, process_reuse, round_count) in CASES.items():
            if name_filter not in name:
                continue
            submission = validate_submission({**release, "script": script})
            with TrialExecutor(host, Progress()) as executor:
                transforms = (remove_evidence, lambda launch_spec: launch_spec)
                rounds = [
                    [
                        measure_trial(executor, submission, process_reuse, transform)
                        for transform in transforms
                    ]
                    for _ in range(round_count + 3)
                ][3:]
            baseline_seconds, probed_seconds = (
                statistics.mean(column) for column in zip(*rounds, strict=True)
            )
            error = (
                statistics.stdev(
                    probed_seconds - baseline_seconds for baseline_seconds, probed_seconds in rounds
                )
                / round_count**0.5
            )
            overhead = f"{probed_seconds / baseline_seconds - 1:+.1%} (standard error {error / baseline_seconds:.1%})"
            print(f"{name}: {baseline_seconds * 1000:.1f} ms, and {overhead}", flush=True)


if __name__ == "__main__":
    main()
