import os
import socket
import threading
import time
import uuid

from crashlab.domain.evidence import ExitStatus
from tests.fixtures.servers import find_processes


def test_isolation_check_passes_and_returns_limit_mechanism(sandbox_host):
    assert sandbox_host.verify_sandbox() in ("cgroup v1", "cgroup v2", "process watch")


def test_host_sockets_are_unreachable(python_sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as abstract_socket:
        name = f"\0crashlab-test-{uuid.uuid4()}"
        abstract_socket.bind(name)
        abstract_socket.listen()
        execution = python_sandbox.run_code(f"""
            import errno, socket
            for family, address in ((socket.AF_INET, {listener.getsockname()}), (socket.AF_UNIX, {name!r})):
                print(errno.errorcode[socket.socket(family).connect_ex(address)])
        """)
    assert execution.output.split() == ["ECONNREFUSED", "ECONNREFUSED"]


def test_job_has_no_capabilities_and_nonroot_host_uid(python_sandbox):
    marker, owner_uids = str(uuid.uuid4()), []

    def collect_owner_uids():
        deadline = time.monotonic() + 30
        while not owner_uids and time.monotonic() < deadline:
            owner_uids.extend(process.stat().st_uid for process in find_processes(marker))

    observer = threading.Thread(target=collect_owner_uids)
    observer.start()
    execution = python_sandbox.run_code(f"""
        import time  # {marker}
        print([line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapEff", "NoNewPrivs"))])
        time.sleep(1)
    """)
    observer.join()
    assert execution.output.strip() == "['0000000000000000', '1']"
    assert owner_uids
    assert 0 not in owner_uids


def test_only_mounts_are_visible_and_only_scratch_is_writable(open_sandbox, tmp_path):
    mount_path, unmounted_file = tmp_path / "mounted", tmp_path / "hidden.txt"
    mount_path.mkdir()
    mount_path.chmod(0o777)
    (mount_path / "seen.txt").write_text("seen")
    unmounted_file.write_text("hidden")
    execution = open_sandbox(mounts=(mount_path,)).run_code(f"""
        import os
        print(open({str(mount_path / "seen.txt")!r}).read())
        print(os.path.exists({str(unmounted_file)!r}), os.path.exists({__file__!r}))
        for directory in ("/", "/usr/lib", "/etc", {str(mount_path)!r}, "/tmp", ".", os.environ["HOME"], "/dev/shm"):
            print(os.access(directory, os.W_OK))
    """)
    assert execution.output.split() == ["seen", "False", "False"] + ["False"] * 4 + ["True"] * 4


def test_worker_environment_is_not_inherited(open_sandbox, monkeypatch):
    monkeypatch.setenv("CRASHLAB_TOKEN", "not-for-the-case")
    execution = open_sandbox().run_code("import os; print(dict(os.environ))", env={"EXPLICIT": "yes"})
    assert "'EXPLICIT': 'yes'" in execution.output
    assert "not-for-the-case" not in execution.output


def test_job_cannot_signal_supervisor_or_open_its_pipes(python_sandbox):
    execution = python_sandbox.run_code("""
        import os, signal
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
            os.kill(1, number)
        print(os.access("/proc/1/fd/1", os.W_OK))
    """)
    assert (execution.output.strip(), execution.status) == ("False", ExitStatus(code=0))


def test_files_and_processes_are_removed_between_jobs(python_sandbox):
    marker = str(uuid.uuid4())
    python_sandbox.run_code(
        f"""
        import os, subprocess
        os.makedirs("a/b"); os.mkfifo("/tmp/pipe"); os.symlink("/usr", "/tmp/link"); open("/dev/shm/x", "w")
        subprocess.Popen(["sh", "-c", "sleep 600; : {marker}"], start_new_session=True)
        """,
        files={"first.txt": b"1"},
    )
    assert find_processes(marker) == []
    execution = python_sandbox.run_code(
        "import os; print(sorted(os.listdir('/tmp')), os.listdir(), os.listdir('/dev/shm'))"
    )
    assert execution.output.strip() == "['case', 'home'] [] []"


def test_only_regular_crash_files_written_by_job_are_returned(python_sandbox):
    execution = python_sandbox.run_code(
        """
        import os
        open("hs_err_pid7.log", "w").write("real\\0")
        os.symlink("/etc/passwd", "hs_err_link.log"); os.mkfifo("hs_err_pipe.log")
        """,
        files={"hs_err_reported.log": b"the reporter's"},
    )
    assert execution.crash_files == {"hs_err_pid7.log": "real\N{REPLACEMENT CHARACTER}"}


def test_large_and_empty_files_are_transferred_intact(python_sandbox, tmp_path):
    large_file = tmp_path / "large.bin"
    large_file.write_bytes(os.urandom(1000) * 30_000)
    execution = python_sandbox.run_code(
        "import os; b = open('data/large.bin', 'rb').read(); print(len(b), b[-4:].hex(), os.stat('e').st_size)",
        files={"data/large.bin": large_file, "e": b""},
    )
    assert execution.output.split() == ["30000000", large_file.read_bytes()[-4:].hex(), "0"]
