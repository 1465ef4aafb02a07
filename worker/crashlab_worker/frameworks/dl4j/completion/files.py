"""Chooses the content of a missing file from the DL4J call that reads it, and replaces downloads."""

import json
import re
from collections.abc import Iterator

from tree_sitter import Node

from crashlab.languages.edits import SourceEdit, apply_edits, replace_node, replace_node_preserving_lines
from crashlab.languages.java.parser import require_java_tree
from crashlab.languages.syntax_trees import get_declared_name, get_node_text
from crashlab_worker.frameworks.dl4j.completion.data import DataStubs
from crashlab_worker.frameworks.dl4j.completion.data_repairs import FEATURES, LABELS
from crashlab_worker.runtimes.jvm.completion.factory import StubFactory, Value, get_file_name
from crashlab_worker.runtimes.jvm.completion.syntax import find_ancestor, find_nodes, list_arguments
from crashlab_worker.runtimes.jvm.completion.usage import Usage, format_callee

# The example shape and the number of classes of each iterator that downloads its data.
_DOWNLOADED_DATA_SETS = {
    "MnistDataSetIterator": ((784,), 10),
    "EmnistDataSetIterator": ((784,), 47),
    "IrisDataSetIterator": ((4,), 3),
    "CifarDataSetIterator": ((3, 32, 32), 10),
    "Cifar10DataSetIterator": ((3, 32, 32), 10),
    "TinyImageNetDataSetIterator": ((3, 64, 64), 200),
    "LFWDataSetIterator": ((3, 250, 250), 10),
    "UciSequenceDataSetIterator": ((1, 60), 6),
}
# For each kind of content, the calls that read it and the usual extensions.
_READERS = {
    "word vectors": (r"WordVectorSerializer\.(?:read|load)\w+", r"txt|vec|bin|gz|zip|model"),
    "graph": (r"ModelSerializer\.restoreComputationGraph|ComputationGraph\.load", r"zip|bin|model|net"),
    "network": (r"ModelSerializer\.restoreMultiLayerNetwork|MultiLayerNetwork\.load", r"zip|bin|model|net"),
    "npy": (r"Nd4j\.(?:createFromNpyFile|readNpy)", r"npy"),
    "array": (r"Nd4j\.readBinary", r"bin|dat"),
    "image": (r"asMatrix|asRowVector|asImageMatrix", r"png|jpe?g|bmp"),
    "images": (r"ImageRecordReader", r""),
    "sequences": (r"NumberedFileInputSplit|CSVSequenceRecordReader", r"csv|txt|tsv"),
    "table": (r"CSV\w*RecordReader|Nd4j\.readNumpy", r"csv|txt|tsv|data"),
}
_ROW_COUNT = 150
_SEQUENCE_COUNT = 20
_MAX_SEQUENCE_COUNT = 2000
_WORD_LOOKUP = re.compile(r"getWordVector\w*|wordsNearest\w*|similarity|hasWord")
_VECTOR_SIZE_NAMES = ("vector_size", "embedding_size", "embedding_dimension", "layer_size", "num_dimensions")


def create_file(path: str, usage: Usage, factory: StubFactory, data: DataStubs) -> Value | None:
    """Return the stub for `path`, or None if no DL4J call reads it."""
    name = json.dumps(get_file_name(path))
    match _select_content(path, usage, factory.draft.code):
        case "word vectors":
            return create_word_vectors(get_file_name(path), factory)
        case "sequences":
            return _create_sequences(path, usage, factory, data)
        case "graph" | "network" as content:
            arguments, description = data.format_network_arguments(path)
            call = f"StubNetworks.saveModel({name}, StubNetworks.create{content.title()}({arguments}))"
        case "npy":
            shape, _ = data.select_shape(path, path, factory.facts.find_shape(get_file_name(path)))
            call = f"StubFiles.createNpy({name}, {', '.join(map(str, shape))})"
            description = f"a random array of shape {list(shape)}"
        case "array":
            array = data.create_array(path, usage)
            call, description = f"StubData.saveArray({name}, {array.expression})", array.description
        case "image":
            call, description = f"StubFiles.createImage({name}, {data.extent})", "a random image"
        case "images":
            class_count = _read_label_columns(factory, data)[1]
            call = f"StubFiles.createImageDirectory({name}, {class_count}, {data.extent})"
            description = f"random images of {class_count} classes"
        case "table":
            return create_table(name, factory, data)
        case _:
            return None
    return Value(call, "", description, "file")


