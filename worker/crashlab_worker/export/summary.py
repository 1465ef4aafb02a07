"""Renders a result and its exports as Markdown for an issue thread. Quoted text is escaped."""

from collections.abc import Iterator

from crashlab.domain.findings import Findings
from crashlab.domain.result import Result
from crashlab.rendering.findings import describe_leak, describe_memory, describe_rate
from crashlab.rendering.markup import Block, Line, Span, build_code_span, build_prose_line, render_markdown
from crashlab_worker.export.standalone import StandaloneExport

_MAX_LISTING_LENGTH = 6000
_MAX_FRAME_COUNT = 8


def render_summary(
    result: Result, case_yaml: str | None, standalone: StandaloneExport | None, program_status: str
) -> str:
    """Return summary.md. `program_status` is a sentence that states whether `standalone` reproduced the crash."""
    blocks = [*_render_verdict(result), *_render_findings(result.findings)]
    if case_yaml:
        reduced_case = result.findings.reduced
        introduction = build_prose_line(
            " ".join(
                filter(
                    None, ["`crashlab run case.yaml` runs it.", reduced_case.note if reduced_case else None]
                )
            )
        )
        blocks.append(
            Block(
                [*_format_heading("Reduced case" if reduced_case else "Case"), *introduction],
                listing=_omit_if_too_long(case_yaml),
            )
        )
    if standalone:
        introduction = build_prose_line(f"It is in `standalone/`. {program_status}")
        blocks.append(
            Block(
                [*_format_heading("Standalone program"), *introduction],
                listing="\n".join(standalone.commands),
            )
        )
        if source := _omit_if_too_long(standalone.program.files[standalone.program.main_file]):
            blocks.append(Block([build_code_span(standalone.program.main_file), Span(":")], listing=source))
    return render_markdown(blocks) + "\n"


def _format_heading(text: str) -> Line:
    return [Span(f"{text}.", "strong"), Span(" ")]


def _omit_if_too_long(listing: str) -> str:
    return listing if len(listing) <= _MAX_LISTING_LENGTH else ""


def _format_sentences(text: str, quoted_phrases: list[str]) -> Line:
    """Format `text` sentence by sentence, because the prose formatter truncates long input."""
    return [
        span
        for sentence in text.replace(". ", ".\n").split("\n")
        for span in (*build_prose_line(sentence, quoted_phrases), Span(" "))
    ][:-1]


def _render_verdict(result: Result) -> Iterator[Block]:
    signature = result.signature
    quoted_phrases = [signature.title.rstrip(".")] if signature else []
    yield Block(
        [
            *_format_heading(
                "Rejected" if result.rejected else result.verdict.replace("_", " ").capitalize()
            ),
            *_format_sentences(result.summary, quoted_phrases),
        ]
    )
    if signature:
        lines = [
            signature.message or signature.title,
            *(f"  at {frame}" for frame in signature.frames[:_MAX_FRAME_COUNT]),
        ]
        introduction = [
            *_format_heading("The crash"),
            build_code_span(signature.kind),
            Span(", "),
            build_code_span(signature.status or "no status"),
        ]
        yield Block(introduction, listing="\n".join(lines))
    environment = result.environment
    details = (
        environment.framework,
        environment.version,
        environment.build,
        environment.os,
        environment.gpu or environment.cpu,
    )
    yield Block([*_format_heading("Ran on"), build_code_span(", ".join(filter(None, details)))])
    inference_lines = [
        [
            build_code_span(inference.field),
            Span(": "),
            build_code_span(inference.value),
            Span(" ("),
            *build_prose_line(inference.reason),
            Span(")"),
        ]
        for inference in result.inferred
    ]
    for heading, items in (
        ("Differences", [*map(build_prose_line, result.differences)]),
        ("Inferred", inference_lines),
    ):
        if items:
            yield Block(_format_heading(heading)[:1], tuple(items))


def _render_findings(findings: Findings) -> Iterator[Block]:
    measurements = (
        describe_rate(findings.rate),
        describe_leak(findings.leak),
        describe_memory(findings.memory),
    )
    sections: dict[str, list[str]] = {
        "Measured": [sentence for sentence in measurements if sentence],
        "Switches": [
            f"With {trial.change}: {_format_outcome(trial.outcome, trial.note)}"
            for trial in findings.switches or []
        ],
        "Releases": [
            f"`{trial.name}`: {_format_outcome(trial.outcome, trial.note)}"
            for trial in findings.releases or []
        ],
        "Skipped": [f"{step}: {reason}" for step, reason in (findings.skipped or {}).items()],
        "Unfinished when the time budget was exhausted": [*(findings.unfinished or [])],
    }
    for heading, items in sections.items():
        if items:
            yield Block(_format_heading(heading)[:1], tuple(map(build_prose_line, items)))


def _format_outcome(outcome: str, note: str | None) -> str:
    return outcome.replace("_", " ") + (f" ({note})" if note else "")
