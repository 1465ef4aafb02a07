"""Lists the information to request from a reporter."""

import re

from crashlab.domain.report import Report
from crashlab.domain.signature import OUT_OF_HOST_MEMORY, Signature
from crashlab.frameworks.registry import get_spec, list_specs
from crashlab.patterns.report_rules import ReportRules
from crashlab.patterns.report_text import ReportText, compile_alternatives

_HS_ERR_NAME = re.compile(r"hs_err_pid\d{1,9}\.log")
_STATED_MEMORY = compile_alternatives(
    r"\d ?gi?b?(?: of)? (?:ram|memory)|ram:? ?\d{1,4} ?g|(?:has|have|with) \d{1,4} ?gi?b",
    r"total system memory|memory: 4k page|pages ram",
)
_OUTPUT_REQUEST = (
    "The whole output of a failing run, as text, and its exit status: `echo $?` or `echo %ERRORLEVEL%`."
)
_EXCEPTION_KINDS = ("exception", "native_op_error", "load_error", "device_oom", "device_fault")
_TRACE_REQUESTS = {
    "java": "The whole stack trace, with the lines above it: `java ... > output.txt 2>&1`.",
    "python": "The whole traceback, with the lines above it: `python script.py > output.txt 2>&1`.",
}
_MEMORY_COMMANDS = {"windows": "systeminfo", "macos": "sysctl hw.memsize"}


def list_questions(
    report: Report, report_text: ReportText, rules: ReportRules | None, case_questions: list[str]
) -> list[str]:
    """Return the questions for the reporter: `case_questions`, and those about other missing information.

    If `report` has a case, the only possible question is about the framework version.
    """
    if rules is None:
        frameworks = ", ".join(spec.title for spec in list_specs())
        return [
            f"The framework ({frameworks}) and its version: `pip list` or `mvn dependency:tree`.",
            "A short script that shows the fault on random data.",
            *([] if report.signature else [_OUTPUT_REQUEST]),
        ]
    questions = []
    if not report.case:
        questions += case_questions or [
            f"A reproducer: {rules.model_request}, with the input's shape: `{rules.shape_command}`."
        ]
    if not report.version:
        questions.append(f"The {get_spec(rules.name).title} version: `{rules.version_command}`.")
    if not report.case:
        questions += (
            _list_crash_questions(report, report.signature, report_text, rules)
            if report.signature
            else [_OUTPUT_REQUEST]
        )
    return questions


def format_language_request(language: str, rules: ReportRules) -> str:
    return (
        f"A reproducer in {rules.language.title()}: the report's code is {language}, "
        f"in which crashlab cannot run {get_spec(rules.name).title}."
    )


def _list_crash_questions(
    report: Report, crash: Signature, report_text: ReportText, rules: ReportRules
) -> list[str]:
    questions = []
    if crash.kind in OUT_OF_HOST_MEMORY:
        questions += _list_memory_questions(report, report_text, rules)
    elif crash.kind in ("device_oom", "device_fault") and not report.gpu:
        questions.append("The GPU, its memory and its driver: `nvidia-smi`.")
    elif crash.kind == "illegal_instruction" and not report.cpu_flags:
        questions.append("The processor and its instruction sets: `lscpu` on Linux.")
    elif crash.kind in _EXCEPTION_KINDS:
        # If the report has code to complete, the message is enough to recognize the failure.
        questions += [] if crash.frames or report.code else [_TRACE_REQUESTS[rules.language]]
    elif rules.language == "python":
        questions += [] if crash.frames else ["The stack at the fault: `python -X faulthandler script.py`."]
    elif "java frames" not in report_text.lower:
        file_name_match = report_text.find(_HS_ERR_NAME)
        questions.append(
            f"The file `{file_name_match[0]}` that the JVM wrote, as an attachment: it contains the stack."
            if file_name_match
            else "The `hs_err_pid*.log` file in the working directory, if the JVM wrote one: it has the stack."
        )
    if not report.os and crash.kind == "load_error":
        questions.append("The operating system and processor: `uname -sm`, or `ver` on Windows.")
    return questions


def _list_memory_questions(report: Report, report_text: ReportText, rules: ReportRules) -> list[str]:
    questions = []
    if not report.limits.memory and not report_text.find(_STATED_MEMORY):
        command = _MEMORY_COMMANDS.get(report.os or "", "free -h; cat /sys/fs/cgroup/memory.max")
        questions.append(f"How much memory the machine or container has: `{command}`.")
    if rules.language == "java" and not report.limits.heap:
        questions.append("The JVM's memory flags (-Xmx and JavaCPP's maxbytes): `jcmd PID VM.command_line`.")
    return questions
