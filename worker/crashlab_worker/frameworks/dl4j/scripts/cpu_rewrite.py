"""Rewrites a script for the CPU by removing the statements that need ND4J's CUDA backend."""

import re

from tree_sitter import Node

from crashlab.languages.edits import apply_edits, replace_node_preserving_lines
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text, walk_tree

_CUDA_PACKAGES = r"org\.nd4j\.(?:jita|linalg\.jcublas)\b|org\.bytedeco\.(?:javacpp\.)?(?:cuda|cudnn|cublas)\b"
_CUDA_PACKAGES += r"|org\.deeplearning4j\.cuda\b"
_CUDA_CLASSES = {
    *("CudaEnvironment", "AtomicAllocator", "CudaExecutioner", "CudaGridExecutioner", "JCublasBackend"),
    *("Nd4jCuda", "CudaContext", "CudaAffinityManager", "CudaMemoryManager"),
}
_STATEMENTS = ("expression_statement", "local_variable_declaration", "field_declaration")
_BLOCKS = ("program", "block", "class_body", "constructor_body", "switch_block_statement_group")
_MAX_QUOTED_LENGTH = 100


def remove_cuda_statements(text: str) -> tuple[str, list[str]]:
    """Return `text` without its CUDA-only statements, and a difference for each removed statement."""
    cuda_names, edits, differences = set(_CUDA_CLASSES), [], []
    root = require_java_tree(text)
    for node in root.named_children:
        if node.type == "import_declaration" and re.search(_CUDA_PACKAGES, get_node_text(node)):
            cuda_names.add(get_node_text(node).rstrip("; ").rpartition(".")[2])
            edits.append(replace_node_preserving_lines(node))
    removed_end_byte = 0
    for node in walk_tree(root):
        if node.type in _STATEMENTS and node.start_byte >= removed_end_byte and _needs_cuda(node, cuda_names):
            # Statements that use a removed variable are removed too.
            cuda_names.update(
                get_declared_name(child)
                for child in node.named_children
                if child.type == "variable_declarator"
            )
            # The body of an `if` or a loop cannot be omitted, so it becomes an empty statement.
            replacement = "" if node.parent and node.parent.type in _BLOCKS else ";"
            edits.append(replace_node_preserving_lines(node, replacement))
            differences.append(
                f"the CUDA-only statement on line {node.start_point.row + 1} was removed: {_quote_statement(node)}"
            )
            removed_end_byte = node.end_byte
    return apply_edits(text, edits), differences


def _needs_cuda(statement: Node, cuda_names: set[str]) -> bool:
    """Return whether `statement` uses a CUDA name. Statements in its nested blocks are checked separately."""
    pending_nodes = [statement]
    while pending_nodes:
        node = pending_nodes.pop()
        if node.type in ("identifier", "type_identifier") and get_node_text(node) in cuda_names:
            return True
        if node.type in ("field_access", "scoped_type_identifier") and re.match(
            _CUDA_PACKAGES, get_node_text(node)
        ):
            return True
        member = node.child_by_field_name("name") if node.type == "method_invocation" else None
        pending_nodes += [
            child for child in node.named_children if child.type not in _BLOCKS and child != member
        ]
    return False


def _quote_statement(statement: Node) -> str:
    text = " ".join(get_node_text(statement).split())
    return text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}..."
