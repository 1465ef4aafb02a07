"""PyTorch's error rules, and where its messages name the failing model."""

from pathlib import Path

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable

_DIRECTORY = Path(__file__).with_name("error_cases")

ERROR_TABLE = ErrorTable(
    libraries=tuple(_DIRECTORY / f"{name}.py" for name in ("tensors", "layers", "dtypes", "checkpoints")),
    context_patterns=(r"in loading state_dict for {model_name:word}",),
)
