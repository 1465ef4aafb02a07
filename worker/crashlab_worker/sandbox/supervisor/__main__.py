"""Reads requests from stdin, dispatches each to a `Supervisor` method, and writes responses to stdout."""

import os
import signal
import sys
lazy from typing import Any

from . import counters, scratch
from .affinity import CoreAffinity
from .monitor import ResourceMonitor, open_child_wakeup_pipe
from .transport import read_bytes, read_request, send_response
from .workload import Workload, set_dumpable


class Supervisor:
    def __init__(self) -> None:
        self._mount_paths = scratch.find_mount_paths()
        scratch.create_directories()
        self._wakeup_descriptor = open_child_wakeup_pipe()
        self._affinity = CoreAffinity()
        self._runner: Workload | None = None
        self._input_names: set[str] = set()

    def set_cores(self, cores: list[int]) -> None:
        self._affinity.set_cores(cores)

    def wipe_scratch(self) -> None:
        scratch.wipe_directories(self._mount_paths)
        self._input_names.clear()

    def store_file(self, name: str, size: int) -> None:
        self._input_names.add(name)
        with open(scratch.prepare_case_path(name), "wb") as file:
            while size:
                size -= file.write(read_bytes(min(size, 1 << 20)))

    def start_warm_runner(self, command: dict[str, Any], limits: dict[str, Any]) -> None:
        self._close_runner()
        self._runner = Workload(command, self._affinity.cores)
        report = self._create_monitor(self._runner, limits).monitor_job("ready")
        send_response({**report, "output": ""})
        if not report["runner_alive"]:
            self._close_runner()

    def stop_runner(self) -> None:
        self._close_runner()
        send_response({})

    def _create_monitor(self, workload: Workload, limits: dict[str, Any]) -> ResourceMonitor:
        return ResourceMonitor(workload, limits, self._wakeup_descriptor, self._affinity)

    def _close_runner(self) -> None:
        if self._runner:
            self._runner.close()
            self._runner = None

    def compile_files(self, command: dict[str, Any], limits: dict[str, Any]) -> None:
        self._close_runner()
        compiler = Workload(command, self._affinity.cores)
        report = self._create_monitor(compiler, limits).monitor_job(None)
        compiler.close()
        send_response({**report, "output": compiler.capture.get_text()})

    def read_compiler_outputs(self) -> None:
        outputs = scratch.read_compiler_outputs(self._input_names) or {}
        send_response({name: data.hex() for name, data in outputs.items()})

    def run_job(self, command: dict[str, Any] | None, job: str, limits: dict[str, Any]) -> None:
        """Run `job` in a new process or, if `command` is None, in the warm runner."""
        if command:
            self._close_runner()
            self._runner = Workload(command, self._affinity.cores)
        elif self._runner:
            self._runner.reap_children()
        runner = self._runner
        if runner is None or runner.status is not None:
            sys.exit("the warm runner exited before the job")
        report = self._create_monitor(runner, limits).monitor_job(
            None if command else "exit_status", job.encode()
        )
        capture = runner.capture
        crash_files = scratch.read_crash_files(self._input_names)
        send_response(
            {
                **report,
                "output": capture.get_text(),
                "events": capture.get_events(),
                "crash_files": crash_files,
            }
        )
        if report["runner_alive"]:
            runner.restart_capture()
        else:
            self._close_runner()


def main() -> None:
    # Stopping a job calls kill(-1), which outside a dedicated PID namespace would kill unrelated processes.
    if os.getpid() != 1:
        sys.exit(f"the supervisor must be PID 1 of a sandbox, but has PID {os.getpid()}")
    # From inside its namespace, PID 1 receives only the signals that it has a handler for.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    set_dumpable(False)
    os.umask(0o022)
    supervisor = Supervisor()
    send_response({"cgroup": counters.read_cgroup_memory_limit()})
    while True:
        request = read_request()
        getattr(supervisor, request.pop("method"))(**request)


if __name__ == "__main__":
    main()
