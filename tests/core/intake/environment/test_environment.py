import pytest

from crashlab.intake.report_parser import read_report
from crashlab.primitives.units import GiB, MiB

POM = """
<properties><ml.version>{}</ml.version><nd.version>${{ml.version}}</nd.version></properties>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>0.9.1</version></dependency>
<!-- <dependency><groupId>org.nd4j</groupId><artifactId>nd4j-api</artifactId><version>0.8.0</version> -->
<dependency>
  <groupId>org.nd4j</groupId>
  <artifactId>nd4j-native</artifactId>
  <version>${{nd.version}}</version>
</dependency>
"""
COLLECT_ENV = """PyTorch version: 2.3.1+cu121
Is debug build: False
CUDA used to build PyTorch: 12.1
ROCM used to build PyTorch: N/A

OS: Debian GNU/Linux 12 (bookworm) (x86_64)
Python version: 3.11.2 (main, Mar 13 2023, 12:18:29) [GCC 12.2.0] (64-bit runtime)
Is CUDA available: True
GPU models and configuration: GPU 0: NVIDIA GeForce RTX 4070 Ti
Flags:                              fpu sse4_2 avx avx2 fma avx512f
[pip3] onnxruntime==1.17.0
[pip3] torch==2.3.1
"""
MEMORY_DUMP = """Deeplearning4j OOM Exception Encountered for MultiLayerNetwork

Stack Trace:
java.lang.OutOfMemoryError: Cannot allocate new FloatPointer(51200000): totalBytes = 1900M, physicalBytes = 3G
\tat org.bytedeco.javacpp.FloatPointer.<init>(FloatPointer.java:76)

Deeplearning4j Version                  1.0.0-beta4
Deeplearning4j CUDA                     <not present>
Operating System                        Microsoft Windows 10
backend                                 CPU
JVM Memory: XMX                           1.00 GB (1073741824)
JavaCPP Memory: Max Bytes                 2.00 GB (2147483648)
Iteration Count                         37
"""


