"""Lists the triage steps in execution order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crashlab.domain.findings import Step
from crashlab_worker.triage.context import StepResult, TriageContext
from crashlab_worker.triage.steps.leak import run_leak_step
from crashlab_worker.triage.steps.memory import run_memory_step
from crashlab_worker.triage.steps.rate import run_rate_step
from crashlab_worker.triage.steps.reduce import run_reduce_step
from crashlab_worker.triage.steps.releases import run_releases_step
from crashlab_worker.triage.steps.sanitize import run_sanitize_step
from crashlab_worker.triage.steps.switches import run_switches_step


@dataclass(frozen=True)
class TriageStep:
    name: Step
    # The step's share of the remaining time budget, relative to the later steps.
    weight: int
    # A generator, because BudgetExceededError or a cancellation can end a step at any trial: what it has
    # yielded by then is kept. It raises StepSkippedError if it does not apply.
    run: Callable[[TriageContext], Iterator[StepResult]]
    # Whether the step uses no earlier step's findings, so that its trials and installs can overlap those steps.
    can_run_ahead: bool = False


# Steps with few trials and no installs come first. Time that a step does not use goes to the later ones.
TRIAGE_STEPS = (
    TriageStep("rate", 1, run_rate_step),
    TriageStep("sanitize", 2, run_sanitize_step),
    TriageStep("leak", 2, run_leak_step),
    TriageStep("memory", 3, run_memory_step),
    TriageStep("switches", 2, run_switches_step),
    TriageStep("reduce", 4, run_reduce_step),
    TriageStep("releases", 4, run_releases_step, can_run_ahead=True),
)