def create_table(name_literal: str, factory: StubFactory, data: DataStubs) -> Value:
    """Return a CSV file with the label column that the code's iterator reads, and the features of its network."""
    label_index, class_count = _read_label_columns(factory, data)
    feature_count = data.select_shape(name_literal, FEATURES)[0][1] if data.layout else data.size
    column_count = (
        max(feature_count + 1, label_index + 1) if data.layout or label_index <= 0 else label_index + 1
    )
    call = (
        f"StubFiles.createTable({name_literal}, {_ROW_COUNT}, {column_count}, {label_index}, {class_count}, "
        f"{_read_delimiter(factory)})"
    )
    return Value(call, "", f"a CSV file of {_ROW_COUNT} rows and {column_count} columns", "file")


def create_word_vectors(file_name: str, factory: StubFactory) -> Value:
    """Return a file with vectors of the stated size, whose vocabulary has the words that the code looks up."""
    stated_sizes = (fact.value for fact in map(factory.facts.find_scalar, _VECTOR_SIZE_NAMES) if fact)
    size = next((value for value in stated_sizes if type(value) is int and value > 0), factory.size)
    words = dict.fromkeys(
        text
        for call in find_nodes(factory.root, "method_invocation")
        if _WORD_LOOKUP.fullmatch(get_declared_name(call))
        for text in map(get_node_text, find_nodes(call, "string_literal"))
        if re.fullmatch(r'"[\w-]+"', text)
    )
    arguments = ", ".join([json.dumps(file_name), str(size), json.dumps(".bin" in file_name), *words])
    return Value(
        f"StubFiles.createWordVectors({arguments})", "", f"random word vectors of size {size}", "file"
    )


def _create_sequences(path: str, usage: Usage, factory: StubFactory, data: DataStubs) -> Value:
    """Return numbered CSV files of one sequence each: the features, the labels, or both if there is one reader."""
    statement = usage.nodes and find_ancestor(
        usage.nodes[0], "expression_statement", "local_variable_declaration"
    )
    is_labels = "label" in f"{path} {get_node_text(statement or None)}".lower()
    feature_count = data.layout.inputs[0][0] if data.layout else data.size
    class_count = data.layout.labels[0] if data.layout else 2
    iterator_sizes = _list_integer_arguments(factory, "SequenceRecordReaderDataSetIterator")
    if is_labels:
        column_count, label_index = 1, 0
    elif len(iterator_sizes) > 3 and iterator_sizes[1] is not None:
        column_count, label_index = feature_count + 1, iterator_sizes[3] or 0
    else:
        column_count, label_index = feature_count, -1
    last_number = next(reversed(_list_integer_arguments(factory, "NumberedFileInputSplit")), None)
    file_count = min(max((last_number or 0) + 1, _SEQUENCE_COUNT), _MAX_SEQUENCE_COUNT)
    call = (
        f'StubFiles.createTables("{"labels" if is_labels else "features"}/%d.csv", {file_count}, {data.extent}, '
        f"{column_count}, {label_index}, {class_count}, {_read_delimiter(factory)})"
    )
    description = f"{file_count} CSV files of {data.extent} rows and {column_count} columns"
    is_numbered = "%" in path or usage.has_context(r"NumberedFileInputSplit:0/\d")
    return Value(call if is_numbered else f"new File({call}).getParent()", "", description, "file")


def _list_integer_arguments(factory: StubFactory, class_name: str) -> list[int | None]:
    """Return the arguments of the first `new class_name(...)`, with None for any but a constant integer."""
    calls = (
        call
        for call in find_nodes(factory.root, "object_creation_expression")
        if format_callee(call) == class_name
    )
    return next(([factory.evaluate_integer(node) for node in list_arguments(call)] for call in calls), [])


def _read_delimiter(factory: StubFactory) -> str:
    """Return the delimiter of the code's CSV reader, as a Java literal."""
    match = re.search(r"""CSV\w*RecordReader\([^(),]*, *["'](\\t|[;| ])["']""", factory.draft.code)
    return f'"{match[1] if match else ","}"'


