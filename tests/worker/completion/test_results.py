"""The summary and the questions of a completion use the reporter's names."""

from dataclasses import dataclass, replace

import pytest

from crashlab_worker.runtimes.completion import Stub
from tests.fixtures.completion import ABORT, TableCompleter, run_completion

STATED_STUB = Stub("divisor", "0", 'the report says "divisor=0"')
ELEMENT_STUB = Stub("step (from read_steps())", "torch.rand(4)", "", owner_name="read_steps()")
RELOCATED_FILE_STUBS = (
    Stub("/content/cat.jpg", "./content/cat.jpg", "", "edit"),
    Stub("./content/cat.jpg", "a random image", "", "file"),
)


@dataclass
class StubListCompleter(TableCompleter):
    stubs: tuple[Stub, ...] = ()

    def build_candidate(self, label):
        return replace(super().build_candidate(label), stubs=self.stubs)


@pytest.mark.parametrize(
    ("stubs", "expected_question"),
    [
        ((ELEMENT_STUB,), "The code that defines `read_steps()`, or the data as an attachment."),
        (RELOCATED_FILE_STUBS, "The real `/content/cat.jpg`, as an attachment."),
        ((STATED_STUB, Stub("top", "1", "")), "The value of `top` in a failing run."),
    ],
)
def test_question_names_only_what_was_invented(monkeypatch, stubs, expected_question):
    result = run_completion(monkeypatch, StubListCompleter(["a"], stubs=stubs), {})[0].result
    assert result.missing == [expected_question]
    assert f"with stubs for `{expected_question.split('`')[1]}`, ran" in result.summary


def test_summary_distinguishes_stated_values_from_stubs_and_edits(monkeypatch):
    completer = StubListCompleter(["a"], stubs=(STATED_STUB, Stub("call", "score(divisor)", "", "edit")))
    summary = run_completion(monkeypatch, completer, {"a": ABORT})[0].result.summary
    assert summary.endswith("crashlab took `divisor` from the report and edited the code so that it runs.")


def test_summary_of_unchanged_code_mentions_no_completion(monkeypatch):
    summary = run_completion(monkeypatch, StubListCompleter(["a"]), {})[0].result.summary
    assert summary.startswith("Inconclusive: the report's code did not crash as reported")
    assert summary.endswith(". It ran to its end without a crash.")
