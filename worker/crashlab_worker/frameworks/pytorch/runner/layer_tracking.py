"""Reports which layer is running, since neither an allocator error nor an OOM kill names it."""

from contextlib import contextmanager
from typing import Any, Callable, Iterator

import torch

from ....runtimes.python.runner.events import emit_event
from .tensors import iterate_tensors


def format_layer_label(name: str, module: Any) -> str:
    return f"{name} ({type(module).__name__})"


def track_backward_pass(outputs: Any, location: str) -> None:
    """Report `location` when the gradient of `outputs` is ready, just before that layer's backward pass."""
    for tensor in iterate_tensors(outputs):
        if tensor.grad_fn is not None:
            tensor.register_hook(lambda _: emit_event(location=location))
            return


def track_layers(module: Any, name: str = "") -> None:
    """Report each submodule of `module` on entry, and its parent on exit."""
    for child_name, child in module.named_children():
        path = f"{name}.{child_name}" if name else child_name
        # A hook anywhere inside these modules disables their fused kernels.
        if type(child).__name__ == "TransformerEncoderLayer" or isinstance(child, torch.jit.ScriptModule):
            continue
        location, parent_location = (
            format_layer_label(path, child),
            format_layer_label(name or "model", module),
        )
        child.register_forward_pre_hook(_create_entry_hook(location))
        child.register_forward_hook(
            _create_exit_hook(location, parent_location, is_leaf=not any(True for _ in child.children()))
        )
        track_layers(child, path)


def _create_entry_hook(location: str) -> Callable[..., None]:
    return lambda *_: emit_event(location=location)


def _create_exit_hook(location: str, parent_location: str, is_leaf: bool) -> Callable[..., None]:
    def handle_exit(module: Any, inputs: Any, outputs: Any) -> None:
        if is_leaf:
            track_backward_pass(outputs, location)
        emit_event(location=parent_location)

    return handle_exit


@contextmanager
def track_construction() -> Iterator[None]:
    """Report the class of each module while its weights are allocated. It has no name until it is built."""
    original_init = torch.nn.Module.__init__

    def initialize_and_report_module(module: Any, *args: Any, **kwargs: Any) -> None:
        emit_event(location=format_layer_label("weights", module))
        original_init(module, *args, **kwargs)

    torch.nn.Module.__init__ = initialize_and_report_module
    try:
        yield
    finally:
        torch.nn.Module.__init__ = original_init
