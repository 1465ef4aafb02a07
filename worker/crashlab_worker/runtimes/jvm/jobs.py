"""The job types that the JVM runner reads."""

from crashlab.domain.case import Case
from crashlab_worker.runtimes.jobs import Job
from crashlab_worker.runtimes.limits import TrialLimits


class JvmJob(Job):
    """The keys that every kind of job has."""

    action: str
    steps: int
    concurrency: int
    seed: int
    # The sandbox's memory limit, in bytes.
    memory_limit: int
    # Whether to force garbage collections when the resident size nears `memory_limit`.
    collect_near_limit: bool
    # Whether to force garbage collections periodically, and before each memory measurement.
    collect_garbage: bool


class TaskJob(JvmJob):
    """A job that can be sent to the runner. Each task's job type extends this one."""

    # The implementation of `crashlab.Task` that executes the job.
    task_class: str


class ScriptJob(TaskJob):
    # The paths of the program without probes, which an export uses, and with them.
    source: str
    probed_source: str
    classes_directory: str
    main_class: str
    statement_count: int


def build_base_job(case: Case, limits: TrialLimits, collect_garbage: bool = False) -> JvmJob:
    return {
        "action": case.action,
        "steps": case.steps,
        "concurrency": case.concurrency,
        "seed": case.seed,
        "memory_limit": limits.memory,
        # With an explicit heap limit, the framework's own off-heap limits trigger collections, as for the reporter.
        "collect_near_limit": limits.heap is None,
        "collect_garbage": collect_garbage,
    }
