"""Messages of the C and C++ runtimes, the dynamic loader and the math libraries."""

from crashlab.patterns.rule_types import (
    EnvironmentRule,
    FieldPattern,
    MessageSource,
    MessageTable,
    Rank,
    Rule,
)

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("failed check", "abort", Rank.ABORT, "check failed|non-ok-status",
             r"(?<!_)(?-i:Check failed|Non-OK-status): ?", MessageSource.FATAL_MESSAGE),
        Rule("fatal log line", "abort", Rank.ABORT, ".cc:|.h:|.cpp:",
             r"(?:^|[ \[])(?-i:F)(?:\d{4} [\d:. ]+)? ?\S+\.(?:cc|h|cpp):\d+\] (?P<message>.*)",
             MessageSource.FATAL_MESSAGE),
        Rule("uncaught c++ exception", "abort", Rank.ABORT, "terminate called after",
             r"terminate called after throwing an instance of (?:.{0,200}?\s+what\(\): *|')?"
             r"(?P<message>(?<=')[^'\n]*|.*)",
             MessageSource.FATAL_MESSAGE),
        Rule("uncaught c++ exception", "abort", Rank.ABORT, "terminating",
             r"terminating (?:with|due to) (?:uncaught )?exception of type (?:\S+:\s+)?(?P<message>.*)",
             MessageSource.FATAL_MESSAGE),
        Rule("uncaught c++ exception", "abort", Rank.ABORT, "microsoft c++ exception",
             r"Unhandled exception at .{0,200}Microsoft C\+\+ exception: (?P<message>\S+)", MessageSource.EXTERNAL),
        Rule("c++ exception", "exception", Rank.EXCEPTION, "microsoft c++ ",
             r"Microsoft C\+\+ \w+: (?P<message>\w+::[\w:]*[a-z])", MessageSource.EXTERNAL),
        Rule("uncaught objective-c exception", "abort", Rank.ABORT, "terminating app due to",
             r"Terminating app due to uncaught exception (?P<message>.*)", MessageSource.FATAL_MESSAGE),
        Rule("c++ terminate", "abort", Rank.ABORT,
             "terminate called|pure virtual|stack smashing|overflow detected",
             r"terminate called (?:without an active exception|recursively)|pure virtual method called"
             r"|(?<=\*\*\* )(?:stack smashing|buffer overflow) detected", MessageSource.FATAL_MESSAGE),
        Rule("c assertion", "abort", Rank.ABORT, "assertion|fatal glibc error",
             r"(?<=: )Assertion (?:[`'].*'|\w.*) failed\.|(?<![a-z] )Assertion failed: .*, (?:file|function) "
             r"|failed assertion [`']|Debug Assertion Failed!|Fatal glibc error: ",
             MessageSource.FATAL_MESSAGE),
        Rule("library gave up", "abort", Rank.ABORT,
             "omp: error|llvm error|program is terminated|abort() has|in an unusual way",
             r"OMP: Error #\d+|LLVM ERROR: |BLAS : Program is Terminated|abort\(\) has been called"
             r"|requested the Runtime to terminate it in an unusual way",
             MessageSource.FATAL_MESSAGE),
        Rule("core dump", "abort", Rank.HINT, "core dump|coredump|dumps core|dumped core|failure stack trace",
             r"(?P<message>)(?:core dumped|dump(?:s|ed) core|(?:with|in|get|got) a core ?dump"
             r"|Check failure stack trace)",
             MessageSource.EXTERNAL),
        Rule("sanitizer", "access_violation", Rank.FAULT, "sanitizer: ",
             r"Sanitizer: (?:SEGV|BUS) on(?P<message>)", MessageSource.EXTERNAL),
        Rule("bad address", "access_violation", Rank.KILLED,
             "referenced memory at|protected memory|invalid read of|invalid write of|access out of bounds",
             r"(?P<message>)(?:The instruction at \S+ referenced memory at|to read or write protected memory"
             r"|== Invalid (?:read|write) of size|RuntimeError: memory access out of bounds)", MessageSource.EXTERNAL),
        Rule("sanitizer", "arithmetic_fault", Rank.FAULT, "sanitizer: ",
             r"Sanitizer: FPE on(?P<message>)", MessageSource.EXTERNAL),
        Rule("native stack overflow", "stack_overflow", Rank.ROOT_CAUSE,
             "stack overflow|stack-overflow|stack size",
             r"(?P<message>)(?:An irrecoverable stack overflow|Sanitizer: stack-overflow"
             r"|Thread stack size exceeded"
             r"|Cannot recover from stack overflow|Cause: stack pointer is.*stack overflow)",
             MessageSource.FATAL_MESSAGE),
        Rule("unsupported cpu", "illegal_instruction", Rank.PROSE, "was compiled to use",
             r"library was compiled to use \w+ instructions, but these aren't available", MessageSource.FATAL_MESSAGE),
        Rule("library not loaded", "load_error", Rank.FAULT,
             "dll load fail|shared object|undefined symbol|not loaded|symbol not found|' not found|winerror 1"
             "|static tls|elf |incompatible architecture|dlopen|dllnotfound|unable to load"
             "|dynamic link library|one of its dependencies|.dll'|not found in the system path",
             r"(?:(?:Error|Exception)\b(?<!dlerror): (?!.*dlerror).{0,400}?|(?=DLL load))"
             r"(?P<message>(?:DLL load fail|(?<![^\s/])[^\s/]* cannot open shared object file"
             r"|undefined symbol"
             r"|Library not loaded|Symbol not found|version [`']\w+_[\d.]+' not found|\[WinError (?:12[67]"
             r"|1114|182|193)\]"
             r"|cannot allocate memory in static TLS|invalid ELF header|wrong ELF class"
             r"|incompatible architecture"
             r"|cannot enable executable stack|Could not find (?:module )?'[^']*\.(?:dll|pyd)'"
             r"|lib\S+ not found in the system path"
             r"|failed to map segment|dlopen(?:\(|:| failed)|Unable to load (?:DLL|shared library)"
             r"|A dynamic link library \(DLL\) initialization).*)"),
        # The same errors without the exception type, as an issue title quotes them.
        Rule("library not loaded", "load_error", Rank.PROSE, "shared object file|undefined symbol|couldn't find",
             r"^[^\s:]+\.so[\d.]*: (?:cannot open shared object file|undefined symbol)"
             r"|couldn't find \"lib[\w+-]+\.so\"", MessageSource.EXTERNAL),
        Rule(".net library not loaded", "load_error", Rank.FAULT,
             "entrypointnotfound|badimageformat|dllnotfound|nativemethods' threw",
             r"(?:EntryPointNotFound|BadImageFormat|DllNotFound)Exception\b:? ?(?P<message>.*)"
             r"|type initializer for '[\w.]+NativeMethods' threw"),
        Rule("loader gave up", "load_error", Rank.CAUSE,
             "symbol lookup error|loading shared libraries|mkl fatal|dyld|procedure entry point"
             "|cannot proceed because|specified module could not",
             r"symbol lookup error: |error while loading shared libraries: |Intel (?:one)?MKL FATAL ERROR: "
             r"|dyld(?:\[\d+\])?: (?:Library not loaded|Symbol not found|lazy symbol)"
             r"|procedure entry point .{1,200} could not be located"
             r"|code execution cannot proceed because \S+ was not found"
             r"|^Error: The specified module could not be found", MessageSource.FATAL_MESSAGE),
        Rule("onednn error", "native_op_error", Rank.OP_ERROR, "could not ",
             r"could not (?:create|execute|construct|initialize|append|set|get) (?:an? |the )?[\w -]{0,70}?"
             r"(?:primitive|descriptor|memory object|reorder)"),
        Rule("onednn code generator", "native_op_error", Rank.OP_ERROR, "code is too big|is too far|xbyak",
             r"(?<=: )(?:code is too big|label is too far)|Xbyak::Error"),
        Rule("blas argument", "native_op_error", Rank.OP_ERROR, "on entry to",
             r"On entry to \w+ +parameter number +\d+ had an illegal value"
             r"|Parameter \d+ was incorrect on entry"),
    ),
    wrapper_patterns=(
        FieldPattern("what()", r"^.*what\(\): *"),
        FieldPattern(": 0x", r": 0x[0-9a-f]+ \*\*\*.*"),
    ),
    generic_messages=(
        r"terminate called|pure virtual method|(?:stack smashing|buffer overflow) detected",
        r"abort\(\) has been called|Debug Assertion Failed|requested the Runtime to terminate",
        # The bare type of a C++ exception, and the standard library's own checks.
        r"\w+(?:::\w+)+$|(?:std::)?(?:vector|basic_string|array|map|unordered_map|_Map_base)::",
        r"cannot create std::vector|invalid (?:vector|unordered_map|map|string)\b|(?:vector|string)\S* too long",
        r"(?i:(?:caught an )?unknown (?:c\+\+ )?(?:exception|error)\W*$)",
    ),
    environment_errors=(
        EnvironmentRule("x2apic|xbyak", r"x2APIC is not supported|bad err=\d+ in Xbyak::Error",
                        "This release's oneDNN cannot run on this machine's CPU ({error}). Try another machine or "
                        "release."),
        EnvironmentRule("was compiled to use", r"compiled to use \w+ instructions, but",
                        "This build cannot run on this machine's CPU: {error}."),
        EnvironmentRule("no space left|quota|too large|read-only file",
                        r"No space left on device|Disk quota exceeded|File too large|Read-only file system",
                        "The case reached a limit of the sandbox's disk: {error}."),
        EnvironmentRule("thread|temporarily unavailable|too many open|omp: error #34",
                        r"unable to create (?:new )?native thread|can't start new thread|Thread creation failed"
                        r"|pthread_create\b.{0,40}failed|Thread .{0,60}creation via|Resource temporarily unavailable"
                        r"|Too many open files|OMP: Error #34|Cannot create (?:worker )?GC thread",
                        "The case reached the sandbox's limit on processes or open files: {error}."),
    ),
)
# fmt: on
