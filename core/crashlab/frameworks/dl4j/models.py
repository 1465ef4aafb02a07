"""Classifies DL4J model configs and reads their layers."""

import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import MAX_TEXT_BYTES, File, open_file, read_text
from crashlab.primitives.serialization import load_json

ModelKind = Literal["network", "graph", "keras-sequential", "keras-functional"]

_SAVED_CONFIG = "configuration.json"


@dataclass(frozen=True)
class ConfigNode:
    """A layer, vertex or preprocessor. `kind` and the keys of `fields` are lowercase, as case varies by release."""

    kind: str
    fields: dict[str, Any]

    def get_size(self, field: str) -> int | None:
        value = self.fields.get(field)
        return value if isinstance(value, int) and value > 0 else None


def detect_model_kind(config: Any) -> ModelKind | None:
    """Return the kind of `config`: MultiLayerConfiguration, ComputationGraphConfiguration or Keras."""
    if not isinstance(config, dict):
        return None
    if "confs" in config:
        return "network"
    if "vertices" in config:
        return "graph"
    if "class_name" in config and "config" in config:
        return "keras-sequential" if config["class_name"] == "Sequential" else "keras-functional"
    return None


def get_saved_model_name(submission: Submission) -> str | None:
    """Return the model's file name if it is a zip from ModelSerializer, or else None."""
    model = submission.case.model
    return model if isinstance(model, str) and model.lower().endswith(".zip") else None


def load_config(submission: Submission) -> Any:
    """Return the model's config, read from the zip for a saved model. Raises `InvalidInputError`."""
    name = get_saved_model_name(submission)
    return _load_saved_config(name, submission.files[name]) if name else submission.config


def _load_saved_config(name: str, file: File) -> Any:
    try:
        with (
            open_file(file) as stream,
            zipfile.ZipFile(stream) as archive,
            archive.open(_SAVED_CONFIG) as entry,
        ):
            data = entry.read(MAX_TEXT_BYTES + 1)
    except KeyError:
        raise InvalidInputError(
            "model", f"{name} has no {_SAVED_CONFIG}, so ModelSerializer did not write it"
        ) from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise InvalidInputError("model", f"{name} cannot be read as a zip: {error}") from None
    return load_json(read_text(data, "model"), "model")


def parse_config_node(value: Any) -> ConfigNode:
    """Parse `{"@class": ...}`, or the `{"dense": {...}}` format of 0.9.1 and 1.0.0-alpha."""
    if not isinstance(value, dict):
        return ConfigNode("", {})
    kind = str(value.get("@class", ""))
    if not kind and len(value) == 1 and isinstance(inner_fields := next(iter(value.values())), dict):
        kind, value = next(iter(value)), inner_fields
    return ConfigNode(kind.rpartition(".")[2].lower(), {key.lower(): field for key, field in value.items()})


def get_layer(conf: Any) -> ConfigNode:
    """Return the layer of the NeuralNetConfiguration `conf`, without wrappers such as FrozenLayer."""
    layer = parse_config_node(get_member(conf, "layer"))
    for key in ("underlying", "layer", "fwd"):
        if isinstance(layer.fields.get(key), dict):
            return get_layer({"layer": layer.fields[key]})
    return layer


def get_member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def get_list_member(value: Any, key: str) -> list[Any]:
    value_list = get_member(value, key)
    return value_list if isinstance(value_list, list) else []


def get_output_layers(config: Any) -> list[ConfigNode]:
    if detect_model_kind(config) == "network":
        return [get_layer(conf) for conf in get_list_member(config, "confs")[-1:]]
    vertices = (
        get_member(get_member(config, "vertices"), str(name))
        for name in get_list_member(config, "networkOutputs")
    )
    return [get_layer(parse_config_node(vertex).fields.get("layerconf")) for vertex in vertices]
