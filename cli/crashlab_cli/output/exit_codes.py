"""The command's exit codes."""

from dataclasses import dataclass
from typing import NoReturn

lazy from crashlab.domain.result import CRASH_VERDICTS, UNTRIED_VERDICTS, Result

INVALID_INPUT = 2
# `crashlab debug` ran the case, and found no fault to stop at.
NO_FAULT = 3
# `git bisect run` skips the commit on this code.
BISECT_SKIP = 125
# 128 + SIGINT, as shells report it. `git bisect run` aborts on it.
INTERRUPTED = 130


@dataclass
class VerdictExit(BaseException):
    """Exits the command with a code that was derived from a verdict. Like `SystemExit`, it is not an error."""

    exit_code: int


def exit_with_verdict(result: Result, for_bisect: bool) -> NoReturn:
    """Exit 0 if the case was run and 1 if not, or with the codes of `git bisect run` if `for_bisect`."""
    if not for_bisect:
        raise VerdictExit(1 if result.verdict in UNTRIED_VERDICTS else 0)
    if result.verdict == "not_reproduced" or result.rejected:
        raise VerdictExit(0)
    # A different crash is no evidence for or against the crash that is being bisected.
    raise VerdictExit(1 if result.verdict in CRASH_VERDICTS - {"different_crash"} else BISECT_SKIP)
