"""Recognizes failures that the environment or an invalid case causes, which are not crashes."""

from crashlab.domain.case import Subject
from crashlab.domain.evidence import ExitStatus
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.parsers.statuses import STATUS_INFO
from crashlab.signatures.rules.registry import get_message_table, is_harmless_line
from crashlab.signatures.selection.context import FailureContext
from crashlab.signatures.selection.details import read_message

_SIGNAL_SUMMARIES = {
    "SIGKILL": "The process was killed, but not for reaching its memory limit.",
    "SIGXFSZ": "The process reached the sandbox's limit on the size of a file.",
    "SIGXCPU": "The process reached a limit on CPU time.",
    "SIGSYS": "The process made a system call that the sandbox does not allow.",
}
_ERROR_KINDS = ("exception", "native_op_error", "load_error")
_MAX_TAIL_CHARACTERS = 2000


def describe_environment_error(
    context: FailureContext, status: ExitStatus | None, subject: Subject
) -> str | None:
    """Return a sentence that explains why the failure is not a crash, or None if it is one."""
    if context.rule_match.kind == "oom_killed":
        return None
    if status and (signal := status.signal) and (signal not in STATUS_INFO or signal in _SIGNAL_SUMMARIES):
        return _SIGNAL_SUMMARIES.get(signal, f"The process was terminated by an external {signal}.")
    lines = _get_failure_text(context).split("\n")
    log = SearchableLog("\n".join(line for line in lines if not is_harmless_line(line)))
    if summary := find_environment_error(log):
        return summary
    error = (read_message(context) or context.status or "").rstrip(".")
    if context.rule_match.kind == "load_error":
        return f"A native library could not be loaded: {error}."
    is_error = context.chain is not None and context.rule_match.kind in _ERROR_KINDS
    if (
        subject == "model"
        and is_error
        and any(log.find_first(*pattern) for pattern in get_message_table().validation_errors)
    ):
        return f"The framework rejected the model or its inputs: {error}."
    return None


def find_environment_error(log: SearchableLog) -> str | None:
    """Return the summary of the first environment rule that matches `log`, or None."""
    for literals, pattern, summary in get_message_table().environment_errors:
        if match := log.find_first(literals, pattern):
            line = log.text[log.text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
            return summary.format(error=line.strip(" #")[:300].rstrip(".?"))
    return None


def _get_failure_text(context: FailureContext) -> str:
    """Return the text of the failure only, so that an earlier warning about a missing file cannot hide a crash."""
    if context.chain:
        return context.chain.text
    if context.rule_match.kind == "exception":
        return context.text[-_MAX_TAIL_CHARACTERS:]
    return context.rule_match.message or ""
