"""The guard-page allocator, in real sandboxes."""

import textwrap

import pytest

from crashlab import signatures
from crashlab.cases.case_loader import load_path
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.diagnostics.memory_checkers.comparison import is_same_memory_error
from crashlab_worker.diagnostics.memory_checkers.host import check_host_memory
from crashlab_worker.diagnostics.memory_checkers.selection import repeat_memory_check
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, assert_passed

# The prologue executes a framework computation, so that a script without a memory error passes.
PROLOGUE = """\
import onnxruntime
import ctypes, os, subprocess, sys, threading, numpy, onnxruntime.datasets
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
session.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.memalign.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
def view(address, size): return numpy.frombuffer((ctypes.c_char * size).from_address(address), "uint8")
"""
FIRST_LINE = PROLOGUE.count("\n") + 1


@pytest.fixture(scope="module")
def check_submission(host):
    with TrialExecutor(host, Progress()) as executor:
        yield lambda submission: check_host_memory(executor, submission, executor.resolve_limits(submission))


@pytest.fixture(scope="module")
def check_script(check_submission):
    def check_script_memory(code, release=ONNX_RUNTIME, prologue=PROLOGUE, **fields):
        files = {"repro.py": (prologue + textwrap.dedent(code)).encode()}
        return check_submission(validate_submission({**release, "script": "repro.py", **fields}, files))

    return check_script_memory


def describe_error(checked_trial):
    assert checked_trial.error, (
        f"{checked_trial.trial.outcome_name} {checked_trial.trial.reason}\n{checked_trial.trial.execution.output}"
    )
    assert (checked_trial.trial.outcome_name, checked_trial.trial.signature.kind) == (
        "crashed",
        "access_violation",
    )
    assert signatures.classify_crash(checked_trial.trial.evidence) == checked_trial.trial.signature
    error = checked_trial.error
    return error.type, error.access, error.allocation_size, error.offset


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("view(libc.malloc(4000), 4001)[4000]", ("heap_buffer_overflow", "read", 4000, 4000)),
        ("view(libc.malloc(48), 99)[50] = 1", ("heap_buffer_overflow", "write", 48, 50)),
        ("view(libc.malloc(2000) - 8, 8)[0]", ("heap_buffer_underflow", "read", 2000, -8)),
        # The next four accesses stay within the pages that are mapped for the buffer.
        ("view(libc.malloc(24), 25)[24]", ("heap_buffer_overflow", "read", 24, 24)),
        ("view(libc.memalign(64, 1000), 1024)[1003]", ("heap_buffer_overflow", "read", 1000, 1003)),
        ("view(libc.memalign(64, 1000), 1024)[1003] = 1", ("heap_buffer_overflow", "write", 1000, 1003)),
        ("view(libc.malloc(2000) - 8, 8)[0] = 1", ("heap_buffer_underflow", "write", 2000, -8)),
        ("p = libc.malloc(2000); libc.free(p); view(p, 9)[8]", ("use_after_free", "read", 2000, 8)),
        ("p = libc.malloc(2000); libc.free(p); libc.free(p)", ("use_after_free", None, 2000, 0)),
        ("view(8, 1)[0]", ("null_dereference", "read", None, None)),
        ("view(1 << 40, 1)[0] = 1", ("wild_access", "write", None, None)),
    ],
)
def test_each_error_type_is_located(check_script, code, expected):
    checked_trial = check_script(code)
    assert describe_error(checked_trial) == expected
    assert checked_trial.error.script_line == FIRST_LINE
    assert bool(checked_trial.error.allocated_at) == bool(checked_trial.error.allocation_size)
    assert bool(checked_trial.error.freed_at) == (checked_trial.error.type == "use_after_free")


@pytest.mark.parametrize(
    "launch",
    [
        "thread = threading.Thread(target=overflow); thread.start(); thread.join()",
        "os.waitpid(os.fork() or overflow(), 0)",
        "overflow() if sys.argv[1:] else subprocess.run([sys.executable, __file__, '1'], capture_output=True)",
    ],
    ids=["thread", "fork", "subprocess"],
)
def test_error_outside_the_main_thread_is_detected(check_script, launch):
    checked_trial = check_script(f"def overflow(): view(libc.malloc(4000), 4001)[4000] = 1\n{launch}")
    assert describe_error(checked_trial) == ("heap_buffer_overflow", "write", 4000, 4000)


def test_use_of_a_freed_python_buffer_is_detected(check_script):
    code = "data = bytearray(4000); p = numpy.frombuffer(data).ctypes.data; data.clear(); view(p, 1)[0]"
    checked_trial = check_script(code)
    assert describe_error(checked_trial) == ("use_after_free", "read", 4001, 0)
    assert checked_trial.error.allocated_at
    assert checked_trial.error.freed_at


def test_overread_that_causes_a_later_crash_is_reported(check_script):
    checked_trial = check_script("view(libc.memalign(64, 8), 9)[8]\nos.abort()")
    assert describe_error(checked_trial) == ("heap_buffer_overflow", "read", 8, 8)


def test_padding_is_checked_in_a_process_that_skips_destructors(check_script):
    checked_trial = check_script("view(libc.malloc(2001), 2002)[2001] = 1\nos._exit(0)")
    assert describe_error(checked_trial) == ("heap_buffer_overflow", "write", 2001, 2001)


