"""The file formats and reading calls that do not belong to a framework."""

import ast
import posixpath
import re
from dataclasses import replace
from functools import partial

from crashlab_worker.runtimes.python.completion.resources.contents import (
    describe_content,
    format_content,
    format_mapping,
    list_columns,
    list_keys,
)
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext, describe_array
from crashlab_worker.runtimes.python.completion.resources.paths import get_suffix
from crashlab_worker.runtimes.python.completion.resources.plan import ArraySpec
from crashlab_worker.runtimes.python.completion.resources.toolkit import FileFormat, FileStub, Reader
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument
from crashlab_worker.runtimes.python.completion.stubs.tensors import format_quotation, list_input_facts
from crashlab_worker.runtimes.python.completion.stubs.usages import Usage

_FEATURE_COUNT = re.compile(
    r"(?:Linear\((?:in_features=)?|input_dim=|shape=[(\[]|Input\(\()(\d{1,5})(?:,? ?[)\]]|, ?\w)"
)
_IMAGE_MENTION = re.compile(r"(?i)image|picture|photo|pixel|frame|png|jpe?g")
_IMAGE_SIZES = (64, 80)
_CHANNEL_COUNTS = (1, 3, 4)
_MIN_ROW_COUNT = 64


def trace_content(context: ResourceContext, call: ast.Call | None, path: str) -> Usage:
    return context.trace_result(call, posixpath.basename(path))


def build_numpy_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    usage = trace_content(context, call, path)
    if get_suffix(path) == "npz" or list_keys(context, usage):
        return _build_archive_stub("write_stub_npz", "an .npz file", context, call, path)
    spec = context.choose_array(usage)
    return FileStub(
        f"write_stub_npy, {context.format_array(spec)}", f"an .npy file of {describe_array(spec)}"
    )


def _build_archive_stub(
    writer: str, noun: str, context: ResourceContext, call: ast.Call | None, path: str
) -> FileStub:
    usage = trace_content(context, call, path)
    if not (list_keys(context, usage) or context.plan.keys):
        usage.ensure_item("data")
    return FileStub(
        f"{writer}, {format_mapping(context, usage)}", f"{noun} of {describe_content(context, usage)}"
    )


def _build_document_stub(
    writer: str, noun: str, context: ResourceContext, call: ast.Call | None, path: str
) -> FileStub:
    usage = trace_content(context, call, path)
    content = format_content(context, usage)
    description = "an empty dict" if content == "{}" else describe_content(context, usage)
    return FileStub(f"{writer}, {content}", f"{noun} of {description}")


def _build_binary_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    spec = context.choose_array(trace_content(context, call, path))
    dtype_node = call and find_argument(call, "dtype", 1)
    dtype = re.search(r"(?:u?int|float)\d+", ast.unparse(dtype_node)) if dtype_node else None
    spec = replace(spec, dtype=dtype[0] if dtype else "float64")
    return FileStub(f"write_stub_binary, {context.format_array(spec)}", f"a file of {describe_array(spec)}")


def _build_matrix_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    usage = trace_content(context, call, path)
    spec = context.choose_array(usage)
    if usage.min_rank > 1 and not spec.has_stated_shape:
        # The code splits the columns into features and a label.
        spec = context.register_array(
            usage.path, replace(spec, shape=(spec.shape[0], _count_features(context) + 1))
        )
    delimiter = context.evaluate_argument(call, "delimiter") or " "
    header_count = context.evaluate_argument(call, "skiprows") or context.evaluate_argument(
        call, "skip_header"
    )
    arguments = f"{context.format_array(spec)}, {delimiter!r}, {header_count or 0!r}"
    return FileStub(f"write_stub_matrix, {arguments}", f"a text file of {describe_array(spec)}")


def _count_features(context: ResourceContext) -> int:
    match = _FEATURE_COUNT.search(context.code)
    return int(match[1]) if match else context.inference.sizes.resolve_dimension("features")


def build_csv_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    columns, usage = list_columns(context, call), trace_content(context, call, path)
    names = context.evaluate_argument(call, "names")
    has_header = not (call and re.search(r"header=None|names=|^csv\.reader", ast.unparse(call)))
    fact = context.inference.tensors.find_named_fact(usage) or next(
        iter(list_input_facts(context.facts)), None
    )
    if fact and len(fact.dimensions) == 2 and fact.dimensions[1]:
        shape = (fact.dimensions[0] or _MIN_ROW_COUNT, fact.dimensions[1])
        spec = ArraySpec(shape, has_stated_shape=True, evidence=format_quotation(fact.evidence))
    else:
        spec = ArraySpec((_MIN_ROW_COUNT + 32 * (context.plan.variant % 2), _count_features(context)))
    row_count, feature_count = context.register_array(usage.path, replace(spec, has_stated_dtype=True)).shape[
        -2:
    ]
    if isinstance(names, list):
        columns = {str(name): columns.get(name, "float") for name in names}
    else:
        columns = _add_feature_columns(context, columns, feature_count)
    delimiter = context.evaluate_argument(call, "sep") or context.evaluate_argument(call, "delimiter")
    if not (isinstance(delimiter, str) and len(delimiter) == 1):
        delimiter = " " if delimiter else "\t" if get_suffix(path) == "tsv" else ","
    return FileStub(
        f"write_stub_csv, {columns!r}, {row_count}, {delimiter!r}, {has_header}",
        f"a CSV file of {row_count} random rows and {len(columns)} columns",
    )


