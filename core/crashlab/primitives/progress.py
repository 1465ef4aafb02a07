"""The progress callback and cancellation token of one run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from crashlab.primitives.cancellation import CancellationToken


@dataclass(frozen=True)
class Progress:
    """Passed to long operations, which send status messages to `report` and stop on `cancellation`."""

    report: Callable[[str], None] = lambda _: None
    cancellation: CancellationToken = field(default_factory=CancellationToken)

    def raise_if_cancelled(self) -> None:
        self.cancellation.raise_if_cancelled()

    def with_cancel_condition(self, condition: Callable[[], bool]) -> Progress:
        """Return a copy whose operations also stop while `condition` is true, such as after a deadline."""
        return replace(self, cancellation=self.cancellation.with_condition(condition))
