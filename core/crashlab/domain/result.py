"""The `Result` model: a run's verdict, signature, environment and trials."""

from dataclasses import dataclass, field
from operator import not_
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from crashlab.domain.case import Device, FrameworkName, Limits, System
from crashlab.domain.evidence import Evidence
from crashlab.domain.findings import Findings, Outcome
from crashlab.domain.rejections import FailurePosition, ValidationFailure
from crashlab.domain.report import Inference
from crashlab.domain.signature import Signature
from crashlab.domain.source_link import SourceLink
from crashlab.primitives.files import Files

Verdict = Literal[
    "reproduced", "different_crash", "crashed", "not_reproduced", "timed_out", "could_not_run", "needs_info"
]
Match = Literal["exact", "equivalent", "status"]
CRASH_VERDICTS: frozenset[Verdict] = frozenset({"reproduced", "different_crash", "crashed"})
UNTRIED_VERDICTS: frozenset[Verdict] = frozenset({"could_not_run", "needs_info"})


class Environment(BaseModel):
    """The release, hardware and limits that the trials ran with."""

    model_config = ConfigDict(defer_build=True)

    framework: FrameworkName | None = None
    version: str | None = None
    build: str | None = None
    runtime: str | None = None
    os: System | None = None
    wine: str | None = Field(default=None, description="Wine's version, when it ran a Windows build")
    device: Device | None = None
    gpu: str | None = None
    gpu_memory: int | None = Field(default=None, description="Bytes of GPU memory available to the case")
    cpu: str | None = None
    cores: int | None = Field(default=None, description="The fewest cores that the deciding trial had")
    sandbox: str | None = None
    memory_cap: str | None = Field(default=None, description="How the memory limit was enforced")
    limits: Limits | None = None
    packages: list[str] = Field(default_factory=list)


class TrialSummary(BaseModel):
    model_config = ConfigDict(defer_build=True)

    outcome: Outcome
    seconds: float
    peak_memory: int
    status: str | None = None
    purpose: str | None = Field(default=None, description="The reason for a follow-up trial")
    memory_limit: int | None = None
    memory: list[tuple[float, int]] = Field(default_factory=list, description="Seconds and bytes in use")


class EarlyVerdict(BaseModel):
    """The verdict of a run that is still adding detail. The result has the same `verdict`."""

    model_config = ConfigDict(defer_build=True)

    verdict: Verdict
    match: Match | None = None
    summary: str


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="strings")

    verdict: Verdict
    match: Match | None = None
    summary: str
    signature: Signature | None = None
    symptom: Signature | None = Field(
        default=None,
        exclude_if=lambda symptom: symptom is None,
        description="For heap corruption whose cause is `signature`: the crash without a memory checker",
    )
    reported: Signature | None = None
    source: SourceLink | None = None
    stack: list[str] = Field(default_factory=list, description="The stack at the timeout, innermost first")
    crash_position: FailurePosition = Field(
        default=(),
        exclude_if=not_,
        description="How far the case had run at the crash, in lexicographic order",
    )
    validation_errors: tuple[ValidationFailure, ...] = Field(
        default=(), exclude_if=not_, description="The errors with which the framework refused the input"
    )
    rejected: bool = Field(
        default=False, description="Whether a validation error replaces the reported crash in this release"
    )
    missing: list[str] = Field(default_factory=list)
    differences: list[str] = Field(default_factory=list)
    inferred: list[Inference] = Field(default_factory=list)
    cpu_result: Result | None = None
    environment: Environment = Field(default_factory=Environment)
    trials: list[TrialSummary] = Field(default_factory=list)
    findings: Findings = Field(default_factory=Findings)
    stopped: bool = Field(
        default=False, description="Whether the run was cancelled after it reached its verdict"
    )


@dataclass(frozen=True)
class FinishedRun:
    """A result, its artifacts by file name, and the evidence from which its signature can be recomputed."""

    result: Result
    artifacts: dict[str, str] = field(default_factory=dict)
    evidence: Evidence | None = None
    # The case's binary files, keyed by the names that the exported programs use.
    binary_files: Files = field(default_factory=dict)
