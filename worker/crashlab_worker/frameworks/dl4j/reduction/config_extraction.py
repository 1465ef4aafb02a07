"""Extracts the config of the network that a script executes, as a separate model case."""

from pathlib import Path, PurePosixPath
from typing import Any

from crashlab.domain.submission import Submission
from crashlab.languages.edits import (
    apply_edits,
    insert_text,
)
from crashlab.languages.java.parser import require_java_tree
from crashlab.primitives.errors import CouldNotRunError
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.dl4j.dtypes import from_nd4j_dtype
from crashlab_worker.frameworks.dl4j.scripts.networks import find_network_calls
from crashlab_worker.reduction.config_extraction import ConfigExtractionRequest
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS
from crashlab_worker.runtimes.jvm.scripts.program import build_program

# The script's loop count is unknown, and heap corruption may take several steps to cause a crash.
_STEP_COUNTS = (1, 20)


def build_config_extraction(submission: Submission) -> ConfigExtractionRequest | None:
    """Return a request that runs the script up to its first network call and extracts that network's config."""
    name, text = submission.case.script, submission.script_text
    if name is None or text is None:
        return None
    try:
        program, _ = build_program(text, PurePosixPath(name).stem)
        edits = [
            edit
            for _, network, (data, *_) in find_network_calls(require_java_tree(program))
            for edit in (
                insert_text(data.start_byte, f"ConfigExtractor.printConfigAndHalt({network}, "),
                insert_text(data.end_byte, ")"),
            )
        ]
        if not edits:
            return None
        probe_source = (
            apply_edits(program, edits) + Path(__file__).with_name("ConfigExtractor.java").read_text()
        )
    except (CouldNotRunError, *MALFORMED_CONFIG_ERRORS):
        return None

    def build_cases(extracted_config: Any) -> list[Submission]:
        fields = {
            **submission.case.to_dict(),
            "script": None,
            "model": dict(extracted_config["model"]),
            "inputs": [
                {"shape": tensor["shape"], "dtype": from_nd4j_dtype(tensor["dtype"])}
                for tensor in extracted_config["inputs"]
            ],
            "action": "train" if ".fit(" in text else "infer",
        }
        files = {file_name: file for file_name, file in submission.files.items() if file_name != name}
        return [validate_submission({**fields, "steps": steps}, files) for steps in _STEP_COUNTS]

    return ConfigExtractionRequest(submission.with_files({name: probe_source.encode()}), build_cases)
