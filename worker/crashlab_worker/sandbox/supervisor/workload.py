"""One child process of the supervisor, and its descendants."""

import ctypes
import os
import resource
import signal
import time
lazy from typing import Any, NoReturn

from . import counters, scratch
from .capture import OutputCapture

_PR_SET_DUMPABLE = 4
_EXEC_FAILURE_EXIT_CODE = 127
_KILL_TIMEOUT_SECONDS = 30


def set_dumpable(is_dumpable: bool) -> None:
    """Set PR_SET_DUMPABLE. If false, processes of the same user cannot trace this one or open its descriptors."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, int(is_dumpable), 0, 0, 0)


def signal_all_processes(signal_number: int) -> None:
    try:
        os.kill(-1, signal_number)
    except ProcessLookupError:
        pass


class Workload:
    def __init__(self, command: dict[str, Any], cores: set[int]) -> None:
        self.stack_signal: str | None = command["stack_signal"]
        self.status: dict[str, Any] | None = None
        self.peak_resident_bytes = 0
        self._event_prefix = f"@@crashlab-{os.urandom(8).hex()}@@"
        self.capture = OutputCapture(self._event_prefix.encode())
        child_input, self.input_descriptor = os.pipe()
        self.output_descriptor, child_output = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            self._exec_command(command, cores, child_input, child_output)
        os.close(child_input)
        os.close(child_output)
        os.set_blocking(self.input_descriptor, False)
        os.set_blocking(self.output_descriptor, False)

    def _exec_command(self, command: dict[str, Any], cores: set[int], stdin: int, stdout: int) -> NoReturn:
        try:
            for source, target in ((stdin, 0), (stdout, 1), (stdout, 2)):
                os.dup2(source, target)
            os.setsid()
            os.chdir(scratch.CASE_DIRECTORY)
            for signal_number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT, signal.SIGHUP):
                signal.signal(signal_number, signal.SIG_DFL)
            set_dumpable(True)
            _apply_limits(command)
            os.sched_setaffinity(0, cores)
            argv = command["argv"]
            os.execvpe(argv[0], argv, {**command["env"], "CRASHLAB_EVENT_PREFIX": self._event_prefix})
        except BaseException as error:
            os.write(2, f"{command['argv'][0]} could not be started: {error}\n".encode(errors="replace"))
        finally:
            os._exit(_EXEC_FAILURE_EXIT_CODE)

    def restart_capture(self) -> None:
        self.capture = OutputCapture(self._event_prefix.encode())

    def read_output(self) -> bool:
        """Read one chunk of output. Returns False if none was available."""
        try:
            data = os.read(self.output_descriptor, 1 << 16)
        except BlockingIOError:
            return False
        self.capture.feed_bytes(data)
        return bool(data)

    def close_input(self) -> None:
        if self.input_descriptor >= 0:
            os.close(self.input_descriptor)
            self.input_descriptor = -1

    def reap_children(self) -> None:
        """Reap every child that has exited, as PID 1 must."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid == self.pid:
                self.peak_resident_bytes = usage.ru_maxrss * counters.KIB
                self.status = _serialize_exit_code(os.waitstatus_to_exitcode(status))

    def kill_processes(self, keep_runner: bool) -> None:
        """Kill every process, except the runner itself if `keep_runner`, and read their remaining output."""
        preserved_pids = {self.pid} if keep_runner else set()
        deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
        while True:
            self.reap_children()
            target_pids = set(counters.list_workload_pids()) - preserved_pids
            if not target_pids or (preserved_pids and not _kill_live_processes(target_pids)):
                break
            if not preserved_pids:
                signal_all_processes(signal.SIGKILL)
            if time.monotonic() > deadline:
                raise SystemExit(f"a process was still running {_KILL_TIMEOUT_SECONDS} s after SIGKILL")
            time.sleep(0.002)
        self.reap_children()
        for _ in range(64):
            if not self.read_output():
                break

    def close(self) -> None:
        self.kill_processes(keep_runner=False)
        self.close_input()
        os.close(self.output_descriptor)


def _kill_live_processes(pids: set[int]) -> bool:
    """Kill `pids`, and return whether any was alive. Zombies are ignored, as a warm runner may not reap them."""
    has_live_process = False
    for pid in pids:
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                has_live_process |= not file.read().rpartition(b") ")[2].startswith(b"Z")
            os.kill(pid, signal.SIGKILL)
        except OSError:
            pass
    return has_live_process


def _serialize_exit_code(exit_code: int) -> dict[str, Any]:
    if exit_code >= 0:
        return {"code": exit_code}
    names = {signal_number.value: signal_number.name for signal_number in signal.Signals}
    return {"signal": names.get(-exit_code, f"SIG{-exit_code}")}


def _apply_limits(command: dict[str, Any]) -> None:
    # At the memory limit, the OOM killer must select the workload and not the supervisor.
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    # A core limit of exactly 1 also stops a piped core handler, which would run as the host's root.
    limits = {
        resource.RLIMIT_CORE: 1,
        resource.RLIMIT_DATA: command["data_limit"],
        resource.RLIMIT_NPROC: command["process_limit"],
    }
    for resource_id, requested_limit in limits.items():
        if requested_limit:
            hard_limit = resource.getrlimit(resource_id)[1]
            value = (
                requested_limit if hard_limit == resource.RLIM_INFINITY else min(requested_limit, hard_limit)
            )
            resource.setrlimit(resource_id, (value, value))
