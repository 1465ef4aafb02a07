"""Rewrites a CUDA case for the CPU. Line numbers are preserved, so that tracebacks match the original script."""

import re
from collections.abc import Callable, Mapping, Sequence

from tree_sitter import Node

from crashlab.domain.submission import Submission
from crashlab.languages.edits import SourceEdit, apply_edits, replace_node
from crashlab.languages.python.parser import parse_python
from crashlab.languages.syntax_trees import get_node_text, walk_tree

NO_OP = "None"
_MAX_NAME_BYTES = 200


RewriteRule = Callable[[Node], SourceEdit | None]


def get_short_text(node: Node | None) -> str:
    """Return the text of `node`, or an empty string if it exceeds `_MAX_NAME_BYTES`.

    Without the limit, a long chain of calls would take quadratic time.
    """
    return get_node_text(node) if node and node.end_byte - node.start_byte <= _MAX_NAME_BYTES else ""


def build_string_rule(replacements: Mapping[str, str]) -> RewriteRule:
    """Return a rule that replaces a string literal whose content fully matches a key of `replacements`."""

    def rewrite_string(node: Node) -> SourceEdit | None:
        if node.type != "string":
            return None
        content = get_short_text(node).lstrip("fFrRuU").strip("'\"")
        matches = ((re.fullmatch(pattern, content), text) for pattern, text in replacements.items())
        return next((replace_node(node, f'"{match.expand(text)}"') for match, text in matches if match), None)

    return rewrite_string


def build_call_rule(results: Mapping[str, str]) -> RewriteRule:
    """Return a rule that replaces a call whose function name fully matches a key of `results` with its value."""

    def rewrite_call(node: Node) -> SourceEdit | None:
        name = get_short_text(node.child_by_field_name("function")) if node.type == "call" else ""
        matching_results = (
            result for pattern, result in results.items() if name and re.fullmatch(pattern, name)
        )
        return next((replace_node(node, result) for result in matching_results), None)

    return rewrite_call


def rewrite_script(script: str, rules: Sequence[RewriteRule]) -> tuple[str, list[str]]:
    """Return `script` with `rules` applied, and a description of each changed line."""
    source = script.encode()
    edits = (edit for node in walk_tree(parse_python(source)) for rule in rules if (edit := rule(node)))
    rewritten_script = apply_edits(
        script, [edit._replace(text=_pad_to_line_count(edit, source)) for edit in edits]
    )
    pairs = enumerate(zip(script.split("\n"), rewritten_script.split("\n"), strict=True), 1)
    return rewritten_script, [
        _describe_change(line_number, old_line.strip(), new_line.strip())
        for line_number, (old_line, new_line) in pairs
        if old_line != new_line
    ]


def _pad_to_line_count(edit: SourceEdit, source: bytes) -> str:
    """Return the text of `edit` with the line breaks of the range that it replaces, inside parentheses."""
    newlines = "\n" * source.count(b"\n", edit.start, edit.end)
    if not newlines:
        return edit.text
    if edit.text.endswith("()"):
        return f"{edit.text[:-1]}{newlines})"
    return f"({edit.text}{newlines})"


def _describe_change(line_number: int, old_line: str, new_line: str) -> str:
    if new_line.strip("()") in (NO_OP, ""):
        return f"line {line_number}, `{old_line[:100]}`, was removed"
    return f"line {line_number}, `{old_line[:100]}`, became `{new_line[:100]}`"


def rewrite_submission(submission: Submission, rules: Sequence[RewriteRule]) -> tuple[Submission, list[str]]:
    """Return `submission` as a CPU case, and a description of each script line that `rules` changed."""
    case = submission.case
    build = None if case.build == "gpu" else case.build
    cpu_submission = submission.with_fields(device="cpu", build=build, limits={"gpu_memory": None})
    if case.script is None:
        return cpu_submission, []
    script, changes = rewrite_script(submission.script_text or "", rules)
    return cpu_submission.with_files({case.script: script.encode()}), changes
