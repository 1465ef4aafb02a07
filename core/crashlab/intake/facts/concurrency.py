"""Reads the numbers of loader workers and of threads."""

import re
from collections.abc import Sequence

from crashlab.domain.facts import CountFact, ScalarFact, StackTrace

_MAX_COUNT = 256
_MIN_POOL_THREADS = 2
_WORKER_NAMES = ("num_workers", "workers", "n_workers", "numWorkers")
_THREAD_NAMES = ("num_threads", "threads", "n_threads", "numThreads", "nThreads", "max_workers")
_POOL_SIZE = re.compile(
    r"(?:newFixedThreadPool|ThreadPool(?:Executor)?|ForkJoinPool)\((?:max_workers=)?(\d{1,3})\)"
)
_POOL_THREAD = re.compile(r"(?:pool-\d+-thread|[Ww]orker|exec)-(\d{1,3})\b")
_POOL_FRAME = re.compile(
    r"ThreadPoolExecutor|ForkJoin|concurrent[/\\]futures[/\\]thread|multiprocessing[/\\]dummy"
)
_CONCURRENT_USE = re.compile(
    r"(?:multiple|several|many|different|concurrent|parallel) threads|multi-?threaded|concurrently",
    re.IGNORECASE,
)


def read_worker_count(scalars: Sequence[ScalarFact]) -> CountFact | None:
    return _find_count(scalars, _WORKER_NAMES)


def read_thread_count(
    text: str, scalars: Sequence[ScalarFact], stacks: Sequence[StackTrace]
) -> CountFact | None:
    """Return the stated number of threads, or else a lower bound from a pool in `stacks` or from prose."""
    if stated_count := _find_count([scalar for scalar in scalars if scalar.source == "prose"], _THREAD_NAMES):
        return stated_count
    if match := _POOL_SIZE.search(text):
        return CountFact(min(int(match[1]), _MAX_COUNT), match[0])
    counts = [
        CountFact(min(max(int(match[1]), _MIN_POOL_THREADS), _MAX_COUNT), f"the thread {stack.thread_name}")
        for stack in stacks
        if (match := _POOL_THREAD.search(stack.thread_name or ""))
    ]
    counts += [
        CountFact(_MIN_POOL_THREADS, f"{match[0]} in the stack")
        for stack in stacks
        for frame in stack.frames
        if (match := _POOL_FRAME.search(f"{frame.function} {frame.file}"))
    ]
    if match := _CONCURRENT_USE.search(text):
        counts.append(CountFact(_MIN_POOL_THREADS, match[0]))
    return max(counts, key=lambda count: count.value, default=None)


def _find_count(scalars: Sequence[ScalarFact], names: Sequence[str]) -> CountFact | None:
    counts = (
        CountFact(scalar.value, scalar.evidence)
        for scalar in scalars
        if scalar.name in names and isinstance(scalar.value, int) and 0 <= scalar.value <= _MAX_COUNT
    )
    return next(counts, None)
