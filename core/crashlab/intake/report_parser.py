"""Parses a bug report into its signature, its environment, a runnable case and the missing information."""

import re

from crashlab.domain.report import Inference, Report
from crashlab.intake.environment import devices, machine, workload
from crashlab.intake.environment.gpu_mentions import read_gpus
from crashlab.intake.environment.gpu_properties import add_gpu_properties
from crashlab.intake.extraction.cases import extract_case
from crashlab.intake.extraction.models import find_model
from crashlab.intake.framework_detection import detect_report_rules
from crashlab.intake.questions import format_language_request, list_questions
from crashlab.intake.report_bundle import read_bundle
from crashlab.intake.snippets.stack_packages import is_library_module, list_stack_modules
from crashlab.languages.python.imports import find_imported_modules
from crashlab.patterns.report_rules import ReportedRelease, ReportRules
from crashlab.patterns.report_text import ReportText
from crashlab.primitives.files import Files
from crashlab.signatures import classify_crash
lazy from crashlab.intake.foreign_languages import detect_foreign_language

_TITLE = re.compile(r"\s*(?:# |Title: )?([A-Za-z\[][^\n]{9,160})\n")
_NOT_A_TITLE = re.compile(r"(?:import|from|public|Traceback|Hi|Hello)\b|.*(?:[:;{,]$| = [\w.]+[(\[])")


def read_report(text: str, attachments: Files | None = None) -> Report:
    """Parse `text` and `attachments`. Executes no code, and accepts any text without raising."""
    bundle = read_bundle(text, attachments or {})
    model_framework, model = find_model(bundle) or (None, None)
    rules = detect_report_rules(bundle.report_text) or (
        model_framework.get_report_rules() if model_framework else None
    )
    report = _read_environment(bundle.report_text, rules)
    gpus = read_gpus(bundle.report_text)
    report.gpu = gpus.failing.reported_name if gpus.failing else None
    report.signature = classify_crash(bundle.evidence)
    case_questions: list[str] = []
    if rules:
        extraction = extract_case(report, bundle, rules, model)
        report.case, report.code, report.unbound = extraction.fields, extraction.code, extraction.unbound
        report.inferred += extraction.inferred
        case_questions = extraction.missing
        if not report.case and (language := detect_foreign_language(bundle, rules, bool(report.code))):
            report.foreign_language = language
            case_questions = [format_language_request(language, rules), *case_questions]
    if not report.device and report.gpu:
        _infer_device_from_gpu(report, rules)
    if report.device == "cuda":
        # Runs after extract_case, so that the GPU's capacity does not become a limit of the extracted case.
        add_gpu_properties(report, bundle.report_text, gpus)
    report.missing = list_questions(report, bundle.report_text, rules, case_questions)
    return report


def _read_environment(report_text: ReportText, rules: ReportRules | None) -> Report:
    system, device = machine.read_system(report_text), devices.read_device(report_text)
    report = Report(
        title=_read_title(report_text),
        os=system.value if system else None,
        device=device.value if device else None,
        cpu_flags=machine.read_cpu_flags(report_text),
        unsupported_hardware=devices.read_unsupported_hardware(report_text, system.value if system else None),
        limits=workload.read_limits(report_text),
        steps=workload.read_steps(report_text),
    )
    if rules:
        release = rules.read_release(report_text, report.device)
        if release.version and release.is_unnamed and _is_about_library(report_text, rules):
            release = ReportedRelease()
        report.framework, report.version, report.build = rules.name, release.version, release.build
        report.runtime = machine.read_runtime(report_text, rules.language)
        report.inferred += [release.inferred_version] if release.inferred_version else []
    for field, detected_value in (("os", system), ("device", device)):
        if detected_value and detected_value.reason:
            report.inferred.append(
                Inference(field=field, value=detected_value.value, reason=detected_value.reason)
            )
    return report


def _is_about_library(report_text: ReportText, rules: ReportRules) -> bool:
    """Return whether a third-party library is on the report's stack, or is imported and named in its title."""
    title = report_text.lower.lstrip().partition("\n")[0]
    libraries = filter(is_library_module, find_imported_modules(report_text.text) & rules.client_modules)
    return bool(list_stack_modules(report_text.text, report_text.text)) or any(
        name in title for name in libraries
    )


def _infer_device_from_gpu(report: Report, rules: ReportRules | None) -> None:
    """Set `report.device` to cuda because the reporter has a GPU, unless the script targets the CPU.

    The case can still run on a CPU, but a passing result lists the difference.
    """
    case = report.case or {}
    if rules and rules.has_explicit_device and "script" in case and case.get("device") != "cuda":
        return
    report.device = "cuda"
    report.inferred.append(Inference(field="device", value="cuda", reason=f"the reporter has a {report.gpu}"))


def _read_title(report_text: ReportText) -> str | None:
    match = _TITLE.match(report_text.text[:400])
    return match[1].strip() if match and not _NOT_A_TITLE.match(match[1]) else None
