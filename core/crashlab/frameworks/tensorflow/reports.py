"""Patterns that identify TensorFlow or Keras, and its version, in a report."""

import re

from crashlab.frameworks.tensorflow.release_markers import RELEASE_MARKERS
from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab.patterns.report_rules import ReportRules, RequiredCall, build_model_use_call
from crashlab.patterns.report_text import ReportText, compile_alternatives
from crashlab.runtimes.python.reported_versions import build_release_reader

_KERAS_LAYERS = (
    "Input Dense Flatten Dropout Activation Reshape Embedding Lambda Concatenate BatchNormalization LSTM GRU "
    "SimpleRNN Bidirectional TimeDistributed Conv1D Conv2D Conv3D Conv2DTranspose DepthwiseConv2D "
    "MaxPooling1D MaxPooling2D MaxPooling3D AveragePooling2D GlobalAveragePooling2D UpSampling2D"
)

_read_tensorflow_release = build_release_reader(
    r"tf tensor\sflow",
    "tensorflow(?:[-_](?:gpu|cpu|macos|intel|rocm))? tf[-_]nightly(?:[-_][gc]pu)?",
    r"tensorflow/tensorflow:|libtensorflow_(?:cc|framework)\.so\.(?=\d+\.\d+\.)",
)
_KERAS_VERSION = re.compile(
    r"keras(?<![\w./-]keras)(?: version|\.__version__\)?)?[\s:=*`'\"(-]{1,40}(?:keras |is )?v?"
    r"(?P<version>[123]\.\d{1,2}\.\d{1,2})(?![\w.]*(?:dev|rc|-tf))"
)
_STANDALONE_KERAS_IMPORT = re.compile(r"^\s*(?:import|from) keras\b", re.MULTILINE)


def _read_series(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _read_keras_pin(report_text: ReportText, script: str) -> list[str]:
    """Return the reported Keras release, unless TensorFlow's determines it, as from 2.6 to 2.15."""
    mention = next(report_text.find_affected(_KERAS_VERSION), None)
    if mention is None or "keras" not in script:
        return []
    series, tensorflow_version = (
        _read_series(mention["version"]),
        _read_tensorflow_release(report_text, None).version,
    )
    tensorflow_series = tensorflow_version and _read_series(tensorflow_version)
    if series >= (3, 0):
        is_compatible = not tensorflow_series or tensorflow_series >= (2, 16)
    else:
        is_standalone = series < (2, 5) and bool(_STANDALONE_KERAS_IMPORT.search(script))
        is_compatible = is_standalone and (not tensorflow_series or tensorflow_series < (2, 6))
    return [f"keras=={mention['version']}"] if is_compatible else []


RULES = ReportRules(
    name="tensorflow",
    language="python",
    failure=compile_alternatives(
        r"-packages[/\\]{1,2}tensorflow(?:_core)?[/\\]|libtensorflow|_pywrap_tensorflow|tensorflow::|tfe_py_",
        r"tensorflow\.python\.framework\.errors|f(?<!\wf) ?[./\\]{0,3}(?:tensorflow|external/local_\w{3})[/\\]",
        r"oom when allocating tensor|/job:localhost/replica|resourceexhaustederror|see above for traceback",
        r"\[\[\{?\{?node:? |\[op:\w+\]|graph execution error|exception encountered when calling",
        r"-packages[/\\]{1,2}keras[/\\]{1,2}(?:engine|backend|layers)|is incompatible with the layer",
    ),
    use=compile_alternatives(
        r"import (?:tensorflow|keras)|from (?:tensorflow|keras)|tf\.(?:keras|nn|raw_ops|constant|function|random)",
        r"tensorflow version|tensorflow[/\\](?:core|stream_executor|compiler)|\"keras_version\"",
    ),
    mention=compile_alternatives(
        r"tensorflow|keras|tflite|tf(?<!\wtf)(?:[ -]?(?:[12]\.\d|nightly|version)|\.[\w.]{1,40}\()"
    ),
    read_release=_read_tensorflow_release,
    read_packages=_read_keras_pin,
    release_markers=RELEASE_MARKERS,
    version_command='python -c "import tensorflow as tf; print(tf.__version__)"',
    model_request="a short script that shows it on random data, or the output of `print(model.to_json())`",
    model_command="print({}.to_json())",
    print_command="print({})",
    shape_command="print(x.shape, x.dtype)",
    required_calls=(
        RequiredCall(
            "calls fit()",
            re.compile(r"line \d{1,6},? in fit\n|\nepoch \d{1,6}/\d"),
            re.compile(r"\.fit|train_on_batch|Gradient"),
        ),
        RequiredCall("calls predict()", re.compile(r"line \d{1,6},? in predict\n"), re.compile(r"\.predict")),
        build_model_use_call(
            r"rand|ones|zeros|constant|fill|range|raw_ops|tf\.nn|numpy|load|save|convert|fit|predict|\.run\("
        ),
    ),
    framework_modules=frozenset({"tensorflow", "keras"}),
    client_modules=frozenset(
        {
            "tf_keras",
            "keras_nlp",
            "keras_cv",
            "keras_hub",
            "tensorflow_addons",
            "tensorflow_probability",
            "tensorflow_text",
            "tensorflow_hub",
            "transformers",
        }
    ),
    keywords=("tensorflow", "keras"),
    variable_prefixes=("TF_", "XLA_"),
    shared_imports={**build_imports("tensorflow"), "tf": "import tensorflow as tf"},
    own_imports={
        **build_from_imports("tensorflow", "keras"),
        **build_from_imports("tensorflow.keras", "layers Model Sequential"),
        **build_from_imports("tensorflow.keras.layers", _KERAS_LAYERS),
        "K": "from tensorflow.keras import backend as K",
    },
)
