import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from crashlab.rendering import markup
from crashlab.rendering.findings import describe_findings
from crashlab.rendering.markup import Block, Span, build_code_span, build_prose_line
from crashlab_api.trackers.comments.outbox import truncate_comment
from crashlab_api.trackers.marker import find_marker, render_markdown_with_marker
from crashlab_api.trackers.providers import adf
from tests.api.trackers.fakes.jira import flatten_nodes, is_valid_document
from tests.api.trackers.fakes.tracker import MAINTAINER, REPORTER
from tests.api.trackers.harness import CRASH_TEXT, REPORT, SITE_URL, build_finished_run, parametrize_trackers
from tests.api.web.samples import FINDINGS, SOURCE_LINK

MARKER = "0123456789abcdef"
ACTIVE_MARKUP_SAMPLES = [
    *(
        "@maria",
        "@acme/all",
        "#12",
        "GH-12",
        "acme/engine#3",
        "!4",
        "~bug",
        "%v1",
        "&7",
        "$5",
        "deadbeef1",
        "ENG-1",
    ),
    *(
        "/close",
        "/crashlab run",
        "[a](http://a.example)",
        "![a](b)",
        "www.example.com",
        "a@b.example",
        ":smile:",
    ),
    *(
        "<img src=x>",
        "<!--",
        "-->",
        "&amp;",
        "**a**",
        "_a_",
        "~~a~~",
        "# a",
        "> a",
        ">>>",
        "- a",
        "1. a",
        "2) a",
    ),
    *(
        "`",
        "``",
        "```",
        "\\",
        "\\`",
        "|a|",
        "[quote]",
        "[~maria]",
        "{code}",
        "---",
        "===",
        "(",
        ")",
        ".",
        ":",
    ),
    *("\n", "\r", "\n\n", "\t", " ", " ", "word", "\0", "\u202e", "\u2028"),
]
quoted_text = st.lists(st.sampled_from(ACTIVE_MARKUP_SAMPLES) | st.text(max_size=3), max_size=8).map("".join)
# Syntax that GitHub, GitLab or Discourse interprets outside code spans.
ACTIVE_MARKUP = re.compile(r"[@#!~%&$<>\[\]{}*_`\\/|]|\w\.[a-z]|\w-\d|:\w+:|[0-9a-f]{7}")


def build_quoting_comment(text):
    return [
        Block([*build_prose_line(text), Span(" end")]),
        Block(
            [Span("Heading:", "strong")], ([*build_prose_line(text), Span(" end")], [build_code_span(text)])
        ),
        Block([Span("Listing:")], listing=text),
    ]


@given(quoted_text)
@settings(max_examples=400)
def test_quoted_text_is_inert_in_markdown(text):
    markdown = render_markdown_with_marker(build_quoting_comment(text), MARKER)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    blocks = [token.type for token in tokens if token.level == 0 and token.nesting >= 0]
    expected = ["paragraph_open", "paragraph_open", "bullet_list_open", "paragraph_open", "html_block"]
    assert [block for block in blocks if block != "code_block"] == expected
    assert sum(token.type == "list_item_open" for token in tokens) == 2
    inline_tokens = [child for token in tokens for child in token.children or ()]
    assert [child.type for child in inline_tokens if child.type not in ("text", "code_inline")] == [
        "strong_open",
        "strong_close",
    ]
    assert not any(ACTIVE_MARKUP.search(child.content) for child in inline_tokens if child.type == "text")
    assert not re.search(r"^(/|>>>)", markdown, re.MULTILINE)
    assert find_marker(markdown) == MARKER


@given(quoted_text)
def test_quoted_text_is_only_text_nodes_in_jira(text):
    document = adf.build_document(build_quoting_comment(text), MARKER)
    assert is_valid_document(document)
    nodes = flatten_nodes(document)
    assert {node["type"] for node in nodes} <= {
        "doc",
        "paragraph",
        "text",
        "bulletList",
        "listItem",
        "codeBlock",
    }
    assert {mark["type"] for node in nodes for mark in node.get("marks", ())} <= {"code", "strong", "subsup"}
    assert find_marker(adf.to_markdown(document)) == MARKER


@parametrize_trackers
def test_report_and_run_output_is_escaped_as_code(harness, tracker):
    tracker.open_issue(REPORTER, CRASH_TEXT, "Ping @maria\n/close")
    harness.wait_until_idle()
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.finish_run(build_finished_run(summary="Crashed: @everyone see #1\n/close", missing=["<b>it</b>"]))
    comment = harness.get_only_comment(issue)
    assert comment.startswith("Crashed: `@everyone` see `#1` `/close`")
    assert "`Ping @maria /close`" in comment
    assert "`<b>it</b>`" in comment


@parametrize_trackers
def test_truncation_keeps_verdict_and_footer(provider):
    filler = Block([Span("More:")], tuple([build_code_span("é" * 1000)] for _ in range(5)))
    verdict = Block(build_prose_line("Reproduced."))
    footer = Block([markup.build_link_span("Full result", SITE_URL)])
    comment, body = truncate_comment(provider, [verdict, *[filler] * 50, footer], MARKER)
    assert len(json.dumps(body)) <= provider.max_comment_length
    assert (comment[0], comment[-1]) == (verdict, footer)


@pytest.mark.parametrize("kind", ["github", "jira"])
def test_comment_starts_with_verdict_and_lists_each_finding_once(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    summary = " ".join([*describe_findings(FINDINGS)[:4], "Reproduced on ONNX Runtime 1.19.2."])
    run_id = harness.finish_run(build_finished_run(summary=summary, findings=FINDINGS))
    comment = harness.get_only_comment(issue)
    assert comment.startswith("Reproduced on ONNX Runtime 1.19.2.\n")
    for part in (
        "leaks 3 MiB a step",
        "It is fixed in",
        "crashed in 4 of 5 trials",
        "print(torch.zeros",
        run_id,
    ):
        assert comment.count(part) == 1
    assert "`onnxruntime 1.19.2, Python 3.12, linux`" in comment
    assert len(comment) < 1500


def test_comment_links_to_the_source(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.finish_run(build_finished_run(source=SOURCE_LINK))
    assert f"[The failed check]({SOURCE_LINK.url}): `core/div.cc:12`" in harness.get_only_comment(issue)


def test_cpu_findings_are_labelled(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    harness.finish_run(
        build_finished_run("could_not_run", cpu_result=build_finished_run(findings=FINDINGS).result)
    )
    assert "crashed in 4 of 5 trials" in harness.get_only_comment(issue).partition("Findings on the CPU:")[2]


def test_passing_summary_keeps_caveats_and_verdict(harness, tracker):
    issue = tracker.open_issue(MAINTAINER, REPORT)
    caveats = "; ".join(["The report is from another kind of machine than the one that ran it"] * 8)
    harness.finish_run(build_finished_run("not_reproduced", summary=f"{caveats}. No crash occurred."))
    assert harness.get_only_comment(issue).startswith(f"{caveats}. No crash occurred.")
