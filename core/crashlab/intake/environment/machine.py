"""Detects the reporter's operating system, CPU flags and runtime version."""

import re
from dataclasses import dataclass
from typing import Literal

from crashlab.patterns.report_text import ReportText, compile_alternatives, compile_form_field

OperatingSystem = Literal["linux", "windows", "macos"]


@dataclass(frozen=True)
class DetectedValue[Value]:
    """A value read from a report. `reason` explains an inferred value, and is None for a stated one."""

    value: Value
    reason: str | None = None


# How far after an OS name to search for "WSL", so that "Windows 11 with WSL2" is classified as Linux.
_WSL_LOOKAHEAD_CHARACTERS = 16
_MAX_VALUE_CHARACTERS = 24
_LINUX_NAMES = "linux(?:mint)?|ubuntu|debian|cent ?os|fedora|red ?hat|rhel|opensuse|manjaro|raspbian|wsl2?"
_SYSTEM_NAMES = re.compile(
    rf"(?P<linux>{_LINUX_NAMES})|(?P<windows>windows|\bwin ?(?:32|64|7|8|10|11|-x64))"
    r"|\bmac(?!hine|ro)|\bos ?x|darwin|bsd-"
)
_SYSTEM_PRINTED = compile_alternatives(
    r"(?:java vm|vm_info): [^\n]{0,250}?(?P<jvm>(?:linux|windows|bsd)-)", r"; os: \[(?P<nd4j>[^\]\n]{1,40})"
)
_SYSTEM_FIELD = compile_form_field(
    r"os(?<![\w.]os)(?: platform(?: and distribution)?| version|[. ]name)?|platform(?: information)?"
    r"|system(?<!\wsystem)"
)
_SYSTEM_IN_PROSE = re.compile(
    rf"[\s(*`'\"](?P<name>{_LINUX_NAMES}|mac ?os ?x?|os ?x|macbook|mac(?! address)|win ?(?:7|10|11)"
    r"|windows(?<!sliding windows)(?! of\b)"
    r"(?:(?= ?(?:7|8|10|11|xp|server|x64|x86|64|machine|computer|pc|laptop|box|os|only|\(x))"
    r"|(?<=\bon windows)|(?<=under windows)|(?<=using windows)|(?<=\nwindows)(?=\n)))(?![a-z/_-])"
)
_SYSTEM_INDICATORS: dict[OperatingSystem, re.Pattern[str]] = {
    "windows": compile_alternatives(
        r"0xc0000[0-9a-f]{3}\b|-107374\d{4}\b|code 32212\d{5}\b|status 32212\d{5}\b|appcrash|\[winerror",
        r"exception_access_violation|windows fatal exception|:(?<=\b[a-z]:)\\{1,2}(?![nt])[a-z]\w|\.dll\b",
        r"windows-x86_64\.jar|win_amd64|onnxruntime-win-|\\site-packages\\|:(?<=\b[a-z]:)/users/|dll load failed",
        r"\.exe[!:]",
    ),
    "linux": compile_alternatives(
        r"/home/(?<!\w/home/)\w|\.so(?:\.\d|\+0x)|/lib[\w+-]{1,40}\.so\b|x86_64-linux-gnu|/dist-packages/",
        r":\d\d \S{1,64} kernel: |oom-kill|linux-x86_64(?:\.jar|/)|manylinux|onnxruntime-linux-",
        r"\]: segfault at ",
    ),
    "macos": compile_alternatives(
        r"\.dylib|/users/(?<![\w:]/users/)\w|exc_bad_access|/opt/homebrew|/library/frameworks|-darwin\.so",
        r"/appleinternal/",
    ),
}
# Android and iOS library names resemble those of Linux and macOS.
_PHONE = compile_alternatives(r"androidruntime|/data/app/|iphone")
_CPU_FLAG_LINE = re.compile(r"\n(?:flags\s{0,40}:|cpu: ?total )[^\n]{0,4000}")
_CPU_FLAG = re.compile(r"\b(?:avx\w{0,16}|amx_\w{1,8}|fma|f16c|sse4[._][12])\b")
_RUNTIME_VERSION_PATTERNS = {
    "java": [
        re.compile(r"jre version: [^\n]{0,120}?\((?:build )?(?:1\.)?(\d{1,2})[.+)_]"),
        re.compile(
            r"j(?:dk|re|vm|ava(?<!\.java))(?: version)?[ :\"=-]{0,3}(?:1\.)?([6-9]|[1-3]\d)"
            r"(?!\d|-?bit| ?[gm]b?\b)"
        ),
    ],
    "python": [
        re.compile(r"(?:python version|\npython(?=:))[\s:*]{1,8}(?:python ?)?([23]\.\d{1,2})"),
        re.compile(r"python[ -]?([23]\.\d{1,2}|3[5-9]|31\d)(?!\d)"),
    ],
}


def read_system(report_text: ReportText) -> DetectedValue[OperatingSystem] | None:
    for pattern in (_SYSTEM_PRINTED, _SYSTEM_FIELD):
        for match in report_text.find_all(pattern):
            if system := _parse_system_name(match[match.lastgroup or 0][:_MAX_VALUE_CHARACTERS]):
                return DetectedValue(system)
    prose_match = next(report_text.find_affected(_SYSTEM_IN_PROSE), None)
    prose_system = (
        _parse_system_name(
            report_text.lower[prose_match.start() : prose_match.end() + _WSL_LOOKAHEAD_CHARACTERS]
        )
        if prose_match
        else None
    )
    indicators = [
        (indicator, name)
        for name, pattern in _SYSTEM_INDICATORS.items()
        if (indicator := report_text.find(pattern))
    ]
    if "linux-x86_64.jar" in report_text.lower and "windows-x86_64.jar" in report_text.lower:
        # A class path lists the native jars of every platform.
        indicators = [
            (indicator, name) for indicator, name in indicators if not indicator[0].endswith(".jar")
        ]
    if indicators and not report_text.find(_PHONE):
        # The earliest indicator is the reporter's. Later ones may come from replies.
        indicator, indicated_system = min(indicators, key=lambda entry: entry[0].start())
        if not prose_match or (indicator.start() < prose_match.start() and prose_system != indicated_system):
            return DetectedValue(indicated_system, report_text.cite_match(indicator))
    return DetectedValue(prose_system) if prose_system else None


def _parse_system_name(text: str) -> OperatingSystem | None:
    match = _SYSTEM_NAMES.search("linux" if "wsl" in text else text)
    return match and ("linux" if match["linux"] else "windows" if match["windows"] else "macos")


def read_cpu_flags(report_text: ReportText) -> list[str]:
    """Return the vector extensions, which determine kernel selection, as /proc/cpuinfo names them."""
    lines = " ".join(match[0] for match in report_text.find_all(_CPU_FLAG_LINE))
    return sorted({flag.replace(".", "_") for flag in _CPU_FLAG.findall(lines)})


def read_runtime(report_text: ReportText, language: str) -> str | None:
    """Return the JDK feature version or the Python minor version, depending on `language`."""
    for pattern in _RUNTIME_VERSION_PATTERNS[language]:
        if match := next(report_text.find_affected(pattern), None):
            number = match[1]
            return number if language == "java" or "." in number else f"{number[0]}.{number[1:]}"
    return None
