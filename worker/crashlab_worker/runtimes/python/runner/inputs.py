"""Generates a case's input data, identically for a given seed on every framework."""

import math
from typing import Any, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from .events import emit_event
from .failures import InvalidCaseError, reject_field_on_error
from .jobs import PythonJob, TensorFields

# Larger inputs repeat one block, so that generation needs no extra memory. A prime size does not align with rows.
_BLOCK_SIZE = 262_139


class InputSpec(NamedTuple):
    """A model's declaration of one input. A dynamic dimension is None."""

    dtype: str = "float32"
    shape: Optional[Sequence[Optional[int]]] = None
    range: Optional[Tuple[int, int]] = None


class InputData:
    """One input of a job, validated against its `InputSpec`. Values are generated or read on demand."""

    def __init__(self, index: int, tensor_fields: TensorFields, spec: InputSpec, seed: Optional[int]) -> None:
        self.field = f"inputs[{index}]"
        self.permute: Optional[List[int]] = tensor_fields.get("permute")
        file_name = tensor_fields.get("file")
        self.file_array = (
            _load_array(file_name, tensor_fields.get("shape"), self.field) if file_name else None
        )
        self.shape: List[int] = list(
            tensor_fields["shape"] if self.file_array is None else self.file_array.shape
        )
        self.dtype: str = tensor_fields.get("dtype") or (
            spec.dtype if self.file_array is None else self.file_array.dtype.name
        )
        self._range = tensor_fields.get("range") or spec.range
        self._seed = [seed, index]
        emit_event(input={"shape": self.shape, "dtype": self.dtype, "range": self._range})
        if self.permute is not None and len(self.permute) != len(self.shape):
            raise InvalidCaseError(f"{self.field}.permute: the data has {len(self.shape)} dimensions")
        if spec.shape is not None:
            self._check_shape(spec.shape)

    def _check_shape(self, expected_shape: Sequence[Optional[int]]) -> None:
        shape = self.shape if self.permute is None else [self.shape[axis] for axis in self.permute]
        if len(shape) != len(expected_shape):
            raise InvalidCaseError(
                f"{self.field}.shape: the model takes {len(expected_shape)} dimensions, but {len(shape)} were given"
            )
        if any(expected_size not in (None, size) for expected_size, size in zip(expected_shape, shape)):
            expected_text = ", ".join("any" if size is None else str(size) for size in expected_shape)
            raise InvalidCaseError(
                f"{self.field}.shape: the model takes [{expected_text}], but {shape} was given"
            )

    def iterate_chunks(self, element_count: int) -> Iterator[Tuple[slice, Any]]:
        """Yield `element_count` flattened values in chunks, each with the slice that it fills."""
        file_array = None if self.file_array is None else self.file_array.reshape(-1)
        block = self._generate_values(min(element_count, _BLOCK_SIZE)) if file_array is None else None
        for start in range(0, element_count, _BLOCK_SIZE):
            chunk_slice = slice(start, min(start + _BLOCK_SIZE, element_count))
            source = block[: chunk_slice.stop - start] if block is not None else file_array[chunk_slice]  # type: ignore[index]
            yield chunk_slice, source.astype(source.dtype.newbyteorder("="))

    def to_array(self) -> Any:
        """Return the data as a NumPy array. NumPy has no bfloat16, so that dtype is returned as float32."""
        with reject_field_on_error(f"{self.field}.shape", lambda error: isinstance(error, ValueError)):
            array = np.empty(self.shape, "float32" if self.dtype == "bfloat16" else self.dtype)
        for chunk_slice, values in self.iterate_chunks(array.size):
            array.reshape(-1)[chunk_slice] = values
        return array if self.permute is None else array.transpose(self.permute)

    def _generate_values(self, element_count: int) -> Any:
        generator = np.random.RandomState(self._seed)
        if "int" not in self.dtype and self.dtype != "bool":
            low, high = self._range or (0, 1)
            fraction = generator.random_sample(element_count)
            return low * (1 - fraction) + high * fraction
        low, high = (math.ceil(bound) for bound in self._range or (0, 2))
        dtype = "uint8" if self.dtype == "bool" else self.dtype
        if not self._range or np.iinfo(dtype).min <= low <= max(low, high - 1) <= np.iinfo(dtype).max:
            return generator.randint(low, max(high, low + 1), element_count, dtype=dtype)
        raise InvalidCaseError(f"{self.field}.range: {self.dtype} cannot hold values from {low} to {high}")


def _load_array(name: str, shape: Optional[List[int]], field: str) -> Any:
    with reject_field_on_error(f"{field}.file", lambda _: True):
        file_array = np.load(name, mmap_mode="r", allow_pickle=False)
    if not isinstance(file_array, np.ndarray) or file_array.dtype.kind not in "biufc":
        raise InvalidCaseError(f"{field}.file: {name} must be a .npy file of numbers")
    if shape is not None and list(file_array.shape) != shape:
        raise InvalidCaseError(
            f"{field}.shape: {name} has the shape {list(file_array.shape)}, but {shape} was given"
        )
    return file_array


def create_inputs(job: PythonJob, specs: Sequence[InputSpec] = (), is_exact: bool = False) -> List[InputData]:
    """Return the inputs of `job`.

    With `is_exact`, the model takes exactly the inputs in `specs`, whose shapes are used if the case has no inputs.
    """
    emit_event(phase="inputs", location=None)
    case_inputs = job["inputs"] or (
        [_get_default_fields(index, spec) for index, spec in enumerate(specs)] if is_exact else []
    )
    if is_exact and len(case_inputs) != len(specs):
        raise InvalidCaseError(f"inputs: the model takes {len(specs)}, but the case gives {len(case_inputs)}")
    padded_specs = [*specs, *[InputSpec()] * len(case_inputs)]
    return [
        InputData(index, tensor_fields, padded_specs[index], job["seed"])
        for index, tensor_fields in enumerate(case_inputs)
    ]


def _get_default_fields(index: int, spec: InputSpec) -> TensorFields:
    if spec.shape is None or None in spec.shape[1:]:
        raise InvalidCaseError(f"inputs[{index}].shape: required, because the model's input shape is dynamic")
    if None in spec.shape:
        emit_event(difference="no shape was given, so the batch size was 1")
    return {"shape": [1 if size is None else size for size in spec.shape]}
