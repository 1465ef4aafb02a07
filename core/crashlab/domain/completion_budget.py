"""The time that a run may spend on completing a report."""

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.units import parse_duration

DEFAULT_COMPLETION_BUDGET = 120.0
MAX_COMPLETION_BUDGET = 3600.0


def parse_completion_budget(text: str) -> float:
    """Return `text`, such as `30s` or `0`, in seconds, or the default if it is empty. Raises `InvalidInputError`."""
    if not text.strip():
        return DEFAULT_COMPLETION_BUDGET
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise InvalidInputError("completion_budget", str(error)) from None
    if seconds > MAX_COMPLETION_BUDGET:
        raise InvalidInputError(
            "completion_budget", f"must be at most {MAX_COMPLETION_BUDGET:g} s, not {seconds:g} s"
        )
    return seconds
