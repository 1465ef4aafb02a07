import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crashlab.primitives.errors import RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab_worker.host.memory_allocator import IdleMemory, MemoryAllocator


def test_reservations_never_exceed_capacity():
    allocator, reserved_sizes, totals = MemoryAllocator(10), [], []

    def reserve_and_release_memory(size):
        with allocator.reserve_memory(size, Progress()):
            reserved_sizes.append(size)
            totals.append(sum(reserved_sizes))
            time.sleep(0.002)
            reserved_sizes.remove(size)

    list(ThreadPoolExecutor(8).map(reserve_and_release_memory, [1, 4, 10, 3, 7, 2] * 10))
    assert max(totals) == 10


def test_requests_are_granted_in_order_and_can_be_cancelled():
    allocator, waiting_event = MemoryAllocator(10), threading.Event()

    def reserve_all_memory():
        with allocator.reserve_memory(10, Progress(lambda _: waiting_event.set())):
            return "ran"

    with ThreadPoolExecutor() as pool, allocator.reserve_memory(5, Progress()):
        large_request = pool.submit(reserve_all_memory)
        waiting_event.wait()
        cancelling_progress = Progress(lambda _: cancelling_progress.cancellation.cancel())
        with pytest.raises(RunCancelledError), allocator.reserve_memory(1, cancelling_progress):
            pass
    assert large_request.result() == "ran"


def test_preemption_occurs_only_if_it_frees_enough_memory():
    allocator, waiting_event = MemoryAllocator(10), threading.Event()

    def reserve_size(size, progress):
        with allocator.reserve_memory(size, progress):
            return "ran"

    with ThreadPoolExecutor() as pool, allocator.reserve_memory(3, Progress()):
        with allocator.reserve_memory(6, Progress(), is_preemptible=True) as preemption_event:
            large_progress = Progress(lambda _: waiting_event.set())
            large_request = pool.submit(reserve_size, 8, large_progress)
            assert waiting_event.wait(60)
            assert not preemption_event.wait(1.3)
            large_progress.cancellation.cancel()
            assert isinstance(large_request.exception(), RunCancelledError)
            small_request = pool.submit(reserve_size, 7, Progress())
            assert preemption_event.wait(60)
        assert small_request.result() == "ran"


def test_waiting_preemptible_request_does_not_block_others():
    allocator, waiting_event = MemoryAllocator(10), threading.Event()

    def reserve_preemptible_memory():
        with allocator.reserve_memory(10, Progress(lambda _: waiting_event.set()), is_preemptible=True):
            return "ran"

    with ThreadPoolExecutor() as pool, allocator.reserve_memory(5, Progress()):
        preemptible_request = pool.submit(reserve_preemptible_memory)
        waiting_event.wait()
        cancelling_progress = Progress(lambda _: cancelling_progress.cancellation.cancel())
        with allocator.reserve_memory(5, cancelling_progress):
            assert not preemptible_request.done()
    assert preemptible_request.result() == "ran"


def test_idle_memory_is_evicted_only_when_needed():
    allocator, evicted_names = MemoryAllocator(10), []
    idle_memory = IdleMemory(4, lambda: evicted_names.append("idle"))
    allocator.register_idle(idle_memory)
    with allocator.reserve_memory(6, Progress()):
        assert evicted_names == []
    with allocator.reserve_memory(10, Progress(), replaces=idle_memory):
        allocator.register_idle(idle_memory)
    assert evicted_names == []
    with allocator.reserve_memory(7, Progress()):
        assert evicted_names == ["idle"]