@pytest.mark.parametrize(
    ("text", "framework", "version"),
    [
        ("I am on DL4J 1.0.0 beta-6 (beta 7 would not build)", "dl4j", "1.0.0-beta6"),
        ("I moved DL4J from 0.8.0 to 0.9.1, and it dies", "dl4j", "0.9.1"),
        ("My INDArray code worked (in 1.0.0-beta6). With 1.0.0-beta7 it throws", "dl4j", "1.0.0-beta7"),
        ("Since going from torch 1.12.1 to 1.13.0 it dies", "pytorch", "1.13.0"),
        ("ND4J dies.\nPlease upgrade to 1.0.0-beta3.", "dl4j", None),
        ('TensorFlow version:\n1. TF 1.0: `python -c "import tensorflow as tf"`', "tensorflow", None),
        ("in /opt/envs/torch1.5/lib/python3.7/site-packages/torch/lib/libc10.so", "pytorch", None),
        ("compile 'org.nd4j:nd4j-native:0.4-rc3.9-SNAPSHOT'", "dl4j", "0.4-rc3.9-SNAPSHOT"),
        ("nd4j m2.1 dies", "dl4j", "1.0.0-M2.1"),
        ("Since beta7 my ComputationGraph dies", "dl4j", "1.0.0-beta7"),
        ("DL4J: beta6 works fine, but 1.0.0-M1.1 crashes", "dl4j", "1.0.0-M1.1"),
        ("* Deeplearning4j version\n\n1.0.0-SNAPSHOT\n", "dl4j", "1.0.0-SNAPSHOT"),
        ("dl4j 0.4-rc3.10 here", "dl4j", "0.4-rc3.10"),
        (POM.format("1.0.0-beta5"), "dl4j", "1.0.0-beta5"),
        ("org.nd4j nd4j-native 1.0.0-beta3 org.slf4j slf4j-api 1.7.25", "dl4j", "1.0.0-beta3"),
        ("ext.mlVersion = '0.9.1'\nimplementation \"org.nd4j:nd4j-native:$mlVersion\"", "dl4j", "0.9.1"),
        ("compile group: 'org.nd4j', name: 'nd4j-native', version: '0.8.0'", "dl4j", "0.8.0"),
        ('"org.nd4j" % "nd4j-native-platform" % "1.0.0-M2"', "dl4j", "1.0.0-M2"),
        ("at org.nd4j.Foo.bar(Foo.java:1) ~[nd4j-api-1.0.0-beta2.jar:na]", "dl4j", "1.0.0-beta2"),
        ("My Keras 2.2.4 model will not load into Deeplearning4j 1.0.0-M1", "dl4j", "1.0.0-M1"),
        (COLLECT_ENV, "pytorch", "2.3.1+cu121"),
        ("numpy      1.26.4\ntorch      2.2.2\ntorchvision 0.17.2", "pytorch", "2.2.2"),
        ("pytorch-lightning==1.9.0\ntorch==1.13.1", "pytorch", "1.13.1"),
        ("pytorch     1.7.0     py3.8_cpu_0    pytorch", "pytorch", "1.7.0"),
        ("Name: torch\nVersion: 2.4.0", "pytorch", "2.4.0"),
        ("lib/site-packages/torch-1.4.0-py3.7.egg/torch/nn", "pytorch", "1.4.0"),
        (">>> torch.__version__\n'2.1.0.dev20230501'", "pytorch", "2.1.0.dev20230501"),
        ("torch 2.0.1 is fine. PyTorch v2.1 segfaults", "pytorch", "2.1"),
        ("torch.mode aborts in the nightly `2.7.0.dev20250101+cpu`", "pytorch", "2.7.0.dev20250101+cpu"),
        ("PyTorch 1.9 aborts.\nPlease run pip install torch==2.5.1", "pytorch", "1.9"),
        (" - PyTorch Version (e.g., 1.0): 1.5.0\n", "pytorch", "1.5.0"),
        ("### TensorFlow version\n\nv2.12.0-rc1-12-g0db597d0d75 2.12.0\n", "tensorflow", "2.12.0"),
        ("- **TensorFlow version (use command below)**: tf 2.8", "tensorflow", "2.8"),
        ("tensorflow-estimator 2.1.0\ntensorflow-gpu  2.2.0", "tensorflow", "2.2.0"),
        ("|| TensorFlow version | 2.9.1 |", "tensorflow", "2.9.1"),
        ("Keras on TF2.4 aborts", "tensorflow", "2.4"),
        ("### ONNX Runtime Version or Commit ID\n\nv1.22.1\n", "onnxruntime", "1.22.1"),
        ("#0 0x7f in ?? () from ../lib/libonnxruntime.so.1.15.1", "onnxruntime", "1.15.1"),
        ("import torch, onnxruntime\nonnxruntime.InferenceSession(p)\ntorch 2.1", "onnxruntime", None),
    ],
)
def test_framework_and_version_are_read(text, framework, version):
    report = read_report(text)
    assert (report.framework, report.version) == (framework, version)


@pytest.mark.parametrize(
    "text",
    [
        "Nd4j.vstack(m1, m2) and Nd4j.gemm(alpha) die",
        'DL4J config: "beta1" : 0.9, "beta2" : 0.999, with beta2 = 0.9 and beta2 0.99',
        "DL4J on my M1 Mac",
        "Have you tried DL4J 1.0.0-M2.1?",
        "nd4j in my-app-1.0-SNAPSHOT.jar with <version>1.0.0-SNAPSHOT</version>",
        POM.format("${elsewhere.version}"),
        " - PyTorch Version (e.g., 1.0):\n - Python version: 2.7\n",
        "CUDA used to build PyTorch: 10.2\ntorchvision 0.9.1\nusing version 3.8 of Python",
        "- **TensorFlow version**\n- Bazel version: 0.26.1",
        "### TensorFlow version\n\nmaster\n\n### Python version\n\n2.7",
        "It is fixed in TensorFlow 2.15. The tensorflow 1.5 GB model fails",
        "<!-- such as onnxruntime 1.2.0 -->onnxruntime dies",
    ],
)
def test_unrelated_numbers_are_not_read_as_version(text):
    report = read_report(text)
    assert report.framework
    assert report.version is None


