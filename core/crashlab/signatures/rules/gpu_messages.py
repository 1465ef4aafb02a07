"""Messages of CUDA, cuDNN, cuBLAS and other GPU runtimes."""

from crashlab.patterns.rule_types import FieldPattern, MessageSource, MessageTable, Rank, Rule

KERNEL_ASSERTION = FieldPattern(
    "], thread: [", r"block: \[[\d,]+\], thread: \[[\d,]+\],? (?P<message>Assertion.*)"
)
# The first line of an error that compute-sanitizer or cuda-memcheck reports. The next line names the kernel.
SANITIZER_ACCESS = r"Invalid __(?:global|shared|local)__ (?:read|write|atomic)"

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("gpu out of memory", "device_oom", Rank.ROOT_CAUSE, "out of memory|out_of_memory|memoryalloc",
             r"\b(?:CUDA|HIP|XPU|MPS backend|cuda runtime)(?: (?:error|failure))?[ :(\d)=]{1,12}out of memory"
             r"|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory"
             r"|\b(?-i:cu(?:da)?[A-Z]\w+|CUDA runtime).{0,60}: out of memory"
             r"|(?:CUDA driver error|Triton Error \[CUDA\]|THCudaCheck FAIL .{0,300}): out of memory"
             r"|Cuda (?:Error in|Runtime) .{0,40}\(out of memory\)"),
        Rule("gpu library allocation", "device_oom", Rank.ROOT_CAUSE, "_alloc_failed|allocation_failed",
             r"\bCU[A-Z]+_(?:STATUS_)?(?:ALLOC_FAILED|INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)"),
        Rule("gpu allocation", "device_oom", Rank.ROOT_CAUSE,
             "cudamalloc|outofmemory|device_memory|gpu video memory",
             r"cudaMalloc\w*(?:\(\))? failed(?!.*code \[(?:4|77|7\d\d)\])"
             r"|cupy\.cuda\.memory\.OutOfMemoryError"
             r"|kIOGPUCommandBufferCallbackErrorOutOfMemory|OUT_OF_DEVICE_MEMORY|not enough GPU video memory"),
        Rule("kernel fault", "device_fault", Rank.CAUSE,
             "illegal memory|device-side assert|launch fail|misaligned address|illegal instruction was"
             "|launch timed out|ecc error|access fault by gpu",
             r"(?:CUDA error: )?(?:(?:an )?illegal memory access"
             r"|device-side assert(?:ion)? (?:was )?triggered"
             r"|unspecified launch failure|(?<=: )misaligned address|an illegal instruction was encountered"
             r"|the launch timed out|uncorrectable ECC error|Memory access fault by GPU)"),
        # After a failed assertion every later call fails too, and cuBLAS then reports a failed allocation.
        Rule("kernel assertion", "device_fault", Rank.ROOT_CAUSE, *KERNEL_ASSERTION),
        Rule("sanitizer access", "device_fault", Rank.ROOT_CAUSE, "invalid __",
             rf"(?P<message>{SANITIZER_ACCESS})", MessageSource.FATAL_MESSAGE),
        Rule("unusable driver", "load_error", Rank.CAUSE, "driver version is insufficient",
             r"CUDA driver version is insufficient"),
        Rule("cuda error", "device_fault", Rank.CAUSE, "cuda_error_|cudaerror",
             r"\bCUDA_ERROR_(?:ILLEGAL|LAUNCH|MISALIGNED|ASSERT|HARDWARE|INVALID_(?:PC|ADDR|HANDLE|PTX)"
             r"|ECC)\w*"
             r"|\bcudaError(?:Illegal|Launch|Misaligned|Assert)\w*"),
        Rule("cuda error", "device_fault", Rank.FAULT, "cuda error|cuda failure|cuda runtime error|hip error",
             r"\b(?:(?:CUDA|HIP) (?:runtime )?(?:error|failure)(?::| at | = "
             r"| ?\(?\d+)(?! *$)(?!.*NOT_SUPPORTED))"),
        Rule("cuda error", "device_fault", Rank.FAULT,
             "cuda driver error|error [cuda]|thcudacheck fail|cuda error in",
             r"CUDA driver error: |Triton Error \[CUDA\]: |THCudaCheck FAIL |(?-i:Cuda Error in )"),
        # The excluded errors are not fatal: a machine without a GPU logs them and continues.
        Rule("cuda error", "device_fault", Rank.KILLED, "cuda_error_",
             r"(?-i:\bCUDA_ERROR_(?!NO_DEVICE|UNKNOWN|NOT_INIT|NOT_FOUND|STUB|SYSTEM|COMPAT|OUT_OF)[A-Z_]+)"),
        Rule("kernel launch", "device_fault", Rank.FAULT,
             "invalid configuration arg|no kernel image|too many resources",
             r"(?:CUDA error: )?(?:invalid configuration argument|no kernel image is available"
             r"|too many resources requested for launch)"),
        Rule("gpu library fault", "device_fault", Rank.FAULT, "_status_|cufft_",
             r"(?:cuDNN error: )?\bCU[A-Z]+_(?:STATUS_)?"
             r"(?:EXEC(?:UTION)?_FAILED|INTERNAL_ERROR|MAPPING_ERROR|NOT_INITIALIZED|ARCH_MISMATCH)"),
        Rule("gpu library refusal", "native_op_error", Rank.OP_ERROR, "_status_",
             r"(?:cuDNN error: )?\bCU[A-Z]+_STATUS_(?:NOT_SUPPORTED|BAD_PARAM|INVALID_VALUE)"),
        Rule("gpu library fault", "device_fault", Rank.FAULT, " runtime error ",
             r"\bcu(?:blas|sparse|solver|rand) runtime error"),
        Rule("cudnn status", "native_op_error", Rank.OP_ERROR, "cudnn status =|cudnn error =",
             r"cuDNN (?:status|error) = \d+"),
        Rule("gpu lost", "device_fault", Rank.FAULT,
             "dxgi_error|887a000|nvrm: xid|unhandled cuda|off the bus|command buffer exited",
             r"DXGI_ERROR_DEVICE_(?:HUNG|REMOVED|RESET)|\b887A000[567]\b|NVRM: Xid|unhandled cuda error"
             r"|GPU has fallen off the bus|command buffer exited with error status"),
        Rule("cudnn library missing", "load_error", Rank.CAUSE,
             "could not load library|could not locate|cannot load symbol|unable to load any of",
             r"Could not (?:load library|locate) \S+\.(?:dll|so).*|Invalid handle\. Cannot load symbol"
             r"|Unable to load any of \{", MessageSource.FATAL_MESSAGE),
    ),
    op_patterns=(
        FieldPattern("invalid __", rf"{SANITIZER_ACCESS}.*\n=+ +at (?:0x[\da-f]+ in (?:\S+:\d+:)?)?(?:void )?"
                     r"(?:(?:\w+|<unnamed>|\(anonymous namespace\))::)*(\w+)"),
    ),
    gpu_usage_patterns=(
        FieldPattern("cuda|gpu|tensorrt|vram|directml|geforce|rtx|gtx|tesla",
                     r"^\W*(?:CUDA|TensorRT|DirectML)\W*$|\b(?:with|on|using) CUDA"
                     r"|\b(?:VRAM|GeForce|[RG]TX|Tesla)|(?<!no )(?<!without )(?<!without a )\bGPU\b(?! model)"),
    ),
    large_modules=("cuda", "cudnn", "cublas"),
)
# fmt: on
