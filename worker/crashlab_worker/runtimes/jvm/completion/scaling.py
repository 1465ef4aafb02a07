"""Repeats a script's work, runs it on pool threads, and chooses how far its data grows."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from crashlab.languages.edits import apply_edits
from crashlab.languages.java.parser import require_java_tree
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.jvm.completion.entry_points import (
    find_reported_index,
    list_called_names,
    list_entry_statements,
)
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory
from crashlab_worker.runtimes.jvm.completion.plan import Scale
from crashlab_worker.runtimes.jvm.completion.syntax import (
    insert_after,
    insert_before,
)

_POOL_FRAME = re.compile(r"ThreadPoolExecutor|ForkJoin(?:Pool|Worker)|CompletableFuture")
_THREAD_WORDS = re.compile(
    r"(?i)multi-?thread|concurrent(?:ly| calls| requests)|(?:several|multiple|many) threads"
)
_REPETITION_WORDS = re.compile(
    r"(?i)\bleak|eventually|after (?:a while|some time|(?:a few|several|many|about \d+|~?\d[\d,-]*) \w+s\b)"
    r"|randomly|sometimes|repeated|in a loop|keeps? (?:growing|increasing)"
)
_DEFAULT_THREAD_COUNT = 8
_MAX_THREAD_COUNT = 200
_REPETITION_FACTOR = 30
_MAX_REPETITION_COUNT = 30_000
# A candidate whose trial took longer than this number of seconds is not scaled further.
_MAX_SECONDS_TO_SCALE = 8.0


def list_scales(factory: StubFactory, failure: Failure) -> Iterator[Scale]:
    """Yield the scales that the report gives evidence for, after a pass at `Plan.scale`."""
    scale, facts = factory.plan.scale, factory.facts
    if scale != Scale():
        count = scale.repetition_count * _REPETITION_FACTOR
        if (
            scale.repetition_count > 1
            and count <= _MAX_REPETITION_COUNT
            and failure.seconds < _MAX_SECONDS_TO_SCALE
        ):
            yield replace(scale, repetition_count=count)
        return
    allocation = facts.allocation_bytes
    if capacity := factory.find_capacity():
        yield Scale(data_bytes=capacity[0], evidence=capacity[1])
    if evidence := _find_thread_evidence(factory):
        if allocation:
            # A per-thread allocation accumulates for as long as the pool keeps its threads.
            yield Scale(thread_count=_count_threads_to_exhaust(factory, allocation.value), evidence=evidence)
        stated_count = facts.thread_count.value if facts.thread_count else 0
        thread_count = min(max(stated_count, _DEFAULT_THREAD_COUNT), _MAX_THREAD_COUNT)
        yield Scale(_REPETITION_FACTOR, thread_count, is_concurrent=True, evidence=evidence)
    if allocation:
        yield Scale(data_bytes=allocation.value, evidence=f'the report has "{allocation.evidence}"')
    if words := _REPETITION_WORDS.search(facts.text):
        repetition = Scale(_REPETITION_FACTOR, evidence=f'the report says "{words[0]}"')
        yield repetition
        yield replace(repetition, includes_setup=True)


def scale_statements(code: str, factory: StubFactory) -> str:
    """Return `code` with its work inside the loop and the pool of `Plan.scale`."""
    scale = factory.plan.scale
    statements = _find_work(require_java_tree(code), factory)
    if not statements or (scale.repetition_count == 1 and not scale.thread_count):
        return code
    wrappers = []
    if scale.thread_count:
        method, manner = ("runConcurrently", "at once") if scale.is_concurrent else ("runInTurn", "in turn")
        wrappers.append((f"StubThreads.{method}({scale.thread_count}, () -> {{", "});"))
        factory.record_stub(
            "threads", f"{scale.thread_count} pool threads, {manner}", scale.evidence, "scale"
        )
    if scale.repetition_count > 1:
        wrappers.append(
            (f"for (int repetition = 0; repetition < {scale.repetition_count}; repetition++) {{", "}")
        )
        factory.record_stub("repetitions", str(scale.repetition_count), scale.evidence, "scale")
    edits = [insert_before(code, statements[0], opening) for opening, _ in wrappers]
    edits += [insert_after(code, statements[-1], closing) for _, closing in reversed(wrappers)]
    return apply_edits(code, edits)


def _find_thread_evidence(factory: StubFactory) -> str | None:
    if re.search(r"Executor|new Thread|parallelStream|\.parallel\(", factory.draft.code):
        return None
    if frame := next((frame for frame in factory.facts.frames if _POOL_FRAME.search(frame.function)), None):
        return f"the stack has {frame.function}"
    if count := factory.facts.thread_count:
        return f'the report has "{count.evidence}"'
    words = _THREAD_WORDS.search(factory.facts.text)
    return f'the report says "{words[0]}"' if words else None


def _count_threads_to_exhaust(factory: StubFactory, allocation_bytes: int) -> int:
    limits = factory.draft.submission.case.limits
    limit = limits.memory or limits.off_heap or limits.heap
    return min(limit // max(allocation_bytes, 1) + 2, _MAX_THREAD_COUNT) if limit else _MAX_THREAD_COUNT


def _find_work(root: Node, factory: StubFactory) -> list[Node]:
    """Return the entry point's statements from the call that the stack shows, or from the last call."""
    statements = list_entry_statements(root)
    if factory.plan.scale.includes_setup:
        return statements
    start = find_reported_index(statements, factory.facts)
    if start is None:
        start = max((index for index, node in enumerate(statements) if list_called_names(node)), default=0)
    return statements[start:]