def _add_feature_columns(
    context: ResourceContext, columns: dict[str, str], feature_count: int
) -> dict[str, str]:
    """Return `columns` with unnamed ones, so that `feature_count` remain without the labels."""
    drops_columns = re.search(r"\.(?:drop|pop)\(", context.code)
    named_count = 0 if drops_columns else list(columns.values()).count("float")
    features = {f"feature{index}": "float" for index in range(feature_count - named_count)}
    has_positional_label = not columns and re.search(r"\[:, ?(?::-1|1:)\]", context.code)
    if has_positional_label:
        return (
            {"label": "label"} | features
            if "1:]" in has_positional_label[0]
            else features | {"label": "label"}
        )
    return features | columns


def build_text_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    splits = context.list_calls(r"(?!re\.|os\.|.*(?:numpy|torch|tensorflow|random)\.).*\.r?split")
    delimiter = next((text for split in splits if (text := context.evaluate_argument(split, "sep", 0))), " ")
    field_count = max((context.trace_result(split).unpack_count for split in splits), default=0)
    number = re.search(r"\b(int|float)(?:\(|, ?\w+\.)", context.code)
    if splits and re.search(r"\[1:\]|maxsplit=1", context.code):
        size_match = re.search(r"(\d{2,3})d\b", path)
        size = int(size_match[1]) if size_match else context.inference.sizes.resolve_dimension("hidden")
        kinds, noun = f"['word'] + ['float'] * {size}", f"word vectors of size {size}"
    elif field_count:
        kinds, noun = repr(["word"] * (field_count - 1) + ["int"]), f"lines of {field_count} fields"
    elif number:
        kinds, noun = f"[{number[1]!r}] * {_count_features(context) if splits else 1}", "random numbers"
    else:
        kinds, noun = "['sentence']", "random words"
    delimiter = " " if delimiter == "\n" else delimiter
    return FileStub(f"write_stub_text, {kinds}, {delimiter!r}", f"a text file of {noun}")


def build_image_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    size = context.inference.sizes.stated.get("extent") or _IMAGE_SIZES[context.plan.variant % 2]
    spec = ArraySpec((size, size, 3), "uint8", has_stated_dtype=True)
    named_fact = context.inference.tensors.find_named_fact(trace_content(context, call, path))
    for fact in filter(None, (named_fact, *list_input_facts(context.facts))):
        is_image = fact is named_fact or len(fact.dimensions) > 2 or _IMAGE_MENTION.search(fact.evidence)
        if is_image and (shape := _convert_image_shape(fact.dimensions)):
            spec = replace(spec, shape=shape, has_stated_shape=True, evidence=format_quotation(fact.evidence))
            break
    height, width, channel_count = context.register_array(f"image {path}", spec).shape[-3:]
    return FileStub(
        f"write_stub_image, {(height, width, channel_count)}", f"a random image of {width}x{height} pixels"
    )


def _convert_image_shape(dimensions: tuple[int | None, ...]) -> tuple[int, ...] | None:
    """Return (height, width, channels), or None if `dimensions` do not describe images."""
    sizes = [size for size in dimensions[-3:] if size]
    if len(dimensions) == len(sizes) == 2:
        return (*sizes, 3)
    if len(sizes) == 3 and sizes[2] in _CHANNEL_COUNTS:
        return tuple(sizes)
    return (*sizes[1:], sizes[0]) if len(sizes) == 3 and sizes[0] in _CHANNEL_COUNTS else None


def build_image_directory_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    image = build_image_stub(context, None, path)
    return FileStub(
        image.arguments, f"2 classes of 8 files, each {image.description}", pattern="class*/*.png"
    )


def build_audio_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    fact = context.facts.find_scalar("sample_rate")
    sample_rate = fact.value if fact and type(fact.value) is int else 16000
    return FileStub(f"write_stub_audio, {sample_rate}", f"one second of noise at {sample_rate} Hz")


_build_json_stub = partial(_build_document_stub, "write_stub_json", "a document")
_build_pickle_stub = partial(_build_document_stub, "write_stub_pickle", "a pickle")
_build_hdf5_stub = partial(_build_archive_stub, "write_stub_hdf5", "an HDF5 file")
_build_mat_stub = partial(_build_archive_stub, "write_stub_mat", "a MATLAB file")

READERS = (
    Reader(r"(?:\w+\.)?numpy\.load", build_numpy_stub),
    Reader(r"numpy\.(?:loadtxt|genfromtxt)", _build_matrix_stub),
    Reader(r"numpy\.fromfile", _build_binary_stub),
    Reader(r"pandas\.read_csv", build_csv_stub),
    Reader(r"csv\.(?:reader|DictReader)", build_csv_stub, requires_handle=True),
    Reader(r"json\.loads?|yaml\.\w*load", _build_json_stub, requires_handle=True),
    Reader(r"(?:_?pickle|cPickle|dill|cloudpickle)\.loads?", _build_pickle_stub, requires_handle=True),
    Reader(r"joblib\.load", _build_pickle_stub),
    Reader(r"h5py\.File", _build_hdf5_stub),
    Reader(r"scipy\.io\.loadmat", _build_mat_stub),
    Reader(r"PIL\.Image\.open|.*\.imread", build_image_stub),
    Reader(r"librosa\.load|soundfile\.read|scipy\.io\.wavfile\.read|wave\.open", build_audio_stub),
    Reader(r"(?:io\.|codecs\.)?open", None),
)
SUFFIX_FORMATS: tuple[tuple[str, FileFormat], ...] = (
    (r"np[yz]", build_numpy_stub),
    (r"[ct]sv", build_csv_stub),
    (r"json|ya?ml", _build_json_stub),
    (r"pkl|pickle", _build_pickle_stub),
    (r"png|jpe?g|bmp|gif|tiff?|webp", build_image_stub),
    (r"wav", build_audio_stub),
    (r"hdf5|h5", _build_hdf5_stub),
    (r"mat", _build_mat_stub),
    (r"txt|text|vec|vocab|names|lst", build_text_stub),
)
