"""Normalizes the names of CPU-specific kernels. Math libraries have one variant per instruction set."""

import re
from functools import cache

from crashlab.signatures.rules.registry import get_message_table

_OPENBLAS_CORES = (
    "PRESCOTT|CORE2|PENRYN|DUNNINGTON|ATOM|NANO|NEHALEM|SANDYBRIDGE|HASWELL|SKYLAKEX|COOPERLAKE|SAPPHIRERAPIDS"
    "|OPTERON(?:_SSE3)?|BARCELONA|BOBCAT|BULLDOZER|PILEDRIVER|STEAMROLLER|EXCAVATOR|ZEN"
    r"|ARMV\d\w{0,4}|CORTEX[AX]\d+|NEOVERSE[NV]\d|THUNDERX\w{0,4}|VORTEX|POWER\d+"
)
_SYMBOL_VARIANT = (
    rf"_(?:{_OPENBLAS_CORES})$"
    # MKL and oneDNN
    r"|(?<=[a-z])_(?:avx512(?:_(?:core|common|mic|amx|vnni|bf16|fp16))*|avx2(?:_vnni)?|avx|ss+e\d+|uni)(?=_|$)"
    r"|(?<=^mkl_blas)_(?:def|mc3?|cnr)(?=_)"
)
_LIBRARY_VARIANT = re.compile(r"(?<=mkl)((?:_vml)?)_(?:avx\w*|def|mc3?)$")


def strip_symbol_variant(symbol: str) -> str:
    """Return `symbol` without the name of its CPU variant."""
    return _compile_symbol_pattern().sub("", symbol)


def strip_library_variant(stem: str) -> str:
    """Return the library name `stem` with MKL's CPU variant replaced by `_kernels`."""
    return _LIBRARY_VARIANT.sub(r"\1_kernels", stem)


@cache
def _compile_symbol_pattern() -> re.Pattern[str]:
    return re.compile("|".join([_SYMBOL_VARIANT, *get_message_table().cpu_variant_patterns]))
