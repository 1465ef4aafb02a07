"""Selects the smallest reduced case whose standalone program also crashes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from crashlab.domain.submission import Submission
from crashlab_worker.export.case_directory import build_portable_case
from crashlab_worker.export.standalone import ProgramSource, build_standalone_export
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.reduction.reducible_case import ReducibleCase
from crashlab_worker.reduction.search import backtrack_exponentially
from crashlab_worker.triage.context import TriageContext

_FLAKY_CRASH_REPEAT_COUNT = 3


def iter_program_sources(context: TriageContext, history: Sequence[Submission]) -> Iterator[ProgramSource]:
    """Yield the preferred case with its program's test result, then a larger one if only that one crashes.

    `history` runs from the original case to the reduced one. The last source yielded is the one to export.
    """
    reduced_submission = history[-1]
    explanation = "It uses a larger case, because the reduced case's program did not crash."
    is_silent = context.deciding_trial.signature is None
    if not is_silent and (
        context.reduces_under_checker or context.require_crash_oracle().has_heap_corruption
    ):
        # Size reduction ends at the smallest write that crashes in the runner's heap, which may not crash in
        # another heap layout.
        history = truncate_before_size_reduction(history)
        explanation = "It keeps larger sizes, because a small out-of-bounds write may not crash."

    def list_binary_files(submission: Submission) -> list[str]:
        return build_portable_case(submission, context.export_context).binary_file_names

    # Only the binary files of the reduced case are exported.
    binary_file_names = list_binary_files(reduced_submission)
    candidates = [
        candidate
        for candidate in backtrack_exponentially(history)
        if list_binary_files(candidate) == binary_file_names
    ] or [reduced_submission]
    context.runner.report_progress("Testing the standalone program")
    for candidate in candidates:
        has_crashed, status = _test_program(candidate, context)
        if has_crashed or candidate is candidates[0]:
            yield ProgramSource(
                candidate, status if candidate is reduced_submission else f"{status} {explanation}"
            )
        if has_crashed:
            return


def truncate_before_size_reduction(history: Sequence[Submission]) -> Sequence[Submission]:
    """Return `history` up to the first reduction that lowered a size without removing a part."""
    reducibles = (get_adapter(submission.case).create_reducible(submission, False) for submission in history)
    for index, (larger_case, smaller_case) in enumerate(pairwise(reducibles), 1):
        if smaller_case.part_count == larger_case.part_count and _sum_sizes(smaller_case) < _sum_sizes(
            larger_case
        ):
            return history[:index]
    return history


def _sum_sizes(reducible: ReducibleCase) -> int:
    """Sum all sizes except `steps`, `concurrency` and the batch, which are reduced before any layer is removed."""
    return sum(
        size.value
        for (field, *subpath), size in reducible.sizes.items()
        if subpath and (field, subpath[-1]) != ("inputs", 0)
    )


def _test_program(submission: Submission, context: TriageContext) -> tuple[bool, str]:
    """Return whether the standalone program of `submission` gives the target crash, and a sentence for
    summary.md.
    """
    program_case = build_standalone_export(submission, context.export_context).program_case
    is_unchanged = (
        program_case.script_text == submission.script_text
        and program_case.case.settings == submission.case.settings
    )
    # The program is at the root of its directory, so a script from a subdirectory might fail to find its sibling
    # files.
    if is_unchanged and "/" not in (submission.case.script or "") and not context.reduces_under_checker:
        return True, "It is the script that crashed here."
    # The program runs without crashlab, so it is tested under the checker only if the case needs that to crash.
    is_silent = context.deciding_trial.signature is None
    oracle = context.require_oracle() if is_silent else context.require_crash_oracle()
    result = oracle.repeat_crash(program_case, "cold", _FLAKY_CRASH_REPEAT_COUNT if oracle.is_flaky else 1)
    if result.crashed and is_silent:
        return True, "It made the same invalid access under a memory checker. Without one, it may not crash."
    if result.crashed:
        return True, "It gave the same crash in a sandbox."
    detail = f" ({result.note.rstrip('.')})" if result.note else ""
    return False, f"It did not give this crash in a sandbox{detail}, so use the case above."
