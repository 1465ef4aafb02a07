"""The files that PyTorch and torchvision read, and the weights and datasets that they download."""

import ast
import re
from pathlib import Path

from crashlab_worker.runtimes.python.completion.resources.contents import (
    describe_content,
    format_content,
    list_keys,
)
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.downloads import (
    RANDOM_WEIGHTS,
    choose_row_count,
    format_call_with,
    format_keywords,
    get_image_dataset,
    is_enabled,
    replace_url_retrieval,
)
from crashlab_worker.runtimes.python.completion.resources.formats import (
    build_audio_stub,
    build_image_directory_stub,
    build_image_stub,
    trace_content,
)
from crashlab_worker.runtimes.python.completion.resources.toolkit import (
    FileStub,
    Reader,
    Replacement,
    ResourceToolkit,
)
from crashlab_worker.runtimes.python.completion.stubs import naming
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage

_TENSOR_FORMAT = "convert_stub_array({})"
_SMALL_MODEL = "a small model with random weights"
_WEIGHT_KEYWORDS = {"pretrained": False, "weights": None}


def _find_state_consumer(usage: Usage) -> ast.Call | None:
    calls = (consumer.call for consumer in usage.consumers)
    return next((call for call in calls if get_callee_name(call) == "load_state_dict"), None)


def _format_checkpoint(context: ResourceContext, usage: Usage) -> str:
    """Return the source of a checkpoint. Its state dicts are empty, since their owners may not exist yet."""
    if _find_state_consumer(usage) or usage.has_attribute(naming.MAPPING_ATTRIBUTE):
        keys = list_keys(context, usage)
        if not keys:
            return "{}"
    if keys := list_keys(context, usage):
        return f"{{{', '.join(f'{key!r}: {_format_entry(context, item)}' for key, item in keys.items())}}}"
    if usage.calls or usage.has_attribute(naming.MODEL_ATTRIBUTE):
        return f"create_stub_module({context.inference.sizes.resolve_dimension('classes')})"
    return format_content(context, usage, _TENSOR_FORMAT)


def _format_entry(context: ResourceContext, usage: Usage) -> str:
    is_object = (
        _find_state_consumer(usage) or usage.calls or usage.has_name(re.compile(r"\w*(?:model|state)\w*"))
    )
    return (
        _format_checkpoint(context, usage) if is_object else format_content(context, usage, _TENSOR_FORMAT, 1)
    )


def _load_own_states(context: ResourceContext, source: ast.Call) -> bool:
    """Make each `load_state_dict` after `source` load its receiver's own state. Return whether there is one."""
    calls = [call for call in context.list_calls(r".*\.load_state_dict") if call.args]
    calls = [call for call in calls if (call.end_lineno or 0) >= source.lineno]
    for call in calls:
        assert isinstance(call.func, ast.Attribute)
        if ".state_dict()" not in ast.unparse(context.index.resolve_object(call.args[0])):
            context.replace_node(call.args[0], f"{ast.unparse(call.func.value)}.state_dict()")
    return bool(calls)


def _build_checkpoint_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    usage = trace_content(context, call, path)
    writer = (
        "write_stub_safetensors" if call and get_callee_name(call) == "load_file" else "write_stub_checkpoint"
    )
    if call and (owner := _find_enclosing_owner(context, call)):
        state, keys = f"{ast.unparse(owner)}.state_dict()", list_keys(context, usage)
        content = f"{{{next(iter(keys))!r}: {state}}}" if keys else state
        return FileStub(f"{writer}, {content}", f"the initial random weights of {ast.unparse(owner)}", True)
    content = _format_checkpoint(context, usage)
    if "{}" in content and call and _load_own_states(context, call):
        description = "a checkpoint that leaves the initial random weights unchanged"
    else:
        description = (
            _SMALL_MODEL if content.startswith("create_stub_module") else describe_content(context, usage)
        )
    return FileStub(f"{writer}, {content}", description, is_deferred=True)


def _find_enclosing_owner(context: ResourceContext, call: ast.Call) -> ast.expr | None:
    """Return `model` if `call` is, or is subscripted to give, the argument of `model.load_state_dict`."""
    parent = context.index.parents[call]
    parent = context.index.parents[parent] if isinstance(parent, ast.Subscript) else parent
    match parent:
        case ast.Call(func=ast.Attribute(attr="load_state_dict", value=owner)):
            return owner
    return None


def _build_torchscript_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    output_size = context.inference.sizes.resolve_dimension("classes")
    return FileStub(
        f"write_stub_torchscript, {output_size}", f"TorchScript of {_SMALL_MODEL}", is_deferred=True
    )


