"""Tests CPU builds and nightlies against loopback indexes. Each test has its own versions, as they share a cache."""

import json
from dataclasses import replace

import pytest

from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.domain.findings import TriagePlan
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.reproduction.reruns import reporter_build
from crashlab_worker.reproduction.reruns.loop import apply_rerun_policies
from crashlab_worker.reproduction.reruns.policy import RerunContext
from crashlab_worker.reproduction.sampling import Samples
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.onnx_scripts import OP_ERROR_REPORT, PASSING_SCRIPT
from tests.fixtures.package_index import serve_index, use_index
from tests.fixtures.runs import build_script_case

TORCH_VERSIONS = [f"2.{minor}.0" for minor in range(8)]
TORCH_NIGHTLY, JAX_NIGHTLY = "2.8.0.dev20240301+cpu", "0.5.1.dev20240301"
MAIN_WHEELS = [
    *((name, "1.0", "2020-01-01", []) for name in ("numpy", "setuptools", "h5py", "cuda_library")),
    *(("torch", version, "2024-01-01", ["cuda_library"]) for version in TORCH_VERSIONS),
    ("torchvision", "0.15.0", "2024-01-01", ["torch==2.0.0"]),
    *((name, "0.5.0", "2024-01-01", []) for name in ("jax", "jaxlib")),
    *((name, "2.18.0", "2024-01-01", []) for name in ("tensorflow", "tensorflow_cpu")),
    ("extension", "1.0", "2024-01-01", ["tensorflow"]),
]
PROJECT_WHEELS = [
    *(("torch", f"{version}+cpu", None, []) for version in TORCH_VERSIONS),
    ("torch", "2.1.0+cu118", None, ["cuda_library"]),
    ("torchvision", "0.15.0+cpu", None, ["torch==2.0.0"]),
    ("numpy", "9.0", None, []),
]
NIGHTLY_WHEELS = [
    ("torch", TORCH_NIGHTLY, None, []),
    ("torchvision", "0.23.0.dev20240301+cpu", None, [f"torch=={TORCH_NIGHTLY.removesuffix('+cpu')}"]),
    *((name, JAX_NIGHTLY, None, []) for name in ("jax", "jaxlib")),
]


@pytest.fixture
def indexes(monkeypatch, tmp_path):
    """The default index, and the project's index of builds. The URLs are new, so nothing about them is cached."""
    with (
        serve_index(MAIN_WHEELS, tmp_path) as main_index,
        serve_index(PROJECT_WHEELS, tmp_path) as builds_index,
        serve_index(NIGHTLY_WHEELS, tmp_path) as nightly_index,
    ):
        use_index(main_index, monkeypatch)
        nightly_url = f"http://127.0.0.1:{nightly_index.server_port}/nightly"
        urls = {
            "pytorch-builds": f"http://127.0.0.1:{builds_index.server_port}/{{label}}",
            "pytorch-nightly": nightly_url,
            "jax-nightly": nightly_url,
        }
        monkeypatch.setenv("CRASHLAB_PROJECT_INDEXES", json.dumps(urls))
        yield main_index, builds_index


@pytest.fixture
def executor(indexes, private_host):
    with TrialExecutor(private_host, Progress()) as executor:
        yield executor


def build_submission(framework="pytorch", **fields):
    return validate_submission({"framework": framework, "script": "pass\n", **fields})


def install_case(executor, **fields):
    submission = build_submission(**fields)
    adapter = get_adapter(submission.case)
    return adapter.build_launch_spec(submission, executor.resolve_limits(submission), executor.installer)


def test_a_cpu_case_takes_only_the_projects_own_distributions_from_its_index(executor):
    launch_spec = install_case(executor, version="2.0.0", packages=["torchvision"])
    assert (launch_spec.version, launch_spec.build, launch_spec.differences) == ("2.0.0", "cpu", ())
    assert set(launch_spec.packages) == {
        "torch==2.0.0+cpu",
        "torchvision==0.15.0+cpu",
        "numpy==1.0",
        "setuptools==1.0",
    }


def test_a_labelled_version_uses_its_own_build_only_on_request(executor):
    assert "torch==2.1.0+cpu" in install_case(executor, version="2.1.0+cu118").packages
    launch_spec = install_case(executor, version="2.1.0+cu118", build="gpu")
    assert (launch_spec.version, launch_spec.replaced_build, launch_spec.differences) == (
        "2.1.0+cu118",
        None,
        (),
    )


