"""Replaces the calls that download datasets, pretrained weights and files, since the sandbox has no network."""

import ast
import copy
import posixpath
import re
from collections.abc import Collection

from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.resources.contents import list_columns
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext, get_node_key
from crashlab_worker.runtimes.python.completion.resources.toolkit import (
    DownloadRule,
    Replacement,
    ResourceToolkit,
)
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument

RANDOM_WEIGHTS = "the same architecture with random weights"
FILE_DESCRIPTION = "a local path"
_SMALL_ROW_COUNTS = (256, 320)
# Matches a row count or index of 3 to 6 digits, which shows that the script assumes the real dataset's length.
_ROW_INDEX = re.compile(r"(?:\[:?-?|reshape\(+|range\(|split\(\w+, ?\[)(\d{3,6})\b")
# Pairs of a dataset name pattern and (height, width, channels, classes, training length, test length).
_IMAGE_DATASETS = (
    (r"mnist", (28, 28, 1, 10, 60000, 10000)),
    (r"cifar.?100", (32, 32, 3, 100, 50000, 10000)),
    (r"cifar|svhn", (32, 32, 3, 10, 50000, 10000)),
    (r"stl", (96, 96, 3, 10, 5000, 8000)),
    (r"", (224, 224, 3, 2, 512, 256)),
)
# The feature and class counts of scikit-learn's datasets. A class count of 0 denotes a regression dataset.
_TABULAR_DATASETS = (("california", 8, 0), ("mnist", 784, 10), ("covtype", 54, 7), ("olivetti", 4096, 40))
_PIPELINE_MODELS = (
    (r"text-generation", "AutoModelForCausalLM"),
    (r"sentiment-analysis|text-classification", "AutoModelForSequenceClassification"),
    (r"ner|token-classification", "AutoModelForTokenClassification"),
    (r"fill-mask", "AutoModelForMaskedLM"),
    (r"question-answering", "AutoModelForQuestionAnswering"),
    (r"summarization|translation\w*|text2text-generation", "AutoModelForSeq2SeqLM"),
    (r"feature-extraction", "AutoModel"),
)
_CONFIG_KEYWORD = re.compile(
    r"config|(?:torch_)?dtype|num_\w+|output_\w+|return_dict|id2label|label2id|torchscript|\w*dropout\w*|use_cache"
    r"|attn_implementation|problem_type"
)


def add_download_stubs(context: ResourceContext, toolkit: ResourceToolkit) -> bool:
    """Replace each call that downloads. Return whether any replaced call downloads a file."""
    has_files = False
    for call in context.index.calls:
        if context.index.find_definition(call.func):
            continue
        callee = context.qualify_callee(call)
        rules = (rule for pattern, rule in toolkit.download_rules if re.fullmatch(pattern, callee))
        if replacement := next(filter(None, (rule(context, call) for rule in rules)), None):
            context.replace_node(call, replacement.source)
            context.add_stub(Stub(get_node_key(call), replacement.description, replacement.evidence, "file"))
            has_files = has_files or replacement.description == FILE_DESCRIPTION
    return has_files


def format_call_with(call: ast.Call, positional_count: int | None = None, **keywords: object) -> str:
    """Return the source of `call` with the constants `keywords`, and its first `positional_count` arguments."""
    changed_call = copy.copy(call)
    changed_call.args = call.args[:positional_count]
    changed_call.keywords = [keyword for keyword in call.keywords if keyword.arg not in keywords]
    changed_call.keywords += [ast.keyword(name, ast.Name(repr(value))) for name, value in keywords.items()]
    return ast.unparse(changed_call)


def format_keywords(call: ast.Call, names: Collection[str]) -> str:
    """Return the keyword arguments of `call` that are in `names`, each after a comma."""
    return "".join(f", {ast.unparse(keyword)}" for keyword in call.keywords if keyword.arg in names)


def is_enabled(context: ResourceContext, argument: ast.expr | None) -> bool:
    """Return whether `argument` is given and is not known to be false."""
    return argument is not None and bool(context.evaluate_literal(argument, default=True))


def get_image_dataset(name: str) -> tuple[int, int, int, int, int, int]:
    """Return the height, width, channels, classes, training length and test length of the dataset `name`."""
    return next(entry for pattern, entry in _IMAGE_DATASETS if re.search(pattern, name.lower()))


def choose_row_count(context: ResourceContext, real_count: int) -> int:
    """Return the length of a stub dataset: small, unless the script or a passing trial requires the real length."""
    small_count = _SMALL_ROW_COUNTS[context.plan.variant % 2]
    indexes = [int(number) for number in _ROW_INDEX.findall(context.code)]
    is_full_size = context.plan.is_full_size or any(index >= min(_SMALL_ROW_COUNTS) for index in indexes)
    return real_count if is_full_size else min(small_count, real_count)


