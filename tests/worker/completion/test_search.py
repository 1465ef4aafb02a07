import itertools

import pytest

from crashlab.cases.completed_cases import COMPLETED_DIRECTORY, load_completed_case
from crashlab.primitives.errors import CouldNotRunError, InvalidScriptError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import GiB
from crashlab_worker.completion.budget import CompletionBudget
from crashlab_worker.completion.releases.ranking import RankedRelease
from crashlab_worker.completion.search import MAX_TRIAL_COUNT
from tests.fixtures.completion import ABORT, TableCompleter, build_error, run_completion

MISSING_API = build_error("AttributeError: module 'onnxruntime' has no attribute 'Session'")


def test_repairs_are_followed_before_second_choices(monkeypatch):
    completer = TableCompleter(["a", "b"], repairs={"a": ["a1", "a2"], "a1": ["a11"]})
    executions = {"a": build_error("ValueError: rank"), "a1": build_error("TypeError: dtype"), "a11": ABORT}
    finished_run, executor = run_completion(monkeypatch, completer, executions)
    assert finished_run.result.verdict == "reproduced"
    assert executor.labels == ["a", "a1", "a11"]


def test_repair_that_repeats_its_error_ranks_after_next_candidate(monkeypatch):
    completer = TableCompleter(
        ["a", "b"], repairs={f"a{'1' * depth}": [f"a{'1' * (depth + 1)}"] for depth in range(30)}
    )
    executions = {f"a{'1' * depth}": build_error("ValueError: rank") for depth in range(31)} | {"b": ABORT}
    _, executor = run_completion(monkeypatch, completer, executions)
    assert executor.labels.index("b") <= 3


def test_equal_candidates_run_once(monkeypatch):
    completer = TableCompleter(["a", "b", "a"], repairs={"a": ["b", "a"], "b": ["a"]})
    _, executor = run_completion(monkeypatch, completer, dict.fromkeys("ab", build_error("ValueError: rank")))
    assert executor.labels == ["a", "b"]


def test_pass_is_scaled_until_it_crashes(monkeypatch):
    completer = TableCompleter(["a"], scaled={"a": ["x2"], "x2": ["x4"]}, alternatives={"a": ["b"]})
    finished_run, _ = run_completion(monkeypatch, completer, {"x4": ABORT})
    assert (finished_run.result.verdict, finished_run.result.inferred[-1].value) == (
        "reproduced",
        "feeds = x4",
    )


def test_result_lists_stubs_and_holds_completed_case(monkeypatch):
    finished_run, _ = run_completion(monkeypatch, TableCompleter(["a"]), {"a": ABORT}, releases=["1.20.0"])
    result = finished_run.result
    assert [(entry.field, entry.value, entry.reason) for entry in result.inferred] == [
        ("version", "1.20.0", "it fits"),
        ("stub", "feeds = a", "the code passes it to run"),
    ]
    assert result.summary.endswith("crashlab inferred the release and supplied stubs for `feeds`.")
    artifacts = {
        name: text.encode()
        for name, text in finished_run.artifacts.items()
        if name.startswith(COMPLETED_DIRECTORY)
    }
    completed_case = load_completed_case(artifacts, {})
    assert (completed_case.case.version, completed_case.script_text.partition("\n")[0]) == (
        "1.20.0",
        "model = feeds = 'a'",
    )
    assert "Check failed" in completed_case.report_text


def test_missing_api_selects_next_release_immediately(monkeypatch):
    labels = list("abcdefgh")
    executions = {(label, "1.20.0"): MISSING_API for label in labels} | {("a", "1.19.2"): ABORT}
    finished_run, executor = run_completion(
        monkeypatch, TableCompleter(labels), executions, releases=["1.20.0", "1.19.2"]
    )
    assert finished_run.result.environment.version == "1.19.2"
    assert len(executor.history) <= 4


def test_next_release_starts_with_furthest_candidate(monkeypatch):
    completer = TableCompleter(["a"], repairs={"a": ["a1"]})
    executions = {"a": InvalidScriptError("it is invalid"), ("a1", "1.19.2"): ABORT}
    _, executor = run_completion(monkeypatch, completer, executions, releases=["1.20.0", "1.19.2"])
    assert executor.history == [("a", "1.20.0"), ("a1", "1.20.0"), ("a1", "1.19.2")]


