"""The files that TensorFlow and Keras read, and the weights and datasets that they download."""

import ast
import math
import re
from functools import partial
from pathlib import Path

from crashlab_worker.frameworks.tensorflow.completion.resources import models
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.downloads import (
    RANDOM_WEIGHTS,
    choose_row_count,
    format_call_with,
    format_keywords,
    get_image_dataset,
    replace_file_download,
)
from crashlab_worker.runtimes.python.completion.resources.formats import (
    build_audio_stub,
    build_csv_stub,
    build_image_directory_stub,
    build_image_stub,
    build_text_stub,
)
from crashlab_worker.runtimes.python.completion.resources.toolkit import (
    FileFormat,
    FileStub,
    Reader,
    Replacement,
    ResourceToolkit,
)
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name

_KERAS = r"(?:tensorflow\.(?:\w+\.)*|tf_)?keras"
_SEQUENCE_LENGTH = 100
# The lengths of the splits, and the arguments of `create_stub_splits` that follow them.
_TABULAR_DATASETS = {
    "boston_housing": ((404, 102), ((13,), "float64", 1, (), "float64", 50)),
    "california_housing": ((16512, 4128), ((8,), "float32", 1, (), "float32", 5)),
}
_TEXT_DATASET = re.compile(r"imdb|review|news|sentiment|yelp|glue|wiki|shakespeare|comments")
_TEXT_CLASS_COUNTS = {"imdb": 2, "reuters": 46}


def _build_class_directory_stub(
    file_format: FileFormat, suffix: str, context: ResourceContext, call: ast.Call | None, path: str
) -> FileStub | None:
    stub = file_format(context, None, path)
    return stub and FileStub(
        stub.arguments, f"2 classes of 8 files, each {stub.description}", pattern=f"class*/*.{suffix}"
    )


def _build_records_stub(context: ResourceContext, call: ast.Call | None, path: str) -> FileStub:
    features = {}
    for mapping in (node for node in context.index.nodes if isinstance(node, ast.Dict)):
        for key, value in zip(mapping.keys, mapping.values, strict=True):
            if isinstance(value, ast.Call) and re.fullmatch(
                r"(?:Fixed|Var)Len\w*Feature", get_callee_name(value)
            ):
                dtype = re.search(r"int64|float32|$", ast.unparse(value))
                shape = context.inference.evaluate_shape(value.args[0]) if value.args else None
                length = math.prod(context.inference.sizes.resolve_shape(shape or ()))
                features[str(context.evaluate_literal(key))] = ((dtype and dtype[0]) or "string", length)
    compression = context.evaluate_argument(call, "compression_type", 1) or ""
    arguments = f"{features!r}, {_choose_record_content(context)!r}, {compression!r}"
    return FileStub(
        f"write_stub_records, {arguments}", "a TFRecord file of 64 random examples", is_deferred=True
    )


