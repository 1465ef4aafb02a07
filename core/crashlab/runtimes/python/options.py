"""The `settings` that the Python frameworks share."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, model_validator

from crashlab.domain.case import Threads
from crashlab.primitives.units import parse_dtype
from crashlab.primitives.user_model import UserModel, normalize_key

_OPTION_ALIASES = {
    "mkldnn": "onednn",
    "num_threads": "threads",
    "intra_op_threads": "threads",
    "intra_op_num_threads": "threads",
    "inter_op_threads": "interop_threads",
    "inter_op_num_threads": "interop_threads",
    "autocast": "mixed_precision",
    "amp": "mixed_precision",
    "graph_optimisation": "graph_optimization",
    "graph_optimization_level": "graph_optimization",
    "optimiser": "optimizer",
    "xla": "compile",
    "jit_compile": "compile",
}
_BOOLEAN_WORDS = {
    "on": True,
    "yes": True,
    "true": True,
    "off": False,
    "no": False,
    "false": False,
    "none": False,
}


def parse_keyword_or_flag(value: Any) -> Any:
    return _BOOLEAN_WORDS.get(word := value.strip().lower(), word) if isinstance(value, str) else value


def _parse_precision(value: Any) -> Any:
    value = parse_keyword_or_flag(value)
    return parse_dtype(value.removeprefix("mixed_")) if isinstance(value, str) else value


# True selects the device's default: bfloat16 on a CPU and float16 on a GPU.
Precision = Annotated[Literal[True, False, "float16", "bfloat16"], BeforeValidator(_parse_precision)]
Optimizer = Annotated[Literal["sgd", "adam", "adamw", "rmsprop"], BeforeValidator(parse_keyword_or_flag)]


class PythonOptions(UserModel):
    # Options that apply to the call that crashlab makes. A script must set them in its own code.
    unsupported_in_scripts: ClassVar[tuple[str, ...]] = ()

    threads: Threads | None = None
    interop_threads: Threads | None = None

    @model_validator(mode="before")
    @classmethod
    def _resolve_aliases(cls, data: dict[str, Any]) -> dict[str, Any]:
        renamed_options: dict[str, Any] = {}
        for key, value in data.items():
            canonical_name = _OPTION_ALIASES.get(normalize_key(key), key)
            name = canonical_name if canonical_name in cls.model_fields else key
            if name in renamed_options:
                raise ValueError(f"{name} is given twice")
            renamed_options[name] = value
        return renamed_options
