import pytest

from crashlab.intake.report_parser import read_report
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.selection.environment_errors import find_environment_error

ENVIRONMENT_INFO = """
jax:    0.5.2
jaxlib: 0.5.1
numpy:  2.2.4
python: 3.11.11 (main, Dec 11 2024, 16:28:39) [GCC 11.2.0]
"""
VERSION_FORM = "### What jax/jaxlib version are you using?\n\n"


@pytest.mark.parametrize(
    ("text", "expected_release"),
    [
        (f"### System info (python version, jaxlib version, accelerator, etc.)\n{ENVIRONMENT_INFO}", "0.5.2"),
        (f"{VERSION_FORM}jax v0.4.19, jaxlib v0.4.18", "0.4.19"),
        (f"{VERSION_FORM}0.4.20\n\n### Which accelerator(s) are you using?\n\nCPU", "0.4.20"),
        ("flax 0.10.2\njax-triton   0.2.0\njax   0.4.34\njaxtyping   0.3.2", "0.4.34"),
        ("It segfaults with jaxlib 0.4.24+cuda12.cudnn89", "0.4.24"),
        ("JAX 0.6.0 works fine. On JAX 0.6.1 it crashes.", "0.6.1"),
        ("import equinox as eqx\nimport tensorflow as tf\njax.jit(f)(jnp.ones(2))\njax==0.7.0", "0.7.0"),
        (
            "XlaRuntimeError: RET_CHECK failure (tensorflow/compiler/xla/a.cc:1) b\nimport jax # jax 0.4.8",
            "0.4.8",
        ),
    ],
)
def test_release_is_read(text, expected_release):
    report = read_report(text)
    assert (report.framework, report.version) == ("jax", expected_release)


@pytest.mark.parametrize(
    ("text", "expected_framework"),
    [
        ("import torch\ntorch.rand(2)\nSegmentation fault\njax 0.4.30\njaxlib 0.4.30", "pytorch"),
        (
            "import torch\nSegmentation fault\n- Jax version: not installed\n- JaxLib version: not installed",
            "pytorch",
        ),
        ("import tensorflow as tf\nSegmentation fault\n- JaxLib version: 0.4.26", "tensorflow"),
        ("Our JAX-RS service with ajax crashes in DL4J", "dl4j"),
        ("Our JAX-RS service with ajax crashes", None),
    ],
)
def test_other_frameworks_reports_may_mention_jax(text, expected_framework):
    assert read_report(text).framework == expected_framework


def test_omitted_imports_are_added_and_libraries_become_packages():
    code = "import optax\nx = jnp.ones(3)\nprint(jit(lax.neg)(x), optax.sgd(0.1))"
    case = read_report(f"```python\n{code}\n```\nSegmentation fault\n{ENVIRONMENT_INFO}optax==0.2.4").case
    assert case["packages"] == ["optax==0.2.4"]
    assert "from jax import lax" in case["files"]["repro.py"]


def test_cuda_plugin_is_the_build():
    report = read_report("CUDA_ERROR_ILLEGAL_ADDRESS\njax==0.8.0\njax-cuda13-plugin==0.8.0")
    assert (report.version, report.build) == ("0.8.0", "cuda13")


@pytest.mark.parametrize(
    ("message", "expected_kind", "expected_bytes"),
    [
        ("Out of memory allocating 4096000 bytes.", "host_oom", 4096000),
        ("Out of memory while trying to allocate 8589934592 bytes.", "device_oom", 8 << 30),
        ("Out of memory while trying to allocate 8.00GiB.", "device_oom", 8 << 30),
        ("Failed to allocate request for 1.50GiB (1610612736B) on device ordinal 0", "device_oom", 3 << 29),
    ],
)
def test_resource_exhausted_error_sets_kind_and_requested_bytes(message, expected_kind, expected_bytes):
    signature = read_report(f"jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: {message}").signature
    assert (signature.kind, signature.requested_bytes) == (expected_kind, expected_bytes)


def test_failed_internal_check_is_the_abort_message():
    signature = read_report(
        "F0122 15:40:43.877828 12 algebraic_simplifier.cc:466] Non-OK-status: computation->Accept(this)\n"
        "Status: INTERNAL: RET_CHECK failure (external/xla/xla/hlo/ir/hlo_computation.cc:1397) is_compatible\n"
    ).signature
    assert (signature.kind, signature.message) == ("abort", "is_compatible")


@pytest.mark.parametrize(
    ("message", "is_environment_error"),
    [
        ("INTERNAL: libdevice not found at ./libdevice.10.bc", True),
        (
            "NOT_FOUND: Couldn't find a suitable version of ptxas. The following locations were considered",
            True,
        ),
        ("UNAVAILABLE: No PTX compilation provider is available.", True),
        ("INTERNAL: ptxas exited with non-zero error code 139, output:", False),
    ],
)
def test_missing_cuda_compiler_is_environment_error_but_its_crash_is_not(message, is_environment_error):
    assert bool(find_environment_error(SearchableLog(f"XlaRuntimeError: {message}"))) == is_environment_error


@pytest.mark.parametrize(
    ("line", "expected_device"),
    [
        ('device info: cpu-1, 1 local devices"', "cpu"),
        ("jax.devices (1 total, 1 local): [CpuDevice(id=0)]", "cpu"),
        ('device info: NVIDIA GeForce RTX 4090-1, 1 local devices"', "cuda"),
    ],
)
def test_environment_info_sets_device_and_python_version(line, expected_device):
    report = read_report(f"{ENVIRONMENT_INFO}{line}\n$ nvidia-smi\n|   0  NVIDIA GeForce RTX 4090   Off |")
    assert (report.device, report.runtime) == (expected_device, "3.11")


def test_decorator_may_span_lines():
    code = "import jax\n@partial(\n    jax.jit, static_argnums=0,\n)\ndef f(x):\n  return x\nprint(f(jnp.size(1)))"
    case = read_report(f"```python\n{code}\n```\n$ JAX_ENABLE_X64=1 python a.py \nSegmentation fault").case
    assert code.removeprefix("import jax\n") in case["files"]["repro.py"]
    assert case["env"] == {"JAX_ENABLE_X64": "1"}
