"""Switches, the single changes to a case that triage tries as workarounds, and builders for common ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crashlab.domain.case import Case, Tensor
from crashlab.domain.submission import Submission
from crashlab_worker.reduction.tensors import dump_tensors
from crashlab_worker.sandbox.thread_pools import MIN_THREAD_COUNT


@dataclass(frozen=True)
class Switch:
    """One change to a case's fields that may be a workaround."""

    # Completes the sentence "it passes with ...".
    change: str
    fields: Mapping[str, Any]
    # The cause if the changed case passes. Completes the sentence "the crash is triggered by ...".
    suspect: str | None = None
    # Whether `suspect` is itself a fault, which then explains any other switch that passes.
    is_root_cause: bool = False
    # The root cause if this switch passes, and so does another with the same value.
    joint_suspect: str | None = None

    def apply_to(self, submission: Submission) -> Submission:
        """Return `submission` with `fields` set. The value of `script` is the code, and not a file's name."""
        fields = dict(self.fields)
        if (script := fields.pop("script", None)) and submission.case.script:
            submission = submission.with_files({submission.case.script: script.encode()})
        return submission.with_fields(**fields)


def describe_dtype_mismatch(*dtypes: str) -> str:
    return f"a dtype mismatch ({' with '.join(sorted(dtypes))})"


def list_float_dtypes(tensors: Sequence[Tensor], default_dtype: str | None) -> list[str]:
    """Return the distinct float dtypes of `tensors`, or an empty list if any is read from a file."""
    if any(tensor.file for tensor in tensors):
        return []
    dtypes = (tensor.dtype or default_dtype for tensor in tensors)
    return list(dict.fromkeys(dtype for dtype in dtypes if dtype and "float" in dtype))


def replace_float_dtypes(
    tensors: Sequence[Tensor], dtype: str, default_dtype: str | None
) -> list[dict[str, Any]]:
    """Return `tensors` as case fields, with each float tensor set to `dtype`.

    A tensor without a dtype counts as `default_dtype`.
    """
    return [
        {**fields, "dtype": dtype} if "float" in fields.get("dtype", default_dtype or "") else fields
        for fields in dump_tensors(tensors)
    ]


def get_alternative_dtype(dtype: str, out_of_memory: bool) -> str | None:
    """Return the dtype to try instead of `dtype`. With `out_of_memory`, only a narrower one is returned."""
    if out_of_memory:
        return "float32" if dtype == "float64" else None
    return "float64" if dtype == "float32" else "float32"


def list_op_dtype_switches(
    case: Case, out_of_memory: bool, default_dtype: str = "float32"
) -> Iterator[Switch]:
    """Yield switches that unify the mixed float dtypes of an op's tensors, or change their common dtype."""
    assert case.op
    input_dtypes = list_float_dtypes([*case.inputs, *case.op.outputs], default_dtype)
    has_mixed_dtypes = len(input_dtypes) > 1
    alternatives = (get_alternative_dtype(input_dtype, out_of_memory) for input_dtype in input_dtypes)
    for dtype in input_dtypes if has_mixed_dtypes else filter(None, alternatives):
        op = case.op.model_dump(exclude_unset=True)
        if case.op.outputs:
            op["outputs"] = replace_float_dtypes(case.op.outputs, dtype, default_dtype)
        fields = {"inputs": replace_float_dtypes(case.inputs, dtype, default_dtype), "op": op}
        suspect = describe_dtype_mismatch(*input_dtypes) if has_mixed_dtypes else input_dtypes[0]
        yield Switch(f"inputs as {dtype}", fields, suspect, is_root_cause=has_mixed_dtypes)


def list_single_thread_switches(case: Case) -> Iterator[Switch]:
    """Yield a switch to one thread, if `case` runs on the CPU with more than one."""
    if (case.settings.get("threads") or case.limits.cpus or MIN_THREAD_COUNT) > 1 and case.device == "cpu":
        yield Switch("one thread", {"settings": {"threads": 1}}, "the use of several threads")


def list_setting_switches(
    case: Case, name: str, value: object, change: str, suspect: str | None
) -> Iterator[Switch]:
    """Yield a switch that sets `name` to `value`, unless `case` already does. `value` must not be the default."""
    if case.settings.get(name) != value:
        yield Switch(change, {"settings": {name: value}}, suspect)


def list_disabling_switches(case: Case, **features: str) -> Iterator[Switch]:
    """Yield a switch for each enabled setting in `features`, which maps off-by-default settings to display names."""
    for name, feature in features.items():
        if case.settings.get(name):
            yield Switch(f"{feature} off", {"settings": {name: None}}, feature)
