"""Selects the failure that ended a trial. The exit status takes precedence over the output."""

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.signature import Kind
from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.rule_types import MessageSource, Rank
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.parsers.exceptions import ExceptionChain, parse_exception_chains
from crashlab.signatures.parsers.statuses import STATUS_INFO, find_statuses
from crashlab.signatures.selection.context import (
    ABORT_KINDS,
    MAX_CONTEXT_CHARACTERS,
    FailureContext,
    attach_fatal_message,
)
from crashlab.signatures.selection.matching import RuleMatch, apply_gpu_kind, find_rule_matches

_MAX_TAIL_LINES = 12
# The kinds of fatal message after which a library calls exit(). The others lead to a signal.
_EXIT_KINDS: frozenset[Kind] = frozenset({"host_oom", "heap_oom", "load_error"})
# An exception of one of these kinds reports the death of a child process.
_SIGNAL_KINDS: frozenset[Kind] = frozenset({"access_violation", "illegal_instruction", "arithmetic_fault"})
_UNEXPLAINED_EXIT = RuleMatch("exit status", "exception", Rank.HINT, MessageSource.EXTERNAL, 0)


def select_trial_failure(evidence: Evidence, exit_status: ExitStatus) -> FailureContext | None:
    """Return the failure that ended the trial with `exit_status`, or None if the trial passed."""
    if exit_status.succeeded and not evidence.oom_killed:
        return None
    context = _select_by_exit_status(evidence, exit_status)
    return context._replace(rule_match=apply_gpu_kind(context.rule_match)) if evidence.on_gpu else context


def _select_by_exit_status(evidence: Evidence, exit_status: ExitStatus) -> FailureContext:
    status = str(exit_status)
    if evidence.oom_killed:
        return FailureContext(
            RuleMatch("memory counter", "oom_killed", Rank.ROOT_CAUSE, MessageSource.EXTERNAL, 0), "", status
        )
    output = normalize_log(evidence.output[-2 * MAX_CONTEXT_CHARACTERS :])
    traced_chains = [
        chain for chain in parse_exception_chains(output) if chain.has_trace and not chain.is_nonfatal
    ]
    # Output before the last stack trace did not end the process.
    tail_start = (
        traced_chains[-1].end - len("\n".join(traced_chains[-1].causes[-1].lines[1:])) if traced_chains else 0
    )
    jvm_reports = [
        normalize_log(text[:MAX_CONTEXT_CHARACTERS])
        for name, text in evidence.crash_files.items()
        if "hs_err" in name
    ]
    final_output = "\n".join([output[max(0, tail_start) :], *jvm_reports[:1]])
    status_info = STATUS_INFO.get(status) if status != "SIGKILL" else None
    # The JVM handles a fault by aborting or, on Windows or without core dumps, by exiting with code 1.
    may_be_caught = status_info.kind in ABORT_KINDS if status_info else bool(jvm_reports)
    if may_be_caught and (context := _select_jvm_failure(final_output, status)):
        return context
    if status_info:
        status_match = RuleMatch("exit status", status_info.kind, status_info.rank, MessageSource.EXTERNAL, 0)
        return FailureContext(_refine_status_match(status_match, final_output), final_output, status)
    return (
        FailureContext(_UNEXPLAINED_EXIT, "", status)
        if exit_status.signal
        else _select_exit_failure(output, final_output, traced_chains, status)
    )


def _select_jvm_failure(text: str, status: str) -> FailureContext | None:
    """Return the fault in the JVM's fatal error report, with the signal that it caught, or None."""
    rule_matches = find_rule_matches(SearchableLog(text), (MessageSource.FATAL_MESSAGE, MessageSource.JVM))
    banner = next((rule_match for rule_match in rule_matches if rule_match.source is MessageSource.JVM), None)
    if banner is None:
        return None
    statuses = find_statuses(SearchableLog(text[banner.position : banner.position + 80]))
    best_match = rule_matches[0] if rule_matches[0].kind != "load_error" else banner
    return FailureContext(best_match, text, next((signal for _, signal, _ in statuses), status))


