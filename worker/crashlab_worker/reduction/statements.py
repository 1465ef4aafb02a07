"""Reduces a script by removing statements, unwrapping blocks and lowering literal sizes."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from crashlab.domain.submission import Submission
from crashlab.languages.edits import SourceEdit, apply_edits, replace_node
from crashlab_worker.reduction.literal_sizes import LiteralSize, find_literal_sizes
from crashlab_worker.reduction.reducible_case import FieldPath, ReducibleCase, ReducibleSize

# Removing a statement that matches may increase the script's peak memory.
_MAY_SAVE_MEMORY = re.compile(
    rb"\b(?:del|break|continue|return|None|null)\b|(?i:close|clear|free|release|destroy|collect|\bgc\b|cache"
    rb"|detach|grad|eval|remove|pop|shutdown|join|workspace|half|checkpoint|set_?\w+\()"
)
_ASSIGNMENT = re.compile(rb"(?:[\w<>\[\].]+ )*([\w.]+) ?[-+*/]{0,2}=(?!=)")
_STATEMENT_SEPARATOR = re.compile(rb"[ \t]*;?[ \t]*(?P<newline>\n?)")
# A larger value is too large to allocate, so it is the trigger itself, and its minimum would crash only by chance.
_MAX_REDUCIBLE_SIZE = 2**30

# A syntax node and its new text, which is empty for a deletion.
_Replacement = tuple[Node, str]


@dataclass(frozen=True)
class ScriptGrammar:
    """The language-specific parts of script reduction."""

    parse: Callable[[bytes], Node | None]
    # Returns the names that the code uses but does not define.
    find_unbound_names: Callable[[str], Sequence[str]]
    # The node types whose children are statements.
    block_types: frozenset[str]
    # The statement types that can be replaced by their own body.
    wrapper_types: frozenset[str]
    # Replaces the last statement removed from a block, such as Python's `pass`.
    empty_block_filler: str = ""


class ReducibleScript(ReducibleCase):
    part_name = "statements"

    def __init__(self, submission: Submission, preserves_memory: bool, grammar: ScriptGrammar) -> None:
        super().__init__(submission, preserves_memory)
        self._grammar, self._source = grammar, (submission.script_text or "").encode()
        self._statements: list[Node] = []
        self._comments: list[Node] = []
        root = grammar.parse(self._source)
        self._root = root if root and not root.has_error else None
        stack = [(self._root, False)] if self._root else []
        while stack:
            node, is_in_block = stack.pop()
            if node.type.endswith("comment"):
                self._comments.append(node)
            elif is_in_block and node.type != "pass_statement":
                self._statements.append(node)
            stack += [(child, node.type in grammar.block_types) for child in reversed(node.named_children)]

    @property
    def part_count(self) -> int:
        return len(self._statements)

    def remove_parts(self, indexes: range) -> Submission | None:
        removed_nodes = [self._statements[index] for index in indexes]
        if self.preserves_memory and any(map(self._may_save_memory, removed_nodes)):
            return None
        return self._build_candidate(self._build_removals(removed_nodes))

    def with_sizes(self, values: Mapping[FieldPath, int]) -> Submission | None:
        edits = (self._literal_sizes[int(index)].build_edit(value) for (_, index), value in values.items())
        return self._with_script(apply_edits(self._source.decode(), edits))

    def iter_simplifications(self) -> Iterator[Submission | None]:
        if self._comments:
            yield self._build_candidate([(node, "") for node in self._comments])
        for node in () if self.preserves_memory else self._statements:
            body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
            if node.type in self._grammar.wrapper_types and body and body.named_children:
                yield self._build_candidate([(node, self._unwrap_body(body, node))])

    def _iter_sizes(self) -> Iterator[tuple[FieldPath, ReducibleSize]]:
        for index, literal in enumerate(self._literal_sizes):
            if literal.value <= _MAX_REDUCIBLE_SIZE:
                yield ("script", index), ReducibleSize(literal.value)

    @cached_property
    def _literal_sizes(self) -> list[LiteralSize]:
        return find_literal_sizes(self._root) if self._root else []

    @cached_property
    def _unbound_names(self) -> set[str]:
        return set(self._grammar.find_unbound_names(self._source.decode()))

    @cached_property
    def _assigned_names(self) -> list[bytes]:
        return [
            match[1] for node in self._statements if (match := _ASSIGNMENT.match((node.text or b"")[:200]))
        ]

    def _may_save_memory(self, node: Node) -> bool:
        """Return whether `node` may free memory, by a release call or by reassigning a variable."""
        assignment = _ASSIGNMENT.match((node.text or b"")[:200])
        return bool(
            _MAY_SAVE_MEMORY.search(node.text or b"")
            or (assignment and self._assigned_names.count(assignment[1]) > 1)
        )

    def _build_removals(self, removed_nodes: list[Node]) -> list[_Replacement]:
        removed_ids = {node.id for node in removed_nodes}

        def is_last_of_emptied_block(node: Node) -> bool:
            if node.next_named_sibling and not node.next_named_sibling.type.endswith("comment"):
                return False
            block = node.parent
            assert block
            siblings = (sibling for sibling in block.named_children if not sibling.type.endswith("comment"))
            return block.parent is not None and all(sibling.id in removed_ids for sibling in siblings)

        return [
            (node, self._grammar.empty_block_filler if is_last_of_emptied_block(node) else "")
            for node in removed_nodes
        ]

    def _unwrap_body(self, body: Node, wrapper: Node) -> str:
        """Return the source of `body`, re-indented to replace `wrapper`."""
        body_statements = body.named_children if body.type in self._grammar.block_types else [body]
        text = self._source[body_statements[0].start_byte : body_statements[-1].end_byte].decode()
        dedented_text = textwrap.dedent(self._get_indent(body_statements[0]) + text)
        return textwrap.indent(dedented_text, self._get_indent(wrapper)).lstrip()

    def _get_indent(self, node: Node) -> str:
        line_prefix = self._source[node.start_byte - node.start_point.column : node.start_byte]
        return re.sub(r"\S", " ", line_prefix.decode())

    def _build_candidate(self, replacements: Sequence[_Replacement]) -> Submission | None:
        """Return the edited script, or None if it is empty or has a syntax error or a new unbound name."""
        text = apply_edits(self._source.decode(), self._build_edits(replacements))
        text = re.sub(r"\n{4,}", "\n\n\n", text).lstrip("\n")
        root = self._grammar.parse(text.encode())
        if (
            not text.strip()
            or root is None
            or root.has_error
            or not self._unbound_names.issuperset(self._grammar.find_unbound_names(text))
        ):
            return None
        return self._with_script(text)

    def _with_script(self, text: str) -> Submission:
        assert self.submission.case.script
        return self.submission.with_files({self.submission.case.script: text.encode()})

    def _build_edits(self, replacements: Sequence[_Replacement]) -> list[SourceEdit]:
        """Convert `replacements`, which are in source order. A node inside an earlier one is skipped."""
        edits: list[SourceEdit] = []
        for node, text in replacements:
            if edits and node.start_byte < edits[-1].end:
                continue
            if text:
                edits.append(replace_node(node, text))
                continue
            # Adjacent deletions are merged, so that a line whose statements are all removed is deleted too.
            is_adjacent = edits and not edits[-1].text and edits[-1].end == node.start_byte
            start = edits.pop().start if is_adjacent else node.start_byte
            edits.append(self._build_deletion(start, node.end_byte))
        return edits

    def _build_deletion(self, start: int, end: int) -> SourceEdit:
        """Return an edit that deletes `start:end`, its separator, and its line if nothing else is on it."""
        separator = _STATEMENT_SEPARATOR.match(self._source, end)
        assert separator
        if not separator["newline"]:
            return SourceEdit(start, separator.end(), "")
        while start and self._source[start - 1] in b" \t":
            start -= 1
        is_whole_line = start == 0 or self._source.startswith(b"\n", start - 1)
        return SourceEdit(start, separator.end() if is_whole_line else separator.start("newline"), "")
