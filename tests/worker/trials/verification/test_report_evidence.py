"""Tests whether a report shows a script's error at the same statement."""

import pytest

from crashlab.domain.evidence import Evidence
from crashlab.signatures import classify_crash
from crashlab_worker.trials.verification.report_evidence import shows_error_at_statement
from crashlab_worker.trials.verification.script_errors import ScriptError

HANDLER = "raise ValueError(message) from error"


def format_traceback(statement):
    return (
        f'Traceback (most recent call last):\n  File "run.py", line 4, in load\n    {statement}\n'
        "ValueError: the vocabulary has no entry for this token\n"
    )


def format_chain(statement):
    marker = "The above exception was the direct cause of the following exception:"
    return f"{format_traceback(statement)}\n{marker}\n\n{format_traceback(HANDLER)}"


@pytest.mark.parametrize(
    ("report_text", "output", "expected"),
    [
        pytest.param(format_chain("encode(a)"), format_chain("encode(a)"), True, id="same chain"),
        pytest.param(format_chain("encode(a)"), format_chain("decode(b)"), False, id="other root cause"),
        pytest.param(format_traceback(HANDLER), format_chain("encode(a)"), True, id="last traceback"),
        pytest.param(format_traceback("decode(b)"), format_chain("encode(a)"), False, id="not in the chain"),
        pytest.param(format_traceback("if encode(a):"), format_traceback("encode(a)"), True, id="condition"),
        pytest.param(
            format_traceback("if encode(a):"), format_traceback("encode(b)"), False, id="other operand"
        ),
    ],
)
def test_error_matches_only_at_the_reported_statement(report_text, output, expected):
    reported, observed = classify_crash(Evidence(report_text)), classify_crash(Evidence(output))
    error = ScriptError("uncaught", output)
    assert shows_error_at_statement(reported, report_text, observed, error) is expected
