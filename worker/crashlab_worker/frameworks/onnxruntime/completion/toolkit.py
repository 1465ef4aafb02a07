"""ONNX Runtime's operand conventions and error messages, for stubs."""

from pathlib import Path

from crashlab.languages.python.imports import build_from_imports
from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit

TOOLKIT = StubToolkit(
    modules=("onnxruntime", "onnx"),
    templates=(Path(__file__).with_name("stubs.py.jinja"),),
    function_operands=(
        ("InferenceSession", "path_or_bytes=@path; sess_options=@session_options; providers=@providers"),
        ("run", "output_names=@all_outputs; input_feed=@feed"),
        ("ortvalue_from_numpy|from_array", "array"),
        ("make_tensor_value_info", "@any; @any; shape=@shape"),
    ),
    mismatch_patterns=(
        MismatchPattern("rank", r"Invalid rank for input: \S+ Got: {actual} Expected: {expected}"),
        MismatchPattern("size", r"index: \d+ Got: {actual} Expected: {expected}"),
        MismatchPattern("dtype", r"Actual: \(tensor\({actual}\)\) ?, expected: \(tensor\({expected}\)\)"),
        MismatchPattern("bound", r"must be within the inclusive range \[-{expected},"),
    ),
    imports=build_from_imports("onnxruntime", "InferenceSession SessionOptions GraphOptimizationLevel"),
)
