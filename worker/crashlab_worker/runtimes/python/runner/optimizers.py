"""Maps the `optimizer` setting to the optimizer's conventional class name."""

from typing import Any, Mapping

LEARNING_RATE = 1e-3

_CLASS_NAMES = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW", "rmsprop": "RMSprop"}


def get_optimizer_class_name(settings: Mapping[str, Any]) -> str:
    return _CLASS_NAMES[settings.get("optimizer", "sgd")]
