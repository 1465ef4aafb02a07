"""Parses signals, Windows statuses and exit codes, and maps each to a crash kind."""

from collections.abc import Iterator
from typing import NamedTuple

from crashlab.domain.signature import Kind, Signature
from crashlab.patterns.rule_types import Rank
from crashlab.patterns.searchable_log import SearchableLog


class StatusInfo(NamedTuple):
    kind: Kind
    rank: Rank
    title: str


STATUS_INFO = {
    "SIGSEGV": StatusInfo("access_violation", Rank.FAULT, "Segmentation fault"),
    "SIGBUS": StatusInfo("access_violation", Rank.FAULT, "Bus error"),
    "SIGILL": StatusInfo("illegal_instruction", Rank.FAULT, "Illegal instruction"),
    "SIGFPE": StatusInfo("arithmetic_fault", Rank.FAULT, "Arithmetic fault"),
    "SIGABRT": StatusInfo("abort", Rank.ABORT, "Abort"),
    "SIGTRAP": StatusInfo("abort", Rank.ABORT, "Trap"),
    "SIGKILL": StatusInfo("oom_killed", Rank.KILLED, "Killed for memory"),
    "0xC0000005": StatusInfo("access_violation", Rank.FAULT, "Access violation"),
    "0xC0000006": StatusInfo("access_violation", Rank.FAULT, "In-page error"),
    "0x80000002": StatusInfo("access_violation", Rank.FAULT, "Misaligned access"),
    "0xC0000409": StatusInfo("fail_fast", Rank.FAIL_FAST, "Fail-fast exit"),
    "0xC0000602": StatusInfo("fail_fast", Rank.FAIL_FAST, "Fail-fast exit"),
    "0xC0000417": StatusInfo("fail_fast", Rank.FAIL_FAST, "Invalid C runtime parameter"),
    "0xC00000FD": StatusInfo("stack_overflow", Rank.CAUSE, "Stack overflow"),
    "0xC0000374": StatusInfo("heap_corruption", Rank.CAUSE, "Heap corruption"),
    "0xC000001D": StatusInfo("illegal_instruction", Rank.FAULT, "Illegal instruction"),
    "0xC0000096": StatusInfo("illegal_instruction", Rank.FAULT, "Privileged instruction"),
    "0xC000008E": StatusInfo("arithmetic_fault", Rank.FAULT, "Division by zero"),
    "0xC0000090": StatusInfo("arithmetic_fault", Rank.FAULT, "Invalid floating-point operation"),
    "0xC0000091": StatusInfo("arithmetic_fault", Rank.FAULT, "Floating-point overflow"),
    "0xC0000094": StatusInfo("arithmetic_fault", Rank.FAULT, "Integer division by zero"),
    "0xC0000095": StatusInfo("arithmetic_fault", Rank.FAULT, "Integer overflow"),
    "0xC0000017": StatusInfo("host_oom", Rank.FAULT, "Out of memory"),
    "0xC000012D": StatusInfo("host_oom", Rank.FAULT, "Out of virtual memory"),
    "0xC000007B": StatusInfo("load_error", Rank.FAULT, "Invalid library format"),
    "0xC0000135": StatusInfo("load_error", Rank.FAULT, "Library not found"),
    "0xC0000138": StatusInfo("load_error", Rank.FAULT, "Ordinal not found"),
    "0xC0000139": StatusInfo("load_error", Rank.FAULT, "Entry point not found"),
    "0xC0000142": StatusInfo("load_error", Rank.FAULT, "Library failed to initialise"),
    "0xC06D007E": StatusInfo("load_error", Rank.FAULT, "Delay-loaded library not found"),
    "0xC06D007F": StatusInfo("load_error", Rank.FAULT, "Delay-loaded procedure not found"),
    "0x40000015": StatusInfo("abort", Rank.ABORT, "Abort"),
    "0x80000003": StatusInfo("abort", Rank.ABORT, "Breakpoint"),
    "0xE06D7363": StatusInfo("abort", Rank.KILLED, "Uncaught C++ exception"),
}
# The signal with which Linux reports each kind. Windows' fail-fast exit is its abort().
_SIGNALS_BY_KIND: dict[Kind, str] = {
    "access_violation": "SIGSEGV",
    "stack_overflow": "SIGSEGV",
    "illegal_instruction": "SIGILL",
    "arithmetic_fault": "SIGFPE",
    "abort": "SIGABRT",
    "fail_fast": "SIGABRT",
    "heap_corruption": "SIGABRT",
}
_BUS_ERROR_STATUSES = ("0xC0000006", "0x80000002")
# 10 is SIGBUS on macOS. On Linux it is SIGUSR1, which does not occur in crash reports.
_SIGNAL_NAMES = {4: "ILL", 5: "TRAP", 6: "ABRT", 7: "BUS", 8: "FPE", 9: "KILL", 10: "BUS", 11: "SEGV"}
_STATUSES_BY_NAME = {
    "access violation": "0xC0000005",
    "in page error": "0xC0000006",
    "stack overflow": "0xC00000FD",
    "stack buffer overrun": "0xC0000409",
    "heap corruption": "0xC0000374",
    "illegal instruction": "0xC000001D",
    "int divide by zero": "0xC0000094",
    "integer divide by zero": "0xC0000094",
    "integer division by zero": "0xC0000094",
    "overrun of a stack-based buffer": "0xC0000409",
    "dll not found": "0xC0000135",
    "fatal program exit": "0xC0000409",
    "jvm handle": "SIGSEGV",
}
_SIGNALS_BY_DESCRIPTION = {
    "segmentation fault": "SIGSEGV",
    "segmentation violation": "SIGSEGV",
    "segfault": "SIGSEGV",
    "exc_bad_access": "SIGSEGV",
    "speicherzugriffsfehler": "SIGSEGV",
    "erreur de segmentation": "SIGSEGV",
    "violación de segmento": "SIGSEGV",
    "falha de segmentação": "SIGSEGV",
    "errore di segmentazione": "SIGSEGV",
    "ошибка сегментирования": "SIGSEGV",
    "세그멘테이션 오류": "SIGSEGV",
    "段错误": "SIGSEGV",
    "kern_invalid_address": "SIGSEGV",
    "bus error": "SIGBUS",
    "illegal instruction": "SIGILL",
    "illegal hardware instruction": "SIGILL",
    "exc_bad_instruction": "SIGILL",
    "invalid opcode": "SIGILL",
    "ungültiger maschinenbefehl": "SIGILL",
    "instruction non permise": "SIGILL",
    "instrucción ilegal": "SIGILL",
    "недопустимая инструкция": "SIGILL",
    "非法指令": "SIGILL",
    "floating point exception": "SIGFPE",
    "floating-point exception": "SIGFPE",
    "exc_arithmetic": "SIGFPE",
    "divide error": "SIGFPE",
    "浮点数例外": "SIGFPE",
    "trace/bpt trap": "SIGTRAP",
    "trace/breakpoint trap": "SIGTRAP",
    "trace trap": "SIGTRAP",
    "abort trap": "SIGABRT",
    "aborted": "SIGABRT",
    "abort": "SIGABRT",
    "iot instruction": "SIGABRT",
    "abgebrochen": "SIGABRT",
    "аварийный останов": "SIGABRT",
    "已放弃": "SIGABRT",
    "killed": "SIGKILL",
    "getötet": "SIGKILL",
    "убито": "SIGKILL",
    "已杀死": "SIGKILL",
}
_SIGNAL_DESCRIPTION = f"({'|'.join(_SIGNALS_BY_DESCRIPTION)})"
_EXIT_CODE_PREFIX = (
    r"(?:exit(?:s|ed|ing)?|return(?:s|ed)?|error|finished"
    r"|ends|ended|dies|died|Java Result|echo \$\?(?: \w+)?)"
)
# Each entry: a rule name, literals, and a pattern whose last matched group is the status.
_STATUS_FORMATS = (
    (
        "signal name",
        "sigsegv|sigbus|sigill|sigfpe|sigabrt|sigtrap|sigkill",
        r"\b(SIG(?:SEGV|BUS|ILL|FPE|ABRT|TRAP|KILL))\b",
    ),
    (
        "windows status",
        "c000|c06d|0x8000000|40000015|e06d73",
        r"\b(?:0x(?:f{8}|0{8})?)?([48ce]0[0-9a-f]{6})\b",
    ),
    ("windows status", "-10737|32212|-10665|32283|-52969|-214748364", r"(?<![\w.])(-\d{9,10}|322\d{7})\b"),
    ("windows status name", "exception_|status_", r"\b(?:EXCEPTION|STATUS)_([A-Z_]{8,30})\b"),
    ("fault handler", "windows fatal exception", r"Windows fatal exception: ([a-z ]{5,30}[a-z])"),
    (
        "windows status name",
        "access violation",
        r"(access violation) (?:reading|writing|executing|at addr)|(?:read|write) (access violation)",
    ),
    ("windows status name", "accessviolationexception", r"System\.(AccessViolation)Exception"),
    (
        "mach exception",
        "exc_|kern_",
        r"\b(EXC_(?:BAD_ACCESS|BAD_INSTRUCTION|ARITHMETIC)|KERN_INVALID_ADDRESS)\b",
    ),
    (
        "windows status name",
        "division by zero|stack-based buffer",
        r"exception (?:thrown )?at .{0,200}: (Integer division by zero)|detected an (overrun of a stack-based buffer)",
    ),
    ("kernel log", "segfault at|trap", r"\] ?:? (?:(segfault) at|trap (invalid opcode|divide error))"),
    ("debugger", "fatal program exit", r"(Fatal program exit) requested"),
    ("debugger", "!abort|in abort (|_abort (", r"(?:!|in |__GI_)(abort)(?: \(|\+0x|\()"),
    ("debugger", "jvm_handle_", r"(JVM_handle)_\w+_signal"),
    (
        "shell message",
        "|".join(_SIGNALS_BY_DESCRIPTION),
        rf"(?:^[ \t`*]*|[\"'`]|(?:error|signal|zsh|signal \d+):? \(?|[\d\]](?:[ \t]*(?=(?-i:[A-Z]))|\d\d ))"
        rf"{_SIGNAL_DESCRIPTION}(?=[.)\"'`*]* *$|[\"'`]|: \d|  +\S| +(?:python|java|\./))"
        rf"|{_SIGNAL_DESCRIPTION}(?= ?\((?:core dumped|Speicherabzug|核心|.?core' gen|imagem do|сделан|코어)|: \d+\b)",
    ),
    (
        "signal number",
        "signal",
        r"(?:(?:by|with|to|got|fatal|caught|received) signal:?|signal:) ?\(?(\d\d?)\b",
    ),
    (
        "exit code",
        "exit|return|code|status|java result|$?",
        rf"\b{_EXIT_CODE_PREFIX}(?:[ _-]?(?:with|an?|the|non-zero|exit|code|status|value|is|was|of)){{0,6}}"
        r"[ \t:=(\[\"'`*]{1,6}(?<!return )(?<!returns )(?<!error )"
        r"(13[2-79]|(?<!error code: )(?<!error: )-(?:[46-9]|11))\b(?![.,]\d)",
    ),
)