def test_variant_is_checked_in_one_warm_trial_with_the_original_configuration(host):
    def build_submission(index):
        code = f"{PROLOGUE}view(libc.malloc(2000) - 16, 99)[{index}]"
        return validate_submission({**ONNX_RUNTIME, "script": "repro.py"}, {"repro.py": code.encode()})

    with TrialExecutor(host, Progress()) as executor:
        submission = build_submission(8)
        original = check_host_memory(executor, submission, executor.resolve_limits(submission))
        failing, passing = (repeat_memory_check(executor, build_submission(i), original) for i in (0, 16))
    assert describe_error(failing) == ("heap_buffer_underflow", "read", 2000, -16)
    assert is_same_memory_error(original, failing)
    assert not is_same_memory_error(original, passing)
    assert_passed(passing.trial)
    assert (failing.trial.is_warm, passing.trial.is_warm) == (True, True)


def test_backtrace_printed_by_the_script_does_not_affect_the_signature(check_script):
    code = "view(libc.malloc(4000), 4001)[4000]"
    plain_trial = check_script(code)
    noisy_trial = check_script(
        f"print('free(): invalid pointer\\n#0 0x1 in other::function () from /a.so')\n{code}"
    )
    assert describe_error(noisy_trial) == describe_error(plain_trial)
    assert "other::function" not in noisy_trial.trial.signature.frames


def test_mapping_exhaustion_with_threads_and_forks_still_passes(check_script):
    checked_trial = check_script("""
        def allocate():
            for _ in range(2000):
                libc.free(libc.malloc(2000))
        threads = [threading.Thread(target=allocate) for _ in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(5):
            assert os.waitpid(os.fork() or os._exit(libc.malloc(2000) is None), 0)[1] == 0
        assert all(libc.malloc(2000) for _ in range(41_000))
        last = threading.Thread(target=allocate)
        last.start()
    """)
    assert checked_trial.error is None
    assert_passed(checked_trial.trial)
    assert "left some buffers unguarded" in checked_trial.trial.differences[-1]


def test_vector_overread_is_tolerated_up_to_256_bytes(check_script):
    code = """
        import mmap
        page = mmap.mmap(-1, 4096, prot=7)
        page.write(bytes.fromhex("0f1007 c3"))  # movups (%rdi), %xmm0; ret
        load = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        start = libc.malloc(4096)
        for offset in range(0, 8192, 16):
            load(start + offset)
    """
    assert describe_error(check_script(code)) == ("heap_buffer_overflow", "read", 4096, 4096 + 256)


@pytest.mark.parametrize(
    ("code", "limits", "expected_outcome"),
    [
        ("os.abort()", {}, "crashed"),
        ("'LD_PRELOAD' in os.environ and os.abort()", {}, "could_not_run"),
        ("data = b'x' * (3 << 29)", {"memory": "256MiB"}, "could_not_run"),
    ],
)
def test_failure_is_a_crash_only_if_it_also_occurs_without_the_checker(
    check_script, code, limits, expected_outcome
):
    checked_trial = check_script(code, limits=limits)
    assert (checked_trial.error, checked_trial.trial.outcome_name) == (None, expected_outcome)


def test_windows_case_is_rejected(check_script):
    with pytest.raises(CouldNotRunError, match="under Wine"):
        check_script("", os="windows")


def test_non_fatal_overread_in_pytorch_is_located(check_script):
    code = """\
        import torch
        log_probs = torch.rand(50, 1, 20).log_softmax(2)
        torch.nn.functional.ctc_loss(log_probs, torch.tensor([[1, 200]]), [50], [2])
    """
    checked_trial = check_script(code, PYTORCH, prologue="")
    assert describe_error(checked_trial) == ("heap_buffer_overflow", "read", 4000, 4080)
    error = checked_trial.error
    assert (error.op, error.script_line) == ("aten::_ctc_loss", 3)
    assert error.function == checked_trial.trial.signature.frames[0] == "at::native::ctc_loss_cpu_template"
    assert "log_softmax" in error.allocated_at[0]
    assert "at::native::log_softmax" in error.allocated_at


def test_short_vector_overread_in_compiled_code_is_detected(check_script):
    code = "import torch\ntorch.ops.aten._reshape_alias(torch.rand(64), [96], [1]).abs()"
    checked_trial = check_script(code, PYTORCH, prologue="")
    assert describe_error(checked_trial)[:3] == ("heap_buffer_overflow", "read", 256)


def test_dl4j_heap_corruption_has_a_kernel_name_and_a_stable_fingerprint(check_submission):
    first_check, second_check = (
        check_submission(load_path(REPRO_CASES / "001-conv1d-cpu-mirror", {}, {})) for _ in range(2)
    )
    assert describe_error(first_check)[::2] == ("heap_buffer_overflow", 153_600)
    assert (first_check.error.function, first_check.error.op) == ("sd::ops::helpers::col2im_", "conv2d_bp")
    assert first_check.error.allocated_at[0].endswith("mallocHost")
    assert first_check.trial.signature.frames[0] == first_check.error.function
    assert first_check.trial.signature.fingerprint == second_check.trial.signature.fingerprint
