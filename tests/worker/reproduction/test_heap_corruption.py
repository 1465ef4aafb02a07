"""The memory check that follows a heap corruption, and the signature that it gives."""

import pytest

from crashlab import signatures
from crashlab.cases.case_loader import load_path
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.progress import Progress
from crashlab_worker.diagnostics.memory_checkers.checked_trial import CheckedTrial
from crashlab_worker.diagnostics.memory_checkers.guard_report import GuardFrame, GuardReport, GuardViolation
from crashlab_worker.diagnostics.memory_checkers.host_findings import build_crash
from crashlab_worker.pipeline.debug_targets import select_debug_target
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.reproduction.reproduce import reproduce_case
from crashlab_worker.reproduction.reruns import memory_check
from crashlab_worker.reproduction.results.builder import build_finished_run
from tests.fixtures.cases import REPRO_CASES
from tests.fixtures.trials import StubExecutor, resolve_script_case

SYMPTOM_REPORT = "onnxruntime 1.19.2 on Linux\n\ncorrupted size vs. prev_size\nAborted (core dumped)\n"
KERNEL = "onnxruntime::ScatterRows"
CAUSE_REPORT = (
    f"onnxruntime 1.19.2 on Linux\n\nProgram received signal SIGSEGV\n#0 0x1 in {KERNEL} () from /a.so\n"
)


def find_error(error_type="heap_buffer_overflow", access="write", size=64):
    """Return a substitute for `check_memory` that reports this error in KERNEL."""

    def check_memory(_executor, _submission, trial):
        violation = GuardViolation(
            type=error_type, access=access, detected_by="access", size=size, offset=size
        )
        frame = GuardFrame(stack="access", thread=0, module="a.so", offset=1, symbol=f"{KERNEL}()")
        return CheckedTrial(*build_crash(trial, GuardReport(violation, [frame], [], [], [])), trial.limits)

    return check_memory


def find_no_error(_executor, _submission, trial):
    return CheckedTrial(trial, None, trial.limits)


def fail_to_install(*_):
    raise CouldNotRunError("C compiler could not be installed.")


@pytest.fixture
def run_with_checker(monkeypatch):
    def run_stubbed_case(execution_name, check_memory, **fields):
        monkeypatch.setattr(memory_check, "check_memory", check_memory)
        resolved_case = resolve_script_case(trials=1, **fields)
        return build_finished_run(reproduce_case(resolved_case, StubExecutor(execution_name)))

    return run_stubbed_case


@pytest.mark.parametrize("report", [SYMPTOM_REPORT, CAUSE_REPORT], ids=["symptom", "cause"])
def test_located_corruption_matches_a_report_of_its_symptom_or_cause(run_with_checker, report):
    finished_run = run_with_checker("invalid_pointer", find_error(), report=report)
    result = finished_run.result
    assert (result.verdict, result.signature.kind) == ("reproduced", "heap_corruption")
    assert (result.signature.frames[0], result.symptom.message) == (KERNEL, "free(): invalid pointer")
    assert signatures.classify_crash(finished_run.evidence).fingerprint == result.signature.fingerprint
    assert "required a memory checker" in result.differences[-1]


def test_fingerprint_does_not_depend_on_the_symptom(run_with_checker):
    results = [
        run_with_checker(execution_name, find_error(), report=SYMPTOM_REPORT).result
        for execution_name in ("invalid_pointer", "segfault", "pass")
    ]
    assert len({result.signature.fingerprint for result in results}) == 1
    assert [result.verdict for result in results[:2]] == ["reproduced", "reproduced"]


def test_overread_does_not_match_a_reported_corruption(run_with_checker):
    result = run_with_checker("segfault", find_error(access="read"), report=SYMPTOM_REPORT).result
    assert result.verdict == "crashed"


@pytest.mark.parametrize(
    "check_memory", [find_no_error, fail_to_install, find_error("null_dereference", size=0)]
)
def test_symptom_is_kept_without_a_cause(run_with_checker, check_memory):
    result = run_with_checker("invalid_pointer", check_memory, report=SYMPTOM_REPORT).result
    assert (result.verdict, result.signature.message, result.symptom) == (
        "reproduced",
        "free(): invalid pointer",
        None,
    )


def test_plain_segfault_is_not_checked(run_with_checker):
    result = run_with_checker("segfault", find_error()).result
    assert (len(result.trials), result.findings.memory_error) == (1, None)


def test_debug_target_of_a_corruption_that_segfaults_is_the_invalid_access(run_with_checker):
    finished_run = run_with_checker("segfault", find_error(), report=SYMPTOM_REPORT)
    assert select_debug_target(finished_run, StubExecutor()).uses_memory_checker


def test_run_names_the_kernel_that_corrupts_the_heap(host):
    result = run_case(load_path(REPRO_CASES / "001-conv1d-cpu-mirror", {}, {}), host, Progress()).result
    assert (result.verdict, result.signature.frames[0]) == ("reproduced", "sd::ops::helpers::col2im_")
    assert result.symptom.fingerprint != result.signature.fingerprint
