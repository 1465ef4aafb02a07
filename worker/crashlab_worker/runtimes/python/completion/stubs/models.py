"""Chooses the architecture and the input of an undefined model."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from crashlab.domain.facts import OperationFact, ReportFacts
from crashlab_worker.runtimes.python.completion.stubs.values import Architecture, Model

_KEYWORDS: Mapping[Architecture, re.Pattern[str]] = {
    "dense": re.compile(r"(?i)\b(?:dense|linear|mlp|fully.connected|perceptron)"),
    "convolutional": re.compile(r"(?i)conv(?:\dd|olution|net)|\bcnn|resnet|mobilenet|u-?net|vgg"),
    "recurrent": re.compile(r"(?i)lstm|\bgru\b|\brnn|recurrent"),
    "attention": re.compile(r"(?i)attention|transformer\b|\bbert\b"),
}
_LAYER_CLASS = re.compile(
    r"(?=[A-Z])\w*(?:Conv\w*|Pool\w*|Norm\w*|Dropout\w*|ELU|ReLU6?)|Linear|Dense|LSTM|GRU|(?:Simple)?RNN|Embedding"
    r"|Flatten|Reshape|Activation|Softmax|Sigmoid|Tanh|Upsample|UpSampling\w+"
)
_MAX_DESCRIBED_LAYERS = 40
_DEFAULT_STEP_COUNT = 8


@dataclass(frozen=True)
class DescribedLayer:
    """A row of a model summary, or a layer of a printed model."""

    name: str
    # Source code that consists of literals only.
    arguments: str
    # Without the batch dimension. Empty if the report does not give it.
    output_shape: tuple[int, ...]


def list_models(facts: ReportFacts, evidence: str) -> list[Model]:
    """Return one model per architecture, first those that the report describes or mentions."""
    mentions = {
        name: match[0] for name, pattern in _KEYWORDS.items() if (match := pattern.search(facts.text))
    }
    # Nearly every network has dense layers, so any other mention is more specific.
    names = sorted(_KEYWORDS, key=lambda name: (name not in mentions, name in mentions and name == "dense"))
    models = [
        Model(name, evidence=f'the report mentions "{mentions[name]}"' if name in mentions else evidence)
        for name in names
    ]
    if list_described_layers(facts):
        models.insert(0, Model("described", evidence="the report lists its layers"))
    return models


def list_described_layers(facts: ReportFacts) -> list[DescribedLayer]:
    """Return the layers of the report's model summary, or else those that its prose gives with arguments."""
    layers = [fact for fact in facts.operations if _LAYER_CLASS.fullmatch(fact.name.rpartition(".")[2])]
    described_facts = [fact for fact in layers if fact.source == "summary"] or [
        fact for fact in layers if fact.source == "prose" and (fact.arguments or fact.keywords)
    ]
    return [_describe_layer(fact, facts) for fact in described_facts[:_MAX_DESCRIBED_LAYERS]]


def derive_described_input(facts: ReportFacts) -> tuple[int, ...] | None:
    """Return an input shape, without the batch, that suits the first layer of the report's summary, or None."""
    first_layer = next(iter(list_described_layers(facts)), None)
    if first_layer is None or not (shape := first_layer.output_shape):
        return None
    if first_layer.name == "Embedding":
        return shape[:-1]
    if first_layer.name in ("LSTM", "GRU", "SimpleRNN"):
        return (*(shape[:-1] or (_DEFAULT_STEP_COUNT,)), shape[-1])
    # A layer that changes the channels or features accepts any number of them.
    return shape


def _describe_layer(layer: OperationFact, facts: ReportFacts) -> DescribedLayer:
    arguments = [text for text in map(_normalize_literal, layer.arguments) if text] + [
        f"{keyword}={text}"
        for keyword, source in layer.keywords.items()
        if keyword.isidentifier() and (text := _normalize_literal(source))
    ]
    rows = (fact for fact in facts.shapes if fact.source == "summary" and fact.evidence == layer.evidence)
    shape = next((tuple(size or 1 for size in fact.dimensions[1:]) for fact in rows), ())
    return DescribedLayer(re.sub(r"\W", "", layer.name.rpartition(".")[2]), ", ".join(arguments), shape)


def _normalize_literal(source: str) -> str:
    """Return `source` if it is a Python literal, and otherwise an empty string."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return repr(ast.literal_eval(source))
    return ""
