"""Relates the buffer of a memory error to the inputs of a model or an op."""

import math
import re
from dataclasses import replace

from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.trials.trial import Trial


def identify_buffer(check: CheckedTrial) -> CheckedTrial:
    """Return `check` with `error.same_size_input` set, if exactly one input has the size of the buffer.

    The buffer may be that input, or another tensor of its shape and dtype, such as its gradient.
    """
    if check.error is None:
        return check
    names = [
        f"inputs[{index}], {dtype} {shape}"
        for index, (shape, dtype) in enumerate(_list_inputs(check.trial))
        if shape is not None and dtype and _compute_byte_count(shape, dtype) == check.error.allocation_size
    ]
    if len(names) != 1:
        return check
    return replace(check, error=check.error.model_copy(update={"same_size_input": names[0]}))


def _list_inputs(trial: Trial) -> list[tuple[list[int] | None, str | None]]:
    """Return the shape and dtype of each input, as the runner reported it or else as the case gives it."""
    if trial.submission.case.script:
        return []
    inputs = [(list(event.shape), event.dtype) for event in trial.runner_report.inputs]
    return [*inputs] or [(tensor.shape, tensor.dtype) for tensor in trial.submission.case.inputs]


def _compute_byte_count(shape: list[int], dtype: str) -> int:
    """Return the size of a tensor, or -1 if `dtype` does not end in its number of bits."""
    bit_count = re.fullmatch(r"[a-z]{1,10}(\d{1,3})", dtype)
    return math.prod(shape) * int(bit_count[1]) // 8 if bit_count else -1
