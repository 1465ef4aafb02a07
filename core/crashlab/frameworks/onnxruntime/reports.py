"""Patterns that identify ONNX Runtime and its version in a report."""

from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab.patterns.report_rules import ReleaseMarker, ReportRules
from crashlab.patterns.report_text import compile_alternatives
from crashlab.runtimes.python.reported_versions import build_release_reader

RULES = ReportRules(
    name="onnxruntime",
    language="python",
    failure=compile_alternatives(
        r"onnxruntime(?:error|::|_src|_pybind11|\.dll|\.capi|[/\\]{1,2}(?:capi|core))|libonnxruntime",
        r"\[[ef]:onnxruntime|ort::(?:exception|session)|non-zero status code returned while running",
        r"got invalid dimensions for input|invalid rank for input",
    ),
    use=compile_alternatives(
        r"import onnxruntime|from onnxruntime|inferencesession|onnx runtime (?:version|install)",
        r"executionprovider",
    ),
    mention=compile_alternatives(r"onnx[ -]?runtime|ort(?<!\wort) v?1\.\d"),
    read_release=build_release_reader(
        r"onnx[\s-]runtime ort microsoft\.ml\.onnxruntime(?:\.gpu)?",
        "onnxruntime(?:[-_](?:gpu|directml|openvino|training|silicon))?",
        r"libonnxruntime\.(?:so\.)?|onnxruntime-(?:win|linux|osx)-\w{1,12}-(?:gpu-|cuda\d{0,2}-)?"
        r"|onnxruntime:onnxruntime(?:_gpu)?:",
    ),
    release_markers=(
        ReleaseMarker(r"an implementation for the node ", None, "1.9"),
        ReleaseMarker(r"an implementation for \w+\(\d+\) node with name", "1.8"),
        ReleaseMarker(r"invalid feed input name|model requires \d+ inputs", None, "1.17"),
        ReleaseMarker(r"are missing from input feed", "1.15"),
        ReleaseMarker(r"fix either the inputs or the model", None, "1.17"),
        ReleaseMarker(r"fix either the inputs/outputs", "1.16"),
        ReleaseMarker(r"max supported ir version: 8\b", "1.13", "1.15"),
        ReleaseMarker(r"max supported ir version: 9\b", "1.15", "1.18"),
        ReleaseMarker(r"max supported ir version: 10\b", "1.18", "1.23"),
        ReleaseMarker(r"max supported ir version: 11\b", "1.23", "1.24"),
    ),
    version_command='python -c "import onnxruntime; print(onnxruntime.__version__)"',
    model_request="the `.onnx` file as an attachment, or a short script that builds it",
    model_command='onnx.save({}, "model.onnx")',
    print_command="print({})",
    shape_command="print({name: (x.shape, x.dtype) for name, x in feed.items()})",
    framework_modules=frozenset({"onnxruntime"}),
    client_modules=frozenset({"optimum"}),
    runs_foreign_models=True,
    keywords=("onnxruntime",),
    variable_prefixes=("ORT_",),
    shared_imports={**build_imports("onnx onnxruntime"), "ort": "import onnxruntime as ort"},
    own_imports={
        **build_from_imports("onnx", "helper numpy_helper TensorProto"),
        **build_from_imports("onnxruntime", "InferenceSession SessionOptions"),
        "rt": "import onnxruntime as rt",
    },
)
