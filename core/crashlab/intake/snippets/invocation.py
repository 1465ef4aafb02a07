"""Applies the reported command line to the extracted script, which may crash only with those arguments."""

import ast
import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath

from crashlab.domain.report import Inference
from crashlab.frameworks.registry import list_report_rules
from crashlab.intake.report_bundle import ReportBundle
from crashlab.intake.snippets.commands import VALUE_PATTERN, ReportedCommand, is_failure_output, read_commands
from crashlab.intake.snippets.script_dependencies import DATA_SUFFIXES, ScriptDependencies
from crashlab.languages.python.ast_parser import parse_python_ast
from crashlab.patterns.report_text import ReportText, describes_failure
from crashlab.primitives.formatting import format_code_list

# Variables of the native libraries that frameworks share. `ReportRules.variable_prefixes` adds each framework's.
_LIBRARY_VARIABLE_PREFIXES = ("OMP_", "MKL_", "KMP_", "DNNL_", "ONEDNN_", "MALLOC_")
# These variables are specific to the reporter's machine. The sandbox sets its own.
_HOST_VARIABLE = re.compile(r"HOME|(?:PYTHON)?PATH|TMPDIR|LD_\w+|CUDA_VISIBLE_DEVICES|\w+_(?:HOME|DIR)")
_NAME_LITERAL = re.compile(r"""['"]([A-Za-z_][A-Za-z0-9_]{0,99})['"](?!\] ?=[^=])""")
_OPTION_LITERAL = re.compile(r"""['"](--[A-Za-z][\w-]{0,60})['"]""")
_ARGUMENT_PARSER = re.compile(
    r"\bargv\b|\b(?:import|from) (?:[\w.]{1,40}, ?){0,20}(?:argparse|optparse|click|typer|fire|docopt|absl|tyro)\b"
    r"|\bparse_(?:known_)?args\("
)
_UNEXPANDED = re.compile(r"\$[\w({]|%\w+%|<|\.\.\.|^\[-|\N{HORIZONTAL ELLIPSIS}")
_PATH = re.compile(rf"(?:[A-Z]:\\|~?/|\.\.?/).*|.*\.(?:{DATA_SUFFIXES})")
_MENTION = re.compile(
    rf"""(?<![\w'"-])(?:(?P<option>--[a-z][\w-]{{0,60}})|(?P<name>\w{{1,100}}+) ?= ?(?P<value>{VALUE_PATTERN}))"""
)
_INFERENCE_REASON = "set on the reported command line"


@dataclass(frozen=True)
class Invocation:
    """The arguments and variables to apply. `missing` is non-empty if the command line could not be applied."""

    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)

    def list_inferences(self) -> list[Inference]:
        values = [("arguments", shlex.join(self.arguments))] if self.arguments else []
        values += [("env", f"{name}={value}") for name, value in self.variables.items()]
        return [Inference(field=name, value=value, reason=_INFERENCE_REASON) for name, value in values]


