"""The `Report` model: the information parsed from a bug report."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from crashlab.domain.case import FrameworkName, Limits
from crashlab.domain.signature import Signature


class Inference(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    field: str
    value: str
    reason: str


class Report(BaseModel):
    model_config = ConfigDict(defer_build=True)

    signature: Signature | None = None
    title: str | None = None
    framework: FrameworkName | None = None
    version: str | None = Field(default=None, description="The version, only if the text states it")
    build: str | None = None
    runtime: str | None = None
    os: Literal["linux", "windows", "macos"] | None = None
    device: Literal["cpu", "cuda"] | None = None
    gpu: str | None = None
    gpu_compute_capability: tuple[int, int] | None = Field(
        default=None, description="The compute capability of the reporter's GPU: (8, 6) is sm_86"
    )
    architecture_dependent: bool = Field(
        default=False, description="The thread shows that the fault depends on the GPU's architecture"
    )
    cpu_flags: list[str] = Field(default_factory=list)
    unsupported_hardware: str | None = Field(
        default=None, description="Required hardware, such as MPS, ROCm or several GPUs"
    )
    limits: Limits = Field(default_factory=Limits)
    steps: int | None = Field(
        default=None, description="The number of steps that the reporter's program completed"
    )
    case: dict[str, Any] | None = Field(
        default=None, description="The case and its `files`, as a body for POST /v1/runs"
    )
    code: str | None = Field(default=None, description="The report's code, when it is too incomplete to run")
    unbound: list[str] = Field(
        default_factory=list, description="The names that `code` uses but never defines; methods end in ()"
    )
    foreign_language: str | None = Field(
        default=None, description="The language of the report's code, if crashlab cannot run it"
    )
    inferred: list[Inference] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)
