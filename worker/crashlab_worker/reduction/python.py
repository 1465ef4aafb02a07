"""The grammar for reducing Python scripts, and config extraction with a Python probe."""

import json
from pathlib import Path

from crashlab.domain.submission import Submission
from crashlab.languages.python.names import analyze_names
from crashlab.languages.python.parser import parse_python
from crashlab.validation.submissions import validate_submission
from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
from crashlab_worker.reduction.statements import ScriptGrammar
from crashlab_worker.reduction.tensors import get_permuted_shape

PYTHON_GRAMMAR = ScriptGrammar(
    parse=parse_python,
    find_unbound_names=lambda code: analyze_names(code).required,
    block_types=frozenset({"module", "block"}),
    wrapper_types=frozenset(f"{word}_statement" for word in ("for", "while", "if", "with", "try")),
    empty_block_filler="pass",
)


def build_extraction_request(script: Path, submission: Submission) -> ConfigExtractionRequest:
    """Return a request that runs `script`, which reads the model and its input shapes from `extract_config.json`."""
    case = submission.case
    arguments = {
        "model": submission.config or case.model,
        "shapes": list(map(get_permuted_shape, case.inputs)),
    }
    release = case.model_dump(include={"framework", "version", "build", "runtime", "packages", "limits"})
    files = {**submission.files, script.name: script, "extract_config.json": json.dumps(arguments).encode()}
    return ConfigExtractionRequest(
        validate_submission({**release, "script": script.name}, files),
        lambda config: [validate_submission({**case.to_dict(), "model": dict(config)}, submission.files)],
    )
