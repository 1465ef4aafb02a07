"""The `Signature` model: the classification and fingerprint of a crash."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal[
    "access_violation",
    "fail_fast",
    "stack_overflow",
    "heap_corruption",
    "abort",
    "illegal_instruction",
    "arithmetic_fault",
    "oom_killed",
    "host_oom",
    "heap_oom",
    "device_oom",
    "device_fault",
    "native_op_error",
    "load_error",
    "exception",
]
OUT_OF_HOST_MEMORY: frozenset[Kind] = frozenset({"oom_killed", "host_oom", "heap_oom"})
OUT_OF_MEMORY: frozenset[Kind] = OUT_OF_HOST_MEMORY | {"device_oom"}
FAILED_ALLOCATIONS: frozenset[Kind] = frozenset({"host_oom", "heap_oom"})
MEMORY_CORRUPTION: frozenset[Kind] = frozenset({"heap_corruption", "access_violation", "abort", "fail_fast"})


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    title: str
    fingerprint: str
    status: str | None = None
    op: str | None = None
    module: str | None = None
    message: str | None = None
    frames: list[str] = Field(default_factory=list, description="Innermost first")
    function: str | None = Field(
        default=None,
        exclude_if=lambda function: function is None,
        description="The function at the faulting offset, where the report and the trial are of one binary",
    )
    requested_bytes: int | None = Field(default=None, description="The size of the allocation that failed")
    rule: str | None = Field(default=None, description="The rule that determined `kind`")
