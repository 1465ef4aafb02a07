"""Converts inputs and arguments to PyTorch objects, and finds the tensors in nested outputs."""

import re
from typing import Any, Iterator, Mapping

import torch

from ....runtimes.python.runner.calls import resolve_attribute
from ....runtimes.python.runner.failures import reject_field_on_error
from ....runtimes.python.runner.inputs import InputData
from ....runtimes.python.runner.jobs import PythonJob


def create_tensor(input_data: InputData, job: PythonJob) -> Any:
    dtype = resolve_attribute(torch, input_data.dtype, f"{input_data.field}.dtype")
    with reject_field_on_error(f"{input_data.field}.shape", lambda error: "overflow" in str(error)):
        tensor = torch.empty(input_data.shape, dtype=dtype, device=job["device"])
    for chunk_slice, values in input_data.iterate_chunks(tensor.numel()):
        tensor.view(-1)[chunk_slice].copy_(torch.from_numpy(values))
    if job["settings"].get("channels_last") and tensor.dim() == 4 and input_data.permute is None:
        return tensor.contiguous(
            memory_format=resolve_attribute(torch, "channels_last", "settings.channels_last")
        )
    return tensor if input_data.permute is None else tensor.permute(input_data.permute)


def resolve_torch_name(value: Any) -> Any:
    """Resolve a string such as `torch.float16`, since JSON cannot hold a dtype or layout.

    Other values are unchanged.
    """
    is_name = isinstance(value, str) and re.fullmatch(r"torch(\.[a-z_]\w*)+", value)
    return resolve_attribute(torch, value[len("torch.") :], value) if is_name else value


def iterate_tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from iterate_tensors(item)
