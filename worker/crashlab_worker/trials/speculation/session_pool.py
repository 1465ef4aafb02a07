"""The sandboxes in which a run's speculative jobs execute."""

import threading
from collections.abc import Callable

from crashlab.primitives.errors import RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_worker.trials.sandbox_session import JobRequest, JobResult, SandboxSession
from crashlab_worker.trials.session_pair import SessionPair
from crashlab_worker.trials.speculation.scope import MIN_SPECULATED_JOB_SECONDS

# The approximate time for which the search may have to wait while a second warm runner imports the framework.
_RUNNER_START_SECONDS = 3


class SessionPool:
    """Executes each job in the idle session that is best prepared for it. It is thread-safe."""

    def __init__(self, search_sessions: SessionPair, create_session: Callable[[], SandboxSession]) -> None:
        self._search_sessions, self._create_session = search_sessions, create_session
        self._lock = threading.Lock()
        self._idle_sessions: list[SandboxSession] = []

    def close(self) -> None:
        """Discard the sandboxes. No job may be running."""
        for session in self._idle_sessions:
            session.discard_sandbox()

    def require_speedup(self, request: JobRequest) -> None:
        """Raise `RunCancelledError` if the search's own warm runner would finish `request` sooner."""
        warm_sessions = (
            session for session in self._search_sessions.sessions if session.has_warm_runner(request)
        )
        if (search_session := next(warm_sessions, None)) is None:
            return
        with self._lock:
            has_warm_runner = any(session.has_warm_runner(request) for session in self._idle_sessions)
        # A search that has already spent a start's time on warm jobs is likely to regain that time.
        is_start_justified = has_warm_runner or search_session.total_warm_seconds >= _RUNNER_START_SECONDS
        if search_session.last_warm_seconds < MIN_SPECULATED_JOB_SECONDS or not is_start_justified:
            raise RunCancelledError

    def execute_job(self, request: JobRequest, progress: Progress) -> JobResult:
        """Call `SandboxSession.execute_speculative_job`. Raises `RunCancelledError` also after an overload."""
        with self._lock:
            if self._idle_sessions:
                session = max(
                    reversed(self._idle_sessions),
                    key=lambda session: (session.has_warm_runner(request), session.has_sandbox(request)),
                )
                self._idle_sessions.remove(session)
            else:
                session = self._create_session()
        try:
            result = session.execute_speculative_job(request, progress)
        finally:
            with self._lock:
                self._idle_sessions.append(session)
        # The run's other speculative jobs may have been the load.
        if result.execution.stop_reason == "overload":
            raise RunCancelledError
        return result
