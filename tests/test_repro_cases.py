"""Runs each directory of repro_cases/ through REST, Celery and a sandbox (Docker, if an engine is available)."""

import json
import os

import pytest

from crashlab.cases.case_loader import load_path
from crashlab.settings.schema import Settings
from crashlab_cli.client.api_client import ApiClient
from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.processes import ServeCommand
from tests.fixtures.service import ADMIN_TOKEN

EXPECTATIONS = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(REPRO_CASES.glob("*/expected.json"))
}
CUDA_CASES = [name for name, expected in EXPECTATIONS.items() if expected.get("needs") == "cuda"]
CPU_CASES = [name for name in EXPECTATIONS if name not in CUDA_CASES]


@pytest.fixture(scope="module")
def submit_case(tmp_path_factory):
    # The expected verdicts assume a worker without a GPU.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        service = ServeCommand(tmp_path_factory.mktemp("served"), token=ADMIN_TOKEN)
    with service:
        client = ApiClient(Settings(url=service.url, token=ADMIN_TOKEN))

        def submit_and_wait(directory, attachments=None, **overrides):
            run = client.submit_run(load_path(REPRO_CASES / directory, overrides, attachments or {}), {})
            return client.follow_run(run["id"])["result"]

        yield submit_and_wait


def skip_without_wine(name, result):
    if EXPECTATIONS[name].get("needs") == "wine" and result["environment"]["os"] == "linux":
        pytest.skip("Wine is not installed")


def test_every_case_has_expected_json_and_a_control():
    directories = {path.name for path in REPRO_CASES.iterdir() if path.is_dir()}
    assert (
        directories
        == set(EXPECTATIONS)
        == {path.parents[1].name for path in REPRO_CASES.glob("*/control/case.yaml")}
    )


@pytest.mark.parametrize("name", CPU_CASES)
def test_case_reproduces_its_report(submit_case, name):
    result, expected = submit_case(name), EXPECTATIONS[name]
    skip_without_wine(name, result)
    assert result["verdict"] == "reproduced", result["summary"]
    assert result["signature"]["kind"] in expected["kinds"]
    for key in expected.keys() & {"op", "status"}:
        assert result["signature"][key] == expected[key]
    if os.environ.get("CRASHLAB_TEST_EVERYTHING"):
        assert result["environment"]["sandbox"] == "docker"


@pytest.mark.parametrize("name", CPU_CASES)
def test_control_case_passes(submit_case, name):
    result = submit_case(f"{name}/control", trials=1)
    skip_without_wine(name, result)
    assert result["verdict"] == "not_reproduced", result["summary"]


@pytest.mark.parametrize("name", CUDA_CASES)
def test_cuda_case_without_gpu_is_could_not_run_with_cpu_result(submit_case, name):
    result = submit_case(name, trials=1, limits={"memory": "2GiB"})
    assert (result["verdict"], result["signature"]) == ("could_not_run", None)
    assert result["cpu_result"]["environment"]["device"] == "cpu"
    assert result["cpu_result"]["verdict"] != "could_not_run", result["summary"]


@pytest.mark.parametrize(
    ("name", "other_name"),
    [
        ("003-dilated-causal-conv", "000-conv3d-out-of-memory"),
        ("000-conv3d-out-of-memory", "004-word2vec-threads"),
        ("001-conv1d-cpu-mirror", "003-dilated-causal-conv"),
        ("002-mmap-workspace", "004-word2vec-threads"),
    ],
)
def test_case_with_unrelated_report_is_different_crash(submit_case, name, other_name):
    result = submit_case(name, {"other.txt": REPRO_CASES / other_name / "report.txt"}, report="other.txt")
    assert result["verdict"] == "different_crash", result["summary"]
