"""Tests installation from a loopback index whose generated wheels simulate a framework's release history."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.package_index import serve_index, use_index
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, assert_rejected

# Name, version, upload date, requirements. Wheels without a date are on the operator's index.
INDEX_WHEELS = [
    ("numpy", "1.0", "2020-01-01", []),
    ("numpy", "1.0.1", "2020-06-05", []),
    ("numpy", "1.1", "2021-01-01", []),
    ("numpy", "1.2", "2022-01-01", []),
    ("onnxruntime", "1.1.0", "2020-06-01", ["numpy"]),
    ("onnxruntime", "1.2.0", "2021-06-01", ["numpy", "delayed", "pinned==1.0"]),
    ("onnxruntime", "1.2.0+special", None, ["numpy"]),
    ("delayed", "1.0", "2023-01-01", []),
    ("delayed", "2.0", "2024-01-01", []),
    ("pinned", "1.5", "2023-01-01", []),
    ("pinned", "2.0", "2024-01-01", []),
    ("compatible", "1.0", "2023-01-01", ["numpy"]),
    ("upgrading", "1.0", "2023-01-01", ["numpy>=1.2"]),
]
PRINT_VERSIONS_SCRIPT = "import numpy, onnxruntime\nprint(onnxruntime.VERSION, numpy.VERSION)\n"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with serve_index(INDEX_WHEELS, tmp_path_factory.mktemp("started")) as server:
        yield server


@pytest.fixture
def executor(index, private_host, monkeypatch):
    use_index(index, monkeypatch)
    with TrialExecutor(private_host, Progress()) as executor:
        yield executor


def run_script(executor, script=PRINT_VERSIONS_SCRIPT, **fields):
    return executor.run_trial(validate_submission({"framework": "onnxruntime", "script": script, **fields}))


def test_dependencies_match_release_date_and_run_no_code_on_host(executor, index):
    trial = run_script(executor, version="1.1")
    assert trial.execution.output == "1.1.0 1.0\n"
    assert (trial.launch_spec.runtime, trial.launch_spec.differences) == ("3.11", ())
    assert list(index.marker.iterdir()) == []
    assert any(
        path for mount in trial.launch_spec.mounts for path in mount.glob("**/onnxruntime/__pycache__/*.pyc")
    )


def test_requirement_without_wheel_uses_nearest_version(executor):
    launch_spec = run_script(executor).launch_spec
    assert sorted(launch_spec.packages) == [
        "delayed==1.0",
        "numpy==1.1",
        "onnxruntime==1.2.0",
        "pinned==1.5",
    ]
    assert launch_spec.differences == ("it ran with pinned 1.5, as pinned==1.0 has no wheel",)


def test_labelled_build_uses_extra_index_or_reports_substitution(executor):
    assert run_script(executor, version="1.2.0+special").execution.output == "1.2.0+special 1.1\n"
    missing_build_trial = run_script(executor, version="1.1.0+missing", runtime="3.9")
    assert missing_build_trial.launch_spec.differences == (
        "it ran on 1.1.0, as no configured index has a wheel of 1.1.0+missing for this machine",
        "it ran on Python 3.11, as this release has no wheel for 3.9",
    )


def test_added_packages_are_minimal_and_isolated_per_case(executor, index):
    assert (
        run_script(
            executor, PRINT_VERSIONS_SCRIPT + "import compatible\n", version="1.1.0", packages=["compatible"]
        ).execution.output
        == "1.1.0 1.0\n"
    )
    assert (
        run_script(executor, version="1.1.0", packages=["upgrading==1.0"]).execution.output == "1.1.0 1.2\n"
    )
    base_trial = run_script(executor, PRINT_VERSIONS_SCRIPT + "import upgrading\n", version="1.1.0")
    assert base_trial.execution.output.startswith("1.1.0 1.0\n")
    assert "No module named 'upgrading'" in base_trial.reason
    assert list(index.marker.iterdir()) == []


def test_cached_toolchain_makes_no_index_request(executor, private_host, index):
    run_script(executor, packages=["compatible"])
    request_count = index.requests
    with TrialExecutor(private_host, Progress()) as second_executor:
        assert run_script(second_executor, packages=["compatible"]).execution.status.succeeded
    assert index.requests == request_count


def test_unknown_version_and_missing_wheel_raise_errors(executor):
    with pytest.raises(InvalidInputError, match=r"^version: ONNX Runtime has no release 1\.44\.0"):
        run_script(executor, version="1.44.0")
    with pytest.raises(
        CouldNotRunError, match=r"^pinned==1\.0 has no wheel for Python 3\.11.*1\.5, 2\.0 have one"
    ):
        run_script(executor, version="1.1.0", packages=["pinned==1.0"])


def test_releases_are_listed_oldest_first(executor):
    assert list_adapters("onnxruntime")[0].list_releases(executor.installer) == ["1.1.0", "1.2.0"]


@pytest.mark.parametrize(
    ("release", "script", "expected_reason"),
    [
        (ONNX_RUNTIME, "import onnxruntime\n", "device: this build of ONNX Runtime has no CUDA provider"),
        (ONNX_RUNTIME, "print('no framework')\n", "device: the script never used the GPU"),
        (PYTORCH, "try:\n    import torch\nexcept BaseException:\n    pass\n", "device: PyTorch 2.5.1"),
    ],
)
def test_registered_interpreter_runs_as_version_and_rejects_cpu_fallback(
    host, monkeypatch, release, script, expected_reason
):
    with TrialExecutor(host, Progress()) as executor:
        submission = validate_submission({**release, "script": script})
        launch_spec = list_adapters(release["framework"])[0].build_launch_spec(
            submission, executor.resolve_limits(submission), executor.installer
        )
        python = launch_spec.runner.argv[0]
        interpreter_settings = {
            "python": python,
            "env": {"LD_LIBRARY_PATH": str(Path(python).parents[1] / "lib/native")},
        }
        monkeypatch.setenv(
            "CRASHLAB_INTERPRETERS", json.dumps({release["framework"]: {"Custom": interpreter_settings}})
        )
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        registered_submission = submission.with_fields(version="custom")
        trial = executor.run_trial(registered_submission)
        assert trial.execution.status.succeeded, trial.execution.output
        assert (trial.launch_spec.version, trial.launch_spec.runtime) == ("custom", launch_spec.runtime)
        # The job requests a GPU in a sandbox that has none.
        cuda_trial = executor.run_trial(
            registered_submission,
            transform_spec=lambda original_spec: replace(
                original_spec, job={**original_spec.job, "device": "cuda"}
            ),
        )
        assert_rejected(cuda_trial, expected_reason)
