"""Chooses an op's operands: those that the report states, and otherwise values that are valid for its input."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from crashlab.domain.facts import ReportFacts, ShapeFact
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation, read_layout
from crashlab_worker.runtimes.python.completion.stubs.values import Constant, Tensor

_SYNONYMS = (
    ("kernel_size", "ksize", "pool_size", "window_size", "window_shape"),
    ("stride", "strides", "window_strides"),
    ("dilation", "dilations", "dilation_rate"),
    ("dim", "axis"),
    ("groups", "num_groups"),
    ("in_channels", "num_channels", "num_features"),
    ("out_channels", "filters", "num_filters"),
    ("in_features", "input_size", "num_features"),
    ("out_features", "units", "num_units", "hidden_size", "output_size"),
    ("num_embeddings", "input_dim", "vocab_size"),
    ("embedding_dim", "output_dim", "embedding_size", "embedding_dimension", "embed_dim", "d_model"),
    ("num_heads", "nhead"),
    ("num_classes", "depth"),
)
_INDEX = re.compile(r"index|indices|ids|segment_ids|targets?|labels?")
_WEIGHT = re.compile(r"weights?|filters?|kernel|rhs|params")
_TENSOR = re.compile(
    r"inputs?\d?|tensor\d?|self|[xyab]\d?|other|mat\d|vec|src|source|updates|values?|data|images?|logits|log_probs"
    r"|grid|query|key|grad\w*|matrix|lhs|operand|features|predictions|condition|mask"
    r"|orig_(?:in|out)put|out_backprop|\w+_(?:tensor|values)"
)
_OPERAND_PAIR = re.compile(r"\b(?:two|both) (?:\w+ )?(?:inputs|tensors|arrays|matrices|operands)")
_ITEM_COUNTS = (4, 6)
_VALID_EVIDENCE = "the report does not state it, and this value is valid for the input"


def list_stated_shapes(facts: ReportFacts) -> list[ShapeFact]:
    """Return the shapes that may be operands: those in prose, then those in the output and in errors."""
    shapes = [
        fact for fact in facts.shapes if fact.role not in ("output", "allocation") and fact.source != "code"
    ]
    shapes = [fact for fact in shapes if fact.source == "prose"] or shapes
    return shapes * 2 if len(shapes) == 1 and _OPERAND_PAIR.search(shapes[0].evidence) else shapes


class OperandChooser:
    """Chooses operands in order. The first tensor is the input, for which the later ones must be valid."""

    def __init__(
        self, facts: ReportFacts, operation: str, is_channels_last: bool, adds_batch: bool, variant: int
    ) -> None:
        self._facts, self._operation, self._variant = facts, operation, variant
        self._is_channels_last, self._adds_batch = is_channels_last, adds_batch
        self._unclaimed_shapes = list_stated_shapes(facts)
        # The integers among the operands so far, by parameter.
        self.integers: dict[str, int] = {}
        self._shape: tuple[int, ...] | None = None

    def has_shape_named(self, name: str) -> bool:
        return any(fact.name == name for fact in self._unclaimed_shapes)

    def select_optional_tensors(self, names: Sequence[str]) -> list[Tensor]:
        """Return a tensor for each of `names`, or none if no stated shape is left. The last one is repeated."""
        tensors: list[Tensor] = []
        for name in names:
            tensors += [self.choose_tensor(name)] if self._unclaimed_shapes else tensors[-1:]
        return tensors

    def find_stated_scalar(self, name: str) -> Constant | None:
        synonyms = [synonym for group in _SYNONYMS if name in group for synonym in group]
        fact = next(filter(None, map(self._facts.find_scalar, (name, *synonyms))), None)
        if fact is None:
            return None
        if type(fact.value) is int:
            self.integers[name] = fact.value
        return Constant((repr(fact.value),), is_stated=True, evidence=format_quotation(fact.evidence))

    def choose_operand(self, name: str, is_layer_argument: bool = False) -> Tensor | Constant:
        is_tensor = any(pattern.fullmatch(name) for pattern in (_INDEX, _WEIGHT, _TENSOR))
        if (is_tensor and not is_layer_argument) or (self.has_shape_named(name) and not is_layer_argument):
            return self.choose_tensor(name)
        stated_scalar = self.find_stated_scalar(name)
        if name in ("ksize", "strides") and self._operation[0].isupper() and not is_layer_argument:
            return self._expand_window(name, stated_scalar)
        if stated_scalar:
            return stated_scalar
        value = self._invent_scalar(name)
        if type(value) is int:
            self.integers[name] = value
        return Constant((repr(value),), evidence=_VALID_EVIDENCE)

    def _expand_window(self, name: str, stated_scalar: Constant | None) -> Constant:
        """Return a window size or a stride as a low-level op takes it, with one entry for each axis."""
        if stated_scalar and name not in self.integers:
            return stated_scalar
        sizes = [1, *[self.integers.get(name, 1)] * (len(self._shape or ()) - 2), 1]
        return replace(stated_scalar or Constant((), evidence=_VALID_EVIDENCE), sources=(repr(sizes),))

    def choose_tensor(self, name: str) -> Tensor:
        is_index = bool(_INDEX.fullmatch(name))
        fact = self._claim_shape(name, is_index)
        shape = self._convert_shape(fact) if fact else self._derive_shape(name)
        dtype_facts = (other.dtype for other in self._facts.dtypes if other.name in (name, None))
        dtype = (fact and fact.dtype) or next(
            (item for item in dtype_facts if ("int" in item) >= is_index), None
        )
        self._shape = shape if self._shape is None else self._shape
        return Tensor(
            shape,
            dtype or ("int64" if is_index else "bool" if name in ("mask", "condition") else "float32"),
            bound=self._get_index_bound(name) if is_index else 0,
            value_range=fact.value_range if fact else None,
            layout=read_layout(fact) if fact else "contiguous",
            is_stated=fact is not None,
            evidence=format_quotation(fact.evidence) if fact else _VALID_EVIDENCE,
        )

    def _claim_shape(self, name: str, is_index: bool) -> ShapeFact | None:
        role = "label" if is_index else "weight" if _WEIGHT.fullmatch(name) else "input"
        shapes = self._unclaimed_shapes
        matches = [fact for fact in shapes if fact.name == name] or [
            fact for fact in shapes if fact.role == role
        ]
        fact = next(iter(matches or [fact for fact in shapes if fact.role in (None, "input")]), None)
        if fact:
            shapes.remove(fact)
        return fact

    def _convert_shape(self, fact: ShapeFact) -> tuple[int, ...]:
        stated_batch = self._facts.find_scalar("batch_size")
        batch_size = stated_batch.value if stated_batch and type(stated_batch.value) is int else None
        if self._adds_batch and self._shape is None:
            fact = replace(fact, dimensions=(None, *fact.dimensions))
        open_size = _ITEM_COUNTS[self._variant % 2]
        return tuple(
            size if size is not None else (not axis and batch_size) or open_size
            for axis, size in enumerate(fact.dimensions)
        )

    def _get_spatial_rank(self) -> int | None:
        match = re.search(r"([123])[dD]", self._operation)
        return int(match[1]) if match else None

    def _derive_input_shape(self) -> tuple[int, ...]:
        """Return an input for the constructor arguments of a layer."""
        batch_size, integers = _ITEM_COUNTS[self._variant % 2], self.integers
        if rank := self._get_spatial_rank():
            channel_count = integers.get("in_channels") or integers.get("num_features") or 4
            extents = (32,) * rank
            return (
                (batch_size, *extents, channel_count)
                if self._is_channels_last
                else (batch_size, channel_count, *extents)
            )
        names = ("in_features", "input_size", "embed_dim", "d_model", "normalized_shape")
        size = next((integers[name] for name in names if name in integers), 16)
        return (
            (batch_size, 12, size)
            if re.search(r"LSTM$|GRU$|RNN$|Attention|Transformer", self._operation)
            else (batch_size, size)
        )

    def _derive_shape(self, name: str) -> tuple[int, ...]:
        shape, operation = self._shape, self._operation.lower()
        if shape is None:
            return self._derive_input_shape()
        if _INDEX.fullmatch(name):
            has_input_rank = re.fullmatch(r"scatter\w*|take_along\w+", operation) or (
                operation == "gather" and name == "index"
            )
            return shape if has_input_rank else (*shape[:1], 1) if operation.endswith("_nd") else shape[:1]
        if _WEIGHT.fullmatch(name) and "conv" in operation and len(shape) > 2:
            kernel = self._get_kernel_shape(len(shape) - 2)
            if self._is_channels_last:
                return (*kernel, shape[-1], 8)
            group_count = self._get_stated_integer("groups", 1)
            output_count = self._get_stated_integer("out_channels", 8 * group_count)
            return (
                (shape[1], 8, *kernel)
                if "transpose" in operation
                else (output_count, shape[1] // group_count, *kernel)
            )
        if name == "weight":
            return (50, 8) if "embedding" in operation else (8, *shape[-1:])
        if name == "grid":
            return (*shape[:1], *shape[2:], max(len(shape) - 2, 1))
        return (*shape[:-2], *shape[-1:], 8) if re.fullmatch(r"b?mm|matmul|dot", operation) else shape

    def _get_stated_integer(self, name: str, default: int) -> int:
        self.find_stated_scalar(name)
        return self.integers.get(name) or default

    def _get_kernel_shape(self, rank: int) -> tuple[int, ...]:
        fact = self._facts.find_scalar("kernel_size")
        if fact and isinstance(fact.value, tuple) and all(type(size) is int for size in fact.value):
            return tuple(map(int, fact.value))
        return (self._get_stated_integer("kernel_size", 1),) * rank

    def _get_index_bound(self, name: str) -> int:
        """Return the exclusive upper bound of valid indices."""
        shape = self._shape or (1,)
        if "embedding" in self._operation.lower():
            return self.integers.get("num_embeddings") or self.integers.get("input_dim") or 2
        if re.match(r"target|label", name):
            return max(shape[min(1, len(shape) - 1)], 1)
        return max(shape[self.integers.get("dim", self.integers.get("axis", 0)) % len(shape)], 1)

    def _invent_scalar(self, name: str) -> object:
        stated_shape = next((self._convert_shape(fact) for fact in self._unclaimed_shapes), (4, 16))
        shape = (stated_shape if self._shape is None else self._shape) or (1,)
        channel_axis = (
            -1 if self._is_channels_last else -1 - (self._get_spatial_rank() or max(len(shape) - 2, 0))
        )
        is_first = self._variant % 2 == 0
        values: Mapping[str, object] = {
            r"dim\d?|axis": 0 if is_first or name == "dim0" else len(shape) - 1,
            r"perm|dims|axes": list(reversed(range(len(shape)))),
            r"(?:new_?)?shape": [math.prod(shape)] if is_first else list(shape),
            r"multiples|repeats|reps": [1 + is_first] * len(shape),
            r"paddings|pad_width": [[1, 1]] * len(shape),
            r"pad": [1, 1],
            r"size": [8] * max(len(shape) - 2, 1),
            r"padding": "VALID" if self._is_channels_last else 0,
            r"kernel_size|ksize|pool_size|output_size": 2 if is_first else 1,
            r"k|strides?|\w*groups|num_heads|nhead|chunks|num_or_size_splits|\w*scale_factor": 1,
            r"in_channels|num_channels|num_features": shape[max(channel_axis, -len(shape))],
            r"in_features|input_size|embed_dim|d_model|normalized_shape": shape[-1],
            r"num_segments": max(shape[0], 1),
            r"num_embeddings|input_dim": 50,
            r"input_lengths": [shape[0]] * shape[min(1, len(shape) - 1)],
        }
        return next(
            (value for pattern, value in values.items() if re.fullmatch(pattern, name)), 8 if is_first else 4
        )
