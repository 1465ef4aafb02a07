"""ONNX Runtime's error rules, and where its messages name the failing node."""

from pathlib import Path

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable

_DIRECTORY = Path(__file__).with_name("error_cases")

ERROR_TABLE = ErrorTable(
    libraries=tuple(_DIRECTORY / f"{name}.py" for name in ("sessions", "kernels", "validation")),
    context_patterns=(r"while running {op_type:word} node(?:\. Name: '(?P<node>[^'\s]{1,300})')?",),
)
