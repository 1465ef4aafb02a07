"""The switches that triage tries on a TensorFlow case."""

from collections.abc import Iterator

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.python_switches import (
    is_setting_relevant,
    list_avx512_switches,
    list_default_avx512_switches,
)
from crashlab_worker.frameworks.switches import (
    Switch,
    list_disabling_switches,
    list_op_dtype_switches,
    list_setting_switches,
    list_single_thread_switches,
)
from crashlab_worker.frameworks.tensorflow import onednn

_MODULE_NAMES = ("tensorflow", "keras")


def list_switches(submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
    """Yield the applicable switches. Keras casts inputs to the model's dtype, so only an op's dtypes are varied."""
    case = submission.case
    if case.op:
        yield from list_op_dtype_switches(case, out_of_memory)
    yield from list_disabling_switches(
        case, compile="XLA", mixed_precision="mixed precision", deterministic="deterministic mode"
    )
    if not case.op and is_setting_relevant(
        submission, "tf.function", "keras", override_text="run_functions_eagerly"
    ):
        yield from list_setting_switches(case, "eager", True, "eager execution", "graph execution")
        if not case.settings.get("eager"):
            yield from list_setting_switches(
                case, "graph_optimization", False, "Grappler off", "graph optimisation"
            )
    if case.device == "cuda" and out_of_memory:
        yield from list_setting_switches(case, "memory_growth", True, "memory growth on", None)
    yield from _list_onednn_switches(submission)
    if is_setting_relevant(submission, *_MODULE_NAMES, override_text="parallelism_threads"):
        yield from list_single_thread_switches(case)
    if is_setting_relevant(submission, *_MODULE_NAMES) and not out_of_memory:
        yield from list_avx512_switches(case)


def list_cpu_dispatch_switches(submission: Submission) -> Iterator[Switch]:
    if onednn.is_cpu_dependent(submission.case):
        yield from _list_onednn_switches(submission)
    yield from list_default_avx512_switches(submission.case)


def _list_onednn_switches(submission: Submission) -> Iterator[Switch]:
    case = submission.case
    if case.device != "cpu" or not is_setting_relevant(
        submission, *_MODULE_NAMES, override_text=onednn.VARIABLE
    ):
        return
    if onednn.VARIABLE in case.env:
        if case.env[onednn.VARIABLE] == "1":
            yield Switch("oneDNN off", {"env": {onednn.VARIABLE: "0"}}, "oneDNN")
    elif case.settings.get("onednn", onednn.is_enabled_by_default(case)):
        yield Switch("oneDNN off", {"settings": {"onednn": False}}, "oneDNN")
    elif onednn.is_supported(case):
        yield Switch("oneDNN on", {"settings": {"onednn": True}})
