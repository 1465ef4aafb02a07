"""Rules for crashes that a reporter describes in natural language."""

from crashlab.domain.signature import Kind
from crashlab.patterns.rule_types import MessageSource, MessageTable, Rank, Rule

_EVENT_VERB = (
    r"(?:get|got|hit|see|saw|g[ia]v|caus|thr[oe]w|rais|end[sei]|die|dying|crash|fail|stop|exit|quit|result"
    r"|lead|led|trigger|produc|report[se]|say|print|show|encounter|receiv|experienc|fac[ei]|r[au]n\w* into"
    r"|kill|terminat|there (?:is|was)|goes down|follow|mak|made|until|only output)"
)
_OUT_OF_MEMORY = r"(?:out[ -]of[ -]memory|OOM)\b"
_GPU = r"(?:GPU|CUDA|VRAM|video|graphics|card)"


def _build_term_rule(kind: Kind, literals: str, term: str) -> Rule:
    """Return a rule for a `term` so specific that any mention counts, unless it is only the topic ("about ...")."""
    # Reporters often show an ordinary error next to the fault, for contrast. At equal rank the first mention takes
    # precedence.
    pattern = rf"(?P<message>)\b(?<!of )(?<!about )(?<!for )(?<!on )(?:{term})\b(?! are| handler)"
    return Rule("prose", kind, Rank.EXCEPTION, literals, pattern, MessageSource.EXTERNAL)


def _build_event_rule(
    kind: Kind, literals: str, term: str, verb: str = "(?!)", rank: Rank = Rank.PROSE
) -> Rule:
    """Return a rule for `term` as an event or a heading, or for a `verb` that implies the crash."""
    as_object = rf"\b(?:{_EVENT_VERB}[^.!?;\n]{{0,60}}?\b|(?:an?|some) \W?)(?P<at>{term})"
    suffix = r"\w*\W{0,2}(?: error| crash)?"
    as_subject = rf"\b(?:{term}){suffix} (?:occur|happen|appear|follow|(?:is|was) (?:thrown|raised))"
    as_heading = (
        rf"^\W{{0,6}}(?:\w+\]:? ?)?(?:{term}){suffix}(?: (?:in|on|wh\w+|with|during|after|at|using)\b| *$)"
    )
    pattern = rf"(?P<message>)(?:{as_heading}|{as_object}|{as_subject}|\b(?:{verb}))"
    return Rule("prose", kind, rank, literals, pattern, MessageSource.EXTERNAL)


# fmt: off
MESSAGES = MessageTable(
    rules=(
        _build_term_rule("access_violation",
                         "segmenta|segfault|seg fault|seg-fault|access violation|bus error|pointer deref",
                         r"(?:seg[ -]?|segmenta\w+[ -])fault(?:s|ed|ing)?|access violation|bus error"
                         r"|null ?pointer dereference"),
        _build_event_rule("access_violation", "segmentation|segv", r"segmentation (?:violation|error)|segv"),
        _build_term_rule("illegal_instruction", "illegal ", r"illegal (?:hardware )?instruction"),
        _build_term_rule("arithmetic_fault", "point exception|pointexception|fpe",
                         r"floating[ -]?point ?exception|(?-i:FPE)"),
        _build_event_rule("stack_overflow", "stack overflow|overflows the stack",
                          r"(?-i:[Ss]tack overflow)(?! (?:post|question|answer|thread))", r"overflows the stack"),
        _build_term_rule("heap_corruption", "heap corruption|double free|corrupts the heap|heap-buffer|heap buffer",
                         r"heap corruption|double free|heap.buffer.overflow|corrupts the heap"),
        _build_event_rule(
            "oom_killed", "kill", r"OOM[ -]kill|(?-i:Killed)\b",
            r"(?:is|was|gets?|got|be|being|getting|been) (?:\w+ )?(?:OOM[ -])?killed(?! (?:manually|by (?:me"
            r"|hand)))"
            r"|OOM[ -]killer (?:\w+ )?\w+(?:s|ed)\b|(?:kernel|OS|system|Linux|Docker) (?:\w+ )?kill(?:s"
            r"|ed)"),
        _build_event_rule("device_oom", "out of|out-of|oom|resource exhausted",
                          rf"{_GPU} {_OUT_OF_MEMORY}|{_OUT_OF_MEMORY}[^.\n]{{0,30}}{_GPU}|resource exhausted",
                          rf"(?:r[au]n(?:s|ning)? out of (?:{_GPU} memory|VRAM|memory[^.\n]{{0,30}}{_GPU})"
                          rf"|{_GPU} r[au]ns? out of memory)"),
        _build_event_rule("heap_oom", "out of heap|out of java heap", r"out of (?:Java )?heap",
                          r"r[au]n(?:s|ning)? out of (?:Java )?heap"),
        _build_event_rule("host_oom", "out of|out-of|oom|memoryerror|outofmemory",
                          rf"{_OUT_OF_MEMORY}|MemoryError|OutOfMemory",
                          r"r[au]n(?:s|ning)? out of (?:\w+ )?(?:memory|RAM)", Rank.HINT),
        _build_event_rule("abort", "abort|check fail|check-fail", r"abort\b|check.failure", r"aborts\b", Rank.HINT),
        Rule("prose", "exception", Rank.HINT, "exception|error",
             rf"\b{_EVENT_VERB}[^.!?;\n]{{0,60}}?\b(?P<at>(?P<message>(?-i:(?!OutOf|Memory)[A-Z]\w{{2,60}}"
             r"(?:Exception|Error))))\b", MessageSource.EXTERNAL),
        Rule("quoted error", "exception", Rank.HINT, "exception|error",
             rf"(?<!should )\b{_EVENT_VERB}[^.!?;\n]{{0,30}}?\b(?:exception|error)(?: message)?:? {{0,2}}[`\"]"
             r"(?P<at>(?P<message>\w[^`\"\n]{8,}))", MessageSource.EXTERNAL),
    ),
)
# fmt: on
