"""The questions for the reporter that a `needs_info` result lists in `missing`."""

from crashlab.cases.resolution import ResolvedCase
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec

VALUES_QUESTION = "The values of the inputs, or the code that creates them, and the whole error output."
FAILING_CALL_QUESTION = "The code that makes the call in the traceback."
HARDWARE_QUESTION = "The exact processor or GPU, with its memory, and whether it also crashes on another."


def list_version_questions(resolved_case: ResolvedCase) -> tuple[str, ...]:
    """Return the report's own open questions, or else a question about the framework's version."""
    if resolved_case.report and resolved_case.report.missing:
        return tuple(resolved_case.report.missing)
    return (build_version_question(resolved_case.submission),)


def list_package_questions(resolved_case: ResolvedCase) -> tuple[str, ...]:
    """Return a question about the versions of `resolved_case.unversioned_packages`, if there are any."""
    names = " ".join(resolved_case.unversioned_packages)
    return (
        (f"The versions of the packages in the traceback: `pip show {names}` prints them.",) if names else ()
    )


def build_version_question(submission: Submission) -> str:
    command = get_spec(submission.framework).get_report_rules(submission.case.script).version_command
    return f"Which version is it? `{command}` prints it."