def test_an_installed_default_build_is_reused_without_a_request(executor, indexes):
    default_spec = install_case(executor, version="2.2.0", build="gpu")
    assert "cuda-library==1.0" in default_spec.packages
    assert install_case(executor, version="2.2.0").mounts == default_spec.mounts
    assert indexes[1].requests == 0


@pytest.mark.parametrize(("version", "failure"), [("2.3.0", "blocked"), ("2.4.0", "corrupt")])
def test_a_failing_index_falls_back_and_is_not_queried_again(executor, indexes, version, failure):
    _, builds_index = indexes
    if failure == "blocked":
        builds_index.download_status = 403
    else:
        builds_index.wheels = dict.fromkeys(builds_index.wheels, (b"not a wheel", None))
    assert f"torch=={version}" in install_case(executor, version=version).packages
    request_count = builds_index.requests
    assert "torch==2.5.0" in install_case(executor, version="2.5.0").packages
    assert builds_index.requests == request_count > 0


def test_nightlies_come_from_the_projects_index_unless_it_is_off(executor, monkeypatch):
    for framework, nightly in (("pytorch", TORCH_NIGHTLY), ("jax", JAX_NIGHTLY), ("tensorflow", None)):
        submission = build_submission(framework)
        assert get_adapter(submission.case).find_nightly(submission, executor.installer) == nightly
    assert f"jaxlib=={JAX_NIGHTLY}" in install_case(executor, framework="jax", version=JAX_NIGHTLY).packages
    launch_spec = install_case(executor, version="nightly", packages=["torchvision"])
    assert "torchvision==0.23.0.dev20240301+cpu" in launch_spec.packages
    monkeypatch.setenv("CRASHLAB_PROJECT_INDEXES", "off")
    submission = build_submission()
    assert get_adapter(submission.case).find_nightly(submission, executor.installer) is None


def test_installed_distributions_are_linked_with_their_bytecode(executor):
    first_spec = install_case(executor, framework="tensorflow", version="2.18.0")
    second_spec = install_case(
        executor, framework="tensorflow", version="2.18.0", build="cpu", packages=["extension"]
    )
    assert "tensorflow==2.18.0" not in second_spec.packages
    first_path, second_path = (
        next(path for mount in spec.mounts for path in mount.glob("lib/*/site-packages/numpy/__pycache__/*"))
        for spec in (first_spec, second_spec)
    )
    assert first_path != second_path
    assert first_path.samefile(second_path)


def test_another_crash_on_the_cpu_build_is_repeated_on_the_reporters(indexes, private_host):
    script = "import signal, torch\nsignal.raise_signal(signal.SIGILL if '+cpu' in torch.VERSION else signal.SIGFPE)\n"
    report = "PyTorch version: 2.6.0\n\n```\nFloating point exception (core dumped)\n```\n"
    submission = validate_submission(
        {"framework": "pytorch", "script": "repro.py", "report": "report.txt", "trials": 1},
        {"repro.py": script.encode(), "report.txt": report.encode()},
    )
    result = run_case(submission, private_host, Progress()).result
    assert (result.signature.status, result.environment.build) == ("SIGFPE", None)
    assert (result.trials[0].status, result.trials[0].purpose) == ("SIGILL", "on the cpu build")


@pytest.mark.parametrize("has_report", [True, False])
def test_a_pass_on_a_substitute_is_confirmed_only_against_a_report(host, has_report):
    report_fields = {"report": OP_ERROR_REPORT} if has_report else {}
    submission = validate_submission(build_script_case(PASSING_SCRIPT, **report_fields))
    resolved_case = resolve_case(submission, parse_submission_report(submission))
    with TrialExecutor(host, Progress()) as executor:
        trial = executor.run_trial(
            resolved_case.submission,
            transform_spec=lambda launch_spec: replace(launch_spec, replaced_build="cpu"),
        )
        reproduction = Reproduction.from_samples(resolved_case, Samples((trial,)))
        reproduction = apply_rerun_policies([reporter_build.POLICY], reproduction, RerunContext(executor))
    assert reproduction.deciding_trial.passed
    assert reproduction.submission.case.build == ("cpu" if has_report else None)


def test_the_release_search_ends_with_the_nightly(indexes, private_host):
    submission = build_submission(
        framework="jax",
        version="0.5.0",
        script="import signal\nsignal.raise_signal(signal.SIGFPE)\n",
        trials=1,
    )
    findings = run_case(submission, private_host, Progress(), TriagePlan(only=("releases",))).result.findings
    assert [(trial.version, trial.outcome) for trial in findings.releases] == [
        ("0.5.0", "crashed"),
        (JAX_NIGHTLY, "crashed"),
    ]
