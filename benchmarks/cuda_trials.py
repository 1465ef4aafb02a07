"""Times a warm CUDA trial against an unsandboxed process that runs the same script.

scripts/with-gpu benchmarks/cuda_trials.py
"""

import os
import statistics
import subprocess
import time

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.trials.executor import TrialExecutor

REPEAT_COUNT = 3
SCRIPTS = {
    "device-side assert": """import torch
table = torch.nn.Embedding(10, 8).cuda()
print(table(torch.tensor([1, 99], device="cuda")).sum().item())
""",
    "inference": """import torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Linear(62, 10)).cuda()
print(model(torch.randn(8, 3, 64, 64, device="cuda")).sum().item())
""",
    "training": """import torch
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(10):
    model(torch.randn(32, 64, device="cuda")).square().mean().backward()
    optimizer.step()
""",
}


def measure_seconds(function, *arguments, **keywords):
    start_time = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start_time, result


def compare_script(host, name, script):
    submission = validate_submission(
        {"framework": "pytorch", "version": "own", "device": "cuda", "script": script}
    )
    argv = [os.environ["CRASHLAB_TEST_PYTHON"], "-c", script]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    baseline_times, warm_times = [], []
    with TrialExecutor(host, Progress()) as executor:
        executor.run_trial(submission, "warm")
        for _ in range(REPEAT_COUNT):
            baseline_seconds, process = measure_seconds(
                subprocess.run, argv, capture_output=True, env=environment
            )
            warm_seconds, trial = measure_seconds(executor.run_trial, submission, "warm")
            assert trial.outcome_name == ("crashed" if process.returncode else "passed"), (
                trial.execution.output
            )
            baseline_times.append(baseline_seconds)
            warm_times.append(warm_seconds)
    baseline_median, warm_median = statistics.median(baseline_times), statistics.median(warm_times)
    print(
        f"| {name} | {baseline_median:.2f} s | {warm_median:.2f} s | {baseline_median / warm_median:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    with Host(Settings.load()) as host:
        print(host.gpu_specs[0].name)
        for name, script in SCRIPTS.items():
            compare_script(host, name, script)
