"""Moves a case to another release of its framework, for triage's release search and for retests."""

from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec


def move_to_release(submission: Submission, version: str) -> list[Submission]:
    """Return the case on `version`, once for each build that replaces its own.

    The release passes only if all of them pass. Only `version`, `build`, `runtime` and `packages` change.
    """
    return get_spec(submission.framework).adapt_to_release(submission, version)


def unpin_dependencies(submission: Submission, version: str) -> Submission:
    """Return the case on its original release, `version`, with `runtime` and `packages` as `move_to_release`
    sets them.

    This is the control case: unless it crashes, a pass on another release does not show a fix.
    """
    return move_to_release(submission, version)[0].with_fields(build=submission.case.build)