def get_fatal_signal(signature: Signature) -> str | None:
    """Return the Linux signal that ended the process, or the equivalent of its Windows status.

    Returns None for an OOM kill and for an exit code. If there is no status, as in prose, the kind decides.
    """
    status = signature.status
    if signature.kind == "oom_killed" or status == "SIGKILL":
        return None
    if status is None:
        # A StackOverflowError is an exception, not a signal.
        return None if signature.rule == "java stack overflow" else _SIGNALS_BY_KIND.get(signature.kind)
    if status not in STATUS_INFO:
        return None
    if status in _BUS_ERROR_STATUSES:
        return "SIGBUS"
    return status if status.startswith("SIG") else _SIGNALS_BY_KIND.get(STATUS_INFO[status].kind)


def parse_status(text: str) -> str | None:
    """Return the canonical status for `text`, such as `139`, `-11`, `3221225477` or `Bus error`, or None."""
    lowercase_text = text.lower()
    if lowercase_text.lstrip("-").isdecimal() and len(lowercase_text) != 8:
        number = int(lowercase_text)
        is_signal = abs(number) < 256
        status = f"SIG{_SIGNAL_NAMES.get(abs(number) % 128)}" if is_signal else f"0x{number & 0xFFFFFFFF:08X}"
    elif len(lowercase_text) == 8 and lowercase_text[1] == "0":
        status = f"0x{text.upper()}"
    else:
        name = lowercase_text.replace("_", " ").replace("accessviolation", "access violation")
        status = _SIGNALS_BY_DESCRIPTION.get(lowercase_text) or _STATUSES_BY_NAME.get(name) or text.upper()
    return status if status in STATUS_INFO else None


def find_statuses(log: SearchableLog) -> Iterator[tuple[str, str, int]]:
    """Yield (rule name, status, position) for each status in `log`."""
    for name, literals, pattern in _STATUS_FORMATS:
        for match in log.find_matches(literals, pattern):
            group = match.lastindex or 0
            if status := parse_status(match[group]):
                yield name, status, match.start(group)
