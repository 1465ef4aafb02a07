"""Native stacks printed by the runner and by gdb."""

import pytest

from crashlab.cases.case_loader import load_path
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import REPRO_CASES, SEGFAULT_SCRIPT
from tests.fixtures.onnx_scripts import OP_ERROR_SCRIPT
from tests.fixtures.runs import build_script_case

DOUBLE_FREE = """\
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = ctypes.c_void_p(libc.malloc(900))
libc.free(block), libc.free(block)"""
UNBOUNDED_RECURSION = """\
import sys
sys.setrecursionlimit(10**8)
nested = []
for _ in range(10**6):
    nested = [nested]
repr(nested)"""


def get_rerun_purposes(result):
    return [trial.purpose for trial in result.trials[1:]]


def test_python_crash_gets_native_stack_from_runner_and_keeps_fingerprint(run_submission):
    with Host(Settings.load(debugger=False)) as host:
        result_without_debugger = run_case(
            validate_submission(build_script_case(SEGFAULT_SCRIPT)), host, Progress()
        ).result
    result = run_submission(build_script_case(SEGFAULT_SCRIPT))
    assert (get_rerun_purposes(result_without_debugger), get_rerun_purposes(result)) == (
        [],
        ["for the native stack"],
    )
    assert result.signature.fingerprint == result_without_debugger.signature.fingerprint
    assert "ffi_call" in result.signature.frames
    assert result.signature.frames[-1] == result_without_debugger.signature.frames[-1]


def test_unexported_kernel_symbol_is_resolved(host):
    result = run_case(load_path(REPRO_CASES / "pytorch-ctc-loss-label", {}, {}), host, Progress()).result
    assert (result.verdict, get_rerun_purposes(result)) == ("reproduced", ["for the native stack"])
    assert result.signature.module == "libtorch_cpu.so"
    assert result.signature.frames[0].startswith("at::native::ctc_loss_cpu_template")


def test_heap_corruption_is_rerun_under_gdb(run_submission):
    result = run_submission(build_script_case(DOUBLE_FREE))
    symptom = result.symptom or result.signature
    assert (symptom.kind, get_rerun_purposes(result)[0]) == ("heap_corruption", "under a debugger")
    # With glibc's debug symbols installed, gdb prints internal names such as `__GI_abort`.
    assert {"abort", "ffi_call"} <= {frame.removeprefix("__GI_") for frame in symptom.frames}


def test_stack_overflow_falls_back_to_gdb(run_submission):
    result = run_submission(build_script_case(UNBOUNDED_RECURSION))
    assert (result.verdict, get_rerun_purposes(result)) == (
        "crashed",
        ["for the native stack", "under a debugger"],
    )


def test_native_stack_of_different_crash_is_discarded(run_submission):
    abort_in_rerun = (
        "import os, sys\nif any(name.endswith('.native_stack') for name in sys.modules): os.abort()\n"
    )
    result = run_submission(build_script_case(abort_in_rerun + SEGFAULT_SCRIPT))
    assert (result.signature.status, result.trials[1].status) == ("SIGSEGV", "SIGABRT")
    assert "abort" not in result.signature.frames


@pytest.mark.parametrize("code", [OP_ERROR_SCRIPT, "data = b'x' * (1 << 30)"], ids=["exception", "kill"])
def test_exception_or_oom_kill_has_no_native_stack_rerun(run_submission, code):
    result = run_submission(build_script_case(code, limits={"memory": "128MiB"}))
    assert result.verdict == "crashed"
    assert not {"for the native stack", "under a debugger"} & set(get_rerun_purposes(result))
