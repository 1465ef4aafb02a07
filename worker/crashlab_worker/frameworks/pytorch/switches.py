"""The switches that triage tries on a PyTorch case."""

from collections.abc import Iterator

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab.frameworks.pytorch.models import detect_model_format
from crashlab_worker.frameworks.python_switches import (
    is_setting_relevant,
    list_avx512_switches,
    list_default_avx512_switches,
)
from crashlab_worker.frameworks.switches import (
    Switch,
    get_alternative_dtype,
    list_disabling_switches,
    list_float_dtypes,
    list_op_dtype_switches,
    list_setting_switches,
    list_single_thread_switches,
    replace_float_dtypes,
)


def list_switches(submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
    case, model_format = submission.case, detect_model_format(submission)
    if case.op:
        yield from list_op_dtype_switches(case, out_of_memory, case.settings.get("dtype", "float32"))
    elif model_format in ("layers", "huggingface"):
        yield from _list_model_dtype_switches(case, out_of_memory)
    yield from list_disabling_switches(
        case,
        compile="torch.compile",
        mixed_precision="autocast",
        deterministic="deterministic mode",
        cudnn_benchmark="cuDNN's benchmarking",
        channels_last="channels_last",
    )
    if any(len(tensor.shape or ()) == 4 and tensor.permute is None for tensor in case.inputs):
        yield from list_setting_switches(
            case, "channels_last", True, "inputs as channels_last", "the channels-first layout"
        )
    if model_format == "huggingface":
        attention = "sdpa" if case.settings.get("attention") == "eager" else "eager"
        yield from list_setting_switches(
            case, "attention", attention, f"{attention} attention", "the attention kernel"
        )
    if case.device == "cuda" and is_setting_relevant(submission, "torch", override_text="cudnn.enabled"):
        yield from list_setting_switches(case, "cudnn", False, "cuDNN off", "cuDNN")
    if case.device == "cpu" and is_setting_relevant(submission, "torch", override_text="mkldnn.enabled"):
        should_enable = case.settings.get("onednn") is False
        yield from list_setting_switches(
            case,
            "onednn",
            should_enable,
            f"oneDNN {'on' if should_enable else 'off'}",
            None if should_enable else "oneDNN",
        )
    if is_setting_relevant(submission, "torch", override_text="set_num_threads"):
        yield from list_single_thread_switches(case)
    if is_setting_relevant(submission, "torch") and not out_of_memory:
        yield from list_avx512_switches(case)


def list_cpu_dispatch_switches(submission: Submission) -> Iterator[Switch]:
    return list_default_avx512_switches(submission.case)


def _list_model_dtype_switches(case: Case, out_of_memory: bool) -> Iterator[Switch]:
    """Yield dtype switches for a model. Without a `dtype` setting, its weights use the first float input's dtype."""
    input_dtypes = list_float_dtypes(case.inputs, None)
    model_dtype = case.settings.get("dtype") or next(iter(input_dtypes), "float32")
    if mismatched_dtypes := [dtype for dtype in input_dtypes if dtype != model_dtype]:
        suspect = f"a dtype mismatch ({mismatched_dtypes[0]} inputs to a {model_dtype} model)"
        yield Switch(
            f"inputs as {model_dtype}",
            {"inputs": replace_float_dtypes(case.inputs, model_dtype, None)},
            suspect,
            is_root_cause=True,
        )
    dtype = (
        "bfloat16"
        if out_of_memory and model_dtype == "float32"
        else get_alternative_dtype(model_dtype, out_of_memory)
    )
    if dtype and not any(tensor.file for tensor in case.inputs):
        fields = {"settings": {"dtype": dtype}, "inputs": replace_float_dtypes(case.inputs, dtype, None)}
        yield Switch(f"the model and inputs as {dtype}", fields, model_dtype)
