"""Messages of the JVM and of Python."""

from crashlab.patterns.rule_types import (
    EnvironmentRule,
    FieldPattern,
    MessageSource,
    MessageTable,
    Rank,
    Rule,
)

_AT_PC = r" \(0x\w+\) at pc=(?P<message>)"

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("jvm fatal error", "access_violation", Rank.CAUSE, "at pc=",
             rf"(?:SIGSEGV|SIGBUS|EXCEPTION_ACCESS_VIOLATION|EXCEPTION_IN_PAGE_ERROR){_AT_PC}", MessageSource.JVM),
        Rule("jvm fatal error", "illegal_instruction", Rank.CAUSE, "at pc=",
             rf"(?:SIGILL|EXCEPTION_(?:ILLEGAL|PRIV)_INSTRUCTION){_AT_PC}", MessageSource.JVM),
        Rule("jvm fatal error", "arithmetic_fault", Rank.CAUSE, "at pc=",
             rf"(?:SIGFPE|EXCEPTION_(?:INT|FLT)_\w+){_AT_PC}", MessageSource.JVM),
        Rule("jvm fatal error", "stack_overflow", Rank.CAUSE, "at pc=",
             rf"EXCEPTION_STACK_OVERFLOW{_AT_PC}", MessageSource.JVM),
        Rule("jvm fatal error", "abort", Rank.ABORT, "at pc=|internal error (",
             r"(?:EXCEPTION_UNCAUGHT_CXX_EXCEPTION \("
             r"|# +Internal Error \(.*\n?(?:# +(?=\w))?)(?P<message>(?<= )\w.*|)",
             MessageSource.JVM),
        Rule("jvm fatal error", "access_violation", Rank.PROSE,
             "fatal error has been detected|problematic frame|native frames: (",
             r"(?:A fatal error has been detected by the Java Runtime|Problematic frame:|Native frames: \(J=)"
             r"(?P<message>)",
             MessageSource.EXTERNAL),
        # The JVM writes this file only for a fatal error, and reports often link it without quoting it.
        Rule("jvm fatal error", "access_violation", Rank.HINT, "hs_err_pid",
             r"hs_err_pid\d{1,9}\.(?:log|txt|zip)(?P<message>)", MessageSource.EXTERNAL),
        Rule("jni misuse", "abort", Rank.ABORT, "fatal error in native|jni detected",
             r"FATAL ERROR in native method|JNI DETECTED ERROR", MessageSource.FATAL_MESSAGE),
        Rule("python fatal error", "abort", Rank.ABORT, "fatal python error",
             r"Fatal Python error: (?!Segm|Abort|Bus|Illegal|Floating)(?P<message>.+)", MessageSource.FATAL_MESSAGE),
        Rule("java unsafe access", "access_violation", Rank.FAULT, "unsafe memory access",
             r"a fault occurred in (?:a recent|an) unsafe memory access"),
        Rule("java stack overflow", "stack_overflow", Rank.FAULT, "stackoverflow",
             r"\bStackOverflow(?:Error|Exception)\b(?!=)(?P<message>)"),
        Rule("java library not loaded", "load_error", Rank.FAULT, "unsatisfiedlinkerror|in java.library.path",
             r"UnsatisfiedLinkError\b:? ?(?P<message>.*)|no \w+ in java\.library\.path"),
        Rule("exception", "exception", Rank.EXCEPTION, "error:|exception:|error\n|exception\n|in thread",
             r"(?-i:(?<![\w.$/])(?:[a-z_][\w$]*\.){0,12}[A-Z][\w$]{1,80}(?:Error|Exception))"
             r"(?:: +\S|:?\n\s*at )|(?-i:\bjava\.\w+\.\w+(?:Error|Exception))\b|^(?-i:Exception): "),
        Rule("exception", "exception", Rank.HINT, "error|exception",
             r"(?-i:^\W{0,3}(?:\w+\.){0,12}[A-Z]\w{1,80}(?:Error|Exception)\W{0,3}$|\bOrt::Exception\b"
             r"|^\W{0,3}[A-Z_]\w{1,80}(?:Error|Exception) ?\((?:code|message|[\"']))",
             MessageSource.EXTERNAL),
        Rule("failing exit", "exception", Rank.HINT, "exit code|exit value|exit status|exited with",
             r"(?:(?:finished|terminated|returned) (?:with )?(?:non-zero )?exit (?:code|value|status)"
             r"|exited with (?:code|status)|\bExit status):? (?!130\b|143\b)[1-9]\d{0,2}\b(?P<message>)",
             MessageSource.EXTERNAL),
        Rule("traceback", "exception", Rank.HINT, "traceback (most recent",
             r"Traceback \(most recent call last\)(?P<message>)"),
    ),
    wrapper_patterns=(FieldPattern("error: |exception: ", r"^\W*(?:(?:[a-z_]\w*\.)+\w+(?:Error|Exception): )+"),),
    environment_errors=(
        EnvironmentRule("modulenotfound|importerror|classnotfound|noclassdeffound|packagenotfound",
                        r"\b(?:ModuleNotFoundError|ImportError|ClassNotFoundException|PackageNotFoundError)\b"
                        r"(?!.*(?:\.so|DLL))|NoClassDefFoundError(?!: Could not initialize)",
                        "The case requires a module that is not installed: {error}. Add it to `packages`."),
        EnvironmentRule("unknownhost|connect|urlerror|gaierror|name resolution|unreachable|url fetch|offline"
                        "|not known",
                        r"UnknownHostException|ConnectException|URLError|gaierror|Connection(?:Refused)?Error"
                        r"|failure in name resolution|Network is unreachable|URL fetch failure|couldn't connect to"
                        r"|OfflineModeIsEnabled|Name or service not known",
                        "The case requires the network, which a sandbox does not have: {error}."),
        EnvironmentRule("filenotfound|no such file|nosuchfile|no_suchfile|not exist|n't exist|not found|permission"
                        "|no file|matching files|could not find directory|files found|images found",
                        r"FileNotFound(?:Error|Exception)|NoSuchFileException"
                        r"|(?<!object file: )No such file or directory"
                        r"|NO_SUCHFILE|\b(?:file|path|directory)\b \W?\S+ (?:does not exist|doesn't exist|not found)"
                        r"|File (?:doesn't|does not) exist|File not found|PermissionError|Permission denied"
                        r"|No file or directory found|\bfilename \S+ does not exist|Could not find directory"
                        # A glob pattern or a directory that yields no file.
                        r"|No files matched pattern|Failed to find any matching files"
                        r"|No (?:images|\w+ files) found in directory",
                        "The case requires a file that cannot be opened: {error}. Put the file beside the case."),
        EnvironmentRule("syntaxerror|indentationerror|taberror|nameerror|unsupportedclass|nosuchmethod"
                        "|has no attribute",
                        r"^(?:java\.lang\.)?(?:Syntax|Indentation|Tab|Name|UnsupportedClassVersion"
                        r"|NoSuchMethod)Error\b"
                        r"|^AttributeError: module '[\w.]+' has no attribute",
                        "The code is incomplete, or is incompatible with this release: {error}."),
        EnvironmentRule("eoferror|headless|arguments are required",
                        r"EOF when reading a line|HeadlessException|the following arguments are required",
                        "The case requires a terminal, a display or arguments, which a trial does not have: {error}."),
    ),
    validation_errors=(
        FieldPattern("error", r"^(?:Value|Type|Index|Key|Assertion|NotImplemented)Error: "),
        FieldPattern("illegalargument", r"IllegalArgumentException"),
    ),
    generic_messages=(
        # Python
        r"\w+ (?:assignment )?index out of range$|pop from (?:an )?empty|(?:\w+ )?(?:division|modulo) .*zero$",
        r"'\w+' object (?:is not \w+|does not support item \w+)$|'NoneType' object |object of type '\w+' has no len",
        r"(?:not enough|too many) values to unpack|cannot unpack non-iterable|unsupported operand type",
        r"\w+ indices must be integers|unhashable type|invalid literal for int|math domain error",
        r"\w+\(\) (?:arg is an empty sequence|iterable argument is empty)|maximum recursion depth exceeded",
        r"\[Errno \d+\] [\w /]+$|A (?:child )?process .*terminated abruptly",
        r"index -?\d+ is out of bounds for axis|operands could not be broadcast|cannot reshape array of size",
        r"setting an array element with a sequence|too many indices for array",
        # Java
        r"(?:-?\d+|null|/ by zero)$|Index:? -?\d+(?:, Size| out of bounds for length)",
        r"(?:Array|String) index out of range",
    ),
    generic_frames=("/_bootstrap", "six.py:", "pluggy/", "_pytest/", "IPython/", "ipykernel", "absl/app.py"),
)
# fmt: on
