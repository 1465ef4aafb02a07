"""Tests which of a trial's chained exceptions determines its signature."""

import pytest

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.signatures import classify_failure

CHAINED_OUTPUT = """\
Traceback (most recent call last):
  File "loader.py", line 7, in fetch
    data = queue.get()
{first_error}

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "repro.py", line 15, in <module>
    for batch in loader:
RuntimeError: DataLoader worker (pid(s) 8) exited unexpectedly
"""


@pytest.mark.parametrize(
    ("first_error", "expected_kind"),
    [
        (
            "RuntimeError: DataLoader worker (pid 8) is killed by signal: Segmentation fault.",
            "access_violation",
        ),
        ("MemoryError", "exception"),
    ],
)
def test_only_a_child_fault_takes_precedence_over_the_last_exception(first_error, expected_kind):
    evidence = Evidence(CHAINED_OUTPUT.format(first_error=first_error), ExitStatus(code=1))
    assert classify_failure(evidence, "script")[0].kind == expected_kind
