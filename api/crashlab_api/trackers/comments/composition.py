"""Composes crashlab's comment on a thread. Blocks are in order of importance, starting with the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crashlab.domain.findings import Findings, Reduced
from crashlab.domain.result import CRASH_VERDICTS, Environment, Result
from crashlab.domain.signature import Signature
from crashlab.frameworks.registry import get_spec
from crashlab.primitives.units import format_size
from crashlab.rendering import captions
from crashlab.rendering.findings import describe_findings, describe_rate, describe_reduction, split_summary
from crashlab.rendering.frameworks import format_runtime
from crashlab.rendering.markup import (
    Block,
    Comment,
    Line,
    Span,
    build_code_span,
    build_link_span,
    build_prose_line,
)
from crashlab.store.crashes.similar import SimilarCrash
from crashlab.store.retests import Retest
from crashlab.store.runs.run_records import Run
from crashlab.store.trackers.threads import TrackerThread

_MAX_LIST_ITEM_COUNT = 6
_MAX_LISTING_LINES, _MAX_LISTING_CHARACTERS = 20, 1500


@dataclass(frozen=True)
class CommentContext:
    """The inputs of a comment. `label` is the approval label; without `site_url` it has no links to the site."""

    thread: TrackerThread
    run: Run | None
    duplicates: Sequence[SimilarCrash]
    fix: Retest | None
    label: str
    site_url: str | None
    # Whether the newer release of `fix` refuses the input with a validation error, and does not pass.
    is_fix_a_rejection: bool = False

    @property
    def result(self) -> Result | None:
        return self.run.result if self.run else None


def should_post_comment(thread: TrackerThread, run: Run | None) -> bool:
    """Return whether to post a first comment on `thread`. Users are notified of it, but not of later edits."""
    state, result = thread.state, run and run.result
    if run and not run.ended:
        return False
    if state.approved_at and (run or state.is_approval_invalidated):
        return True
    # If the report shows no crash, an exception is far more often a bug in the snippet than in the framework.
    has_crashed = result and result.signature and result.signature.kind not in ("exception", "load_error")
    return bool(state.signature or has_crashed) and not state.is_closed


def compose_comment(context: CommentContext) -> Comment:
    result = context.result
    blocks = [*_build_fix_blocks(context), *_build_verdict_blocks(context), *_build_approval_blocks(context)]
    findings = (result.cpu_result or result).findings if result else Findings()
    heading = "Findings on the CPU:" if result and result.cpu_result else "Findings:"
    # Each triage step contributes one or two sentences, so this list is not truncated.
    blocks += _build_list_blocks(
        heading, [build_prose_line(line) for line in _list_finding_sentences(findings)], max_items=None
    )
    blocks += _build_list_blocks(
        "Likely duplicates:", [_describe_duplicate(crash, context.site_url) for crash in context.duplicates]
    )
    # Prefer the run's list, which accounts for extracted archives, unless the thread has changed since the run.
    is_result_current = result and not context.thread.awaiting_approval and result.verdict != "could_not_run"
    missing = result.missing if result and is_result_current else context.thread.state.missing
    blocks += _build_list_blocks("Missing:", [build_prose_line(line) for line in missing])
    if findings.reduced and describe_reduction(findings.reduced):
        blocks += _build_reduced_script_blocks(findings.reduced)
    return [*blocks, Block(_build_footer(context))]


def _build_list_blocks(
    heading: str, items: list[Line], max_items: int | None = _MAX_LIST_ITEM_COUNT
) -> list[Block]:
    if max_items and len(items) > max_items + 1:
        items = [*items[:max_items], [Span(f"and {len(items) - max_items} more")]]
    return [Block([Span(heading, "strong")], tuple(items))] if items else []


def _build_fix_blocks(context: CommentContext) -> Iterator[Block]:
    if fix := context.fix:
        is_own_case = fix.source_url == context.thread.url
        case = "This report's case" if is_own_case else "Another case with the same crash"
        outcome = "is rejected with a validation error" if context.is_fix_a_rejection else "passes"
        line = [
            Span("Fixed." if is_own_case else "Probably fixed.", "strong"),
            Span(" "),
            *build_prose_line(
                f"{case} {outcome} on `{fix.newer_version}`, and still crashes on `{fix.older_version}`."
            ),
        ]
        if context.site_url:
            line += [Span(" "), build_link_span("Retest run", f"{context.site_url}/runs/{fix.newer_run_id}")]
        yield Block(line)


def _build_verdict_blocks(context: CommentContext) -> Iterator[Block]:
    state, result = context.thread.state, context.result
    if result:
        signatures = (result.signature, result.reported, result.cpu_result and result.cpu_result.signature)
        summary, _ = split_summary(result.summary, result.findings)
        yield Block(
            build_prose_line(summary, [signature.title.rstrip(".") for signature in signatures if signature])
        )
        if source := (result.cpu_result or result).source:
            link = build_link_span(captions.get_source_caption(source), source.url)
            yield Block([link, Span(": "), build_code_span(captions.format_source_location(source))])
        if result.match == "status":
            yield Block([Span(captions.STATUS_MATCH_CAPTION)])
        if result.stopped:
            yield Block([Span(captions.STOPPED_CAPTION)])
        if result.verdict in CRASH_VERDICTS and result.differences:
            yield Block(build_prose_line(f"Unlike in the report, {'; '.join(result.differences)}."))
        return
    if state.signature:
        release = " ".join(filter(None, (state.framework and get_spec(state.framework).title, state.version)))
        yield Block(_describe_reported_crash(state.signature, release))
    elif not context.run:
        yield Block([Span("No crash was detected in this report.")])
    if context.run:
        yield Block([Span("The run was cancelled." if context.run.ended else "The run is in progress.")])


def _describe_reported_crash(signature: Signature, release: str) -> Line:
    return [
        Span("This report shows "),
        build_code_span(signature.title),
        *([Span(" "), *build_prose_line(f"on {release}.")] if release else [Span(".")]),
    ]


def _build_approval_blocks(context: CommentContext) -> Iterator[Block]:
    thread = context.thread
    if thread.state.is_approval_invalidated:
        status = "Not run: the text or a file changed after it was approved."
    elif thread.awaiting_approval:
        status = (
            "The latest changes have not been run." if context.run else "The report has not been run yet."
        )
    else:
        return
    label_hint = "" if thread.state.approved_at else f"add the label `{context.label}`, or "
    yield Block(
        build_prose_line(
            f"{status} A maintainer can {label_hint}reply `/crashlab run` or `/crashlab triage`."
        )
    )


def _list_finding_sentences(findings: Findings) -> list[str]:
    return list(filter(None, dict.fromkeys([*describe_findings(findings), describe_rate(findings.rate)])))


def _build_reduced_script_blocks(reduced_case: Reduced) -> list[Block]:
    script = reduced_case.case.get("files", {}).get(reduced_case.case.get("script"), "")
    is_within_limits = (
        script.strip().count("\n") < _MAX_LISTING_LINES and 0 < len(script) <= _MAX_LISTING_CHARACTERS
    )
    return [Block([Span("Reduced script:", "strong")], listing=script)] if is_within_limits else []


def _describe_duplicate(crash: SimilarCrash, site_url: str | None) -> Line:
    line = [build_code_span(crash.source_title or crash.title)]
    if url := crash.source_url or (site_url and f"{site_url}/runs/{crash.run_id}"):
        line = [build_link_span("Report" if crash.source_url else "Run", url), Span(": "), *line]
    details = ["the same crash" if crash.score == 1 else next(iter(crash.reasons), "similar")]
    if crash.state == "fixed":
        details.append(f"fixed in `{crash.fixed_in}`" if crash.fixed_in else "fixed")
    return [*line, Span(" ("), *build_prose_line(", ".join(details)), Span(")")]


def _build_footer(context: CommentContext) -> Line:
    parts = [[Span("crashlab")]]
    if context.result and context.result.trials:
        parts.append([build_code_span(_describe_environment(context.result.environment))])
    if context.site_url and context.run:
        parts.append([build_link_span("Full result", f"{context.site_url}/runs/{context.run.id}")])
    elif context.site_url and context.thread.fingerprint:
        parts.append(
            [build_link_span("This crash", f"{context.site_url}/crashes/{context.thread.fingerprint}")]
        )
    return [span for part in parts for span in (Span(" \N{MIDDLE DOT} "), *part)][1:]


def _describe_environment(environment: Environment) -> str:
    runtime = format_runtime(environment.framework, environment.runtime)
    memory = environment.limits and environment.limits.memory and format_size(environment.limits.memory)
    parts = (
        f"{environment.framework} {environment.version}",
        environment.build,
        runtime,
        environment.os,
        environment.gpu or environment.device,
        memory,
    )
    return ", ".join(str(part) for part in parts if part)