def _choose_record_content(context: ResourceContext) -> str | int:
    """Return the image format of a bytes feature, or the byte count that the script's `decode_raw` needs."""
    if match := re.search(r"decode_(png|jpeg|image)", context.code):
        return match[1].replace("image", "png")
    shapes = (
        context.inference.evaluate_shape(call.args[-1])
        for call in context.list_calls(r".*\.reshape")
        if call.args
    )
    element_count = math.prod(context.inference.sizes.resolve_shape(next(filter(None, shapes), (16,))))
    bits = re.search(r"decode_raw\(.*(?:int|float)(\d+)", context.code)
    return element_count * (int(bits[1]) // 8 if bits else 1)


def _replace_application(context: ResourceContext, call: ast.Call) -> Replacement | None:
    weights = find_argument(call, "weights", 1)
    if weights and context.evaluate_literal(weights, default=True) is None:
        return None
    return Replacement(format_call_with(call, 1, weights=None), RANDOM_WEIGHTS)


def _replace_prediction_decoder(context: ResourceContext, call: ast.Call) -> Replacement:
    arguments = ", ".join(map(ast.unparse, call.args)) + format_keywords(call, ["top"])
    return Replacement(f"decode_stub_predictions({arguments})", "numbered class names")


def _replace_keras_dataset(context: ResourceContext, call: ast.Call) -> Replacement:
    name = context.qualify_callee(call).split(".")[-2]
    arguments: tuple[object, ...]
    if name in _TABULAR_DATASETS:
        real_lengths, arguments = _TABULAR_DATASETS[name]
    elif name in _TEXT_CLASS_COUNTS:
        word_count = context.evaluate_argument(call, "num_words")
        high = word_count - 1 if type(word_count) is int else 99
        real_lengths = (25000, 25000)
        arguments = ((_SEQUENCE_LENGTH,), "int64", high, (), "int64", _TEXT_CLASS_COUNTS[name] - 1)
    else:
        height, width, channel_count, class_count, train_length, test_length = get_image_dataset(name)
        real_lengths = (train_length, test_length)
        shape, label_shape = (
            ((height, width), ()) if channel_count == 1 else ((height, width, channel_count), (1,))
        )
        arguments = (shape, "uint8", 255, label_shape, "uint8", class_count - 1)
    lengths = tuple(choose_row_count(context, length) for length in real_lengths)
    source = f"create_stub_splits({', '.join(map(repr, (lengths, *arguments)))})"
    return Replacement(source, f"{lengths[0]} random training examples of shape {arguments[0]}")


def _replace_tfds(context: ResourceContext, call: ast.Call) -> Replacement:
    name = str(context.evaluate_argument(call, "name", 0))
    height, width, channel_count, class_count, length, _ = get_image_dataset(name)
    row_count = choose_row_count(context, length)
    shape: tuple[int, ...] = (row_count, height, width, channel_count)
    feature, noun = "image", f"images of {width}x{height} pixels"
    if _TEXT_DATASET.search(name):
        feature, shape, noun = "text", (row_count,), "sentences"
    options = format_keywords(call, ["split", "as_supervised", "with_info", "batch_size"])
    source = f"create_stub_tfds({feature!r}, {shape}, {class_count}{options})"
    return Replacement(source, f"{row_count} random {noun} in {class_count} classes")


RESOURCE_TOOLKIT = ResourceToolkit(
    libraries=(Path(__file__).with_name("library.py"),),
    readers=(
        Reader(rf"{_KERAS}\.(?:models|saving)\.load_model", models.build_keras_stub),
        Reader(r".*\.load_weights", models.build_weights_stub),
        Reader(
            r"tensorflow\..*(?:saved_model\.load|\.from_saved_model)|.*\.TFSMLayer",
            models.build_saved_model_stub,
        ),
        Reader(r"tensorflow\.lite\.Interpreter", models.build_tflite_stub),
        Reader(r"tensorflow\..*TFRecordDataset", _build_records_stub),
        Reader(r"tensorflow\..*TextLineDataset", build_text_stub),
        Reader(r"tensorflow\..*make_csv_dataset", build_csv_stub),
        Reader(r".*\.(?:image_dataset|flow)_from_directory", build_image_directory_stub),
        Reader(
            r".*\.text_dataset_from_directory", partial(_build_class_directory_stub, build_text_stub, "txt")
        ),
        Reader(
            r".*\.audio_dataset_from_directory", partial(_build_class_directory_stub, build_audio_stub, "wav")
        ),
        Reader(r".*\.restore", models.build_checkpoint_stub),
        Reader(rf"{_KERAS}\..*\.load_img", build_image_stub),
        Reader(r"tensorflow\.(?:.*\.)?(?:read_file|GFile)", None),
    ),
    suffix_formats=(
        (r"keras", models.build_keras_stub),
        (r"pb", models.build_frozen_graph_stub),
        (r"tflite", models.build_tflite_stub),
        (r"tfrec(?:ords?)?", _build_records_stub),
    ),
    download_rules=(
        (rf"{_KERAS}\.applications\.(?:\w+\.)?[A-Z]\w+", _replace_application),
        (rf"{_KERAS}\.applications\.(?:\w+\.)?decode_predictions", _replace_prediction_decoder),
        (rf"{_KERAS}\.datasets\.\w+\.load_data", _replace_keras_dataset),
        (rf"{_KERAS}\.utils\.get_file", replace_file_download),
        (r"tensorflow_datasets\.load", _replace_tfds),
        (r"tensorflow_hub\.(?:KerasLayer|load)", models.replace_hub_module),
        (rf"{_KERAS}\.models\.model_from_(?:json|yaml)", models.replace_model_config),
        (r"tensorflow\..*train\.latest_checkpoint", models.replace_latest_checkpoint),
        (r".*\.restore", models.replace_session_restore),
    ),
    content_error_pattern=(
        r"DataLossError|corrupted record|Unknown image file format|Invalid (?:PNG|JPEG)|Could not deserialize"
        r"|File format not supported|Layer count mismatch|No model config found|not a valid Flatbuffer"
        r"|is required but could not be found|Can't parse serialized Example|Input to DecodeRaw"
    ),
    mismatch_patterns=(
        MismatchPattern("shape", r"expected shape={expected}, found shape={actual}"),
        MismatchPattern("shape", r"Expected shape {expected}, but input has incompatible shape {actual}"),
    ),
)
