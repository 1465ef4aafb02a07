"""The failure messages of DL4J, ND4J and JavaCPP."""

from crashlab.patterns.gpu_summaries import NO_DEVICE_SUMMARY, NO_GPU_CODE_SUMMARY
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

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("javacpp allocation", "host_oom", Rank.CAUSE,
             "cannot allocate|memory within limits|usage is too high|native allocator returned",
             r"Cannot allocate (?:new \w+Pointer|\d+ \+ \d+ bytes|\d+ bytes(?! of device))"
             r"|Failed to allocate memory within limits|Physical memory usage is too high"
             r"|Native allocator returned address == 0"),
        Rule("nd4j device allocation", "device_oom", Rank.ROOT_CAUSE, "device|error code",
             r"\[DEVICE\] allocation failed|Can't allocate \[DEVICE\]"
             r"|Failed to allocate \d+ bytes from DEVICE"
             r"|Can't allocate .{0,60}on device|cannot allocate global memory on device"
             r"|Cannot allocate \d+ bytes of device memory"
             r"|Requested amount exceeds (?:DEVICE )?(?:device|group) limits"
             r"|(?<=: )[^:\n]{0,99}alloc.{0,200}Error code:? \[2\]"),
        Rule("nd4j host allocation", "host_oom", Rank.CAUSE, "allocat|host |expansion failed",
             r"Failed to allocate (?:\[\d+\] bytes|\d+ bytes from HOST)|Can't allocate \[HOST\]"
             r"|Requested amount exceeds HOST|(?:Allocation|DataBuffer expansion) failed: \["
             r"|\[HOST\] allocation failed"),
        Rule("nd4j cuda allocation", "device_oom", Rank.ROOT_CAUSE, "code=2(",
             r"CUDA error at .{0,300}code=2\("),
        Rule("nd4j cuda error", "device_fault", Rank.FAULT, "error code|cuda|memcpy|kernel|handle creation",
             r"(?<=: )[^:\n].{0,200}; Error code: \[\d+\]|CUDA (?:exception happened"
             r"|stream synchronization failed"
             r"|call ended with error)|memcpy(?:Async)?(?: \w2\w)? failed|Kernel OpNum failed"
             r"|Could not execute kernel|cu(?:BLAS|Solver|DNN) handle creation failed"
             r"|cuda(?:GetSymbolAddress|MemcpyToSymbol|StreamSynchronize|EventSynchronize"
             r"|SetDevice)\S* failed"),
        Rule("nd4j op failure", "native_op_error", Rank.OP_ERROR,
             "execution failed|failed to execute|output shapes for op|validation failed|failed with message"
             "|p.a.n.i.c|failed check for|execution (",
             r"Op \[\w+\] (?:execution failed|failed check for)|Failed to execute (?:op |[sd]\w+\b(?<!goal))"
             r"|Op with name .{1,200} execution failed|Op execution failed"
             r"|Failed to calculate output shapes for op"
             r"|Op (?:name )?\w+ .{0,200}failed (?:to execute|with message)|Op validation failed"
             r"|P\.A\.N\.I\.C\."
             r"|Native \w+ execution \(\w+\) failed"),
        # libnd4j's own checks, which reach Java without the op's name, or only the console.
        Rule("libnd4j check", "native_op_error", Rank.OP_ERROR, "exception: |error at [",
             r"(?<=RuntimeException: )(?-i:[A-Z]\w+::\w+)"
             r"|Error at \[[^\]\n]*(?:libnd4j|declarable)[^\]\n]*\]:\s*(?P<message>.+)"),
        Rule("nd4j backend missing", "load_error", Rank.FAULT,
             "noavailablebackend|nd4j backend on your|probably missing dependencies|initialize class org.",
             r"NoAvailableBackendException|ensure that you have an nd4j backend"
             r"|ND4J is probably missing dependencies"
             r"|Could not initialize class org\.(?:nd4j\.(?:linalg\.(?:factory|cpu|jcublas)|nativeblas)|bytedeco)\S+"),
        # The trace is truncated before its cause, but these classes only load the native library.
        Rule("nd4j backend missing", "load_error", Rank.KILLED, "exceptionininitializererror",
             r"ExceptionInInitializerError(?=\s+at org\.nd4j\.(?:nativeblas\.|[\w.]+Executioner\.<init>))",
             MessageSource.EXTERNAL),
        Rule("dl4j memory dump", "host_oom", Rank.KILLED,
             "oom exception encountered|out of memory exception det",
             r"(?:Deeplearning4j OOM Exception Encountered|Out of Memory Exception Detected)(?P<message>)"),
    ),
    harmless_messages=("Warning: Could not load", "cuDNN not found", "Failed to create symbolic link"),
    op_patterns=(
        FieldPattern("op [|op type [", r"\bop (?:type )?\[(\w+)\]"),
        FieldPattern("execute op |shapes for op ", r"(?:Failed to execute|output shapes for) op (\w+)"),
        FieldPattern("op ",
                     r"\b(?-i:Op) (?:name )?(\w+) (?:with name|failed (?:with message|to execute)|- no output)"
                     r"|Last op: \[(\w+)\]"),
    ),
    size_patterns=(
        SizePattern("pointer(", r"Cannot allocate new (?P<type>\w+)Pointer\((?P<size>\d+)\)"),
        SizePattern("cannot allocate", r"Cannot allocate \d+ \+ (?P<size>\d+) bytes"),
        SizePattern("bytes: [", r"(?<!Limit )Bytes: \[(?P<size>\d+)\]"),
        SizePattern("totalbytes", r"totalBytes [=(] ?\w+ \+ (?P<size>\d+[KMGT]?)"),
    ),
    cause_patterns=(
        FieldPattern("error at [", r"Error at \[[^\]\n]*\]:\s*(.+)"),
        FieldPattern("failed check for", r"^(Op \[\w+\] failed check for .+)"),
    ),
    wrapper_patterns=(
        FieldPattern("with message|from c++", r"^.*(?:failed with message:?|Here is the error from c\+\+:)"),
        FieldPattern("execution failed", r"Op \[\w+\] execution failed.*"),
        FieldPattern(" op ", r"Failed to (?:execute|calculate output shapes for) op \[?\w+.*"),
    ),
    environment_errors=(
        EnvironmentRule("binary on a cpu with only", r"Attempting to use .* CPU with only",
                        "This build cannot run on this machine's CPU: {error}."),
        EnvironmentRule("cudagetdevicecount|no cuda devices",
                        r"cudaGetDeviceCount failed|No CUDA devices were found", NO_DEVICE_SUMMARY),
        EnvironmentRule("cudagetsymboladdress", r"cudaGetSymbolAddress\S* failed; Error code: \[13\]",
                        NO_GPU_CODE_SUMMARY),
    ),
    validation_errors=(
        FieldPattern("exception", r"\b(?:DL4JInvalid\w+|Invalid(?:InputType|KerasConfiguration)|UnsupportedKeras\w+"
                     r"|ND4JArraySize|Json\w+|InvalidTypeId|MismatchedInput)Exception"),
        FieldPattern("illegalstate|dl4jexception",
                     r"(?:IllegalState|DL4J)Exception: .*(?:shape|rank|size|length|column|dimension|invalid|expected"
                     r"|nIn|nOut"
                     r"|mismatch|must )"),
        FieldPattern("validation failed", r"Op validation failed"),
    ),
    validation_types=(r"(?:DL4J|ND4J)(?:Invalid\w+|Illegal\w+|ArraySize)?Exception", "InvalidInputTypeException"),
    validation_phrases=(r"Op validation failed|failed check for|DL4JInvalid",),
    internal_errors=(r"workspace (?:pointer|validation)|was (?:already )?released|P\.A\.N\.I\.C|Unknown dtype",),
    deserializer_frames=(".jackson.", ".modelimport.", "ModelSerializer.", ".fromJson", ".fromYaml", ".fromFlat"),
    package_prefixes=("org.nd4j.", "org.deeplearning4j.", "org.datavec.", "org.bytedeco."),
    generic_frames=(
        "org.bytedeco.javacpp.", "org.nd4j.nativeblas.", ".bindings.Nd4j", "Executioner.",
        "org.nd4j.linalg.api.buffer.",
        "Nd4j.exec", "BaseCudnnHelper.", ".checkCudnn", "Nd4j.create", "Nd4j.zeros", "Nd4j.<clinit>",
        "NDArrayFactory.create", "NDArray.<init>", "Buffer.<init>",
        "MemoryManager.", "Workspace.", "WorkspaceMgr.", "org.nd4j.jita.", "Preconditions.",
        "org.nd4j.shade.",
        "MultiLayerNetwork.", "ComputationGraph.", "LayerVertex.", "org.deeplearning4j.optimize.",
        "org.deeplearning4j.examples.", "org.nd4j.autodiff.samediff.", "AbstractLayer.activate",
        "DeclarableOp::", "execCustomOp", "Java_org_", "samediff::Threads::", "samediff::CallableInterface::",
        "NativeOpExecutioner::", "NativeOpExcutioner::", "NativeOps::", "sd::DataBuffer::",
        "sd::NDArray::NDArray",
    ),
    generic_oom_frames=("org.nd4j.", "org.deeplearning4j.nn."),
    large_modules=("nd4j",),
    generic_messages=(r"Op (?:validation|execution) failed\W*$",),
    # ND4J logs each backend that it skips.
    recovery_markers=("(unavailable): ",),
    title_end_patterns=(r"[:,] totalBytes",),
    op_frame_patterns=(r"^(?:sd|nd4j)::ops::(\w+)::validateAndExecute",),
    op_type_patterns=(r"(?:simdOps|randomOps)::\w+",),
    frame_aliases=(Alias("nd4j::", "sd::"),),
    op_aliases=(Alias("dnew", "d"),),
)
# fmt: on
