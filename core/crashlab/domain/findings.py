"""The triage plan, and the findings that each triage step produces."""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from crashlab.domain.case import Seconds
from crashlab.primitives.user_model import UserModel

Outcome = Literal["crashed", "different_crash", "passed", "timed_out", "could_not_run"]
# `rejected`: the release refuses the input with a validation error, at or before the call that crashed.
ReleaseOutcome = Literal[Outcome, "rejected"]
Step = Literal["rate", "sanitize", "memory", "leak", "releases", "switches", "reduce"]
LimitName = Literal["memory", "heap", "off_heap", "gpu_memory"]
MemoryErrorType = Literal[
    "heap_buffer_overflow", "heap_buffer_underflow", "use_after_free", "null_dereference", "wild_access"
]
STEPS: tuple[Step, ...] = get_args(Step)


def _split_step_names(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


class TriagePlan(UserModel):
    only: Annotated[tuple[Step, ...], BeforeValidator(_split_step_names)] = STEPS
    budget: Seconds = 600


class Finding(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Rate(Finding):
    crashed: int
    trials: int


class Memory(Finding):
    limit: LimitName = Field(default="memory", description="Which of the case's limits was varied")
    fails_at: int | None = None
    passes_at: int | None = None
    largest_batch: int | None = Field(
        default=None, description="The largest batch size within the case's limits, or 0"
    )
    note: str | None = None


class Leak(Finding):
    leaking: bool
    bytes_per_step: int
    on_gpu: bool = Field(default=False, description="Whether the measurements are of GPU memory")
    steps_to_exhaustion: int | None = Field(
        default=None, description="The number of steps until the case's memory limit is reached"
    )
    seconds_to_exhaustion: float | None = None
    steps: int | None = Field(default=None, description="The number of steps measured")
    step: str | None = Field(default=None, description="The definition of one step, for a script")


class ReleaseTrial(Finding):
    version: str
    build: str | None = None
    outcome: ReleaseOutcome
    note: str | None = None

    @property
    def name(self) -> str:
        return f"{self.version} {self.build}" if self.build else self.version


class SwitchTrial(Finding):
    change: str
    outcome: Outcome
    fields: dict[str, Any] = Field(default_factory=dict, description="The case fields that the change sets")
    note: str | None = None


class Reduced(Finding):
    case: dict[str, Any] = Field(description="The case and its `files`, as a body for POST /v1/runs")
    layers: int | None = None
    statements: int | None = Field(default=None, description="The statement count, for a script")
    input_elements: int | None = None
    smaller: bool = Field(default=True, description="False if nothing could be removed or lowered")
    needs: list[str] = Field(
        default_factory=list, description="Binary or large files of the original case that it also reads"
    )
    note: str | None = None


class MemoryAccessError(Finding):
    """An invalid access that a memory checker found."""

    type: MemoryErrorType
    access: Literal["read", "write"] | None = None
    function: str | None = Field(
        default=None, description="The native function or kernel that made the access"
    )
    frames: list[str] = Field(default_factory=list, description="Innermost first")
    op: str | None = None
    script_line: int | None = None
    allocation_size: int | None = None
    offset: int | None = Field(
        default=None,
        description="The address minus the allocation's start: negative in an underflow, and "
        "`allocation_size` or more in an overflow",
    )
    same_size_input: str | None = Field(
        default=None, description="The only input whose size is `allocation_size`, with its dtype and shape"
    )
    allocated_at: list[str] = Field(default_factory=list, description="Innermost first")
    freed_at: list[str] = Field(default_factory=list, description="Innermost first")
    thread: tuple[int, int, int] | None = Field(
        default=None, description="The CUDA thread's index in `block`"
    )
    block: tuple[int, int, int] | None = Field(default=None, description="The CUDA block's index in its grid")
    tool: str


class Findings(Finding):
    """The results of triage. A field is present only if its step ran."""

    rate: Rate | None = None
    memory: Memory | None = None
    leak: Leak | None = None
    memory_error: MemoryAccessError | None = None
    memory_checked: bool | None = Field(
        default=None, description="True if a memory checker ran to completion"
    )
    releases: list[ReleaseTrial] | None = None
    fixed_in: str | None = None
    rejected_since: str | None = Field(
        default=None, description="The first later release that refuses the input with a validation error"
    )
    introduced_in: str | None = None
    untried_releases: list[str] | None = Field(
        default=None, description="Releases skipped by a search that stopped early, oldest first"
    )
    switches: list[SwitchTrial] | None = None
    trigger: str | None = Field(default=None, description="The feature that the passing switches identify")
    reduced: Reduced | None = None
    skipped: dict[str, str] | None = Field(
        default=None, description="Steps that did not run, with the reason"
    )
    unfinished: list[Step] | None = Field(default=None, description="Steps that the time budget interrupted")
    trials: int | None = Field(default=None, description="The number of trials that the steps ran")
    seconds: float | None = None

    @model_serializer(mode="wrap")
    def _omit_absent_fields(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace this model's schema in the API docs.
        return {name: value for name, value in serialize(self).items() if value is not None}
