import pytest

from crashlab.domain.result import FinishedRun, Result
from crashlab_worker.pipeline import cpu_fallback
from tests.fixtures.trials import resolve_script_case


@pytest.mark.parametrize(
    ("cpu_verdict", "expected_sentence"),
    [
        ("not_reproduced", "On the CPU it did not crash."),
        ("needs_info", "On the CPU the result was inconclusive."),
        ("timed_out", "On the CPU it timed out."),
        ("could_not_run", "It could not run on the CPU either."),
    ],
)
def test_cpu_verdict_is_summarized_under_could_not_run(cpu_verdict, expected_sentence):
    cpu_run = FinishedRun(Result(verdict=cpu_verdict, summary=""), {"trial-1.log": "", "case.yaml": ""})
    finished_run = cpu_fallback.wrap_cpu_run(resolve_script_case(device="cuda"), cpu_run)
    result = finished_run.result
    assert (result.verdict, result.cpu_result.verdict) == ("could_not_run", cpu_verdict)
    assert expected_sentence in result.summary
    assert list(finished_run.artifacts) == ["cpu-trial-1.log", "cpu/case.yaml"]
