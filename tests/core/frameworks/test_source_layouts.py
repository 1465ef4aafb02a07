import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab import signatures
from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.frameworks.registry import get_spec, list_framework_names
from crashlab.signatures.parsers.source_locations import find_check_location

ABORTED, FAILED = ExitStatus(signal="SIGABRT"), ExitStatus(code=1)


def build_url(framework, version, build_path):
    layout = get_spec(framework).source_layout
    return layout.build_url(version, layout.find_repository_path(build_path) or "", None)


@pytest.mark.parametrize(
    ("framework", "version", "build_path", "expected_suffix"),
    [
        (
            "pytorch",
            "2.5.1+cpu",
            "../aten/src/ATen/native/PadNd.cpp",
            "v2.5.1/aten/src/ATen/native/PadNd.cpp",
        ),
        (
            "pytorch",
            "1.6.0",
            "/pytorch/build/aten/src/ATen/cpu/A.cpp.AVX.cpp",
            "v1.6.0/aten/src/ATen/cpu/A.cpp",
        ),
        ("pytorch", "2.1.0", "C:\\\\work\\\\pytorch\\\\c10\\\\core\\\\A.h", "v2.1.0/c10/core/A.h"),
        ("pytorch", "2.5.1", "aten/src/ATen/RegisterMeta.cpp", None),
        ("pytorch", "2.5.1", "/pytorch/build/aten/src/ATen/RegisterCPU.cpp", None),
        ("pytorch", "2.5.1", "../torch/csrc/autograd/generated/Functions.cpp", None),
        ("pytorch", "2.5.1", "../third_party/onnx/onnx/defs/old.cc", None),
        ("pytorch", "2.6.0.dev20241101+cpu", "../aten/src/ATen/native/PadNd.cpp", None),
        ("tensorflow", "2.4.0", "./tensorflow/core/util/a.h", "v2.4.0/tensorflow/core/util/a.h"),
        ("tensorflow", "2.18.0", "external/local_xla/xla/a.cc", "v2.18.0/third_party/xla/xla/a.cc"),
        ("tensorflow", "2.18.0", "tensor_shape.cc", None),
        ("tensorflow", "2.18.0", "tensorflow/core/../../../../other/a.cc", None),
        ("onnxruntime", "1.19.2", "/onnxruntime_src/onnxruntime/core/a.cc", "v1.19.2/onnxruntime/core/a.cc"),
        ("onnxruntime", "1.4.0", "/onnxruntime_src/cmake/external/onnx/onnx/old.cc", None),
        ("jax", "0.8.0", "jaxlib/cpu/lapack_kernels.cc", "jax-v0.8.0/jaxlib/cpu/lapack_kernels.cc"),
        ("jax", "0.8.0", "external/xla/xla/shape.cc", None),
        ("dl4j", "1.0.0-M2.1", "/build/libnd4j/include/ops/a.cpp", "1.0.0-M2.1/libnd4j/include/ops/a.cpp"),
        ("dl4j", "1.0.0-beta4", "/libnd4j/blas/a.cpp", "_old/deeplearning4j-1.0.0-beta4/libnd4j/blas/a.cpp"),
        ("dl4j", "1.0.0-beta6", "/libnd4j/blasbuild/cpu/mkldnn-src/src/a.cpp", None),
        ("dl4j", "0.9.1", "/libnd4j/include/ops/a.cpp", None),
    ],
)
def test_only_a_file_of_a_tagged_release_has_a_url(framework, version, build_path, expected_suffix):
    url = build_url(framework, version, build_path)
    assert (url and url.partition("/blob/")[2]) == expected_suffix


@given(
    st.sampled_from(list_framework_names()),
    st.sampled_from(["tensorflow/", "../c10/", "jaxlib/", "/onnxruntime_src/onnxruntime/", "/libnd4j/blas/"]),
    st.lists(st.sampled_from(["a", "/", "..", "\\", "%2e", "?", "#", ")", " ", "\n", "é", "@"]), max_size=6),
    st.sampled_from(["1.0.0-M2", "2.5.1"]),
)
def test_an_untrusted_path_cannot_leave_the_repository(framework, prefix, fragments, version):
    url = build_url(framework, version, f"{prefix}{''.join(fragments)}a.cc")
    assert url is None or (re.fullmatch(r"https://github\.com/[\w./-]+", url, re.ASCII) and "/../" not in url)


@pytest.mark.parametrize(
    ("output", "status", "expected_location"),
    [
        (
            "2024-01-01 00:00:00.1: W tensorflow/core/a.cc:5] Allocation is large\n"
            "2024-01-01 00:00:00.2: F tensorflow/core/b.cc:45] Check failed: size >= 0 (-1 vs. 0)\n",
            ABORTED,
            ("tensorflow/core/b.cc", 45),
        ),
        (
            "F0000 00:00:1700000000.1   123 jaxlib/a.cc:35] Check failed: rank > 0",
            ABORTED,
            ("jaxlib/a.cc", 35),
        ),
        ("python: ../c10/a.cpp:12: void f(): Assertion `count > 0' failed.", ABORTED, ("../c10/a.cpp", 12)),
        (
            "terminate called after throwing an instance of 'c10::Error'\n  what():  invalid device index\n"
            "Exception raised from check at ../c10/core/a.cpp:7 (most recent call first):\n",
            ABORTED,
            ("../c10/core/a.cpp", 7),
        ),
        (
            'Traceback (most recent call last):\n  File "repro.py", line 1, in <module>\n'
            'RuntimeError: is_sorted INTERNAL ASSERT FAILED at "../aten/src/a.cpp":12, please report a bug\n',
            FAILED,
            ("../aten/src/a.cpp", 12),
        ),
        (
            "Error at [/libnd4j/include/a.cpp:67:0]:\nCUSTOM CONV2D OP: wrong shape of weights array\n"
            'Exception in thread "main" java.lang.RuntimeException: Op [conv2d] execution failed\n',
            FAILED,
            ("/libnd4j/include/a.cpp", 67),
        ),
        (
            "Error at [/libnd4j/include/a.cpp:67:0]:\nan error that was handled\n"
            "python: a check: Assertion `count > 0' failed.\n",
            ABORTED,
            None,
        ),
    ],
)
def test_the_location_is_that_of_the_crashs_own_message(output, status, expected_location):
    assert (
        find_check_location(output, signatures.classify_crash(Evidence(output, status))) == expected_location
    )