def test_report_without_crash_stops_at_first_release_that_runs(monkeypatch):
    executions = {("a", "1.20.0"): MISSING_API, "a": build_error("ValueError: too large")}
    completer, releases = TableCompleter(["a"], stub_kind="edit"), ["1.20.0", "1.19.2", "1.16.2"]
    _, executor = run_completion(monkeypatch, completer, executions, "It prints 3.", releases)
    assert [version for _, version in executor.history] == ["1.20.0", "1.19.2"]


def test_downloads_are_bounded(monkeypatch):
    releases = [RankedRelease(f"1.{minor}.0", None, "", GiB) for minor in range(20, 14, -1)]
    releases.append(RankedRelease("1.4.0", None, "it is installed"))
    _, executor = run_completion(monkeypatch, TableCompleter(["a"]), {}, releases=releases)
    assert {version for _, version in executor.history} == {"1.20.0", "1.19.0", "1.4.0"}


def test_search_with_infinite_completer_terminates(monkeypatch):
    completer = TableCompleter(map(str, itertools.count()))
    finished_run, executor = run_completion(monkeypatch, completer, {})
    assert finished_run.result.verdict == "needs_info"
    assert len(executor.history) < MAX_TRIAL_COUNT


def test_error_in_completer_ends_only_its_branch(monkeypatch):
    completer = TableCompleter(["a", "b"], repairs={"a": None})
    finished_run, _ = run_completion(
        monkeypatch, completer, {"a": build_error("ValueError: rank"), "b": ABORT}
    )
    assert finished_run.result.verdict == "reproduced"


def test_zero_budget_runs_nothing(monkeypatch):
    finished_run, executor = run_completion(
        monkeypatch, TableCompleter(["a"]), {"a": ABORT}, completion_budget=0
    )
    assert (finished_run.result.verdict, executor.history) == ("needs_info", [])


def test_exhausted_budget_is_in_summary(monkeypatch):
    finished_run, _ = run_completion(monkeypatch, TableCompleter(["a"]), {"a": ABORT}, completion_budget=1e-9)
    assert finished_run.result.verdict == "needs_info"
    assert "ran out of time" in finished_run.result.summary


def test_cancellation_stops_search(monkeypatch):
    messages = []
    progress = Progress(messages.append).with_cancel_condition(
        lambda: any("Candidate 2" in text for text in messages)
    )
    with pytest.raises(RunCancelledError):
        run_completion(monkeypatch, TableCompleter(list("abcd")), {"d": ABORT}, progress=progress)


def test_failed_install_is_could_not_run(monkeypatch):
    executions = {"a": CouldNotRunError("ONNX Runtime could not be installed.")}
    finished_run, executor = run_completion(monkeypatch, TableCompleter(["a", "b"]), executions)
    assert (finished_run.result.verdict, executor.labels) == ("could_not_run", ["a"])


def test_failed_search_lists_only_blocking_gaps_as_missing(monkeypatch):
    executions = {"a": build_error("NameError: name 'load_feeds' is not defined")}
    result = run_completion(monkeypatch, TableCompleter(["a"]), executions)[0].result
    assert (result.verdict, result.missing) == ("needs_info", ["The definition of `load_feeds`."])
    assert "stopped at `session.run(None, feeds)`: NameError" in result.summary


def test_budget_excludes_installs_and_excluded_blocks():
    times = {"clock": 0.0, "installs": 0.0}
    budget = CompletionBudget(10, lambda: times["installs"], lambda: times["clock"])
    times.update(clock=104, installs=100)
    with budget.exclude_time():
        times["clock"] += 50
    assert (budget.elapsed_seconds, budget.is_exhausted) == (4, False)
    times["clock"] += 6
    assert budget.is_exhausted


@pytest.mark.parametrize(
    ("allocation", "expected_labels"),
    [("", ["a"]), (": you tried to allocate 8589934592 bytes.", ["a", "x2"])],
)
def test_out_of_memory_report_is_scaled_only_if_it_can_match(monkeypatch, allocation, expected_labels):
    output = f"RuntimeError: DefaultCPUAllocator: can't allocate memory{allocation}"
    completer = TableCompleter(["a"], scaled={"a": ["x2"]})
    finished_run, executor = run_completion(monkeypatch, completer, {}, output, ["1.20.0", "1.19.2"])
    result = finished_run.result
    assert (result.verdict, list(dict.fromkeys(executor.labels))) == ("needs_info", expected_labels)
    is_stopped_early = len(executor.history) == 1 and "allocation that failed" in result.missing[-1]
    assert is_stopped_early == (not allocation)
