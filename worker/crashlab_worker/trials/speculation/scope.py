"""The interfaces through which a search predicts its jobs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crashlab_worker.trials.speculation.admission import SpeculativeTask

# Shorter jobs are dominated by the worker's own Python code, which threads do not speed up.
MIN_SPECULATED_JOB_SECONDS = 0.25
# A prediction runs in the search's thread, so it may take only this fraction of a step's time.
_MAX_PREDICTION_TIME_FRACTION = 0.25


@dataclass(frozen=True)
class SpeculationScope[Executor]:
    """Starts tasks, which end with the scope."""

    submit_task: Callable[[Callable[[Executor], object], int], SpeculativeTask]
    # The number of the host's cores other than the search's own.
    spare_core_count: int

    def start_task(self, function: Callable[[Executor], object], skipped_count: int = 0) -> SpeculativeTask:
        """Call `function` on another thread. It must have no effect other than running jobs on its argument.

        `skipped_count` is the number of times that the search will run each of those jobs before it calls
        `function` itself.
        """
        return self.submit_task(function, skipped_count)

    def start_repeats(self, function: Callable[[Executor], object], call_count: int) -> None:
        """Predict that the search is about to call `function` `call_count` times, and run all calls but the first."""
        for skipped_count in range(1, call_count):
            self.start_task(function, skipped_count)


class Lookahead[Executor, Item]:
    """Keeps a task running for each of the next items of a search whose order depends on its results."""

    def __init__(
        self,
        scope: SpeculationScope[Executor],
        create_function: Callable[[Item], Callable[[Executor], object]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._scope, self._create_function, self._clock = scope, create_function, clock
        self._tasks: list[tuple[Item, SpeculativeTask]] = []
        self._step_seconds = self._prediction_seconds = 0.0

    def run_step[Value](
        self, step: Callable[[], Value], predict_items: Callable[[int], Sequence[Item]]
    ) -> Value:
        """Return `step()`, and meanwhile evaluate the items that are predicted to follow it.

        `predict_items` returns at most the given number of items. It is called only if the previous step was slow.
        """
        start_time = self._clock()
        items: Sequence[Item] = ()
        min_step_seconds = max(
            MIN_SPECULATED_JOB_SECONDS, self._prediction_seconds / _MAX_PREDICTION_TIME_FRACTION
        )
        if self._scope.spare_core_count and self._step_seconds >= min_step_seconds:
            # One more, for the core that is free while the search waits for a task's job.
            items = predict_items(self._scope.spare_core_count + 1)
        self._replace_tasks(items)
        self._prediction_seconds = (step_start_time := self._clock()) - start_time
        try:
            return step()
        finally:
            self._step_seconds = self._clock() - step_start_time

    def _replace_tasks(self, items: Sequence[Item]) -> None:
        for item, task in self._tasks:
            if item not in items:
                task.withdraw()
        self._tasks = [(item, task) for item, task in self._tasks if not task.is_withdrawn]
        for item in items:
            if all(item != started_item for started_item, _ in self._tasks):
                self._tasks.append((item, self._scope.start_task(self._create_function(item))))
