from dataclasses import replace

from crashlab_worker.runtimes.completer_composition import chain_stages, combine_completers, map_lines
from crashlab_worker.runtimes.completion import CompletionStage, Failure, Stub
from tests.fixtures.completion import TableCompleter


class CommentStage(CompletionStage[int]):
    """Prepends as many comment lines as its state."""

    def list_initial_states(self, base):
        return [1]

    def apply_state(self, base, state):
        script = "# file\n" * state + base.submission.script_text
        submission = base.submission.with_files({"repro.py": script.encode()})
        return replace(base, submission=submission, stubs=(*base.stubs, Stub("file", str(state), "")))

    def list_repairs(self, base, state, failure):
        return [state + 1]

    def list_alternatives(self, base, state):
        return [state + 10]


def list_values(candidates):
    return [[stub.value for stub in candidate.stubs] for candidate in candidates]


def test_combined_completers_interleave_and_repair_only_their_own():
    completer = combine_completers(
        TableCompleter(["a", "b"]), TableCompleter(["c"], repairs={"a": ["x"], "c": ["d"]})
    )
    candidates = list(completer.list_candidates())
    assert list_values(candidates) == [["a"], ["c"], ["b"]]
    repairs = [completer.list_repairs(candidate, Failure(outcome="passed")) for candidate in candidates]
    assert list(map(list_values, repairs)) == [[], [["d"]], []]


def test_stage_keeps_its_state_when_base_is_repaired():
    completer = chain_stages(TableCompleter(["a"], repairs={"a": ["b"]}), CommentStage())
    (candidate,) = completer.list_candidates()
    assert list_values(completer.list_repairs(candidate, Failure(outcome="passed"))) == [
        ["a", "2"],
        ["b", "1"],
    ]


def test_first_alternative_of_chain_varies_every_member():
    completer = chain_stages(TableCompleter(["a"], alternatives={"a": ["b"]}), CommentStage())
    (candidate,) = completer.list_candidates()
    assert list_values(completer.list_alternatives(candidate))[0] == ["b", "11"]


def test_base_receives_failure_with_its_own_lines():
    base, failures = TableCompleter(["a"]), []
    base.list_repairs = lambda _, failure: failures.append(failure) or ()
    completer = chain_stages(base, CommentStage())
    (candidate,) = completer.list_candidates()
    list(completer.list_repairs(candidate, Failure(outcome="could_not_run", script_lines=(1, 5))))
    assert failures[0].script_lines == (4,)


def test_lines_map_through_indentation_and_edits():
    assert map_lines("stub\nfor _ in x:\n    a()\nstub\nb(1)\nc()", "a()\nb(2)\nc()") == {3: 1, 5: 2, 6: 3}
