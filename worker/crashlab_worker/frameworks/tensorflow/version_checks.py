"""Compares a case's version before its release is resolved."""

import re

from crashlab.domain.case import Case


def is_version_at_least(case: Case, major: int, minor: int) -> bool:
    """Return whether `case.version` is at least `major.minor`.

    A version such as `2.x` or `nightly` counts as recent.
    """
    series = re.match(r"(\d{1,6})\.(\d{1,6})", case.version or "")
    return not series or (int(series[1]), int(series[2])) >= (major, minor)
