"""The switches that triage tries on an ONNX Runtime case."""

from collections.abc import Iterator

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.python_switches import is_setting_relevant
from crashlab_worker.frameworks.switches import (
    Switch,
    list_disabling_switches,
    list_setting_switches,
    list_single_thread_switches,
)


def list_switches(submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
    """Yield session option switches. Dtypes and layout are fixed by the model."""
    case = submission.case
    if not is_setting_relevant(submission, "InferenceSession"):
        return
    if is_setting_relevant(submission, "InferenceSession", override_text="ORT_DISABLE_ALL"):
        yield from list_setting_switches(
            case, "graph_optimization", "none", "graph optimisation off", "graph optimisation"
        )
    yield from list_setting_switches(case, "memory_arena", False, "the memory arena off", "the memory arena")
    yield from list_setting_switches(case, "memory_pattern", False, "memory patterns off", "memory patterns")
    yield from list_disabling_switches(case, parallel="parallel execution")
    yield from list_single_thread_switches(case)
