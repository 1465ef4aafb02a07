"""Requests to extract a model config from a script or saved model, which only a sandbox may open."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.serialization import load_json
from crashlab_worker.reduction.network import MALFORMED_CONFIG_ERRORS


@dataclass(frozen=True)
class ConfigExtractionRequest:
    # A case whose script prints a line `extracted_config: JSON`.
    probe: Submission
    # Builds validated cases from that JSON, which is untrusted.
    build_cases: Callable[[Any], list[Submission]]

    def parse_output(self, output: str) -> list[Submission]:
        """Return the cases for the config that `probe` printed in `output`, or none if it is missing or invalid."""
        try:
            return self.build_cases(
                load_json(re.findall(r"^extracted_config: (.*)", output, re.MULTILINE)[0])
            )
        except (CouldNotRunError, *MALFORMED_CONFIG_ERRORS):
            return []
