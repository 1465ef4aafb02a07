"""Parses the runner events of guard_allocator/report.c. They originate in a sandbox, so each is validated."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from crashlab.domain.findings import MemoryErrorType

_MAX_FRAMES = 64


class GuardFrame(BaseModel, frozen=True, defer_build=True):
    stack: Literal["access", "allocation", "free", "other"]
    thread: int = Field(ge=0, lt=16)
    # Empty for code that was generated at run time.
    module: str = Field(pattern=r"^[ -~]{0,128}$")
    offset: int = Field(ge=0, lt=2**63)
    symbol: str = Field(pattern=r"^[ -~]*$", max_length=4096)


class GuardViolation(BaseModel, frozen=True, defer_build=True):
    type: MemoryErrorType
    access: Literal["read", "write", ""]
    # With "padding", the stack is that of a later check, not that of the write.
    detected_by: Literal["access", "padding"]
    # 0 if the address belongs to no allocation.
    size: int = Field(ge=0, lt=2**63)
    offset: int = Field(gt=-(2**63), lt=2**63)


@dataclass(frozen=True)
class GuardReport:
    error: GuardViolation
    access_stack: Sequence[GuardFrame]
    allocation_stack: Sequence[GuardFrame]
    free_stack: Sequence[GuardFrame]
    other_stacks: Sequence[Sequence[GuardFrame]]


def read_guard_report(events: Sequence[Mapping[str, Any]]) -> GuardReport | None:
    """Return the first valid error in `events` with its stacks, or None."""
    for index, event in enumerate(events):
        if "guard_error" in event:
            with suppress(ValidationError):
                error = GuardViolation.model_validate(event["guard_error"])
                return _attach_stacks(error, event.get("guard_pid"), events[index + 1 :])
    return None


def _attach_stacks(error: GuardViolation, pid: object, events: Sequence[Mapping[str, Any]]) -> GuardReport:
    stacks: defaultdict[tuple[str, int], list[GuardFrame]] = defaultdict(list)
    for event in events:
        if "guard_frame" in event and event.get("guard_pid") == pid:
            with suppress(ValidationError):
                frame = GuardFrame.model_validate(event["guard_frame"])
                if len(stack := stacks[frame.stack, frame.thread]) < _MAX_FRAMES:
                    stack.append(frame)
    other_stacks = [stack for (name, _), stack in stacks.items() if name == "other"]
    return GuardReport(error, stacks["access", 0], stacks["allocation", 0], stacks["free", 0], other_stacks)
