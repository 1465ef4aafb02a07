"""The exceptions raised while a script ran, resolved against its outline."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from crashlab_worker.runtimes.outlines.outline import Outline, Statement
from crashlab_worker.runtimes.runner_events import ErrorContext, ErrorEvent
from crashlab_worker.trials.verification.tracebacks import TracebackSection, parse_sections


@dataclass(frozen=True)
class ScriptError:
    """One exception: its traceback `text`, and the `handler` that caught it."""

    context: ErrorContext
    text: str
    handler: Statement | None = None
    # The line and the column at which the failing expression ends.
    expression_end: tuple[int, int] | None = None

    @classmethod
    def from_event(cls, event: ErrorEvent, outline: Outline) -> Self:
        """Return the error of `event`. A handler number that is not in `outline` is ignored."""
        number = event.handler_number
        handler = (
            outline.statements[number]
            if number is not None and 0 <= number < len(outline.statements)
            else None
        )
        return cls(event.context, event.text, handler, event.expression_end)

    @cached_property
    def sections(self) -> list[TracebackSection]:
        return parse_sections(self.text)

    @property
    def summary(self) -> str:
        """The root cause's type and message."""
        return self.sections[0].summary if self.sections else self.text.strip().rpartition("\n")[2]

    @property
    def is_expected(self) -> bool:
        """Whether the script required this error, as `pytest.raises` does."""
        return self.context == "expected" or (self.handler is not None and self.handler.kind == "expectation")