def resolve_invocation(script: ScriptDependencies, bundle: ReportBundle, is_python: bool) -> Invocation:
    """Return the arguments and variables of the failing command that `script` or its framework reads."""
    code = f"{script.code}\n{script.imported_code}"
    reads_arguments = is_python and bool(_ARGUMENT_PARSER.search(code))
    names = set(_NAME_LITERAL.findall(code)) if "environ" in code or "getenv" in code else set()
    names = {name for name in names if not _HOST_VARIABLE.fullmatch(name)}
    commands = read_commands(bundle.report_text)
    failed_commands = [command for command in commands if command.outcome == "failed"]
    candidates = failed_commands[:1] or [command for command in commands if command.outcome == "unknown"]
    inputs = {
        (
            candidate.arguments if reads_arguments else (),
            frozenset(_select_variables(candidate.variables, names).items()),
        )
        for candidate in candidates
    }
    if len(inputs) > 1:
        return Invocation(missing=["The command line that fails: the report shows several."])
    # `candidates` differ at most in framework variables. Select the command with the most, since the crash may
    # need them.
    command = max(
        candidates, key=lambda candidate: len(candidate.variables), default=ReportedCommand((), {}, "unknown")
    )
    arguments = command.arguments if reads_arguments else ()
    if arguments is None:
        return Invocation(missing=["The whole command line that fails: a quote in it is not closed."])
    variables = _select_variables(command.variables, names)
    # Ignore prose mentions of options and variables that appear in `commands`, because `command` determines their
    # values.
    options = set(_OPTION_LITERAL.findall(code)) if reads_arguments else set()
    options -= {
        argument.partition("=")[0] for candidate in commands for argument in candidate.arguments or ()
    }
    names -= {name for candidate in commands for name in candidate.variables}
    mentioned_variables, unresolved_values = _read_mentions(
        bundle.report_text, code, names, set() if arguments else options
    )
    variables |= mentioned_variables
    attachments = {PurePosixPath(name).name.lower(): name for name in bundle.attachments}
    resolved_arguments = tuple(
        _resolve_argument(argument, attachments, unresolved_values) for argument in arguments
    )
    variables = {
        name: _resolve_value(value, attachments, unresolved_values) for name, value in variables.items()
    }
    if unresolved_values:
        values_text = format_code_list(unresolved_values)
        request = f"The script with its command line written into it: {values_text} cannot be applied."
        return Invocation(missing=[request])
    framework_variables = {
        name: value
        for name, value in command.variables.items()
        if _is_framework_variable(name) and not (_UNEXPANDED.search(value) or re.search(r"[/\\]", value))
    }
    return Invocation(resolved_arguments, framework_variables | variables)


def _is_framework_variable(name: str) -> bool:
    return name.startswith(_LIBRARY_VARIABLE_PREFIXES) or any(
        name.startswith(rules.variable_prefixes) for rules in list_report_rules()
    )


def _select_variables(variables: dict[str, str], names: set[str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name in names}


def _read_mentions(
    report_text: ReportText, code: str, names: set[str], options: set[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the values that prose assigns to `names`, and the ambiguous mentions of `names` and `options`."""
    if not (names or options):
        return {}, []
    code_lines = {line.strip() for line in code.split("\n") if not line.lstrip().startswith(("#", "//"))}
    variables: dict[str, str] = {}
    ambiguous_mentions = []
    follows_failure = False
    for line in report_text.text.split("\n"):
        follows_failure = follows_failure or is_failure_output(line)
        if line.strip() in code_lines or not ("=" in line or "--" in line):
            continue
        prose = ReportText(line)
        # After the failure's output, a value may be a workaround.
        is_certain = not follows_failure or describes_failure(line)
        for match in prose.find_affected(_MENTION):
            mention = prose.get_original_text(match)
            name, _, value = (part.strip().rstrip(".,:)").strip("'\"") for part in mention.partition("="))
            if name in options or (
                name in names and (variables.setdefault(name, value) != value or not is_certain)
            ):
                ambiguous_mentions.append(mention)
    return variables, list(dict.fromkeys(ambiguous_mentions))


def _resolve_argument(argument: str, attachments: dict[str, str], unresolved_values: list[str]) -> str:
    option, separator, value = argument.partition("=")
    if separator:
        return f"{option}={_resolve_value(value, attachments, unresolved_values)}"
    return _resolve_value(argument, attachments, unresolved_values)


def _resolve_value(value: str, attachments: dict[str, str], unresolved_values: list[str]) -> str:
    """Map a path to its attachment. Append `value` to `unresolved_values` if it is a placeholder or another path."""
    if attachment := attachments.get(PureWindowsPath(value).name.lower()):
        return attachment
    if _UNEXPANDED.search(value) or _PATH.fullmatch(value):
        unresolved_values.append(value)
    return value


def insert_arguments(code: str, arguments: tuple[str, ...]) -> str:
    """Set `sys.argv` at the start of `code`, unless the script restarted itself with its own arguments."""
    tree = parse_python_ast(code)
    body = tree.body if tree else []
    futures = [node for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    index = (futures[-1].end_lineno or 0) if futures else 0
    lines = code.split("\n")
    lines[index:index] = ["import sys", f"sys.argv[1:] = sys.argv[1:] or {list(arguments)!r}"]
    return "\n".join(lines)
