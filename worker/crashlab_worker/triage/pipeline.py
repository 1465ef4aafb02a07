"""Runs the requested triage steps within the time budget, and adds their findings to the run's result."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from crashlab.domain.findings import Findings, Step, TriagePlan
from crashlab.domain.result import FinishedRun
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError, RunCancelledError
from crashlab_worker.export.bundle import ExportBundle, build_export_bundle
from crashlab_worker.export.standalone import ProgramSource
from crashlab_worker.reproduction.results.crash_assessment import is_crash_inconclusive
from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.triage.budget import BudgetExceededError, TimeBudget
from crashlab_worker.triage.context import StepSkippedError, TriageContext
from crashlab_worker.triage.steps.registry import TRIAGE_STEPS, TriageStep
from crashlab_worker.triage.summary import build_triage_summary
from crashlab_worker.triage.variant_runner import VariantRunner
from crashlab_worker.trials.executor import TrialExecutor
from crashlab_worker.trials.speculation.admission import SpeculativeTask
from crashlab_worker.trials.speculation.scope import SpeculationScope

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TriageOutcome:
    # The input reproduction plus any trials of the `rate` and `sanitize` steps, which can change the verdict.
    reproduction: Reproduction
    findings: Findings
    # None if the export failed or was cancelled.
    bundle: ExportBundle | None


def run_triage(reproduction: Reproduction, executor: TrialExecutor, plan: TriagePlan) -> TriageOutcome:
    """Run the steps in `plan`, then export the crash.

    An error in a step or in the export keeps the verdict and the other findings. So does a cancellation, which
    sets `is_cancelled` on the returned reproduction.
    """
    deciding_trial = reproduction.deciding_trial
    # A failure that inferred values or the worker's hardware may have caused has no trigger or fix to find.
    if deciding_trial.outcome_name == "could_not_run" or is_crash_inconclusive(reproduction):
        findings = Findings(skipped=dict.fromkeys(plan.only, "the case could not run"))
        return TriageOutcome(reproduction, findings, ExportBundle())
    runner = VariantRunner(executor, TimeBudget(plan.budget, executor.progress, executor.read_clock))
    if deciding_trial.signature:
        runner.report_progress(f"Investigating {deciding_trial.signature.title}")
    executor.is_preemptible = True
    executor.keep_warm_runner()
    # The scope is opened first, so that the deadline of one step does not stop the tasks of a later one.
    with executor.open_speculation() as scope, executor.use_progress(runner.budget.progress):
        scheduler = _StepScheduler(TriageContext(reproduction, runner), scope)
        findings = scheduler.run([step for step in TRIAGE_STEPS if step.name in plan.only])
    context, is_cancelled, bundle = scheduler.context, scheduler.is_cancelled, None
    findings.trials = runner.trial_count + len(context.reproduction.trials) - len(reproduction.trials)
    findings.seconds = round(runner.budget.elapsed_seconds, 1)
    try:
        bundle = _export_crash(context)
    except RunCancelledError:
        is_cancelled = True
    except Exception:
        logger.exception("The export failed")
    return TriageOutcome(replace(context.reproduction, is_cancelled=is_cancelled), findings, bundle)


def attach_triage(finished_run: FinishedRun, outcome: TriageOutcome) -> FinishedRun:
    """Return `finished_run` with the findings, the summary and the exported files of `outcome`."""
    result = finished_run.result
    memory_check = {
        "memory_error": result.findings.memory_error,
        "memory_checked": result.findings.memory_checked,
    }
    result = result.model_copy(update={"findings": outcome.findings.model_copy(update=memory_check)})
    result.summary = build_triage_summary(result)
    if outcome.bundle is None:
        return replace(finished_run, result=result)
    return replace(
        finished_run,
        result=result,
        artifacts={**outcome.bundle.render_artifacts(result), **finished_run.artifacts},
        binary_files=outcome.bundle.binary_files,
    )


def _export_crash(context: TriageContext) -> ExportBundle:
    """Export the reduced case, or the original one if there was no reduction."""
    if not (context.deciding_trial.signature or context.memory_error):
        return ExportBundle()
    reduction = context.reduction
    program_source = reduction.program_source or ProgramSource(
        reduction.history[-1] if reduction.history else context.executed_submission, "It was not tested."
    )
    return build_export_bundle(
        reduction.reduced or context.submission, program_source, context.export_context
    )


def _exhaust_step(step: TriageStep, context: TriageContext) -> None:
    with suppress(StepSkippedError):
        list(step.run(context))


class _StepScheduler:
    """Gives each step its share of the budget, and passes its results on to the later steps."""

    def __init__(self, context: TriageContext, scope: SpeculationScope[TrialExecutor]) -> None:
        self.context, self._scope = context, scope
        # For each step that is running ahead, its task and the reproduction from which it started.
        self._tasks: dict[Step, tuple[SpeculativeTask, Reproduction]] = {}
        self.is_cancelled = False
        self._skip_reasons: dict[str, str] = {}
        self._steps_with_findings: set[Step] = set()

    def run(self, steps: Sequence[TriageStep]) -> Findings:
        """Run `steps` and return their findings, with `skipped` and `unfinished` set."""
        # Trials are cached, so the second round resumes each interrupted step with the time that is left.
        interrupted_steps = self._run_round(self._run_round(steps))
        unfinished_names = [step.name for step in interrupted_steps if step.name in self._steps_with_findings]
        reason = "the run was cancelled" if self.is_cancelled else "the time budget was exhausted"
        skip_reasons = self._skip_reasons | {
            step.name: reason for step in interrupted_steps if step.name not in unfinished_names
        }
        return self.context.findings.model_copy(
            update={"skipped": skip_reasons or None, "unfinished": unfinished_names or None}
        )

    def _run_round(self, steps: Sequence[TriageStep]) -> list[TriageStep]:
        """Run each of `steps` once. Return those that the budget or a cancellation interrupted."""
        interrupted_steps = []
        for index, step in enumerate(steps):
            fraction = step.weight / sum(later_step.weight for later_step in steps[index:])
            # Every variant's trial count depends on the rate.
            if step.name != "rate":
                self._run_steps_ahead(steps[index + 1 :])
            if self.is_cancelled or not self._run_step(step, fraction):
                interrupted_steps.append(step)
        return interrupted_steps

    def _run_steps_ahead(self, later_steps: Sequence[TriageStep]) -> None:
        """Keep one task for each of `later_steps` that can run ahead. It restarts if the reproduction changes."""
        steps = {step.name: step for step in later_steps if step.can_run_ahead and not self.is_cancelled}
        for name, (task, reproduction) in list(self._tasks.items()):
            if name not in steps or reproduction is not self.context.reproduction:
                task.withdraw()
                del self._tasks[name]
        for name in steps.keys() - self._tasks.keys():
            task = self._scope.start_task(self.context.create_task(partial(_exhaust_step, steps[name])))
            self._tasks[name] = task, self.context.reproduction

    def _run_step(self, step: TriageStep, budget_fraction: float) -> bool:
        """Run `step`, and return False if it was interrupted."""
        try:
            with self.context.budget.allocate_fraction(budget_fraction):
                for result in step.run(self.context):
                    self.context = self.context.with_result(result)
                    if result.findings.model_fields_set:
                        self._steps_with_findings.add(step.name)
        except BudgetExceededError:
            return False
        except RunCancelledError:
            self.is_cancelled = True
            return False
        except (StepSkippedError, CouldNotRunError, InvalidInputError) as error:
            self._skip_reasons[step.name] = str(error)
        except Exception as error:
            logger.exception("The triage step %s failed", step.name)
            self._skip_reasons[step.name] = f"the step failed in the worker ({type(error).__name__})"
        return True
