"""Finds the errors of asynchronous computations whose results a script never reads."""

import collections
from typing import Any, Deque, Set

import jax
from jax._src import xla_bridge
from jax._src.interpreters import pxla
from jax._src.lib import xla_client

_MAX_TOKEN_COUNT = 10_000


class ExecutionMonitor:
    """Keeps a completion token for each execution that JAX dispatches from Python, such as a function's first.

    A token holds no buffer and nothing waits for it until the script ends, so memory use and timing are unchanged.
    """

    def __init__(self) -> None:
        self.platforms: Set[str] = set()
        self.tokens: Deque[Any] = collections.deque(maxlen=_MAX_TOKEN_COUNT)
        self._observed_keys: Set[str] = set()
        self._error_type = getattr(jax.errors, "JaxRuntimeError", None) or xla_client.XlaRuntimeError
        self._record_raised_errors()
        self._wrap_executables()

    def _record_raised_errors(self) -> None:
        original_init = self._error_type.__init__

        def initialize_and_record_error(error: BaseException, *args: Any) -> None:
            original_init(error, *args)
            self._observed_keys.update(_parse_error_keys(error))

        self._error_type.__init__ = initialize_and_record_error

    def _wrap_executables(self) -> None:
        original_init = pxla.ExecuteReplicated.__init__

        def initialize_and_wrap_executable(call: Any, *args: Any, **kwargs: Any) -> None:
            original_init(call, *args, **kwargs)
            call.xla_executable = _MonitoredExecutable(call.xla_executable, self)

        pxla.ExecuteReplicated.__init__ = initialize_and_wrap_executable

    def raise_unobserved_error(self) -> None:
        """Wait for pending computations and raise the first error that the script did not observe.

        An error counts as observed if one with the same key was raised in the script.
        """
        observed_keys = set(self._observed_keys)
        arrays = [array for client in list(xla_bridge._backends.values()) for array in client.live_arrays()]
        for pending_result in (*self.tokens, *(array for array in arrays if not array.is_deleted())):
            try:
                pending_result.block_until_ready()
            except self._error_type as error:
                if observed_keys.isdisjoint(_parse_error_keys(error)):
                    raise


class _MonitoredExecutable:
    def __init__(self, executable: Any, monitor: ExecutionMonitor) -> None:
        self._executable = executable
        self._monitor = monitor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executable, name)

    def execute_sharded(self, arguments: Any, with_tokens: bool = False) -> Any:
        self._monitor.platforms.update(device.platform for device in self._executable.local_devices())
        results = self._executable.execute_sharded(arguments, with_tokens=True)
        # JAX consumes the token of a computation with side effects, and waits for it at exit.
        if not with_tokens:
            self._monitor.tokens.append(results.consume_token())
        return results


def _parse_error_keys(error: BaseException) -> Set[str]:
    """Return XLA's status code and the innermost message. A propagated error keeps at least one of them."""
    segments = str(error).replace("%s", "").split(": ")
    return {segments[0], segments[-1].strip()}
