"""Detects the device on which the reported failure occurred."""

import re

from crashlab.domain.case import Device
from crashlab.intake.environment.machine import DetectedValue, OperatingSystem
from crashlab.patterns.report_text import ReportText, compile_alternatives, compile_form_field

_CUDA_OUTPUT = compile_alternatives(
    r"backend used: \[cuda|loaded \[jcublasbackend|backend {2,40}cuda|nd4jcuda|device-side assert|\.cuh?:\d",
    r"loaded cudnn version|nccl watchdog|processgroupnccl|thcuda\w{4}|from device \[|valid cudnn algorithm",
    r"org\.nd4j\.(?:jita|linalg\.jcublas)\.[\w.$]{1,99}\(|/device:gpu:\d|gpu_\d_bfc",
    # TensorFlow logs that CUDA failed to start on every machine that has no GPU.
    r"cuda(?:_error_(?!no_device|unknown|not_init)| error(?!: failed call to cuinit)| out of memory| failure)",
    r"cuda(?: runtime error|malloc|memcpy|streamsync)|cu(?:dnn|blas|fft|solver|sparse)(?:_status_| error| failure)",
)
_CPU_OUTPUT = compile_alternatives(
    r"backend used: \[cpu|loaded \[cpubackend|backend {2,40}cpu|nativeopexecutioner|cpu\.nativecpu|nd4jcpu",
    r"libopenblas|defaultcpuallocator|could not create a (?:primitive|descriptor)|by allocator (?:mkl)?cpu",
    r"native[/\\]cpu[/\\]|libnd4j\.(?:so|dll|dylib)|mkl fatal error|mkldnn(?:::|_verbose)|dnnl::",
)
_NEEDS_CUDA = compile_alternatives(
    r"\.cuda\(|cuda(?<=['\"]cuda)(?::\d)?['\"](?!\)? if )|gpu:\d(?<=['\"/]gpu:\d)['\"]|cudaenvironment\.",
    r"cudaexecutionprovider['\"]|tensorrtexecutionprovider['\"]",
)
_MAY_USE_CUDA = re.compile(r"cuda|gpu|device_map|device ?= ?\d|\.to\(\d")
_DEVICE_FIELD = compile_form_field(r"execution provider|backend|device(?<!\wdevice)")
# jax.print_environment_info() names the device in use, and prints nvidia-smi even when that is the CPU.
_JAX_DEVICE = re.compile(
    r"(?:device info: |jax\.devices \([\w, ]{1,40}\): \[|accelerator\(s\) are you using\?\s{1,8})"
    r"(?:(?P<cpu>cpu(?! ?(?:[,/&+]|and)))|nvidia|tesla|quadro|cuda|gpu)"
)
_DEVICE_IN_PROSE = compile_alternatives(
    r" (?:on|using|with|under) (?:the |a |an |my )?(?:(?P<cpu>cpu)|gpu|cuda(?!:? ?v?\d))s?\b",
    r"(?P<only>cpu[ -]only|only (?:the )?cpu|just (?:the )?cpu|no gpu|no cuda\b(?!-| dev)|without (?:a )?gpu)",
)
_CPU_NAME = r"(?:the )?`?(?:cpu|nd4j-native|native)[\w-]{0,12}`?(?: backend)?"
_GPU_NAME = r"(?:the )?`?(?:gpu|cuda|nd4j-cuda)[\w.-]{0,20}`?(?: backend)?"
_CONJUNCTION = r" (?:and|or|as well as) (?:on |with )?"
_BOTH_DEVICES = compile_alternatives(
    r" (?:both|either) (?:backends?|devices)\b",
    rf" (?:both|either|on|with) (?:{_CPU_NAME}{_CONJUNCTION}{_GPU_NAME}|{_GPU_NAME}{_CONJUNCTION}{_CPU_NAME})",
)
_NO_GPU = compile_alternatives(
    r"is cuda available: (?:false|no)|\+cpu\b|tensorflow[-_]cpu|cuda_error_no_device",
    r"gpu model and memory\W{1,6}(?:no|none)\b",
)
_UNSUPPORTED = {
    "MPS": compile_alternatives(
        r"mps(?<=['\"]mps)(?::0)?['\"]|mps backend|mpsndarray|mpsgraph|metal device set to"
    ),
    "ROCm": compile_alternatives(
        r"rocm used to build pytorch: \d|hip (?:error|out of memory)|miopenstatus|\+rocm\d",
        r"rocmexecutionprovider['\"]",
    ),
    "several GPUs": compile_alternatives(
        r"nccl (?:error|warn)|nccl(?:internal|system|unhandledcuda)error|processgroupnccl|cuda:[1-9]['\"]",
        r"nccl(?<=['\"]nccl)['\"]|nproc[_-]per[_-]node[= ][2-9]",
    ),
    "a TPU": compile_alternatives(
        r"tpustrategy\(|xm\.xla_device\(|/device:tpu:|device info: tpu|\[tpudevice\("
    ),
    "an Intel GPU": compile_alternatives(r"xpu(?<=['\"]xpu)(?::\d)?['\"](?! if )|xpu out of memory"),
    "DirectML": compile_alternatives(
        r"=\[['\"]dmlexecutionprovider|torch_directml|execution provider\s{1,4}directml"
    ),
    "Core ML": compile_alternatives(r"=\[['\"]coremlexecutionprovider|execution provider\s{1,4}coreml"),
}