def _refine_status_match(status_match: RuleMatch, text: str) -> RuleMatch:
    """Refine `status_match` with the fatal messages in `text`. They can give a reason, but not another status."""
    fatal_matches = find_rule_matches(SearchableLog(text), (MessageSource.FATAL_MESSAGE,))
    if status_match.kind == "access_violation":
        return next(
            (
                rule_match
                for rule_match in fatal_matches
                if rule_match.kind in ("heap_corruption", "stack_overflow")
            ),
            status_match,
        )
    if status_match.kind not in ABORT_KINDS or not fatal_matches:
        return attach_fatal_message(status_match, fatal_matches)
    # An uncaught C++ exception may contain any library's message, and a GPU fault is reported asynchronously.
    start = min(rule_match.position for rule_match in fatal_matches)
    exception_matches = find_rule_matches(SearchableLog(text), (MessageSource.EXCEPTION,))
    causes = [
        rule_match
        for rule_match in exception_matches
        if rule_match.position >= start or _is_sticky_gpu_fault(rule_match)
    ]
    best_match = max([*fatal_matches, *causes], key=lambda rule_match: rule_match.rank)
    return (
        best_match
        if best_match.rank >= status_match.rank
        else attach_fatal_message(status_match, fatal_matches)
    )


def _is_sticky_gpu_fault(rule_match: RuleMatch) -> bool:
    """Return whether `rule_match` is a kernel fault, after which every CUDA call fails."""
    return rule_match.kind == "device_fault" and rule_match.rank >= Rank.CAUSE


def _select_exit_failure(
    output: str, final_output: str, traced_chains: list[ExceptionChain], status: str
) -> FailureContext:
    """Return the fatal message or the uncaught exception that explains a nonzero exit code."""
    tail = "\n".join(final_output.rstrip().rsplit("\n", _MAX_TAIL_LINES)[-_MAX_TAIL_LINES:])
    for rule_match in find_rule_matches(SearchableLog(tail), (MessageSource.FATAL_MESSAGE,)):
        if rule_match.kind in _EXIT_KINDS:
            return FailureContext(rule_match, tail, status)
    if not traced_chains:
        return FailureContext(_UNEXPLAINED_EXIT, tail, status)
    chain = next((chain for chain in reversed(traced_chains) if chain.ended_main_thread), traced_chains[-1])
    chain = _find_wrapped_child_fault(output, traced_chains, chain) or chain
    default_match = RuleMatch("exception", "exception", Rank.EXCEPTION, MessageSource.EXCEPTION, 0)
    rule_matches = find_rule_matches(SearchableLog(chain.text), (MessageSource.EXCEPTION,))
    if rule_matches and rule_matches[0].kind == "device_oom":
        earlier_matches = find_rule_matches(SearchableLog(output[: chain.start]), (MessageSource.EXCEPTION,))
        if faults := list(filter(_is_sticky_gpu_fault, earlier_matches)):
            # The exception's own matches come first, as they do in a report.
            rule_matches = [
                rule_match for rule_match in rule_matches if rule_match.kind == "device_fault"
            ] + faults
    best_match = rule_matches[0] if rule_matches else default_match
    # An exception that reports the death of a child process supplies the child's status, as it does in a report.
    child_statuses = (
        name for _, name, _ in find_statuses(SearchableLog(chain.text)) if name.startswith("SIG")
    )
    status = next((name for name in child_statuses if STATUS_INFO[name].kind == best_match.kind), status)
    # A kernel's assertion may be printed after the exception, as the process exits.
    return FailureContext(
        best_match, output if best_match.kind == "device_fault" else output[: chain.end], status, chain
    )


def _find_wrapped_child_fault(
    output: str, traced_chains: list[ExceptionChain], chain: ExceptionChain
) -> ExceptionChain | None:
    """Return the exception for a child's fatal signal, if `chain` was raised during its handling."""
    earlier = next((other for other in reversed(traced_chains) if other.end <= chain.start), None)
    if earlier is None or "During handling" not in output[earlier.end : chain.start]:
        return None
    rule_matches = find_rule_matches(SearchableLog(earlier.text), (MessageSource.EXCEPTION,))
    return earlier if rule_matches and rule_matches[0].kind in _SIGNAL_KINDS else None
