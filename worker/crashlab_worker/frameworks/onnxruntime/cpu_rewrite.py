"""Rules that rewrite an ONNX Runtime CUDA script for the CPU."""

import re

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, replace_node
from crashlab_worker.frameworks.pytorch.cpu_rewrite import RULES as PYTORCH_RULES
from crashlab_worker.runtimes.python.cpu_rewrite import (
    NO_OP,
    build_call_rule,
    build_string_rule,
    get_short_text,
)

_GPU_PROVIDER = r"(?:CUDA|Tensorrt)ExecutionProvider"


def _rewrite_provider_tuple(node: Node) -> SourceEdit | None:
    elements = node.named_children if node.type == "tuple" else []
    is_pair = (
        len(elements) == 2
        and elements[1].type != "string"
        and re.search(_GPU_PROVIDER, get_short_text(elements[0]))
    )
    return replace_node(node, '"CPUExecutionProvider"') if is_pair else None


# ONNX Runtime scripts often export their model from PyTorch first, so its rules apply too.
RULES = (
    _rewrite_provider_tuple,
    build_string_rule({_GPU_PROVIDER: "CPUExecutionProvider"}),
    build_call_rule({r"[\w.]+\.preload_dlls": NO_OP}),
    *PYTORCH_RULES,
)
