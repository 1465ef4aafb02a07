import pytest

from crashlab.signatures import parse_hang_stack
from tests.core.signatures.samples import CONV3D, FIT, SITE_PACKAGES, classify_report, format_jvm_banner

GDB = """Thread 1 "python" received signal SIGABRT, Aborted.
#0  0x00007f01 in raise () from /lib64/libc.so.6
#1  0x00007f02 in abort () from /lib64/libc.so.6
#2  0x00007f03 in at::native::(anonymous namespace)::pool<float, std::pair<int, int> >(at::Tensor const&) ()
   from /env/torch/lib/libtorch_cpu.so

Thread 2 (Thread 0x7f (LWP 9)):
#0  0x00007f04 in poll () from /lib64/libc.so.6
"""
MACOS = """Exception Type: EXC_BAD_ACCESS (SIGSEGV)
Thread 0:
0   libsystem_kernel.dylib \t0x00007fff01 __psynch_cvwait + 10

Thread 3 Crashed:
0   libopenblas.dylib \t0x00007fff02 sgemm_kernel + 207
"""


@pytest.mark.parametrize(
    ("text", "module", "frames"),
    [
        (GDB, "libtorch_cpu.so", ["raise", "abort", "at::native::pool"]),
        (MACOS, "libopenblas.dylib", ["sgemm_kernel"]),
        (format_jvm_banner("libnd4j.so", "_ZN5shape6lengthEPi"), "libnd4j.so", ["shape::length"]),
        (
            format_jvm_banner(
                "libnd4jcpu.so", "void fn::Transform<float>::exec<simdOps::Abs<float> >(void*)"
            ),
            "libnd4jcpu.so",
            ["fn::Transform::exec<simdOps::Abs>"],
        ),
        ("EXC_BAD_ACCESS\n  * frame #0: 0x01 libx.dylib`x::run(int) + 60", "libx.dylib", ["x::run"]),
        ("SIGSEGV\n #00 pc 0029bc  /data/libx.so (x::run(int)+44) (BuildId: 06bf)", "libx.so", ["x::run"]),
        ("0xC0000005\n\tx.dll!x::run(int n) Line 4\tC++", "x.dll", ["x::run"]),
        ("SIGSEGV\n    @     0x7f01        64  x::run()", None, ["x::run"]),
        ("Faulting module name: x.dll, version: 0.0\nException code: 0xc0000005", "x.dll", []),
    ],
)
def test_native_stack_is_parsed_from_each_format(text, module, frames):
    signature = classify_report(text)
    assert (signature.module, signature.frames) == (module, frames)


def test_jvm_hang_stack_prefers_the_running_framework_thread():
    dump = f"""Full thread dump OpenJDK 64-Bit Server VM:

"main" #1 prio=5 waiting on condition
   java.lang.Thread.State: WAITING
\tat java.lang.Thread.join(java.base@11.0.2/Thread.java:1)
\tat crashlab.Runner.main(Runner.java:1)

"Reference Handler" #2 daemon prio=10
   java.lang.Thread.State: RUNNABLE
\tat java.lang.ref.Reference.waitForReferencePendingList(java.base@11.0.2/Native Method)

"pool-1" #9 prio=5 runnable
   java.lang.Thread.State: RUNNABLE
\tat {CONV3D}(Convolution3DLayer.java:275)
\tat {FIT}(MultiLayerNetwork.java:1)
"""
    assert parse_hang_stack(dump) == [CONV3D, FIT]
    assert parse_hang_stack(dump.partition('"pool-1"')[0]) == ["java.lang.Thread.join"]


def test_python_hang_stack_prefers_the_library_thread():
    dump = f"""Thread 0x02 (most recent call first):
  File "{SITE_PACKAGES}/torch/nn/functional.py", line 5 in conv2d

Thread 0x01 (most recent call first):
  File "/usr/lib/python3.11/threading.py", line 9 in join
"""
    assert parse_hang_stack(dump) == ["torch/nn/functional.py:conv2d"]


def test_hang_stack_is_parsed_from_gdb_and_empty_without_a_dump():
    assert parse_hang_stack(GDB) == ["raise", "abort", "at::native::pool"]
    assert parse_hang_stack("step 1\nstep 2\n") == []
