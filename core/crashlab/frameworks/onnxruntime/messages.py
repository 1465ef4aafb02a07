"""The failure messages of ONNX Runtime."""

from crashlab.patterns.gpu_summaries import NO_DEVICE_SUMMARY
from crashlab.patterns.rule_types import (
    EnvironmentRule,
    FieldPattern,
    MessageSource,
    MessageTable,
    Rank,
    Rule,
    SizePattern,
)

_ARENA = (
    r"Failed to allocate memory for requested buffer of size"
    r"|Available memory of \d+ is smaller than requested"
)

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("onnxruntime arena", "host_oom", Rank.CAUSE, "requested buffer|smaller than requested", _ARENA,
             gpu_kind="device_oom"),
        Rule("onnxruntime gpu allocation", "device_oom", Rank.ROOT_CAUSE, "8007000e", r"Dml.{0,300}8007000E"),
        Rule("onnxruntime provider missing", "load_error", Rank.FAULT,
             "loadlibrary failed|failed to load library",
             r"LoadLibrary failed with error \d+|Failed to load library (?:\S+ with error|libonnx)"),
        Rule("onnxruntime node failure", "native_op_error", Rank.OP_ERROR, "non-zero status code",
             r"Non-zero status code returned while running"),
        Rule("onnxruntime kernel failure", "native_op_error", Rank.OP_ERROR, "runtime_exception|ep_fail",
             r"\[ONNXRuntimeError\] : \d+ : (?:RUNTIME_EXCEPTION|EP_FAIL)"),
        # A kernel's message, quoted without the enclosing status text.
        Rule("onnxruntime kernel message", "native_op_error", Rank.PROSE,
             "cannot be reshaped|attempting to broadcast|out of data bounds|attempting to re-use|was false. ",
             r"The input tensor cannot be reshaped|Attempting to broadcast an axis|indices element out of data"
             r"|Shape mismatch attempting to re-use buffer|(?<= was false\. )[A-Z]", MessageSource.EXTERNAL),
        Rule("onnxruntime feed message", "exception", Rank.PROSE, "for input: |unexpected input data type",
             r"(?:Got invalid dimensions|Invalid rank) for input: |Unexpected input data type\. Actual",
             MessageSource.EXTERNAL),
        Rule("onnxruntime error", "exception", Rank.EXCEPTION, "[onnxruntimeerror]|[errorcode:",
             r"\[ONNXRuntimeError\] ?:|\[ErrorCode:\w+\]"),
    ),
    op_patterns=(FieldPattern("while running", r"while running (\w+) node"),),
    size_patterns=(SizePattern("requested", r"requested (?:buffer of size|bytes of) (?P<size>\d+)"),),
    wrapper_patterns=(
        FieldPattern("cudacall|; gpu=", r"^.*CudaCall.*?(?=\bCU[A-Z]+ failure)|; GPU=.*?(?=; expr=|$)"),
        FieldPattern("[onnxruntimeerror]", r"^.*\[ONNXRuntimeError\] ?: \d+ : \w+ :"),
        FieldPattern("load model from", r"Load model from .{0,300}? failed:"),
        FieldPattern("non-zero status", r"^.*Non-zero status code returned while running(?:.*Status Message:|.*)"),
        FieldPattern(".cc:|.h:", r"^\s*\S+\.(?:cc|h):\d+ (?:.{0,300}?onnxruntime::.{0,300}\)(?: const)?(?: \[with "
                     r".*?\])? (?=[A-Z])|\w+ )"),
    ),
    environment_errors=(
        EnvironmentRule("executionprovider", r"\w+ExecutionProvider.{0,60}(?:not available|is not in available)",
                        NO_DEVICE_SUMMARY),
    ),
    validation_errors=(
        FieldPattern("[onnxruntimeerror]",
                     r": (?:INVALID_(?:ARGUMENT|GRAPH|PROTOBUF)|NOT_IMPLEMENTED) :|Load model from|\w+InferenceError"),
    ),
    validation_types=(r"Fail|Invalid(?:Argument|Graph)|OrtException",),
    validation_phrases=(r"INVALID_(?:ARGUMENT|GRAPH)|InferenceError| was false\b",),
    compatibility_errors=(r"\bopset\b|NOT_IMPLEMENTED|INVALID_PROTOBUF|explicitly set the providers|input feed",),
    package_prefixes=("ai.onnxruntime.", "onnxruntime/"),
    generic_frames=(
        "onnxruntime/capi/", "ai.onnxruntime.OrtSession.", "onnxruntime::InferenceSession::Run",
        "OrtApis::Run", "OrtApis::CreateSession", "OrtGetApiBase", "OrtSessionOptions",
        "onnxruntime::SequentialExecutor", "onnxruntime::ExecuteKernel", "onnxruntime::utils::",
        "onnxruntime::concurrency", "onnxruntime::python::addObjectMethods",
    ),
    large_modules=("onnxruntime",),
    generic_messages=(r"Unknown exception", r"Exception during initialization\W*$"),
    gpu_usage_patterns=(
        FieldPattern("cuda|gpu|tensorrt|dmlexec",
                     r"(?:CUDA|Tensorrt|Dml)ExecutionProvider|providers[/\\]cuda|onnxruntime.gpu"),
    ),
    exception_prefixes=("onnxruntime.capi",),
    title_end_patterns=(" ; ",),
    # The kernels of MLAS.
    cpu_variant_patterns=(r"(?:Avx512(?:F|Core|Vnni)?|AvxVnni|Avx2?|Fma3|Sse(?:2|41)?|Neon)$",),
)
# fmt: on
