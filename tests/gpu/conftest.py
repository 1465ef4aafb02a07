"""Fixtures for a real GPU, with the machine's registered PyTorch and JAX. `make test-gpu` runs this directory."""

from pathlib import Path

import pytest

from crashlab.cases.case_loader import load_path
from crashlab.domain.findings import TriagePlan
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case

REGISTERED_PYTORCH = {"framework": "pytorch", "version": "own", "device": "cuda", "trials": 1}


@pytest.fixture(scope="module")
def gpu_host():
    with Host(Settings.load(debugger=False)) as host:
        assert "cuda" in host.devices
        yield host


@pytest.fixture
def run_on_gpu(gpu_host):
    def run_source(source, only=None):
        if isinstance(source, Path):
            submission = load_path(source, REGISTERED_PYTORCH, {})
        else:
            submission = validate_submission({**REGISTERED_PYTORCH, **source})
        run_output = run_case(submission, gpu_host, Progress(), only and TriagePlan(only=only))
        result = run_output.result.model_dump_json(exclude={"trials": {"__all__": {"memory"}}})
        print(result, *run_output.artifacts.values(), sep="\n")
        return run_output

    return run_source


@pytest.fixture
def get_gpu_result(run_on_gpu):
    return lambda source, only=None: run_on_gpu(source, only).result