def find_input_paths(factory: StubFactory) -> Iterator[str]:
    """Yield the directories that an image reader lists, since a missing one is not reported as such."""
    if "ImageRecordReader" in factory.draft.code and not any(
        "/" in name for name in factory.draft.submission.files
    ):
        for call in find_nodes(factory.root, "object_creation_expression"):
            for argument in list_arguments(call) if format_callee(call) == "File" else ():
                if re.fullmatch(r'"[^"]*[/\\][^".]*"', text := get_node_text(argument)):
                    yield text[1:-1]


def replace_downloads(code: str, factory: StubFactory) -> str:
    """Return `code` with random data in place of built-in data sets, and random weights in place of a zoo's."""
    root = require_java_tree(code)
    edits: list[SourceEdit] = []
    for node in find_nodes(root, "object_creation_expression", "method_invocation", "type_identifier"):
        if node.type == "type_identifier":
            edits += [replace_node(node, "DataSetIterator")] * (get_node_text(node) in _DOWNLOADED_DATA_SETS)
        elif get_declared_name(node) == "initPretrained" and (name := node.child_by_field_name("name")):
            factory.record_stub("initPretrained()", "random weights", "the code downloads them", "file")
            edits.append(SourceEdit(name.start_byte, node.end_byte, "init()"))
        elif format_callee(node) in _DOWNLOADED_DATA_SETS:
            edits.append(replace_node_preserving_lines(node, _format_data_set(node, factory)))
    return apply_edits(code, edits)


def replace_model_imports(code: str, factory: StubFactory) -> str:
    """Return `code` with a stub network in place of each import of a missing Keras model.

    If the reported failure is in the import, no stub can replace the file, and `code` is returned unchanged.
    """
    is_missing = not any(name.endswith((".h5", ".hdf5", ".json")) for name in factory.draft.submission.files)
    if not is_missing or any(".modelimport." in frame.function for frame in factory.facts.frames):
        return code
    edits = []
    for call in find_nodes(require_java_tree(code), "method_invocation"):
        if match := re.fullmatch(
            r"KerasModelImport\.importKeras(Sequential)?ModelAndWeights", format_callee(call)
        ):
            expression = factory.create_stub(
                "the Keras model", "MultiLayerNetwork" if match[1] else "ComputationGraph"
            )
            edits.append(replace_node_preserving_lines(call, expression or get_node_text(call)))
    return apply_edits(code, edits)


def _format_data_set(creation: Node, factory: StubFactory) -> str:
    class_name = format_callee(creation)
    example, class_count = _DOWNLOADED_DATA_SETS[class_name]
    arguments = [get_node_text(argument) for argument in list_arguments(creation)]
    batch_size = next(iter(arguments[class_name.startswith("Emnist") :]), "150")
    positions = f", {example[1]}" if len(example) == 2 else ""
    features = f"StubData.createArray({batch_size}, {', '.join(map(str, example))})"
    labels = f"StubData.createLabels({batch_size}, {class_count}{positions})"
    description = f"random examples of shape {list(example)} in {class_count} classes"
    factory.record_stub(class_name, description, "the code downloads its data", "file")
    return f"StubData.createIterator(3, StubData.createDataSet({features}, {labels}))"


def _select_content(path: str, usage: Usage, code: str) -> str | None:
    """Return the content that the call which receives `path` reads, or else that any call reads from its extension."""
    extension = get_file_name(path).partition(".")[2].rpartition(".")[2].lower()
    for content, (callees, _) in _READERS.items():
        if usage.has_context(rf"(?:{callees}):\d/\d"):
            return content
    return next(
        (
            content
            for content, (callees, extensions) in _READERS.items()
            if re.search(callees, code) and (not extension or re.fullmatch(extensions, extension))
        ),
        "npy" if extension == "npy" else None,
    )


def _read_label_columns(factory: StubFactory, data: DataStubs) -> tuple[int, int]:
    """Return the label index and the number of classes of the code's record iterator. The index may be -1."""
    for call in find_nodes(factory.root, "object_creation_expression", "method_invocation"):
        sizes = [factory.evaluate_integer(argument) for argument in list_arguments(call)]
        is_iterator = format_callee(call) == "RecordReaderDataSetIterator" and len(sizes) == 4
        if is_iterator or (get_declared_name(call) == "classification" and len(sizes) == 2):
            label_index, class_count = sizes[-2:]
            return -1 if label_index is None else label_index, max(class_count or 2, 1)
    return -1, data.select_shape(LABELS, LABELS)[0][1] if data.layout else 2
