"""The failure messages of PyTorch."""

from crashlab.domain.signature import Kind
from crashlab.patterns.rule_types import (
    EnvironmentRule,
    FieldPattern,
    MessageSource,
    MessageTable,
    Rank,
    Rule,
)


def _build_worker_signal_rule(kind: Kind, description: str, signals: str) -> Rule:
    """Return a rule that maps a child process's fatal signal, by `description` or `signals`, to `kind`.

    The child is a DataLoader worker or a spawned process. Its parent logs the signal, so the rule also applies
    to trials.
    """
    pattern = rf"(?:is killed by signal: (?:{description})|terminated with signal (?:{signals}))(?P<message>)"
    return Rule("worker process died", kind, Rank.FAULT, "killed by signal|terminated with signal", pattern)


# fmt: off
MESSAGES = MessageTable(
    rules=(
        Rule("torch cpu allocator", "host_oom", Rank.CAUSE, "cpuallocator|not enough memory|posix_memalign",
             r"DefaultCPUAllocator: (?:can't allocate|not enough) memory|\$ Torch: not enough memory"
             r"|posix_memalign\(.{0,80}== 0\. 12 vs 0"),
        Rule("torch gpu allocator", "device_oom", Rank.FAULT, "outofmemoryerror|invalid buffer size",
             r"torch\.(?:cuda\.)?OutOfMemoryError: (?P<message>.*)|Invalid buffer size: [\d.]+ GB"),
        Rule("worker out of shared memory", "access_violation", Rank.CAUSE, "shared memory",
             r"(?:killed by signal: Bus error|bus error encountered in worker)\..{0,80} shared memory",
             message="A DataLoader worker ran out of shared memory"),
        _build_worker_signal_rule("access_violation", "Segmentation|Bus", "SIGSEGV|SIGBUS"),
        _build_worker_signal_rule("illegal_instruction", "Illegal", "SIGILL"),
        _build_worker_signal_rule("arithmetic_fault", "Floating", "SIGFPE"),
        _build_worker_signal_rule("abort", "Abort", "SIGABRT")._replace(rank=Rank.ABORT),
        Rule("worker process died", "access_violation", Rank.FAULT, "encountered in worker",
             r"Unexpected (?:segmentation fault|bus error) encountered in worker(?P<message>)"),
        Rule("torch watchdog", "abort", Rank.ABORT, "terminated with exception|process down",
             r"watchdog thread terminated with exception: (?P<message>.*)|taking the entire process down",
             MessageSource.FATAL_MESSAGE),
        Rule("torch internal assertion", "native_op_error", Rank.OP_ERROR, "internal assert failed",
             r"(?:(?<=Error: ).{0,300})?INTERNAL ASSERT FAILED"),
        Rule("torch kernel missing", "native_op_error", Rank.OP_ERROR, "unable to find|not implemented for '",
             r"Unable to find (?:a valid cuDNN algorithm|an engine to execute)"
             r"|\"\w+\" not implemented for '\w+'"),
        Rule("torch backend error", "native_op_error", Rank.OP_ERROR, "error: ",
             r"\b(?:cuDNN|cuFFT|cusolver|MKL FFT|NNPACK|MIOpen) error: "
             r"|(?<=RuntimeError: )(?:(?:Q?NNPACK|xnn_|XNNPACK|FBGEMM).{0,80} failed|std::exception)"),
    ),
    op_patterns=(
        FieldPattern("not implemented for '", r"\"(\w+)\" not implemented for"),
        FieldPattern("], thread: [",
                     r"\d: (?:void )?(?:\w+::|<unnamed>::)*(?!operator|lambda|void\b|auto\b)(\w+)\b(?!::)"
                     r"[^\n]{0,300}?: block: \["),
    ),
    wrapper_patterns=(
        FieldPattern("enforce fail",
                     r"\[enforce fail at [^\]]*\] ?(?:(?:err == 0|data|posix_memalign\(.*?\) == 0)?\. )?"),
        FieldPattern("killed by signal|terminated with signal", r"^.*(?:killed by|terminated with) signal.*"),
        FieldPattern("please report a bug", r",? ?please report a bug to PyTorch\.?"),
        FieldPattern("tried to allocate", r"(?<=iB)\.? \(?GPU \d.*"),
    ),
    environment_errors=(
        EnvironmentRule("shared memory|</torch_",
                        r"out of shared memory|insufficient shared memory|unable to .{0,40}</torch_",
                        "The case exceeded the sandbox's shared memory limit: {error}. Raise `limits.shm`."),
    ),
    validation_errors=(
        FieldPattern("runtimeerror",
                     r"^RuntimeError: (?!.*INTERNAL ASSERT).*(?:shapes? |size|expected|dimension|channels|must "
                     r"|should "
                     r"|too small|out of range|out of bounds|invalid|not supported|not implemented for|mismatch)"),
    ),
    compatibility_errors=(
        r"Could not run '|Unknown builtin op|\bschema\b|Arguments for call are not valid|weights_only",
        r"in loading state_dict",
    ),
    deserializer_frames=("torch/serialization.py:", "torch/jit/_serialization.py:", "torch/_export/serde/"),
    package_prefixes=("torch/", "torchvision/", "transformers/"),
    generic_frames=(
        "torch/nn/modules/module.py:", "torch/nn/modules/container.py:", "torch/_jit_internal.py:",
        "torch/_ops.py:",
        "torch/utils/_contextlib.py:", "torch/autograd/", "torch/_tensor.py:backward",
        "torch/tensor.py:backward",
        "torch/overrides.py:", "torch/utils/_device.py:", "torch/_utils.py:reraise", "torch/amp/",
        "torch/multiprocessing/spawn.py:", "torch/utils/data/", "torch/distributed/", "signal_handling.py:",
        "accelerate/",
        "c10::", "at::_ops::", "torch::autograd::", "at::TensorIterator", "at::internal::",
        "at::parallel_for",
    ),
    dispatcher_frames=("torch/nn/modules/module.py:",),
    large_modules=("torch", "c10"),
    generic_messages=(r"DataLoader worker \(pid.* exited unexpectedly",),
    # A data loader and TorchScript embed the traceback of the first failure.
    nested_traceback_prefixes=("Original Traceback",),
    cpu_variant_patterns=(r"(?<=::)(?:AVX512|AVX2|AVX|DEFAULT|SVE\d*|VSX|ZVECTOR)::",),
)
# fmt: on
