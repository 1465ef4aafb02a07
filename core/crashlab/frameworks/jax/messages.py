"""The failure messages of JAX and XLA.

Failed checks, CUDA errors and the GPU allocator that XLA shares with TensorFlow are in other tables.
"""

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

_RUNTIME_ERROR = r"(?:Xla|Jax)RuntimeError"
_RUNTIME_ERROR_LITERALS = "xlaruntimeerror|jaxruntimeerror"
_FAILED_CHECK = r"RET_CHECK failure \([^()\n]{1,300}\) ?"
_STATUS = (
    r"(?-i:INTERNAL|UNKNOWN|UNIMPLEMENTED|INVALID_ARGUMENT|FAILED_PRECONDITION|NOT_FOUND|OUT_OF_RANGE|ABORTED"
    r"|RESOURCE_EXHAUSTED)"
)

# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("xla host allocator", "host_oom", Rank.CAUSE, "out of memory allocating",
             r"Out of memory allocating \d+ bytes"),
        Rule("xla resource", "host_oom", Rank.FAULT, "resource_exhausted: ",
             r"RESOURCE_EXHAUSTED: (?P<message>.{0,200}(?:out of memory|allocat).*)", gpu_kind="device_oom"),
        Rule("xla gpu library", "device_fault", Rank.FAULT, "cusolver|cublas|dnn library",
             r"cuSolver (?:internal error|execution failed)|cuBlas (?:internal error|execution failed)"
             r"|DNN library initialization failed"),
        # Outranks the generic rule, whose message would contain only the call that returned the status.
        Rule("xla fatal internal check", "abort", Rank.FAULT, "non-ok-status",
             rf"Non-OK-status: .{{1,300}}\s+Status: INTERNAL: {_FAILED_CHECK}(?P<message>.*)",
             MessageSource.FATAL_MESSAGE),
        Rule("xla internal check", "native_op_error", Rank.OP_ERROR, "ret_check failure",
             rf"{_FAILED_CHECK}(?P<message>.*)"),
        Rule("xla runtime error", "native_op_error", Rank.OP_ERROR, _RUNTIME_ERROR_LITERALS,
             rf"(?<={_RUNTIME_ERROR}: ){_STATUS}: (?!RET_CHECK)(?P<message>.*)"),
    ),
    harmless_messages=("Falling back to cpu", "falling back to CPU", "Unable to initialize backend 'tpu'"),
    size_patterns=(
        SizePattern("allocate request for", r"allocate request for \S+ \((?P<size>\d+)B\)"),
    ),
    wrapper_patterns=(
        FieldPattern(_RUNTIME_ERROR_LITERALS, rf"^.*{_RUNTIME_ERROR}: (?:{_STATUS}: )?"),
        FieldPattern("ret_check failure", rf"^.*{_FAILED_CHECK}"),
        FieldPattern("error dispatching|error preparing", r"(?:Error (?:dispatching|preparing) computation: )+"),
        FieldPattern("for simplicity, jax", r"For simplicity, JAX has removed its internal frames.*"),
    ),
    environment_errors=(
        EnvironmentRule("ptxas|libdevice|ptx compilation provider|nvlink",
                        r"libdevice (?:not found|is required by this HLO module but was not found)"
                        r"|Couldn't (?:find a suitable version of|invoke|get) (?:ptxas|nvlink)|Failed to launch ptxas"
                        r"|No PTX compilation provider is available",
                        "XLA needs CUDA's ptxas and libdevice, which this installation lacks: {error}."),
        EnvironmentRule(
            "unknown backend|initialize backend",
            r"Unknown backend:? '?(?:gpu|cuda|rocm|tpu|metal)|Unable to initialize backend '", NO_DEVICE_SUMMARY),
        EnvironmentRule("xla_flags", r"Unknown flags? in XLA_FLAGS",
                        "This release of XLA does not have a flag that the case sets: {error}."),
        EnvironmentRule("jaxlib",
                        r"jaxlib is version .{1,40} but this version of jax requires"
                        r"|jaxlib version \S+ is newer than and incompatible",
                        "The versions of jax and jaxlib do not match: {error}."),
        EnvironmentRule("was removed in jax", r"^AttributeError: .{0,200}was removed in JAX",
                        "The code is incompatible with this release: {error}."),
    ),
    validation_types=(_RUNTIME_ERROR,),
    validation_phrases=("INVALID_ARGUMENT",),
    internal_errors=(r"RET_CHECK",),
    compatibility_errors=(r"\bUNIMPLEMENTED: |\bjaxlib\b",),
    package_prefixes=("jax/", "jaxlib/", "flax/", "equinox/", "optax/"),
    generic_frames=(
        "jax/_src/traceback_util.py:", "jax/_src/profiler.py:", "jax/_src/util.py:", "jax/_src/linear_util.py:",
        "jax/_src/core.py:bind", "jax/_src/core.py:_true_bind", "jax/_src/core.py:process_primitive",
        "xla::status_macros::", "xla::HloPassPipeline::", "xla::HloPassInterface::", "nanobind::",
    ),
    large_modules=("jax_common", "xla_extension", "xla_cuda_plugin"),
    frame_aliases=(Alias(":backend_compile_and_load", ":backend_compile"),),
)
# fmt: on
