"""The wording, common to all frameworks, that separates a validation error from other exceptions."""

from crashlab.patterns.rule_types import MessageTable

# fmt: off
MESSAGES = MessageTable(
    validation_types=(
        r"(?:Value|Index|Type|Runtime|Assertion|Overflow)Error",
        r"(?:IllegalArgument|IllegalState|Runtime)Exception",
    ),
    validation_phrases=(
        r"\b(?:expect\w*|must|should|requires?|(?:needs?|has|have) to|can(?:not|'t| not| only))\b|\bbut got\b",
        r"\b(?:invalid|illegal|incompatible|inconsistent|unsupported|mismatch\w*|exceed\w*|overflow\w*)\b",
        r"(?:\bnot|n't) (?:match|support|accept|allowed|valid|divisible|in (?:\[|(?:the )?(?:range|list)))",
        r"\bout of (?:\w+ )?(?:range|bound)|\btoo (?:large|small|big|many|few)\b|\bonly (?:support|accept)",
        r"\b(?:negative|non-?positive|non-?empty|non-?zero)\b|\bis empty\b|\b(?:division|modulo) by zero",
        r"IllegalArgumentException|ZeroDivisionError",
    ),
    internal_errors=(
        r"\binternal ?(?:assert|error)|\bINTERNAL: |(?:report|file) a bug|should (?:never|not) (?:happen|be reached)",
        r"\bunreachable|NullPointerException|\bprimitive\b|\bCUDA error|\bCU[A-Z]+_STATUS",
        # An exception of the C++ library, as opposed to a type in the signature of the function that has the check.
        r"std::(?:bad_|\w+_error|out_of_range|invalid_argument|exception)|create std::",
    ),
    compatibility_errors=(
        # A changed signature. Only a TypeError about a tensor's shape or dtype is a check of the input.
        r"^TypeError: (?!.*(?:shape|d(?:ata)?type|\brank\b|dimension))",
        r"unexpected keyword|(?:positional|keyword) arguments?\b|missing \d* ?required|multiple values for",
        r"incompatible (?:function|constructor) arguments|invalid combination of arguments|\(\): argument '",
        r"\bunrecognized\b|not recognized|\bunknown (?:arg|keyword|option|attr|op|layer|class|backend|activation)",
        # A missing or removed API.
        r"deprecated|\bremoved\b|no longer|\brenamed\b|not (?:yet )?(?:implemented|registered|available|installed)",
        r"has no attribute|\bno (?:such|op|module|kernel)|not (?:compiled|built) with",
        r"\bin (?:this|a future)(?: \w+)? release|(?:argument `?\w+`?|`\w+` argument) is not supported",
        # Another package, a file or the machine.
        r"\bversions?\b|\b(?:re)?install\b|\bupgrade\b|\bpackage\b|\bcompiler\b|\bdriver\b|\bnumpy \d|_ARRAY_API",
        r"(?:cannot|can't|could not|unable to|failed to) (?:import|load|open|find|locate|(?:re-)?initiali[sz]e|start"
        r"|pickle|(?:de)?serialize|instantiate|interpret|compile)",
        r"\b(?:environment variable|current thread|this (?:platform|machine|cpu|device|build))\b",
        r"\b(?:filepath|directory|socket|timeout|classpath|accelerator|device string|python \d)\b",
        r"\bwindows is\b|\bengine \w+ is not|binary incompatib|cannot be opened|(?:invalid|corrupt) file",
        # The state of the process, which no input determines.
        r"\bafter (?:being )?initiali[sz]|after parallel work",
    ),
)
# fmt: on
