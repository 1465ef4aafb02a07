"""Extracts a script case from a report's code, or lists what the code is missing."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from crashlab.domain.report import Inference
from crashlab.domain.signature import Signature
from crashlab.intake.environment.machine import read_runtime
from crashlab.intake.extraction.result import ExtractionResult
from crashlab.intake.report_bundle import ReportBundle
from crashlab.intake.snippets.assembly import AssembledScript, ScriptAssembler
from crashlab.intake.snippets.collection import collect_snippets, create_snippet_language
from crashlab.intake.snippets.disabled_statements import enable_statement, find_disabled_crashes
from crashlab.intake.snippets.exception_handlers import find_error_marker
from crashlab.intake.snippets.invocation import Invocation, insert_arguments, resolve_invocation
from crashlab.intake.snippets.java import add_init_calls, find_duplicate_definition
from crashlab.intake.snippets.language import SnippetLanguage
from crashlab.intake.snippets.python_calls import find_uncalled_definition
from crashlab.intake.snippets.script_dependencies import ScriptDependencies, resolve_dependencies
from crashlab.patterns.report_rules import ReportRules
from crashlab.primitives.formatting import format_code_list
from crashlab.runtimes.spec import RUNTIMES_BY_LANGUAGE, RuntimeSpec

_FAILS_ON_IMPORT = re.compile(
    r" (?:on|when|while|during|at|upon) [`'\"]?import|importing \w{1,20} (?:crash|segf|fail|caus)"
    r"|(?:-> \d{1,6}|in <module>\n) {1,8}(?:from [\w.]{1,200} )?import "
    r"|cannot import name |no module named '\w{1,80}\.|partially initialized module"
)
_FAILS_IN_MODULE_BODY = re.compile(
    r"-packages[/\\][^\n]{1,200} in <module>\n(?:.{0,300}\n){1,8}(?:type|syntax)error: "
)
_UNINITIALIZED_ERROR = re.compile(r"nullpointerexception|not (?:been )?initiali[sz]ed")
_MODEL_NAME = re.compile(r".*(?:model|net|network)\d?", re.IGNORECASE)
# Matches the variable names of builders and data sets. The reporter is not asked to print these, because the
# output would not describe the data.
_DATA_NAME = re.compile(
    r"graph|builder|[xy]|ds\w?|.*(?:data|set|iter|iterator|loader|features|labels)", re.IGNORECASE
)
_LABEL = re.compile(r".*(?:name|label|input)", re.IGNORECASE)
_MAX_PRINTED_NAMES = 8
_UNCOMMENT_REQUEST = re.compile(
    r"(?:#|//).{0,80}\bun-?comment(?!.{0,120}(?:fix|avoid|prevent|work|solve|\bno\b|\bnot\b))"
    r".{0,80}(?:crash|seg|repro|trigger|error|fail|bug)",
    re.IGNORECASE,
)
_MIN_FRAGMENT_LINES = 3
_RUNS_THE_MODEL = "runs the model"


@dataclass(frozen=True)
class ScriptAnalysis:
    """An assembled script with its dependencies and its gaps."""

    script: AssembledScript
    dependencies: ScriptDependencies
    invocation: Invocation
    runs_framework: bool
    # Whether the line that crashes is commented out and could not be restored.
    needs_edit: bool
    # The `RequiredCall.action` of each call that the report shows and the code lacks.
    missing_calls: list[str]
    # The questions for the reporter. Empty if the script can run as a case.
    missing: list[str] = field(default_factory=list)

    @property
    def needs_arguments(self) -> bool:
        return bool(
            self.invocation.missing or (self.dependencies.reads_arguments and not self.invocation.arguments)
        )


def extract_script_case(
    bundle: ReportBundle, rules: ReportRules, crash: Signature | None
) -> ExtractionResult:
    language = create_snippet_language(rules)
    failures = []
    for script in ScriptAssembler(collect_snippets(bundle, language), language).assemble_scripts():
        analysis = analyze_script(script, bundle, language)
        if not analysis.missing:
            return build_script_extraction(analysis, bundle, language, crash)
        code = analysis.script.code
        if analysis.runs_framework or code.count("\n") >= _MIN_FRAGMENT_LINES:
            failures.append(ExtractionResult(missing=analysis.missing, code=code, unbound=script.unbound))
    # If no script is runnable, the longest one is the most informative.
    return max(failures, key=lambda failure: len(failure.code or ""), default=ExtractionResult())


def analyze_script(
    script: AssembledScript, bundle: ReportBundle, language: SnippetLanguage
) -> ScriptAnalysis:
    rules = language.rules
    is_python = rules.language == "python"
    disabled_indexes = find_disabled_crashes(script.code, bundle.report_text)
    needs_edit = bool(disabled_indexes or _UNCOMMENT_REQUEST.search(script.code))
    if (
        len(disabled_indexes) == 1
        and is_python
        and (enabled_result := enable_statement(script.code, disabled_indexes[0]))
    ):
        reason = "uncommented, since the report states that this line causes the crash"
        inferred = (*script.inferred, Inference(field="script", value=enabled_result[1], reason=reason))
        script = replace(
            script, code=enabled_result[0], is_executable=True, is_working=False, inferred=inferred
        )
        needs_edit = False
    dependencies = resolve_dependencies(script.code, bundle, rules)
    runs_framework = script.is_executable and (
        dependencies.imports_stack_package
        or any(language.runs_framework(code) for code in (dependencies.code, dependencies.imported_code))
    )
    if not runs_framework and script.code.startswith(("import ", "from ")) and not script.invalid_line:
        runs_framework = bool(bundle.report_text.find(_FAILS_ON_IMPORT))
    analysis = ScriptAnalysis(
        script,
        dependencies,
        resolve_invocation(dependencies, bundle, is_python),
        runs_framework,
        needs_edit,
        _list_missing_calls(dependencies, bundle, rules, runs_framework),
    )
    return replace(analysis, missing=_list_missing_code(analysis, rules) or _request_calls(analysis, rules))


def build_script_extraction(
    analysis: ScriptAnalysis, bundle: ReportBundle, language: SnippetLanguage, crash: Signature | None
) -> ExtractionResult:
    """Return the case fields of `analysis`, whether or not it has gaps."""
    dependencies, invocation = analysis.dependencies, analysis.invocation
    code = dependencies.code
    if invocation.arguments:
        code = insert_arguments(code, invocation.arguments)
    code, repairs = _repair_script(code, bundle, language, crash)
    runtime = RUNTIMES_BY_LANGUAGE[language.rules.language]
    fields = _build_script_fields(replace(dependencies, code=code), bundle, runtime)
    if dependencies.imports_stack_package and bundle.report_text.find(_FAILS_IN_MODULE_BODY):
        # A package's definitions may be invalid on only some versions of Python.
        fields["runtime"] = read_runtime(bundle.report_text, "python")
    return ExtractionResult(
        {**fields, "packages": dependencies.packages, "env": invocation.variables},
        inferred=[*analysis.script.inferred, *invocation.list_inferences(), *repairs],
    )


def _repair_script(
    code: str, bundle: ReportBundle, language: SnippetLanguage, crash: Signature | None
) -> tuple[str, list[Inference]]:
    """Add omitted init() calls to `code` and make its handlers rethrow `crash`. Return the code and the edits."""
    repairs = []
    class_names = language.rules.classes_requiring_init
    # If the report shows the error that a missing init() causes, the omission is what to reproduce.
    if class_names and not bundle.report_text.find(_UNINITIALIZED_ERROR):
        code, init_calls = add_init_calls(code, class_names)
        reason = "added, since the report does not show the error that its omission causes"
        repairs += [Inference(field="script", value=call, reason=reason) for call in init_calls]
    marker = find_error_marker(crash)
    if marker and (rethrowing_code := language.add_rethrow(code, marker)) != code:
        code = rethrowing_code
        reason = "the script catches errors, which would hide the one that was reported"
        repairs.append(Inference(field="script", value=f'rethrows "{marker}"', reason=reason))
    return code, repairs


def _list_missing_code(analysis: ScriptAnalysis, rules: ReportRules) -> list[str]:
    script, dependencies, invocation = analysis.script, analysis.dependencies, analysis.invocation
    missing = []
    if script.invalid_line:
        location = format_code_list([script.invalid_line])
        missing.append(
            f"The whole code, with its indentation: it is truncated or does not parse at {location}."
        )
    elif script.unbound:
        missing.append(_format_values_request(script.unbound, rules))
    elif rules.language == "java" and (duplicate := find_duplicate_definition(script.code)):
        missing.append(
            f"Only the form of {format_code_list([duplicate])} that fails: the report gives more than one."
        )
    if dependencies.missing_files:
        file_names = format_code_list(dependencies.missing_files)
        missing.append(f"{file_names}, which the code reads: attach it, or make a small one in the code.")
    if invocation.missing:
        missing += invocation.missing
    elif analysis.needs_arguments:
        missing.append("The script with its command-line arguments written into it.")
    if script.is_working:
        missing.append("The code that fails: the report states that the posted code works.")
    if analysis.needs_edit:
        missing.append("The script as it is when it fails: the line that causes the crash is commented out.")
    return missing


def _format_values_request(unbound: list[str], rules: ReportRules) -> str:
    values = [name[:80] for name in unbound if not name.endswith("()")]
    models = [name for name in values if _MODEL_NAME.fullmatch(name)]
    settings = [
        name
        for name in values
        if not (name in models or _DATA_NAME.fullmatch(name) or _LABEL.fullmatch(name))
    ]
    commands = [rules.model_command.format(name) for name in models[:1]]
    commands += [rules.print_command.format(", ".join(settings[:_MAX_PRINTED_NAMES]))] if settings else []
    return (
        f"The lines that define {format_code_list(unbound)}, which the code uses. Or print what they are: "
        f"{''.join(f'`{command}`, ' for command in commands)}and for data `{rules.shape_command}`."
    )


def _list_missing_calls(
    dependencies: ScriptDependencies, bundle: ReportBundle, rules: ReportRules, runs_framework: bool
) -> list[str]:
    code = dependencies.code + dependencies.imported_code
    actions = [
        call.action
        for call in rules.required_calls
        # A library on the stack makes such calls itself.
        if not (dependencies.imports_stack_package or call.in_code.search(code))
        and bundle.report_text.find(call.in_report)
    ]
    return list(dict.fromkeys([*([] if runs_framework else [_RUNS_THE_MODEL]), *actions]))


def _request_calls(analysis: ScriptAnalysis, rules: ReportRules) -> list[str]:
    shape = f"with the shape of its data: `{rules.shape_command}`."
    if rules.language == "python" and (uncalled_name := find_uncalled_definition(analysis.dependencies.code)):
        return [f"The code that calls `{uncalled_name[:80]}`, {shape}"]
    return [f"The code that {action}, {shape}" for action in analysis.missing_calls[:1]]


def _build_script_fields(
    dependencies: ScriptDependencies, bundle: ReportBundle, runtime: RuntimeSpec
) -> dict[str, Any]:
    for name, text in bundle.sources.items():
        if text.strip() == dependencies.code.strip() and name.endswith(runtime.script_suffix):
            return {"script": name, "files": dependencies.files}
    name = bundle.find_unused_name(runtime.script_stem, runtime.script_suffix)
    return {"script": name, "files": {**dependencies.files, name: dependencies.code}}
