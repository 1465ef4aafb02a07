"""Rewrites a JAX CUDA case for the CPU."""

from crashlab.domain.submission import Submission
from crashlab_worker.runtimes.python.cpu_rewrite import build_string_rule, rewrite_submission

_RULES = (build_string_rule({r"(?:gpu|cuda)(?:,cpu)?|cpu,(?:gpu|cuda)": "cpu"}),)
_PLATFORM_VARIABLES = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")


def rewrite_for_cpu(submission: Submission) -> tuple[Submission, list[str]]:
    removed_variables = [name for name in _PLATFORM_VARIABLES if name in submission.case.env]
    environment = {"env": dict.fromkeys(removed_variables)} if removed_variables else {}
    cpu_submission, changes = rewrite_submission(submission.with_fields(build=None, **environment), _RULES)
    return cpu_submission, [*changes, *(f"the variable {name} was removed" for name in removed_variables)]
