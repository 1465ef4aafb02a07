"""Lets a search alternate between a warm runner and other jobs without importing the framework again."""

from collections.abc import Callable

from crashlab_worker.trials.sandbox_session import JobRequest, SandboxSession


class SessionPair:
    """The two sessions of a run's own thread. The second starts a sandbox only if `keeps_warm_runner` is set."""

    def __init__(self, create_session: Callable[[], SandboxSession]) -> None:
        self.keeps_warm_runner = False
        # Most recently used first.
        self.sessions = (create_session(), create_session())
        self._first_session, self._second_session = self.sessions

    def close(self) -> None:
        self._second_session.discard_sandbox()
        self._first_session.close()

    def select_session(self, request: JobRequest) -> SandboxSession:
        """Return the session with the warm runner for `request`, or else the one whose runner is needed least."""
        latest_session, other_session = self.sessions
        # A run's sandboxes must not share its GPU.
        can_switch = self.keeps_warm_runner and not request.sandbox_spec.gpu
        prefers_other = other_session.has_warm_runner(request) or latest_session.has_any_warm_runner
        if can_switch and prefers_other and not latest_session.has_warm_runner(request):
            self.sessions = (other_session, latest_session)
        return self.sessions[0]