@pytest.mark.parametrize(
    ("text", "system", "inferred"),
    [
        ("Backend used: [CPU]; OS: [Mac OS X]. It is fine on Linux", "macos", False),
        ("# Java VM: OpenJDK 64-Bit Server VM (11.0.2+9, mixed mode, windows-amd64)", "windows", False),
        ("- OS Platform and Distribution (e.g., Linux Ubuntu 16.04): Windows 10", "windows", False),
        ("### Platform\n\nMac\n", "macos", False),
        ("Works on Windows, but crashes on CentOS 7", "linux", False),
        ("I run Windows 11 with WSL2", "linux", False),
        ('File "C:\\env\\lib\\site-packages\\torch\\a.py"\nA colleague uses Ubuntu', "windows", True),
        ("Process finished with exit code -1073741819", "windows", True),
        ("C  [libnd4jcpu.dylib+0x1]", "macos", True),
        ("- OS Platform and Distribution (e.g., Linux Ubuntu 16.04):\n- Python version:", None, False),
        ("- [ ] Linux\n- [x] Windows 10\n", "windows", False),
        ("System: a machine with sliding windows, kernel: 3, of 3221225472 bytes", None, False),
        ("Segmentation fault (core dumped). I cannot reproduce it on Linux", None, False),
        ("See https://example.org/home/page and https://example.org/users/me", None, False),
    ],
)
def test_operating_system_is_read(text, system, inferred):
    report = read_report(text)
    assert report.os == system
    assert any(inference.field == "os" and inference.reason for inference in report.inferred) == inferred


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("RuntimeError: CUDA error: an illegal memory access was encountered", "cuda"),
        ("On the CPU it is fine, but on the GPU it dies", "cuda"),
        ("It crashes on CPU, while with CUDA it works", "cpu"),
        ("### Execution Provider\n\nDefault CPU\n", "cpu"),
        ("failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)", None),
        ("built with CUDA 11.8", None),
        (COLLECT_ENV + "```\nimport torch\ntorch.rand(1).mode()\n```", None),
        (COLLECT_ENV, "cuda"),
    ],
)
def test_device_is_read(text, device):
    assert read_report(text).device == device


@pytest.mark.parametrize(
    ("text", "hardware"),
    [
        ('x = torch.ones(1, device="mps")', "MPS"),
        ('OS: Ubuntu\nif torch.backends.mps.is_available():\n    device = "mps"', None),
        ("ROCM used to build PyTorch: 6.1.4", "ROCm"),
        (COLLECT_ENV, None),
        ("torchrun --nproc_per_node=4 train.py", "several GPUs"),
        ("Available providers: 'CoreMLExecutionProvider, CPUExecutionProvider'", None),
    ],
)
def test_unsupported_hardware_is_detected(text, hardware):
    assert read_report(text).unsupported_hardware == hardware


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("-Xmx2g -Dorg.bytedeco.javacpp.maxBytes=512M", {"heap": 2 * GiB, "off_heap": 512 * MiB}),
        ("-Dorg.bytedeco.javacpp.maxbytes=0 -Xmx1", {}),
        ("With -Xmx8G it works, but with -Xmx1G it crashes", {"heap": GiB}),
        (
            "docker run --rm -m 4g --shm-size=64m --cpus 2 img",
            {"memory": 4 * GiB, "shm": 64 * MiB, "cpus": 2},
        ),
        ("docker run img python -m 3dgs", {}),
        ("limits:\n    cpu: 2\n    memory: 6Gi", {"memory": 6 * GiB}),
        ("The container has a memory limit of 1.5 GB.", {"memory": 1536 * MiB}),
        ("It needs about 10GB of memory and my laptop has 8 GB", {}),
    ],
)
def test_limits_are_read(text, limits):
    assert read_report(text).limits.model_dump(exclude_none=True) == limits


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Score at iteration 0 is 2.1\nScore at iteration 10 is 1.9", 11),
        ("Epoch 3/9\n 12/50 [======>......] - ETA: 1s", 112),
        ("step 40, loss 0.3\nstep 60, loss 0.2", 60),
        ("It dies after about 1,200 iterations", 1200),
        ("Step 1: install. Step 2: run with batch 128, iterations 5", None),
    ],
)
def test_step_count_is_read(text, steps):
    assert read_report(text).steps == steps


