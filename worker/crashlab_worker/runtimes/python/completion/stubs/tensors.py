"""Infers the shape and dtype of an undefined tensor from its consumers and from the report."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crashlab.domain.facts import ReportFacts, ShapeFact
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.operands import Operand
from crashlab_worker.runtimes.python.completion.stubs.sizes import find_size_name, get_default_shape
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage
from crashlab_worker.runtimes.python.completion.stubs.values import Layout, Shape, Tensor

_ARRAY_ATTRIBUTE = re.compile(r"astype|copy|tobytes|flags")
_GRAYSCALE = re.compile(r"(?i)gr[ae]y-?scale|single.channel|\bmnist")
_MAX_RANK = 8


def convert_shape(fact: ShapeFact) -> Shape:
    """Return the dimensions of `fact`, with a shared size for each unspecified one."""
    open_size = "extent" if len(fact.dimensions) > 3 else "length"
    return tuple(
        size if size is not None else open_size if axis else "batch"
        for axis, size in enumerate(fact.dimensions)
    )


def read_layout(fact: ShapeFact) -> Layout:
    """Return the memory layout that the report gives together with the shape `fact`."""
    if re.search(r"(?i)channels.last", fact.evidence):
        return "channels_last"
    is_strided = re.search(
        r"(?i)\b(?:non-?|not )contiguous|\b(?:transposed|permuted)\b(?! conv)", fact.evidence
    )
    return "transposed" if is_strided else "contiguous"


def format_quotation(text: str) -> str:
    return f'the report says "{" ".join(text.split())[:100]}"'


def list_input_facts(facts: ReportFacts) -> list[ShapeFact]:
    """Return the shapes that may describe an input, first those that the report labels as inputs."""
    shapes = [fact for fact in facts.shapes if fact.source != "code" and fact.dimensions]
    return [fact for role in ("input", None) for fact in shapes if fact.role == role]


class TensorInference:
    def __init__(
        self, facts: ReportFacts, variable_names: set[str], is_channels_last: bool, batch_size: int | None
    ) -> None:
        self._batch_size = batch_size
        self._facts = facts
        self._variable_names = variable_names
        self._is_channels_last = is_channels_last
        self._has_backward = any("backward" in frame.function for frame in facts.frames)
        self._claims: dict[ShapeFact, str] = {}

    def find_named_fact(self, usage: Usage) -> ShapeFact | None:
        """Return the shape that the report gives for one of the names of `usage`."""
        shapes = (self._facts.find_shape(name) for name in (usage.path, *usage.names))
        return next((fact for fact in shapes if fact and fact.source != "code"), None)

    def list_tensors(self, usage: Usage, operands: Sequence[Operand]) -> Iterator[Tensor]:
        """Yield the tensors that `usage` may be, most likely first. `operands` are what its consumers expect."""
        default = self._build_default(usage, operands)
        shape_operand = next((operand for operand in operands if operand.shape), None)
        expected_shape = shape_operand.shape if shape_operand else None
        has_channels = len(default.shape) == 4 and (expected_shape or usage.has_name(naming.IMAGE))
        if fact := self.find_named_fact(usage):
            stated_tensor = self._apply_fact(default, fact)
            if has_channels and (image_shape := self._expand_image_size(stated_tensor.shape, default.shape)):
                # A call may crash precisely because it was given a matrix, so that order depends on the name.
                tensors = [replace(stated_tensor, shape=image_shape), stated_tensor]
                yield from tensors if usage.has_name(naming.IMAGE) else tensors[::-1]
            yield stated_tensor
            if expected_shape and len(expected_shape) == len(stated_tensor.shape) + 1:
                yield replace(stated_tensor, shape=("batch", *stated_tensor.shape))
            return
        unsuitable_tensors = []
        for fact in self._list_unnamed_facts(usage, default):
            stated_tensor = self._apply_fact(default, fact)
            if has_channels and (image_shape := self._expand_image_size(stated_tensor.shape, default.shape)):
                self._claims.setdefault(fact, usage.path)
                yield replace(stated_tensor, shape=image_shape)
            batched_tensor = replace(stated_tensor, shape=("batch", *stated_tensor.shape))
            if self._describes_sample(stated_tensor.shape, default.shape if expected_shape else None, usage):
                self._claims.setdefault(fact, usage.path)
                yield from (batched_tensor, stated_tensor)
            elif not expected_shape or len(stated_tensor.shape) == len(expected_shape):
                self._claims.setdefault(fact, usage.path)
                yield stated_tensor
            else:
                unsuitable_tensors.append(stated_tensor)
        yield default
        yield from unsuitable_tensors

    def _expand_image_size(self, size: Shape, default_shape: Shape) -> Shape | None:
        """Return the shape of a batch of images of `size`, if that is only a height and a width."""
        if len(size) != 2 or not all(isinstance(extent, int) for extent in size):
            return None
        channels = default_shape[-1 if self._is_channels_last else 1]
        if channels == "channels" and _GRAYSCALE.search(self._facts.text):
            channels = 1
        return ("batch", *size, channels) if self._is_channels_last else ("batch", channels, *size)

    def _describes_sample(self, shape: Shape, expected_shape: Shape | None, usage: Usage) -> bool:
        """Return whether a stated `shape` lacks the batch dimension that `usage` has."""
        if shape[:1] == ("batch",):
            return False
        if expected_shape:
            return len(shape) + 1 == len(expected_shape)
        is_image = len(shape) == 3 and (usage.has_name(naming.IMAGE) or "[*]" in usage.path)
        return is_image or (self._batch_size is not None and self._batch_size not in shape)

    def _apply_fact(self, tensor: Tensor, fact: ShapeFact) -> Tensor:
        shape = convert_shape(fact)
        is_array = re.search(r"(?i)numpy|ndarray|\bnp\.", fact.evidence)
        return replace(
            tensor,
            shape=("batch", *shape[1:]) if shape[:1] == (self._batch_size,) else shape,
            dtype=fact.dtype or tensor.dtype,
            factory="array" if is_array else tensor.factory,
            value_range=fact.value_range,
            has_stated_dtype=tensor.has_stated_dtype or bool(fact.dtype),
            layout=read_layout(fact),
            is_stated=True,
            evidence=format_quotation(fact.evidence),
        )

    def _list_unnamed_facts(self, usage: Usage, default: Tensor) -> list[ShapeFact]:
        if usage.has_name(naming.LABEL):
            return [fact for fact in self._facts.shapes if fact.role == "label"]
        if re.search(r"(?i)weight|bias|kernel|filter", " ".join(usage.names)):
            return [fact for fact in self._facts.shapes if fact.role == "weight"]
        facts = [
            fact
            for fact in list_input_facts(self._facts)
            if (fact.name not in self._variable_names or fact.role == "input")
            and (not fact.dtype or ("int" in fact.dtype) >= default.is_integer)
        ]
        # Several stated shapes are distributed over the tensors, in order.
        return sorted(facts, key=lambda fact: self._claims.get(fact, usage.path) != usage.path)[:3]

    def _build_default(self, usage: Usage, operands: Sequence[Operand]) -> Tensor:
        shape, dtype = self._infer_from_name(usage)
        evidence = "the code uses it as a tensor"
        if operand := next((operand for operand in operands if operand.shape), None):
            shape, dtype = operand.shape or (), operand.dtype or "float32"
            evidence = f"the code passes it to {operand.callee}"
        shape = self._infer_from_accesses(usage, shape)
        dtype = next((operand.dtype for operand in operands[:1] if operand.dtype), dtype)
        dtype_fact = next(filter(None, map(self._facts.find_dtype, usage.names)), None)
        if not dtype_fact and dtype == "float32":
            unnamed_facts = (
                fact for fact in self._facts.dtypes if fact.name is None and "float" in fact.dtype
            )
            dtype = next((fact.dtype for fact in unnamed_facts), dtype)
        factory = "array" if usage.has_attribute(_ARRAY_ATTRIBUTE) else "tensor"
        return Tensor(
            shape,
            dtype_fact.dtype if dtype_fact else dtype,
            next((operand.factory for operand in operands if operand.factory), factory),
            has_stated_dtype=bool(dtype_fact),
            requires_gradient=self._has_backward and not usage.has_name(naming.LABEL),
            evidence=evidence,
        )

    def _infer_from_name(self, usage: Usage) -> tuple[Shape, str]:
        if usage.has_name(naming.LABEL) or "index" in usage.contexts:
            return ("batch",), "int64"
        if usage.has_name(naming.INDEX):
            return ("batch", "length"), "int64"
        if usage.has_name(naming.MASK):
            return ("batch", "length"), "bool"
        rank = 4 if usage.has_name(naming.IMAGE) else 3 if usage.has_name(naming.SEQUENCE) else 2
        return get_default_shape(rank, self._is_channels_last), "float32"

    def _infer_from_accesses(self, usage: Usage, shape: Shape) -> Shape:
        """Return `shape` with the rank that unpacking, permuting and indexing the tensor require."""
        size = usage.attributes.get("size")
        sizes = usage.attributes.get("shape") or (size.result if size else None)
        permutations = [call for name in ("permute", "transpose") for call in _list_calls(usage, name)]
        ranks = [len(getattr(call.args[0], "elts", call.args)) for call in permutations if call.args]
        axes = (getattr(node, "value", None) for call in permutations for node in call.args)
        ranks += [axis + 1 for axis in axes if isinstance(axis, int)]
        indexes = [key + 1 for key in (sizes.items if sizes else ()) if isinstance(key, int)]
        rank = min(max(len(shape), usage.min_rank, *ranks, *indexes), _MAX_RANK)
        if sizes and sizes.unpack_count and sizes.unpack_count != len(shape):
            default = get_default_shape(sizes.unpack_count, self._is_channels_last)
            names = (next(iter(sizes.ensure_item(axis).names), "") for axis in range(len(default)))
            return tuple(find_size_name(name) or size for name, size in zip(names, default, strict=True))
        return shape if rank == len(shape) else get_default_shape(rank, self._is_channels_last)


def _list_calls(usage: Usage, method: str) -> list[ast.Call]:
    return usage.attributes[method].calls if method in usage.attributes else []
