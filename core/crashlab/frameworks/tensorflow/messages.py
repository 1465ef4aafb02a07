"""The failure messages of TensorFlow and Keras."""

from crashlab.patterns.gpu_summaries import NO_DEVICE_SUMMARY
from crashlab.patterns.rule_types import (
    Alias,
    EnvironmentRule,
    FieldPattern,
    MessageSource,
    MessageTable,
    Rank,
    Rule,
    SizePattern,
)

_OP_ERRORS = "InvalidArgument|Unimplemented|Internal|Unknown"

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("tensorflow host allocator", "host_oom", Rank.ROOT_CAUSE, "oom when allocating",
             r"OOM when allocating .*(?:allocator (?:mkl)?cpu|device:CPU|_host_bfc)"),
        Rule("tensorflow gpu allocator", "device_oom", Rank.CAUSE,
             "oom when allocating|ran out of memory|while trying to allocate|dst tensor| device",
             r"OOM when allocating|Allocator \(GPU\w+\) ran out of memory(?!.*freed_by_count)"
             r"|Out of memory while trying to allocate|Dst tensor is not initialized"
             r"|Ran out of memory in memory space|failed to allocate .{1,40} (?:from device|on device ordinal)"),
        Rule("tensorflow host allocator", "host_oom", Rank.FAULT, "pinned host memory",
             r"could not allocate pinned host memory"),
        Rule("tensorflow host allocator", "host_oom", Rank.FAULT, "ran out of memory",
             r"Allocator \((?:mkl)?cpu\) ran out of memory(?!.*not a failure)"),
        Rule("tensorflow resource", "host_oom", Rank.FAULT, "resourceexhaustederror",
             r"ResourceExhaustedError\b(?:: *)?(?P<message>(?<=: ).*|)", gpu_kind="device_oom"),
        Rule("tensorflow gpu launch", "device_fault", Rank.FAULT,
             "launch failed|launch failure|event status|sync failed|call then|cudagetdevice()|blas support",
             r"Blas \w+ launch failed|cuDNN (?:\w+ ){0,4}launch failure|Unexpected Event status"
             r"|GPU sync failed|Failed to call Then\w+|cudaGetDevice\(\) failed|without BLAS support"),
        Rule("tensorflow runtime missing", "load_error", Rank.OP_ERROR,
             "native tensorflow runtime|find the dll|_pywrap_tensorflow",
             r"Failed to load the native TensorFlow runtime|Could not find the DLL"
             r"|(?:No module named|cannot import name) '?_?pywrap_tensorflow"),
        Rule("tensorflow op failure", "native_op_error", Rank.OP_ERROR,
             "invalidargumenterror|unimplementederror|internalerror|unknownerror",
             rf"(?-i:\b(?:{_OP_ERRORS})Error)(?: \(see above for traceback\))?: *(?P<message>.*)"),
        Rule("tensorflow op failure", "native_op_error", Rank.OP_ERROR,
             "notfounderror|preconditionerror|abortederror|outofrangeerror",
             r"\b(?:NotFound|FailedPrecondition|Aborted|OutOfRange)Error: *(?=(?s:.*)(?:\[\["
             r"|\[Op:))(?P<message>.*)"),
        Rule("tensorflow op failure", "native_op_error", Rank.OP_ERROR, "org.tensorflow.",
             r"org\.tensorflow\.[\w.]*Exception: *(?=(?s:.*)\[\[)(?P<message>.*)"),
        Rule("tensorflow op failure", "native_op_error", Rank.EXCEPTION,
             "op_requires failed|node number|failed to create kernel",
             r"(?:OP_REQUIRES failed at \S+ :|Executor failed to create kernel\.) (?P<message>.*)"
             r"|Node number \d+ \(\w+\) failed to"),
        # A kernel's message, quoted without its exception type.
        Rule("tensorflow kernel message", "native_op_error", Rank.PROSE,
             "is not in [0, |incompatible shapes: [|logits and labels must|input to reshape|size-incompatible"
             "|assign requires shapes|a label value of|concatop : |can not squeeze|supports nhwc",
             r"\bindices(?:\[[\d,]+\])? = -?\d+ is not in \[0|Incompatible shapes: \[|Input to reshape is a tensor"
             r"|logits and labels must (?:be|have the same first)|Matrix size-incompatible|Assign requires shapes"
             r"|Received a label value of|ConcatOp : |Can not squeeze dim"
             r"|(?:Generic conv|Default \w+Op) .{0,40}NHWC",
             MessageSource.EXTERNAL),
        Rule("tensorflow op failure", "native_op_error", Rank.OP_ERROR, "convolution algorithm",
             r"Failed to get convolution algorithm"),
    ),
    harmless_messages=("failed call to cuInit", "Could not load dynamic library", "dlerror: ", "is not a failure"),
    op_patterns=(
        FieldPattern("[op:", r"\[Op:(?!__)(\w+)\]"),
        FieldPattern("__wrapped__", r"__wrapped__([A-Za-z0-9]+)_"),
        FieldPattern("node", r"\[\[(?:\{\{)?node:? (?:[^\s\]}]*/)?([A-Za-z]\w*?)(?:_\d+)?\b[ }\]]"),
        FieldPattern("node", r"Detected at node '?(?:\S*/)?([A-Za-z]\w*?)(?:_\d+)?\b[' ]|Node number \d+ \((\w+)\)"),
    ),
    size_patterns=(
        SizePattern("tensor with shape", r"tensor with shape ?\[(?P<shape>[\d, ]{1,200})\] and type (?P<type>\w+)"),
    ),
    wrapper_patterns=(
        # Intake removes the braces, which are also Jira's markup for code.
        FieldPattern("function_node", r"\{\{function_node [^}]*\}\}|(?:\{\{)?\bfunction_node __\S*"),
        FieldPattern("[op:", r"\[Op:\w+\].*"),
        FieldPattern("[[", r"\[\[(?:\{\{)?node.*"),
        FieldPattern("graph execution|detected at node|exception encountered",
                     r"Graph execution error:|Detected at node.*|Exception encountered when calling.*"),
        FieldPattern("(0) ", r"^\s*\(0\) [A-Za-z_ ]+: "),
        FieldPattern("defined at|<stack", r"^\s*<stack traces unavailable>"),
    ),
    environment_errors=(
        EnvironmentRule("assign a device|unknown device", r"Cannot assign a device for operation|unknown device",
                        NO_DEVICE_SUMMARY),
    ),
    validation_errors=(FieldPattern("invalidargumenterror", r"InvalidArgumentError"),),
    validation_types=(r"(?:InvalidArgument|OutOfRange)Error",),
    validation_phrases=("InvalidArgumentError",),
    compatibility_errors=(
        r"No OpKernel|NodeDef m\w+ attr|eager execution|eager mode|\bKeras ?(?:\d|Tensor)|symbolic|\blegacy\b",
        r"Cannot convert '.{0,80}' to a shape|Session graph is empty",
    ),
    deserializer_frames=("/saving/", "/saved_model/load", ":from_config", ":deserialize"),
    package_prefixes=("org.tensorflow.", "tensorflow/", "keras/", "tf_keras/"),
    generic_frames=(
        "tensorflow/python/eager/", "tensorflow/python/framework/", "tensorflow/python/util/",
        "tensorflow/python/client/", "tensorflow/python/autograph/", "traceback_utils.py:", "keras/engine/",
        "keras/layers/layer.py:", "keras/ops/operation.py:", "keras/ops/function.py:", "keras/models/",
        "/trainer.py:",
        "tensorflow::internal::LogMessage", "tsl::", "tensorflow::Eager", "tensorflow::KernelAndDevice",
        "TFE_", "tensorflow::thread::", "tensorflow::Shard",
        "tensorflow::ExecutorState", "Device::Compute", "tensorflow::TensorShape", "tensorflow::Tensor::",
    ),
    large_modules=("tensorflow",),
    generic_messages=(r"in user code\W*$",),
    # A node's whole definition is printed between the heading and the error.
    preamble_end_patterns=(r"^Node: '", r"root error\(s\) found"),
    # AutoGraph prints the frames of the traced code, and then the original error.
    nested_error_patterns=(r"(?s)\A(?>.*?in (?:user|converted) code:).*\n +\w+Error: ",),
    frame_aliases=(
        Alias("tensorflow_core/", "tensorflow/"), Alias("tensorflow/python/keras/", "keras/"),
        Alias("keras/src/", "keras/"), Alias("tf_keras/", "keras/"),
    ),
)
# fmt: on
