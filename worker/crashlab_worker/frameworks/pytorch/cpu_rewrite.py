"""Rules that rewrite a PyTorch CUDA script for the CPU."""

import re

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, replace_node
from crashlab_worker.runtimes.python.cpu_rewrite import (
    NO_OP,
    build_call_rule,
    build_string_rule,
    get_short_text,
)

_CUDA_PREFIX = r"(?:torch\.)?cuda\."
_DEVICE_ARGUMENT_METHODS = ("to", "device")


def _rewrite_method_call(node: Node) -> SourceEdit | None:
    function = node.child_by_field_name("function") if node.type == "call" else None
    method = function and function.child_by_field_name("attribute")
    arguments = node.child_by_field_name("arguments")
    if not method or not arguments:
        return None
    if get_short_text(method) in ("cuda", "pin_memory"):
        return SourceEdit(method.start_byte, node.end_byte, "cpu()")
    first_argument = arguments.named_child(0) if arguments.named_child_count else None
    is_device_index = (
        first_argument
        and first_argument.type == "integer"
        and get_short_text(method) in _DEVICE_ARGUMENT_METHODS
    )
    return replace_node(first_argument, '"cpu"') if first_argument and is_device_index else None


def _rewrite_keyword_argument(node: Node) -> SourceEdit | None:
    value = node.child_by_field_name("value") if node.type == "keyword_argument" else None
    name = get_short_text(node.child_by_field_name("name")) if value else ""
    if value and name == "device" and value.type == "integer":
        return replace_node(value, '"cpu"')
    return replace_node(value, "False") if value and name == "pin_memory" else None


def _rewrite_attribute(node: Node) -> SourceEdit | None:
    name = get_short_text(node) if node.type in ("attribute", "dotted_name") else ""
    if match := re.fullmatch(r"torch\.cuda\.(\w+Tensor)", name):
        return replace_node(node, f"torch.{match[1]}")
    if name == "torch.cuda.amp.autocast":
        return replace_node(node, "torch.cpu.amp.autocast")
    # Device checks in the script must take the same branch as on a GPU.
    return replace_node(node, "True") if name.endswith(".is_cuda") else None


RULES = (
    build_string_rule({r"cuda(?::.*)?": "cpu", r"nccl": "gloo", r"torch\.cuda\.(\w+Tensor)": r"torch.\1"}),
    build_call_rule(
        {
            _CUDA_PREFIX + r"(?:is_available|is_bf16_supported)": "True",
            _CUDA_PREFIX + r"device_count": "1",
            _CUDA_PREFIX + r"(?:current_device|get_device_name|memory_summary)": '"cpu"',
            _CUDA_PREFIX + r"(?:max_)?memory_(?:allocated|reserved|cached)": "0",
            _CUDA_PREFIX
            + r"(?:synchronize|empty_cache|init|ipc_collect|set_\w+|reset_\w+|manual_seed\w*)": NO_OP,
            _CUDA_PREFIX + r"device": '__import__("contextlib").suppress()',
        }
    ),
    _rewrite_method_call,
    _rewrite_keyword_argument,
    _rewrite_attribute,
)
