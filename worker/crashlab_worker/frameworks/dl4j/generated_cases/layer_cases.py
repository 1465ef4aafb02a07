"""Generates a script that runs and trains a network around one layer, with the stated arguments and input."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crashlab.domain.facts import OperationFact, ReportFacts
from crashlab_worker.frameworks.dl4j.generated_cases import arrays
from crashlab_worker.frameworks.dl4j.generated_cases.arrays import ArraySpec, Shape
from crashlab_worker.frameworks.dl4j.generated_cases.attribution import Assumption
from crashlab_worker.frameworks.dl4j.generated_cases.base_completer import (
    GeneratedCaseCompleter,
    GeneratedScript,
    ScriptOptions,
)
from crashlab_worker.frameworks.dl4j.generated_cases.layer_types import LayerType
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.standalone_program import render_template

_TEMPLATE = Path(__file__).with_name("LayerCase.java.jinja")
_MAX_VARIANT_COUNT = 12
_BATCH_SIZE, _CHANNEL_COUNT, _SPATIAL_SIZE, _OUTPUT_SIZE = 2, 3, 12, 2
_MAX_IMAGE_CHANNEL_COUNT = 4
_INPUT_TYPES = ("feedForward", "recurrent", "convolutional", "convolutional3D")
_CONVOLUTION_MODE = re.compile(
    r"\b(causal)\b|\b(same|truncate|strict)['\"`]? (?:convolution )?(?:mode|padding)"
    r"|mode[ .:=('\"`]{1,3}(same|truncate|strict)\b",
    re.I,
)


@dataclass(frozen=True)
class _Setter:
    # The names under which a report may state the argument's value.
    names: tuple[str, ...]
    # The candidate values if the report states none. If empty, the builder's default applies.
    defaults: tuple[int, ...] = ()
    # The candidate values if the report only mentions the argument, which suggests a non-default value.
    mentioned_values: tuple[int, ...] = ()
    is_per_dimension: bool = True


_SETTERS = {
    "kernelSize": _Setter(("kernel_size", "kernel", "pool_size"), (3, 2)),
    "stride": _Setter(("stride", "strides"), mentioned_values=(2, 3)),
    "padding": _Setter(("padding",)),
    "dilation": _Setter(("dilation", "dilation_rate"), mentioned_values=(4, 2)),
    "size": _Setter(("size", "scale_factor"), (2, 3), is_per_dimension=False),
    "depthMultiplier": _Setter(("depth_multiplier",), (2,), is_per_dimension=False),
    "nOut": _Setter(
        ("nOut", "out_channels", "filters", "num_filters", "units", "num_units", "hidden_size"),
        (8,),
        is_per_dimension=False,
    ),
}


@dataclass(frozen=True)
class _Argument:
    setter: str
    # Java source text.
    value: str
    # The quoted report text, or None if the value is generated.
    evidence: str | None = None


class LayerCompleter(GeneratedCaseCompleter):
    def __init__(self, facts: ReportFacts, layer: LayerType, operation: OperationFact) -> None:
        self._layer, self._operation = layer, operation
        choices = [
            arguments for setter in layer.setters if (arguments := self._list_arguments(facts, setter))
        ]
        # Sort by the sum of the indexes, so that combinations of preferred values come first.
        indexes = sorted(itertools.product(*(range(len(arguments)) for arguments in choices)), key=sum)
        self._combinations = [
            [arguments[index] for arguments, index in zip(choices, combination, strict=True)]
            for combination in indexes[:_MAX_VARIANT_COUNT]
        ]
        super().__init__(facts, max(len(self._combinations), 2))

    def generate_script(self, options: ScriptOptions) -> GeneratedScript:
        layer, arguments = self._layer, self._combinations[options.variant % len(self._combinations)]
        shape, shape_evidence, is_shape_stated = self._select_shape(options.variant)
        dtype = next(
            (fact.dtype for fact in self.facts.dtypes if "float" in fact.dtype), arrays.DEFAULT_DTYPE
        )
        features = arrays.format_array(ArraySpec(shape, dtype), options.has_data_types)
        features_stub = Stub("features", features, shape_evidence)
        argument_stubs = [
            Stub(argument.setter, argument.value, f"the report omits this argument of {layer.class_name}")
            for argument in arguments
            if argument.evidence is None
        ]
        _, channel_count, *spatial_sizes = shape
        # An input type lists the channels last, except that of a sequence.
        sizes = (
            [channel_count, *spatial_sizes] if layer.spatial_rank == 1 else [*spatial_sizes, channel_count]
        )
        text = render_template(
            _TEMPLATE,
            options=options,
            layer=layer,
            reported_name=self._operation.name,
            arguments=arguments,
            pooling_type="AVG" if "avg" in self._operation.name.lower() else None,
            input_type=f"{_INPUT_TYPES[layer.spatial_rank]}({', '.join(map(str, sizes))})",
            output_size=_OUTPUT_SIZE,
            features=features,
            labels=arrays.format_array(ArraySpec((shape[0], _OUTPUT_SIZE)), options.has_data_types),
        )
        evidence = f'the report says "{self._operation.evidence}"'
        network_stub = Stub(
            layer.class_name, "a network with this layer, which is run and trained", evidence, "edit"
        )
        assumptions = [Assumption(stub, "argument") for stub in argument_stubs if stub.name != "nOut"]
        assumptions += [] if is_shape_stated else [Assumption(features_stub, "argument")]
        return GeneratedScript(text, [network_stub, *argument_stubs, features_stub], assumptions)

    def _select_shape(self, variant: int) -> tuple[Shape, str, bool]:
        """Return the input's channels-first shape, its evidence, and whether the report states it."""
        facts, rank = self.facts, self._layer.spatial_rank + 2
        batch_size = _find_size(facts, "batch_size") or _BATCH_SIZE + variant % 2
        for fact in arrays.list_input_shapes(facts):
            if len(fact.dimensions) in (rank, rank - 1):
                shape = (batch_size, *arrays.resolve_dimensions(fact))[-rank:]
                is_channels_last = rank > 3 and shape[-1] <= _MAX_IMAGE_CHANNEL_COUNT < shape[1]
                shape = (shape[0], shape[-1], *shape[1:-1]) if is_channels_last else shape
                return shape, f'the report says "{fact.evidence}"', not is_channels_last
        channel_count = (
            _find_size(facts, "nIn", "in_channels", "num_channels", "num_features") or _CHANNEL_COUNT
        )
        spatial_size = _find_size(facts, "sequence_length", "num_steps") or _SPATIAL_SIZE
        return (
            (batch_size, channel_count, *[spatial_size] * (rank - 2)),
            "the report states no input shape",
            False,
        )

    def _list_arguments(self, facts: ReportFacts, name: str) -> list[_Argument]:
        """Return the alternative values for the builder method `name`, or none to leave its default."""
        if name == "convolutionMode":
            return self._list_convolution_modes(facts.text)
        setter = _SETTERS[name]
        count = self._layer.spatial_rank if setter.is_per_dimension else 1
        if stated := self._find_stated_values(facts, name):
            values, evidence = stated
            return [_Argument(name, ", ".join(map(str, (values * count)[:count])), evidence)]
        is_mentioned = re.search(rf"\b{name[:5]}", facts.text, re.I)
        alternatives = (setter.mentioned_values if is_mentioned else ()) or setter.defaults
        return [_Argument(name, ", ".join([str(value)] * count)) for value in alternatives]

    def _list_convolution_modes(self, text: str) -> list[_Argument]:
        modes = ["Same", "Truncate"]
        if self._layer.class_name == "Convolution1DLayer":
            modes.insert(1, "Causal")
        if match := _CONVOLUTION_MODE.search(text):
            return [
                _Argument(
                    "convolutionMode", f"ConvolutionMode.{match[match.lastindex or 0].title()}", match[0]
                )
            ]
        return [_Argument("convolutionMode", f"ConvolutionMode.{mode}") for mode in modes]

    def _find_stated_values(self, facts: ReportFacts, name: str) -> tuple[list[int], str] | None:
        operation, names = self._operation, (name, *_SETTERS[name].names)
        texts = [operation.keywords[key] for key in names if key in operation.keywords]
        texts += [" ".join(operation.arguments)] if name == self._layer.setters[0] else []
        sources = [(text, operation.evidence) for text in texts]
        sources += [(str(fact.value), fact.evidence) for fact in map(facts.find_scalar, names) if fact]
        return next(
            ((_parse_sizes(text), evidence) for text, evidence in sources if _parse_sizes(text)),
            None,
        )


def _parse_sizes(text: str) -> list[int]:
    """Return the integers of `3`, `(3, 3)` or `3x3`, or none if `text` is anything else."""
    return (
        [int(size) for size in re.findall(r"\d+", text)]
        if re.fullmatch(r"(?:\d{1,9}+(?!\d)|[ ,x()\[\]])+", text)
        else []
    )


def _find_size(facts: ReportFacts, *names: str) -> int | None:
    values: Sequence[object] = [fact.value for fact in map(facts.find_scalar, names) if fact]
    return next((value for value in values if type(value) is int and value > 0), None)
