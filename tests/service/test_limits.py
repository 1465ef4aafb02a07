"""Tests that the service stays available, with bounded memory, under runs and uploads that exceed limits."""

import hashlib
import json
import textwrap

import pytest

from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab_worker.host.bootstrap import open_bubblewrap
from tests.fixtures.cases import CRASHLAB_EXECUTABLE
from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import OP_CASE, build_script_case
from tests.fixtures.servers import read_process_memory

MAX_RSS_BYTES = 150e6
LIMIT_EXCEEDING_SCRIPTS = {
    "output": "while True: print('y' * 1000)",
    "files written": """
        import time
        with open('large', 'wb') as file:
            while True: file.write(bytes(1 << 20)); time.sleep(0.002)
    """,
    "processes": """
        import os, time
        while True:
            try: os.posix_spawnp('sleep', ['sleep', '600'], {})
            except OSError: time.sleep(1)
    """,
}
SIGNAL_IGNORING_SCRIPT = """
    import signal, time
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    while True: time.sleep(1)
"""
SPECIAL_FILES_SCRIPT = """
    import os, socket
    open('own.txt', 'w').write('symlink target ' + 'content')
    os.symlink('own.txt', 'hs_err_pid1.log')
    os.symlink({outside!r}, 'hs_err_pid2.log')
    os.mkfifo('hs_err_pid3.log')
    socket.socket(socket.AF_UNIX).bind('hs_err_pid4.log')
    os.symlink(os.path.dirname({outside!r}), 'directory')
    os.abort()
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ServeCommand(tmp_path_factory.mktemp("served"), run_slots=2, debugger=False) as running_service:
        assert submit_script(running_service, "pass", wait=600)["result"]["verdict"] == "not_reproduced"
        yield running_service


def submit_script(service, code, wait=0, **limits):
    case = build_script_case(textwrap.dedent(code), limits={"memory": "512MiB", **limits})
    return service.admin.post(f"/v1/runs?wait={wait}", json=case).json()


def run_with_concurrent_run(service, code, **limits):
    run = submit_script(service, code, **limits)
    concurrent_run = submit_script(service, "import time; time.sleep(0.5)", wait=600)
    assert (concurrent_run["result"]["verdict"], concurrent_run["attempt"]) == ("not_reproduced", 1)
    run = service.admin.get(f"/v1/runs/{run['id']}?wait=600").json()
    assert run["attempt"] == 1
    artifacts = service.admin.get(f"/v1/runs/{run['id']}/artifacts").json()["items"]
    assert sum(artifact["size"] for artifact in artifacts) < 2 * MiB
    return run["result"], artifacts


@pytest.mark.parametrize("limit", LIMIT_EXCEEDING_SCRIPTS)
def test_run_exceeding_sandbox_limit_is_stopped_and_not_reported_as_crash(service, limit):
    # With 1 GiB, the process limit is reached before the memory limit.
    result, _ = run_with_concurrent_run(
        service, LIMIT_EXCEEDING_SCRIPTS[limit], memory="1GiB" if limit == "processes" else "256MiB"
    )
    assert result["verdict"] == "could_not_run"
    assert f"limit on {limit}" in result["summary"]


def test_run_that_ignores_signals_times_out(service):
    assert run_with_concurrent_run(service, SIGNAL_IGNORING_SCRIPT, timeout=5)[0]["verdict"] == "timed_out"


def test_symlinks_and_special_files_are_not_followed_or_stored(service, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("symlink target content")
    result, artifacts = run_with_concurrent_run(service, SPECIAL_FILES_SCRIPT.format(outside=str(outside)))
    assert (result["verdict"], result["signature"]["kind"]) == ("crashed", "abort")
    assert [artifact["name"] for artifact in artifacts] == ["trial-1.log"]
    assert outside.read_text() not in json.dumps(result) + service.admin.get(artifacts[0]["url"]).text


def test_large_upload_is_streamed_to_sandbox(service, tmp_path):
    code = """
        import hashlib
        digest, file = hashlib.sha256(), open('weights.bin', 'rb')
        for chunk in iter(lambda: file.read(1 << 20), b''): digest.update(chunk)
        print(digest.hexdigest())
    """
    with (tmp_path / "weights.bin").open("w+b") as large_file:
        for index in range(256):
            large_file.write(bytes([index]) * MiB)
        large_file.seek(0)
        digest = hashlib.file_digest(large_file, "sha256").hexdigest()
        case = json.dumps(build_script_case(textwrap.dedent(code)))
        run = service.admin.post("/v1/runs?wait=600", data={"case": case}, files={"files": large_file})
    assert digest in service.admin.get(f"{run.headers['Location']}/artifacts/trial-1.log").text
    with service.admin.stream("GET", f"{run.headers['Location']}/files/weights.bin") as download:
        assert sum(map(len, download.iter_raw())) == 256 * MiB
    peaks = {
        component: read_process_memory(service.get_child_pid(component), "VmHWM")
        for component in ("API", "worker")
    }
    assert max(peaks.values()) < MAX_RSS_BYTES, peaks


def test_api_and_worker_log_run_id(service):
    run = submit_script(service, "pass", wait=600)
    service.wait_for_record(run=run["id"], message="Finished: not_reproduced")
    log_entries = {(record["part"], record["message"]) for record in service.find_log_records(run=run["id"])}
    assert log_entries == {("api", "Accepted"), ("worker", "Started"), ("worker", "Finished: not_reproduced")}


def test_full_disk_returns_507_and_service_stays_available(host, tmp_path):
    filesystem_sizes = {"database": 60 * MiB, "uploads": 70 * MiB}
    with host.open_installer(Progress()) as installer:
        program = [open_bubblewrap(installer).program, "--dev-bind", "/", "/", "--die-with-parent"]
    for name, size in filesystem_sizes.items():
        (tmp_path / name).mkdir()
        program += ["--size", str(size), "--tmpfs", tmp_path / name]
    program += ["env", f"TMPDIR={tmp_path}/uploads", CRASHLAB_EXECUTABLE]
    settings = {
        "database_url": f"sqlite:///{tmp_path}/database/runs.db",
        "redis_url": f"unix://{tmp_path}/none",
    }
    with ServeCommand(tmp_path, "--no-worker", program=program, **settings) as service:

        def upload_file(size):
            return service.admin.post(
                "/v1/runs", data={"case": json.dumps(OP_CASE)}, files={"f": bytes(size)}
            )

        for size in filesystem_sizes.values():
            response = upload_file(size + MiB)
            assert (response.status_code, "disk is full" in response.json()["error"]) == (507, True)
        assert service.admin.get("/v1/runs").json()["items"] == []
        assert upload_file(8 * MiB).status_code == 202
