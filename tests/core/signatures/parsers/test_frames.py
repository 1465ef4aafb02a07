import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.signatures.parsers.frames import (
    format_java_frame,
    format_native_frame,
    format_python_frame,
    select_specific_frames,
)
from crashlab_worker.runtimes.python.runner_package import RUNNER_PACKAGE
from tests.core.signatures.samples import classify_report
from tests.fixtures.cases import PROJECT_ROOT

INDEX_KERNEL = "at::native::(anonymous namespace)::index_kernel(at::TensorIteratorBase&)"
SYMBOLS = {
    "std::function": (
        "std::_Function_handler<void (unsigned long, long), sd::ops::helpers::gather(sd::NDArray const*, "
        "std::vector<int, std::allocator<int> > const&)::{lambda(unsigned long, long)#2}>::_M_invoke("
        "std::_Any_data const&, unsigned long&&, long&&)+0x59",
        "sd::ops::helpers::gather",
    ),
    "std::function with an op": (
        "std::_Function_handler<void (long), functions::reduce::ReduceSameFunction<float>::execScalar<"
        "simdOps::Sum<float> >(void const*)::{lambda(long)#1}>::_M_invoke(std::_Any_data const&)",
        "functions::reduce::ReduceSameFunction::execScalar<simdOps::Sum>",
    ),
    "const method": (
        "std::_Function_handler<void (long), onnxruntime::Gather::Compute(onnxruntime::OpKernelContext*) const"
        "::{lambda(long)#1}>::_M_invoke(std::_Any_data const&)",
        "onnxruntime::Gather::Compute",
    ),
    "OpenMP": (
        "void at::internal::invoke_parallel<at::parallel_for<at::native::max_pool<float>(at::Tensor const&)"
        "::{lambda(long, long)#1}>(long, long)::{lambda(long, long)#1}>(long, long) [clone ._omp_fn.0]",
        "at::native::max_pool",
    ),
    "OpenMP clone": ("shuffle<float>(float*) [clone ._omp_fn.3]", "shuffle"),
    "OpenMP on Windows": ("shuffle$omp$1+0x4c", "shuffle"),
    "nested loops": (
        "void c10::function_ref<void (char**, long)>::callback_fn<at::TensorIteratorBase::loop_2d_from_1d<"
        f"at::native::cpu_index_kernel<float, {INDEX_KERNEL}::{{lambda()#1}}::operator()() const::"
        "{lambda(char*)#1}>(bool)::{lambda(char**)#1}>(long)::{lambda(char**, long)#1}>(long, char**)",
        "at::native::index_kernel",
    ),
    "lambda": (f"{INDEX_KERNEL}::{{lambda()#1}}::operator()() const", "at::native::index_kernel"),
    "debug information": (
        "std::_Function_handler<void(long int), tensorflow::BincountOp<int>::Compute(int)::<lambda(long int)> >"
        "::_M_invoke(const std::_Any_data &) (__functor=...)",
        "tensorflow::BincountOp::Compute",
    ),
    "libc++": (
        "std::__1::__function::__func<sd::ops::tile(int)::$_0, std::__1::allocator<sd::ops::tile(int)::$_0>, "
        "void (long)>::operator()(long&&) + 60",
        "sd::ops::tile",
    ),
    "MSVC": ("std::_Func_impl_no_alloc<`sd::ops::tile'::`2'::<lambda_1>,void>::_Do_call()", "sd::ops::tile"),
    "mangled std::function": (
        "_ZNSt17_Function_handlerIFvmlllEZN2sd3ops7helpersL7gather_IfEEvPNS1_7NDArrayEEUlmlllE0_E9_M_invokeE"
        "RKSt9_Any_dataOm+0x59",
        "sd::ops::helpers::gather_",
    ),
    "mangled OpenMP": (
        "_ZN2at12parallel_forIZNS_6native12_GLOBAL__N_18max_poolIfEEvPT_EUlllE_EEvlllRKS4_._omp_fn.0",
        "at::native::max_pool",
    ),
    "mangled lambda": ("_ZZN2sd3ops4tileEiENKUlmE_clEm", "sd::ops::tile"),
    "mangled functor": (
        "_ZNSt17_Function_handlerIFvllEZN2tf5SliceILNS1_3IsaE48EL4type3EEclEvEUlllE_E9_M_invokeERKSt9_Any_data",
        "tf::Slice::operator",
    ),
    "functor": (
        "std::_Function_handler<void (), tf::Slice<float>::operator()()::{lambda()#1}>::_M_invoke()",
        "tf::Slice::operator",
    ),
    "lambda outside any function": (
        "std::_Function_handler<void (), tensorflow::$_3>::_M_invoke()",
        "std::_Function_handler::_M_invoke",
    ),
    "binding": (
        "pybind11::cpp_function::initialize<bind(pybind11::module&)::{lambda(int)#1}>(int)::{lambda()#3}::_FUN()",
        "pybind11::cpp_function::initialize",
    ),
}


