"""A forked process that runs a warm-up job while a pooled runner is idle, to initialise the framework.

The runner process cannot do so itself: the framework's threads would be missing from every later fork.
"""

import json
import os
import signal
from contextlib import suppress
from typing import Callable, Optional

from .events import suppress_output
from .jobs import PythonJob


class PrewarmedProcess:
    def __init__(self, run_warmup: Callable[[], None]) -> None:
        """Fork and call `run_warmup` in the child.

        Returns in the parent when the warm-up ends, and in the child once `self.job` has been received.
        """
        self.job: Optional[PythonJob] = None
        job_reader, self._job_writer = os.pipe()
        ready_reader, ready_writer = os.pipe()
        self.pid = os.fork()
        for descriptor in (job_reader, ready_writer) if self.pid else (self._job_writer, ready_reader):
            os.close(descriptor)
        if self.pid:
            self._is_waiting = bool(os.read(ready_reader, 1))
            os.close(ready_reader)
            return
        try:
            with suppress_output():
                run_warmup()
            with open(ready_writer, "wb") as ready_pipe:
                ready_pipe.write(b".")
            with open(job_reader, "rb") as job_pipe:
                self.job = json.load(job_pipe)
        except BaseException:
            os._exit(0)

    def submit_job(self, job: PythonJob) -> bool:
        """Send `job` to the process and return True, or kill the process if it cannot run `job`."""
        is_submitted = False
        is_eligible = self._is_waiting and job["allows_prewarmed_process"]
        with suppress(BrokenPipeError), open(self._job_writer, "wb") as pipe:
            if is_eligible:
                pipe.write(json.dumps(job).encode())
                pipe.flush()
                is_submitted = True
        if not is_submitted:
            os.kill(self.pid, signal.SIGKILL)
        return is_submitted