def _replace_vision_weights(context: ResourceContext, call: ast.Call) -> Replacement | None:
    callee = context.qualify_callee(call)
    keywords: dict[str, object] = {
        name: value
        for name, value in _WEIGHT_KEYWORDS.items()
        if is_enabled(context, find_argument(call, name, None))
    }
    positional_count = int(callee.endswith("get_model"))
    has_positional_weights = is_enabled(context, find_argument(call, None, positional_count))
    # Detection and segmentation models download their backbone's weights even if their own weights are disabled.
    if re.search(r"\.(?:detection|segmentation)\..*(?:resnet|mobilenet|vgg)(?!.*backbone$)", callee):
        is_legacy = find_argument(call, "pretrained", None) is not None
        keywords |= {"pretrained_backbone": False} if is_legacy else {"weights_backbone": None}
    if not (keywords or has_positional_weights):
        return None
    return Replacement(format_call_with(call, positional_count, **keywords), RANDOM_WEIGHTS)


def _replace_hub_model(context: ResourceContext, call: ast.Call) -> Replacement:
    repository, name = context.evaluate_argument(call, "repo_or_dir", 0), find_argument(call, "model", 1)
    if name and re.match(r"\w+/vision\b", str(repository)):
        options = format_keywords(call, ["num_classes"])
        return Replacement(f"create_stub_vision_model({ast.unparse(name)}{options})", RANDOM_WEIGHTS)
    return Replacement("create_stub_module(1000)", _SMALL_MODEL)


def _replace_state_download(context: ResourceContext, call: ast.Call) -> Replacement:
    owner = _find_enclosing_owner(context, call)
    content = _format_checkpoint(context, context.trace_result(call)) if not owner else "{}"
    _load_own_states(context, call)
    return Replacement(content, "the model's initial random weights")


def _replace_vision_dataset(context: ResourceContext, call: ast.Call) -> Replacement:
    height, width, channel_count, class_count, *lengths = get_image_dataset(get_callee_name(call))
    is_test = context.evaluate_argument(call, "train", 1) is False
    shape = (choose_row_count(context, lengths[is_test]), height, width, channel_count)[
        : 3 + (channel_count > 1)
    ]
    transform = f", {ast.unparse(call.args[2])}" if len(call.args) > 2 else ""
    options = transform + format_keywords(call, ["transform", "target_transform"])
    source = f"StubImageDataset({shape}, {class_count}{options})"
    return Replacement(
        source, f"{shape[0]} random images of {width}x{height} pixels in {class_count} classes"
    )


def _replace_hub_name(context: ResourceContext, call: ast.Call) -> Replacement | None:
    """Pass a local directory to a library that loads a model from the Hugging Face hub through transformers."""
    name = find_argument(call, "model_name_or_path", 0) or find_argument(call, "model", None)
    if name is None or "save" in context.code[: context.get_span(call)[0]]:
        return None
    keywords = [ast.unparse(keyword) for keyword in call.keywords if keyword.value is not name]
    arguments = [f"write_stub_pretrained({ast.unparse(name)})", *map(ast.unparse, call.args[1:]), *keywords]
    source = f"{ast.unparse(call.func)}({', '.join(arguments)})"
    return Replacement(source, "a model of 2 layers with random weights")


RESOURCE_TOOLKIT = ResourceToolkit(
    libraries=(Path(__file__).with_name("library.py"),),
    readers=(
        Reader(r"torch\.load|safetensors\.torch\.load_file", _build_checkpoint_stub),
        Reader(r"torch\.jit\.load", _build_torchscript_stub),
        Reader(r"torchvision\.datasets\.(?:folder\.)?ImageFolder", build_image_directory_stub),
        Reader(r"torchvision\.io\.(?:image\.)?read_image", build_image_stub),
        Reader(r"torchvision\.io\.(?:image\.)?read_file", None),
        Reader(r"torchaudio\.(?:load|info)", build_audio_stub),
    ),
    suffix_formats=((r"pth?", _build_checkpoint_stub),),
    download_rules=(
        (
            r"torchvision\.models\.(?:\w+\.)*(?!get_(?:model_)?weight|list_|create_)(?:[a-z]\w*)(?<!transforms)",
            _replace_vision_weights,
        ),
        (r"torchvision\.datasets\.(?:\w+\.)?(?!FakeData|\w*Folder|Vision)[A-Z]\w+", _replace_vision_dataset),
        (r"torch\.hub\.load", _replace_hub_model),
        (
            r"sentence_transformers\.(?:\w+\.)*(?:SentenceTransformer|CrossEncoder|Transformer)"
            r"|flair\.embeddings\.(?:\w+\.)*Transformer\w*Embeddings|(?:adapters|trl)\..*Model\w*\.from_pretrained",
            _replace_hub_name,
        ),
        (r"torch\..*\.(?:load_state_dict_from_url|load_url)", _replace_state_download),
        (r"torch\.hub\.download_url_to_file", replace_url_retrieval),
    ),
    content_error_pattern=(
        r"PytorchStreamReader|in loading state_dict|loaded state dict|Weights only load failed|[Ii]nvalid magic number"
        r"|inline_container\.cc|Error while deserializing header"
    ),
)
