"""Child processes that are restarted when they exit, and killed when the parent dies."""

import ctypes
import logging
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

from crashlab.primitives.errors import CouldNotRunError

_PR_SET_PDEATHSIG = 1
_POLL_INTERVAL_SECONDS = 0.1
_MAX_RESTART_DELAY_SECONDS = 10

log = logging.getLogger(__name__)


class ChildProcess:
    def __init__(
        self,
        name: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        inherited_descriptors: Sequence[int] = (),
    ) -> None:
        self.name = name
        self._argv, self._env, self._inherited_descriptors = argv, env, inherited_descriptors
        self._process: subprocess.Popen[bytes] | None = None
        self._is_first_start = True
        self._restart_at = self._started_at = self._restart_delay = 0.0

    def ensure_running(self) -> None:
        """Start the process, or restart it once its delay has elapsed.

        Raises `CouldNotRunError` if the first start ends with an error status.
        """
        now = time.monotonic()
        if self._process and (status := self._process.poll()) is not None:
            if self._is_first_start and status not in (os.EX_OK, os.EX_TEMPFAIL) and status > 0:
                raise CouldNotRunError(f"The {self.name} failed to start; see the log above.")
            # Exponential backoff for a process that exits soon after each start.
            is_crash_loop = now - self._started_at < _MAX_RESTART_DELAY_SECONDS and not self._is_first_start
            self._restart_delay = (
                min(2 * self._restart_delay + 0.5, _MAX_RESTART_DELAY_SECONDS) if is_crash_loop else 0
            )
            self._process, self._is_first_start, self._restart_at = None, False, now + self._restart_delay
            log.warning("The %s exited with status %d and will be restarted", self.name, status)
        if not self._process and now >= self._restart_at:
            self._start_process()

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def _start_process(self) -> None:
        prctl, parent_pid = ctypes.CDLL(None).prctl, os.getpid()

        def set_parent_death_signal() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent_pid:
                os._exit(1)

        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            self._argv,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=self._inherited_descriptors,
            # A separate process group, so that Ctrl-C reaches only the parent, which stops children in order.
            process_group=0,
            preexec_fn=set_parent_death_signal,
        )
        log.info("Started the %s", self.name, extra={"child": self.name, "pid": self._process.pid})


def supervise_processes(children: Sequence[ChildProcess]) -> None:
    """Keep `children` running until SIGTERM or SIGINT, then terminate them in reverse order.

    Each further signal is forwarded to the child that is stopping.
    """
    received_signals: list[int] = []
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda received_signal, _: received_signals.append(received_signal))
    try:
        while not received_signals:
            for child in children:
                child.ensure_running()
            time.sleep(_POLL_INTERVAL_SECONDS)
    finally:
        for child in reversed(children):
            forwarded_count = -1
            while child.is_running():
                if forwarded_count < len(received_signals):
                    forwarded_count = len(received_signals)
                    child.terminate()
                time.sleep(_POLL_INTERVAL_SECONDS / 5)
