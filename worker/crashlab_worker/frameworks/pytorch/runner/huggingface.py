"""Builds a model with random weights from a Hugging Face config.json. Remote code is never loaded."""

import inspect
from contextlib import suppress
from typing import Any, Dict, List, Sequence

import torch
import transformers

from ....runtimes.python.runner.events import emit_event
from ....runtimes.python.runner.failures import InvalidCaseError
from ....runtimes.python.runner.inputs import InputSpec
from .constants import IGNORED_CONFIG_KEYS


def preload_model_class(config_fields: Dict[str, Any]) -> None:
    with suppress(Exception):
        _find_model_class(config_fields, transformers.CONFIG_MAPPING[config_fields["model_type"]])


def build_model(config_fields: Dict[str, Any], attention: Any) -> Any:
    model_type = config_fields["model_type"]
    if model_type not in transformers.CONFIG_MAPPING:
        raise InvalidCaseError(
            f"model.model_type: transformers {transformers.__version__} has no {model_type!r}, and remote code "
            "is never fetched; name a newer transformers in packages, or use a script"
        )
    if "quantization_config" in config_fields:
        emit_event(difference="the weights were not quantized")
    supported_fields = {key: value for key, value in config_fields.items() if key not in IGNORED_CONFIG_KEYS}
    config = transformers.CONFIG_MAPPING[model_type].from_dict(supported_fields)
    model_class = _find_model_class(config_fields, type(config))
    if config_fields.get("architectures") and model_class.__name__ not in config_fields["architectures"]:
        emit_event(
            difference=f"it ran {model_class.__name__}, as transformers has no {config_fields['architectures'][0]}"
        )
    # from_pretrained also calls _from_config, which selects the attention kernel.
    create_model = getattr(model_class, "_from_config", model_class)
    return create_model(config, **({"attn_implementation": attention} if attention else {}))


def _find_model_class(config_fields: Dict[str, Any], config_class: Any) -> Any:
    for name in config_fields.get("architectures") or ():
        model_class = getattr(transformers, name, None)
        if isinstance(model_class, type) and issubclass(model_class, transformers.PreTrainedModel):
            return model_class
    base_class = transformers.MODEL_MAPPING[config_class]
    return base_class[0] if isinstance(base_class, tuple) else base_class


def list_input_names(model: Any) -> List[str]:
    """Return the name of the main input, then the other tensor parameters of `forward` that a case may supply."""
    main_name = getattr(model, "main_input_name", "input_ids")
    parameters = inspect.signature(model.forward).parameters
    return [
        main_name,
        *(
            name
            for name in parameters
            if name != main_name and name.endswith(("_ids", "_mask", "_values")) and "past" not in name
        ),
    ]


def list_input_specs(model: Any, float_dtype: str) -> List[InputSpec]:
    def get_input_spec(name: str) -> InputSpec:
        if name.endswith("input_ids"):
            config = getattr(model.config, "text_config", None) or model.config
            return InputSpec("int64", range=(0, getattr(config, "vocab_size", 2)))
        if name.endswith(("_mask", "_ids")):
            return InputSpec("int64", range=(1, 1) if name.endswith("_mask") else (0, 0))
        return InputSpec(float_dtype)

    return [get_input_spec(name) for name in list_input_names(model)]


def build_arguments(model: Any, tensors: Sequence[Any]) -> Dict[str, Any]:
    names = list_input_names(model)
    if len(tensors) > len(names):
        raise InvalidCaseError(f"inputs: the model takes at most {len(names)} ({', '.join(names)})")
    keyword_arguments = dict(zip(names, tensors))
    main_input = tensors[0]
    if names[0] == "input_ids" and main_input.dim() != 2:
        raise InvalidCaseError(
            f"inputs[0].shape: the model takes 2 dimensions (batch, tokens), but {main_input.dim()} were given"
        )
    if "decoder_input_ids" in names and "decoder_input_ids" not in keyword_arguments:
        start_tokens = torch.zeros((len(main_input), 1), dtype=torch.long, device=main_input.device)
        keyword_arguments["decoder_input_ids"] = main_input if names[0] == "input_ids" else start_tokens
    return keyword_arguments
