"""The `settings` of an ONNX Runtime case."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from crashlab.runtimes.python.options import PythonOptions, parse_keyword_or_flag


def _parse_optimization_level(value: Any) -> Any:
    value = parse_keyword_or_flag(value)
    if isinstance(value, bool):
        return "all" if value else "none"
    return str(value).removeprefix("ort_").removeprefix("enable_").replace("disable_all", "none")


class OnnxRuntimeOptions(PythonOptions):
    graph_optimization: (
        Annotated[Literal["none", "basic", "extended", "all"], BeforeValidator(_parse_optimization_level)]
        | None
    ) = None
    memory_arena: bool | None = None
    memory_pattern: bool | None = None
    parallel: bool | None = None
