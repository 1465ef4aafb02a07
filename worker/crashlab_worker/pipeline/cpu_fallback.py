"""Reports a CUDA case that ran on the CPU, as there is no GPU. The verdict is `could_not_run`, with a `cpu_result`."""

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.result import FinishedRun, Result, Verdict
from crashlab.primitives.errors import CouldNotRunError
from crashlab.rendering.findings import describe_memory_error
from crashlab_worker.pipeline.unexecuted_runs import build_could_not_run

_MATCH_QUALIFIERS: dict[Verdict, str] = {
    "reproduced": " as reported",
    "different_crash": ", but not as reported",
}


def wrap_cpu_run(resolved_case: ResolvedCase, cpu_run: FinishedRun) -> FinishedRun:
    """Return the `could_not_run` run of a CUDA case, with `cpu_run` as its `cpu_result`."""
    cpu_result = cpu_run.result
    reason = f"The case needs CUDA, and no worker here has a GPU. {_summarize_cpu_result(cpu_result)}"
    result = build_could_not_run(resolved_case, CouldNotRunError(reason)).result
    return FinishedRun(
        result.model_copy(update={"cpu_result": cpu_result, "stopped": cpu_result.stopped}),
        {_prefix_artifact_name(name): text for name, text in cpu_run.artifacts.items()},
        binary_files={f"cpu/{name}": file for name, file in cpu_run.binary_files.items()},
    )


def _prefix_artifact_name(name: str) -> str:
    """Prefix a log's name. Exported files refer to each other by name, so they move to a directory instead."""
    return f"cpu-{name}" if name.startswith(("trial-", "setup.")) else f"cpu/{name}"


def _summarize_cpu_result(result: Result) -> str:
    if result.verdict == "could_not_run":
        return "It could not run on the CPU either."
    if result.signature:
        crash = (
            describe_memory_error(result.findings.memory_error) or f"{result.signature.title.rstrip('.')}."
        )
        return (
            f"On the CPU it crashed{_MATCH_QUALIFIERS.get(result.verdict, '')}: {crash} "
            "The GPU runs other kernels, which may not share that fault."
        )
    if result.verdict == "timed_out":
        return "On the CPU it timed out."
    if result.verdict == "needs_info":
        return "On the CPU the result was inconclusive."
    qualifier = ", even under the memory checker" if result.findings.memory_checked else ""
    return f"On the CPU it did not crash{qualifier}. It may still crash on a GPU, whose kernels and memory differ."