def read_device(report_text: ReportText) -> DetectedValue[Device] | None:
    """Detect the device from output, then code, then prose. A GPU that is only listed as installed is ignored."""
    patterns: list[tuple[Device, re.Pattern[str]]] = [
        ("cuda", _CUDA_OUTPUT),
        ("cpu", _CPU_OUTPUT),
        ("cuda", _NEEDS_CUDA),
    ]
    for device, pattern in patterns:
        if match := report_text.find(pattern):
            return DetectedValue(device, None if "backend" in match[0] else report_text.cite_match(match))
    may_name_both = any(word in report_text.lower for word in ("both ", "either ", "gpu", "cuda"))
    if may_name_both and (match := next(report_text.find_affected(_BOTH_DEVICES), None)):
        return DetectedValue(
            "cpu", f"the failure is not limited to a GPU: {report_text.get_original_text(match)!r}"
        )
    if match := report_text.find(_JAX_DEVICE):
        return DetectedValue("cpu" if match["cpu"] else "cuda")
    for match in report_text.find_all(_DEVICE_FIELD):
        if re.match(r"(?:default cpu, )?(?:cuda|tensorrt|gpu|nd4j-cuda)", match["value"]):
            return DetectedValue("cuda")
        if re.match(r"(?:default )?cpu|nd4j-native", match["value"]):
            return DetectedValue("cpu")
    if match := next(report_text.find_affected(_DEVICE_IN_PROSE), None):
        return DetectedValue("cpu" if match["cpu"] or match["only"] else "cuda")
    if match := report_text.find(_NO_GPU):
        return DetectedValue("cpu", report_text.cite_match(match))
    if "nd4j-cuda" in report_text.lower:
        return DetectedValue("cuda", "the backend is nd4j-cuda")
    return DetectedValue("cpu", "the backend is nd4j-native") if "nd4j-native" in report_text.lower else None


def needs_cuda(script: str) -> bool:
    return bool(ReportText(script).find(_NEEDS_CUDA))


def may_use_cuda(script: str) -> bool:
    return bool(ReportText(script).find(_MAY_USE_CUDA))


def read_unsupported_hardware(report_text: ReportText, system: OperatingSystem | None) -> str | None:
    for name, pattern in _UNSUPPORTED.items():
        # Portable scripts mention every device and select the available one.
        is_unavailable = (
            name == "MPS" and system != "macos" and (system or "mps.is_available" in report_text.lower)
        )
        if not is_unavailable and next(report_text.find_affected(pattern), None):
            return name
    return None