def replace_file_download(context: ResourceContext, call: ast.Call) -> Replacement | None:
    """Replace a call that returns a cached file's path. The reading call then creates that file."""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    names = [keywords.get("filename"), keywords.get("fname"), *call.args[::-1], *keywords.values()]
    texts = [text for node in names if isinstance(text := context.evaluate_literal(node), str)]
    name = posixpath.basename(next((text for text in texts if "." in text[-12:]), "download"))
    return Replacement(repr(name), FILE_DESCRIPTION)


def replace_url_retrieval(context: ResourceContext, call: ast.Call) -> Replacement | None:
    destination = find_argument(call, "filename", 1)
    return Replacement(
        f"({ast.unparse(destination) if destination else "'download'"}, None)", FILE_DESCRIPTION
    )


def _disable_pretrained_weights(context: ResourceContext, call: ast.Call) -> Replacement | None:
    disabled_keywords = {"pretrained": False, "pretrained_backbone": False, "encoder_weights": None}
    keywords = {
        name: value
        for name, value in disabled_keywords.items()
        if is_enabled(context, find_argument(call, name, None))
    }
    return Replacement(format_call_with(call, None, **keywords), RANDOM_WEIGHTS) if keywords else None


def _replace_pretrained(context: ResourceContext, call: ast.Call) -> Replacement | None:
    name_node = find_argument(call, "pretrained_model_name_or_path", 0)
    if not (name_node and isinstance(call.func, ast.Attribute)):
        return None
    name, owner = ast.unparse(name_node), ast.unparse(call.func.value)
    if any(
        name in ast.unparse(save)
        for save in context.list_calls(r".*\.save_pretrained")
        if save.lineno < call.lineno
    ):
        return None
    if "Tokenizer" in owner:
        return Replacement(f"create_stub_tokenizer({name})", "a tokenizer of single characters")
    if re.search(r"ImageProcessor|FeatureExtractor", owner):
        return Replacement(f"create_stub_image_processor({name})", "a default image processor")
    names = [
        keyword.arg for keyword in call.keywords if keyword.arg and _CONFIG_KEYWORD.fullmatch(keyword.arg)
    ]
    arguments = f"{owner}, {name}{format_keywords(call, names)}"
    if owner.endswith("Config"):
        return Replacement(f"create_stub_config({arguments})", "the architecture's defaults, with 2 layers")
    if re.search(r"Model|For[A-Z]", owner):
        return Replacement(f"create_stub_transformer({arguments})", "a model of 2 layers with random weights")
    return None


def _replace_pipeline(context: ResourceContext, call: ast.Call) -> Replacement | None:
    task, model = context.evaluate_argument(call, "task", 0), find_argument(call, "model", 1)
    name = context.evaluate_literal(model, default=None if model else "")
    classes = (class_name for pattern, class_name in _PIPELINE_MODELS if re.fullmatch(pattern, str(task)))
    if not (isinstance(name, str) and (class_name := next(classes, None))):
        return None
    source = f"create_stub_pipeline({task!r}, {name!r}, {class_name!r})"
    return Replacement(source, "a pipeline around a model of 2 layers with random weights")


def _replace_table(context: ResourceContext, call: ast.Call) -> Replacement:
    columns = {"text": "example text number {}", "label": "label"} | list_columns(context, call)
    columns = {name: kind for name, kind in columns.items() if name not in ("train", "validation", "test")}
    row_count = choose_row_count(context, 10000)
    source = f"create_stub_table({columns!r}, {row_count}{format_keywords(call, ['split'])})"
    return Replacement(source, f"{row_count} random rows")


def _replace_bunch(context: ResourceContext, call: ast.Call) -> Replacement:
    text = ast.unparse(call).lower()
    feature_count, class_count = next((entry[1:] for entry in _TABULAR_DATASETS if entry[0] in text), (16, 2))
    row_count = choose_row_count(context, 70000)
    arguments = f"{row_count}, {feature_count}, {class_count}{format_keywords(call, ['return_X_y'])}"
    return Replacement(
        f"create_stub_bunch({arguments})", f"{row_count} random rows of {feature_count} features"
    )


DOWNLOAD_RULES: tuple[tuple[str, DownloadRule], ...] = (
    (r"transformers\..*\.from_pretrained", _replace_pretrained),
    (r"transformers\.pipeline", _replace_pipeline),
    (r"datasets\.load_dataset", _replace_table),
    (r"sklearn\.datasets\.fetch_\w+", _replace_bunch),
    (r"huggingface_hub\.hf_hub_download|wget\.download", replace_file_download),
    (r".*\.urlretrieve", replace_url_retrieval),
    (r".*", _disable_pretrained_weights),
)