def test_collect_env_sets_runtime_gpu_and_cpu_flags():
    report = read_report(COLLECT_ENV)
    assert (report.os, report.runtime, report.gpu) == ("linux", "3.11", "NVIDIA GeForce RTX 4070 Ti")
    assert report.cpu_flags == ["avx", "avx2", "avx512f", "fma", "sse4_2"]


@pytest.mark.parametrize(
    ("text", "runtime"),
    [
        ("# JRE version: OpenJDK Runtime Environment (Zulu 8.90-CA) (8.0_472-b08) (build 1.8.0_472)", "8"),
        ("# JRE version: OpenJDK Runtime Environment Temurin-17.0.2+8 (17.0.2+8) (build 17.0.2+8)", "17"),
        ('java version "1.8.0_102"', "8"),
        ("at a.B.c(B.java:11)\nJava 64-bit, JVM 16 GB", None),
    ],
)
def test_jdk_version_is_read(text, runtime):
    assert read_report(f"nd4j\n{text}").runtime == runtime


def test_version_derived_from_cuda_build_is_listed_as_inferred():
    report = read_report("<artifactId>nd4j-cuda-11.2</artifactId><classifier>linux-x86_64-cudnn</classifier>")
    assert (report.version, report.build, report.os) == (None, "cuda-11.2-cudnn", None)
    assert (report.inferred[0].field, report.inferred[0].value) == ("version", "1.0.0-M1.1")
    assert "CUDA 11.2" in report.inferred[0].reason


def test_build_is_read_from_classifier():
    assert read_report("org.nd4j:nd4j-native:1.0.0-M2:linux-x86_64-onednn-avx2").build == "onednn-avx2"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_attached_memory_dump_sets_signature_environment_and_limits(encoding):
    report = read_report("See the file.", {"dl4j-memory-crash-dump-1_1.txt": MEMORY_DUMP.encode(encoding)})
    assert report.signature.kind == "host_oom"
    assert (report.version, report.os, report.device, report.steps) == ("1.0.0-beta4", "windows", "cpu", 37)
    assert (report.limits.heap, report.limits.off_heap) == (GiB, 2 * GiB)


def test_environment_is_read_from_middle_of_long_log():
    noise = "worker 3 finished its share of the queue\n" * 20_000
    report = read_report(f"{noise}Backend used: [CPU]; OS: [Linux]\nnd4j-api-1.0.0-M2.jar -Xmx3g\n{noise}")
    assert (report.version, report.os, report.limits.heap) == ("1.0.0-M2", "linux", 3 * GiB)


@pytest.mark.parametrize(
    "text",
    [
        "PyTorch dies on windows of 30 samples",
        "TensorFlow dies. I have not tried Windows 10.",
        "Class path: nd4j-native-linux-x86_64.jar nd4j-native-windows-x86_64.jar",
    ],
)
def test_unrelated_mentions_do_not_set_operating_system(text):
    assert read_report(text).os is None
