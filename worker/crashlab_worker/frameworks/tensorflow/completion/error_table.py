"""TensorFlow's error rules, and where its messages name the failing node."""

from pathlib import Path

from crashlab_worker.runtimes.python.completion.generated_cases.error_rules import ErrorTable

_DIRECTORY = Path(__file__).with_name("error_cases")

ERROR_TABLE = ErrorTable(
    libraries=tuple(
        _DIRECTORY / f"{name}.py" for name in ("graphs", "kernels", "graph_construction", "keras_models")
    ),
    context_patterns=(
        r"\[Op:(?P<op_type>{node:word})\]",
        r"\[\[\W{0,2}[Nn]ode:? {node:name}\W{0,2} (?:\(defined at [^\n]{1,300}\) )?= {op_type:word}\[",
        r"(?:\[\[\W{0,2}[Nn]ode:?|Detected at node|Node:) '?{node:name}",
        r"(?:\[\[\W{0,2}[Nn]ode:?|Detected at node|Node:) '?(?:[\w./-]{1,300}/)?(?P<op_type>[A-Z][A-Za-z0-9]{0,80})",
    ),
    # oneDNN replaces the kernels whose messages the rules describe.
    settings={"onednn": False},
)
