"""Tests the Docker backend with the gVisor runtime.

gVisor exposes no cgroup, is killed entirely at the outer cgroup's limit, and accounts for memory differently.
"""

import docker
import pytest

from crashlab.domain.evidence import ExitStatus
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB, MiB
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.diagnostics.host_checks import check_host
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.runs import build_script_case
from tests.fixtures.sandboxes import ALLOCATE_MIB_SCRIPT


@pytest.fixture(scope="module")
def sandbox_host(docker_engine):
    if "runsc" not in docker.from_env().info()["Runtimes"]:
        pytest.skip("The Docker engine has no runtime named runsc.")
    with Host(Settings.load(docker_runtime="runsc")) as host:
        yield host


def test_isolation_check_passes(sandbox_host):
    assert (sandbox_host.verify_sandbox(), sandbox_host.get_backend(Progress()).name) == (
        "process watch",
        "gVisor",
    )


def test_memory_limit_kills_job_and_sandbox_stays_usable(python_sandbox):
    assert python_sandbox.run_code(ALLOCATE_MIB_SCRIPT.format(400)).oom_killed
    assert python_sandbox.run_code("import ctypes; ctypes.string_at(0)").status == ExitStatus(
        signal="SIGSEGV"
    )


def test_shared_pages_count_once_and_mapped_files_are_excluded(open_sandbox, tmp_path):
    with (tmp_path / "library").open("wb") as file:
        file.truncate(200 * MiB)
    tmp_path.chmod(0o755)
    execution = open_sandbox(mounts=(tmp_path,)).run_code(f"""
        import mmap, os, time
        with open({file.name!r}) as file:
            mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        allocation = mapped[::4096] + b"x" * (60 << 20)
        os.fork(); os.fork(); time.sleep(1)
    """)
    assert (execution.status, execution.oom_killed) == (ExitStatus(code=0), False)
    assert 60 * MiB < execution.peak_memory < 200 * MiB


def test_memory_limit_can_be_lowered_and_raised_within_a_run(sandbox_host):
    def get_outcome(memory):
        trial = executor.run_trial(
            validate_submission(build_script_case(ALLOCATE_MIB_SCRIPT.format(300), limits={"memory": memory}))
        )
        return trial.signature.kind if trial.signature else trial.outcome_name

    with TrialExecutor(sandbox_host, Progress()) as executor:
        assert [*map(get_outcome, (512 * MiB, 256 * MiB, 2 * GiB))] == ["passed", "oom_killed", "passed"]


def test_pass_is_inconclusive_for_reported_allocation_failure(sandbox_host):
    case = build_script_case("import numpy; numpy.empty(2**40, 'uint8')", report="report.txt")
    report = b"MemoryError: Unable to allocate 1.00 TiB for an array with shape (1099511627776,)"
    result = run_case(validate_submission(case, {"report.txt": report}), sandbox_host, Progress()).result
    assert result.verdict == "could_not_run"
    assert "Allocations never fail in gVisor" in result.summary


def test_doctor_does_not_fall_back_to_bubblewrap_if_runtime_is_set(docker_engine):
    can_run, _ = check_host(Settings.load(docker_runtime="absent-runtime"), Progress())
    assert not can_run
