"""Creates the candidate for a generated script that has no draft."""

from collections.abc import Sequence

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab_worker.runtimes.completion import Candidate, Stub

_SCRIPT_NAME = "repro.py"


def create_candidate(
    framework: str, lines: Sequence[str], stubs: Sequence[Stub], state: object, seed: int = 0
) -> Candidate:
    """Return a candidate without a release or limits, which the search adds from the report."""
    case = Case.parse({"framework": framework, "script": _SCRIPT_NAME, "seed": seed})
    return Candidate(Submission(case, {_SCRIPT_NAME: "\n".join([*lines, ""]).encode()}), tuple(stubs), state)
