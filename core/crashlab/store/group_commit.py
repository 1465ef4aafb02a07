"""Group commit: concurrent writes share one transaction, and therefore one disk sync."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection

_PendingWrite = tuple[Callable[[Connection], Any], Future[Any]]


class GroupCommit:
    def __init__(self, transaction: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._transaction = transaction
        self._pending_writes: deque[_PendingWrite] = deque()
        self._leader_lock = threading.Lock()

    def write[Value](self, operation: Callable[[Connection], Value]) -> Value:
        """Return the result of `operation` once it is committed.

        If another operation in the group fails, `operation` is rolled back and called again.
        """
        future: Future[Value] = Future()
        self._pending_writes.append((operation, future))
        with self._leader_lock:
            if not future.done():
                group = [self._pending_writes.popleft() for _ in range(len(self._pending_writes))]
                while group:
                    group = self._commit_group(group)
        return future.result()

    def _commit_group(self, group: list[_PendingWrite]) -> list[_PendingWrite]:
        """Run `group` in one transaction, and return the writes that must be retried."""
        results = []
        try:
            with self._transaction() as connection:
                for operation, _ in group:
                    results.append(operation(connection))
        except BaseException as error:
            # Pass `error` to the operation that raised it. If every operation succeeded, the commit failed, so
            # pass it to all of `group`.
            for _, future in group[len(results) : len(results) + 1] or group:
                future.set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                future.set_result(result)
        return [write for write in group if not write[1].done()]
