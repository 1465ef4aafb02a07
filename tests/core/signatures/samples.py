"""Formats sample logs as the runtimes print them, and classifies them."""

from pathlib import Path

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.signatures import classify_crash

EXECUTIONER = "org.nd4j.linalg.cpu.nativecpu.ops.NativeOpExecutioner.exec"
CONV3D = "org.deeplearning4j.nn.layers.convolution.Convolution3DLayer.preOutput"
FIT = "org.deeplearning4j.nn.multilayer.MultiLayerNetwork.fit"
WINDOWS_FAULT = "EXCEPTION_ACCESS_VIOLATION (0xc0000005)"
SITE_PACKAGES = "/opt/env/lib/python3.11/site-packages"
FAILED_CHECK = (
    "2025-03-01 10:00:00.5: F tensorflow/core/framework/tensor_shape.cc:357] "
    "Check failed: d < dims() (4 vs. 4)"
)
NO_DRIVER = (
    "E a.cc:152] failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)\n"
)
_LINES = Path(__file__).with_name("messages.txt").read_text(encoding="utf-8").splitlines()[1:]
MESSAGES = [line.replace("\\n", "\n").split(maxsplit=1) for line in _LINES]


def build_exit_status(signal_or_code):
    return (
        ExitStatus(signal=signal_or_code)
        if isinstance(signal_or_code, str)
        else ExitStatus(code=signal_or_code)
    )


def classify_report(text, **files):
    return classify_crash(Evidence(text, crash_files=files))


def classify_trial(output, signal_or_code=1, **evidence_fields):
    return classify_crash(Evidence(output, build_exit_status(signal_or_code), **evidence_fields))


def format_java_trace(error, *frames, cause=None):
    lines = [f'Exception in thread "main" {error}', *(f"\tat {frame}(Source.java:41)" for frame in frames)]
    if cause:
        lines += [f"Caused by: {cause}", f"\tat {frames[0]}(Source.java:90)", "\t... 2 more"]
    return "\n".join(lines) + "\n"


def format_op_failure(op, cause=None, layer=CONV3D):
    if cause:
        cause = f"Op with name x and op type [{op}] execution failed with message {cause}"
    frames = (EXECUTIONER, "org.nd4j.linalg.factory.Nd4j.exec", layer, FIT, "crashlab.Runner.main")
    error = f"java.lang.RuntimeException: Op [{op}] execution failed"
    return format_java_trace(error, *frames, cause=cause and f"java.lang.RuntimeException: {cause}")


def format_traceback(error, *frames):
    """Return a Python traceback. `frames` are innermost first, in the form `torch/nn/functional.py:conv2d`."""
    lines = [
        "Traceback (most recent call last):",
        '  File "/tmp/case/repro.py", line 3, in <module>',
        "    go()",
    ]
    for frame in reversed(frames):
        path, function = frame.split(":")
        lines += [f'  File "{SITE_PACKAGES}/{path}", line 12, in {function}', "    return call(x)"]
    return "\n".join([*lines, error, ""])


def format_fault_dump(heading, *frames, script="repro.py"):
    lines = [heading, "", "Current thread 0x00007f10 (most recent call first):"]
    lines += ['  File "{}/{}", line 7 in {}'.format(SITE_PACKAGES, *frame.split(":")) for frame in frames]
    lines += [
        f'  File "/tmp/case/{script}", line 2 in <module>',
        '  File "/x/crashlab_runner/python/runner/main.py", line 9 in serve',
    ]
    return "\n".join(lines) + "\n"


def format_jvm_banner(library, symbol="", fault="SIGSEGV (0xb)"):
    return (
        "#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n"
        f"#  {fault} at pc=0x00007f3a11c0ffee, pid=4242, tid=4243\n#\n# Problematic frame:\n"
        f"# C  [{library}+0x51ab0]  {symbol and symbol + '+0x2f'}\n#\n"
    )


def format_hs_err(library, symbol, *methods):
    java_frames = "".join(f"j  {method}(Ljava/lang/Object;)V+4\n" for method in methods)
    return (
        f"{format_jvm_banner(library, symbol)}\nJava frames: (J=compiled Java code, j=interpreted)\n{java_frames}\n"
        "Event: 0.4 Thread 0x7f Exception java.lang.OutOfMemoryError: Java heap space\n"
        "SIGILL: [libjvm.so+0x9a], sa_mask[0]=1\n"
    )
