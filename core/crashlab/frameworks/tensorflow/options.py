"""The `settings` of a TensorFlow case."""

from crashlab.runtimes.python.options import Optimizer, Precision, PythonOptions


class TensorFlowOptions(PythonOptions):
    unsupported_in_scripts = ("compile", "mixed_precision", "optimizer")

    onednn: bool | None = None
    avx512: bool | None = None
    compile: bool | None = None
    eager: bool | None = None
    graph_optimization: bool | None = None
    mixed_precision: Precision | None = None
    deterministic: bool | None = None
    tf32: bool | None = None
    memory_growth: bool | None = None
    optimizer: Optimizer | None = None
