"""The `settings` of a PyTorch case."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from crashlab.domain.case import Dtype
from crashlab.runtimes.python.options import Optimizer, Precision, PythonOptions, parse_keyword_or_flag

_Backend = Annotated[
    Literal[True, False, "inductor", "aot_eager", "eager"], BeforeValidator(parse_keyword_or_flag)
]


class PyTorchOptions(PythonOptions):
    unsupported_in_scripts = (
        "compile",
        "mixed_precision",
        "dtype",
        "channels_last",
        "optimizer",
        "attention",
    )

    onednn: bool | None = None
    avx512: bool | None = None
    cudnn: bool | None = None
    cudnn_benchmark: bool | None = None
    tf32: bool | None = None
    deterministic: bool | None = None
    compile: _Backend | None = None
    mixed_precision: Precision | None = None
    dtype: Dtype | None = None
    channels_last: bool | None = None
    optimizer: Optimizer | None = None
    attention: Literal["eager", "sdpa"] | None = None
