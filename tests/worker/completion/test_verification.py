"""Tests rules 6 and 7 of docs/verdicts.md: a crash that a stub causes is not `reproduced`."""

from dataclasses import dataclass, replace

import pytest

from crashlab_worker.runtimes.completion import Stub
from tests.fixtures.completion import (
    ABORT,
    CHECK_FAILURE,
    PASS,
    REPORTER_LINE,
    STATUS_ONLY,
    STUB_LINE,
    TableCompleter,
    build_error,
    build_segfault,
    run_completion,
)

REPORTER_FAULT, STUB_FAULT = build_segfault(REPORTER_LINE), build_segfault(STUB_LINE)
SHAPE_ERROR = (
    "RuntimeError: Non-zero status code returned while running MatMul node. Name:'' "
    "Status Message: Dimension mismatch: {} vs 64"
)


@pytest.mark.parametrize(
    ("executions", "expected"),
    [
        ({"a": REPORTER_FAULT, "b": REPORTER_FAULT}, ("reproduced", "status")),
        (
            {"a": REPORTER_FAULT, "b": build_error("ValueError: rank"), "c": REPORTER_FAULT},
            ("reproduced", "status"),
        ),
        ({"a": REPORTER_FAULT, "b": PASS}, ("needs_info", None)),
        ({"a": REPORTER_FAULT, "b": STUB_FAULT}, ("needs_info", None)),
        ({"a": STUB_FAULT, "b": STUB_FAULT}, ("needs_info", None)),
        ({"a": ABORT, "b": ABORT}, ("needs_info", None)),
    ],
)
def test_status_match_needs_reporter_statement_and_second_values(monkeypatch, executions, expected):
    completer = TableCompleter(["a"], alternatives={"a": ["b", "c"]})
    result = run_completion(monkeypatch, completer, executions, STATUS_ONLY)[0].result
    assert (result.verdict, result.match) == expected


def test_equal_alternative_is_not_second_set_of_values(monkeypatch):
    completer = TableCompleter(["a"], alternatives={"a": ["a"]})
    assert (
        run_completion(monkeypatch, completer, {"a": REPORTER_FAULT}, STATUS_ONLY)[0].result.verdict
        == "needs_info"
    )


def test_edit_without_values_matches_by_status_as_reporter_code(monkeypatch):
    completer = TableCompleter(["a"], stub_kind="edit")
    finished_run, executor = run_completion(monkeypatch, completer, {"a": REPORTER_FAULT}, STATUS_ONLY)
    assert (finished_run.result.match, executor.labels) == ("status", ["a"])


@pytest.mark.parametrize("stub_kind", ["value", "edit"])
@pytest.mark.parametrize("execution", [PASS, REPORTER_FAULT, build_error("ValueError: rank")])
def test_any_outcome_but_match_is_needs_info_without_evidence(monkeypatch, stub_kind, execution):
    finished_run, _ = run_completion(
        monkeypatch, TableCompleter(["a"], stub_kind=stub_kind), {"a": execution}
    )
    assert (finished_run.result.verdict, finished_run.result.signature, finished_run.evidence) == (
        "needs_info",
        None,
        None,
    )
    assert not any(name.startswith("completed/") for name in finished_run.artifacts)


def test_validation_error_needs_reported_sizes(monkeypatch):
    completer = TableCompleter(["a"], repairs={"a": ["b"]})
    executions = {"a": build_error(SHAPE_ERROR.format(8)), "b": build_error(SHAPE_ERROR.format(100))}
    result = run_completion(monkeypatch, completer, executions, SHAPE_ERROR.format(100))[0].result
    assert (result.verdict, result.inferred[-1].value) == ("reproduced", "feeds = b")


def test_op_name_does_not_match_rejection_of_invented_shape(monkeypatch):
    completer = TableCompleter(["a"], alternatives={"a": ["b"]})
    executions = dict.fromkeys("ab", build_error(SHAPE_ERROR.format(8)))
    result = run_completion(monkeypatch, completer, executions, SHAPE_ERROR.partition(" Name:")[0])[0].result
    assert (result.reported.op, result.verdict) == ("MatMul", "needs_info")


