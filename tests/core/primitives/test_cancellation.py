import threading
import time

import pytest

from crashlab.primitives.cancellation import CancellationToken
from crashlab.primitives.errors import RunCancelledError


def test_token_raises_only_after_cancel():
    token = CancellationToken()
    token.raise_if_cancelled()
    token.cancel()
    with pytest.raises(RunCancelledError):
        token.raise_if_cancelled()


def test_child_is_cancelled_by_its_condition_without_cancelling_parent():
    parent, condition = CancellationToken(), threading.Event()
    child = parent.with_condition(condition.is_set)
    assert not child.is_cancelled
    condition.set()
    assert (child.is_cancelled, parent.is_cancelled) == (True, False)


def test_cancelling_child_does_not_cancel_parent():
    parent = CancellationToken()
    child = parent.with_condition(lambda: False)
    child.cancel()
    assert (child.is_cancelled, parent.is_cancelled) == (True, False)


@pytest.mark.parametrize("is_child", [False, True])
def test_wait_returns_early_when_cancelled(is_child):
    parent = CancellationToken()
    token = parent.with_condition(lambda: False) if is_child else parent
    assert not token.wait(0.01)
    threading.Timer(0.01, parent.cancel).start()
    start_time = time.monotonic()
    assert token.wait(60)
    assert time.monotonic() - start_time < 30