@pytest.mark.parametrize(("symbol", "expected"), SYMBOLS.values(), ids=SYMBOLS)
def test_wrapper_symbol_resolves_to_its_kernel(symbol, expected):
    assert format_native_frame(symbol) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from([symbol for symbol, _ in SYMBOLS.values()]), st.integers(0, 300), st.integers(0, 300))
def test_truncated_symbol_gives_a_bare_name_or_none(symbol, start, length):
    frame = format_native_frame(symbol[:start] + symbol[start + length :])
    assert frame is None or not set(frame) & set(" (){}.")


@pytest.mark.parametrize(
    ("stop_line", "module", "frames"),
    [
        (
            "0x00007f29 in ort::AddValue(OrtValue const&) ()\n   from /env/libort.so",
            "libort.so",
            ["ort::AddValue"],
        ),
        (
            "[Switching to Thread 0x7f (LWP 9)]\n0x00007f29 in ort::Add() () from /libort.so",
            "libort.so",
            ["ort::Add"],
        ),
        (
            "ort::Gather::Compute (this=0x0, context=0x55) at /src/gather.cc:41",
            None,
            ["ort::Gather::Compute"],
        ),
        ("0x00007f29 in ?? () from /env/libort.so", "libort.so", []),
        (
            "0x01 in inner () at a.c:1\n(gdb) bt\n#0  0x01 in inner ()\n#1  0x02 in outer ()",
            None,
            ["inner", "outer"],
        ),
        ("It happens in run (see below)", None, []),
    ],
)
def test_gdb_stop_line_is_the_innermost_frame(stop_line, module, frames):
    signature = classify_report(
        f'Thread 1 "python" received signal SIGSEGV, Segmentation fault.\n{stop_line}\n'
    )
    assert (signature.module, signature.frames) == (module, frames)


def test_only_crashlab_runner_frames_are_omitted():
    assert format_python_frame("/src/mmengine/runner/loops.py", "run") == "loops.py:run"
    assert format_python_frame("/src/torch/runner/loops.py", "run") == "torch/runner/loops.py:run"
    assert format_python_frame(r"Z:\cache\crashlab_runner\python\runner\start.py", "main") is None


def test_frames_of_the_current_runners_are_omitted():
    """Assert that runner frames stay out of signatures, so that renaming a runner changes no fingerprint."""
    assert format_python_frame(f"/cache/{RUNNER_PACKAGE}/runner/main.py", "main") is None
    java_packages = {
        package
        for path in (PROJECT_ROOT / "worker").rglob("*.java")
        for package in re.findall(r"(?m)^package ([\w.]+);", path.read_text(encoding="utf-8"))
    }
    assert {format_java_frame(f"{package}.Runner.main") for package in java_packages} == {None}


@pytest.mark.parametrize(
    ("variant", "canonical"),
    [
        ("nd4j::ops::helpers::gather", "sd::ops::helpers::gather"),
        ("tensorflow_core/python/keras/layers/conv.py:build", "keras/layers/conv.py:build"),
        ("keras/src/layers/conv.py:build", "keras/layers/conv.py:build"),
        ("tf_keras/layers/conv.py:build", "keras/layers/conv.py:build"),
        ("jax/_src/compiler.py:backend_compile_and_load", "jax/_src/compiler.py:backend_compile"),
    ],
)
def test_framework_aliases_normalize_frames_across_releases(variant, canonical):
    assert select_specific_frames([variant]) == [canonical]