def test_match_that_completer_attributes_to_stub_is_repaired(monkeypatch):
    completer = TableCompleter(["a"], repairs={"a": ["b"]}, faulty_labels=("a",))
    finished_run, executor = run_completion(monkeypatch, completer, {"a": ABORT})
    assert finished_run.result.verdict == "needs_info"
    assert "b" in executor.labels


def test_report_without_crash_gets_no_invented_values(monkeypatch):
    finished_run, executor = run_completion(monkeypatch, TableCompleter(["a"]), {"a": ABORT}, "It prints 3.")
    assert (finished_run.result.verdict, executor.history) == ("needs_info", [])


def test_missing_file_is_not_a_crash_if_its_stub_fails_too(monkeypatch):
    code = "import onnxruntime\npath = 'original'\nonnxruntime.InferenceSession(path).run(None, {})\n"
    error_template = (
        "RuntimeError: Non-zero status code returned while running Gather node. Status Message: {}"
    )
    executions = {
        "original": build_error(error_template.format("cannot open weights.bin")),
        "a": build_error(error_template.format("the table is empty")),
    }
    completer = TableCompleter(["a"], stub_kind="file")
    finished_run, executor = run_completion(monkeypatch, completer, executions, code=code)
    assert (finished_run.result.verdict, executor.labels[:2]) == ("needs_info", ["original", "a"])


def test_ordinary_error_of_edited_code_is_not_a_crash_without_a_reported_one(monkeypatch):
    error = build_error(f"{SHAPE_ERROR.format(8)}, as Resize is not available in this build")
    completer = TableCompleter(["a"], stub_kind="edit")
    assert (
        run_completion(monkeypatch, completer, {"a": error}, "It prints 3.")[0].result.verdict == "needs_info"
    )


@dataclass
class FixedStubCompleter(TableCompleter):
    """Its candidates differ only in their seed."""

    stub: Stub | None = None

    def build_candidate(self, label):
        candidate = super().build_candidate("a")
        return replace(
            candidate,
            submission=candidate.submission.with_fields(seed=ord(label)),
            stubs=(self.stub,),
            state=label,
        )


@pytest.mark.parametrize(
    ("value", "evidence", "expected_verdict", "claims_other_values"),
    [
        ("0", 'the report says "feeds=0"', "reproduced", False),
        ("0", "the code uses it as an index", "needs_info", False),
        ("numpy.random.randint(1, 2, (3,))", 'the report says "shape (3,)"', "needs_info", False),
        ("numpy.random.randint(1, 9, (3,))", 'the report says "shape (3,)"', "reproduced", True),
    ],
)
def test_another_seed_varies_only_random_stubs(
    monkeypatch, value, evidence, expected_verdict, claims_other_values
):
    completer = FixedStubCompleter(["a"], alternatives={"a": ["b"]}, stub=Stub("feeds", value, evidence))
    result = run_completion(monkeypatch, completer, {"a": REPORTER_FAULT}, STATUS_ONLY)[0].result
    assert (result.verdict, "other values" in result.summary) == (expected_verdict, claims_other_values)


@pytest.mark.parametrize(
    ("output", "execution", "expected_verdict"),
    [
        pytest.param(STATUS_ONLY, REPORTER_FAULT, "needs_info", id="status"),
        pytest.param("It prints 3.", REPORTER_FAULT, "needs_info", id="no reported crash"),
        pytest.param(CHECK_FAILURE, ABORT, "reproduced", id="message"),
    ],
)
def test_crash_after_failed_assertion_needs_reported_cause(monkeypatch, output, execution, expected_verdict):
    stub = Stub("assert feeds", "removed", "it fails", "edit", skips_failed_assertion=True)
    completer = FixedStubCompleter(["a"], stub=stub)
    result = run_completion(monkeypatch, completer, {"a": execution}, output)[0].result
    assert result.verdict == expected_verdict
