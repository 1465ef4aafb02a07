"""Atlassian Document Format (ADF), which Jira Cloud uses for rich text."""

import re
from typing import Any

from crashlab.rendering.markup import Comment, Line, Span, get_listing_lines

_INLINE_CONTAINER_TYPES = ("paragraph", "heading", "taskItem", "decisionItem")


def to_markdown(node: Any) -> str:
    """Convert `node` to Markdown, preserving prose, code, quotes and links.

    A webhook's wiki text is returned unchanged.
    """
    if not isinstance(node, dict):
        return node or ""
    node_type, attributes = node.get("type"), node.get("attrs") or {}
    if node_type == "text":
        return _apply_marks(node)
    if node_type == "hardBreak":
        return "\n"
    children = [to_markdown(child) for child in node.get("content") or ()]
    if node_type == "codeBlock":
        text = "".join(children)
        fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
        return f"{fence}\n{text}\n{fence}"
    if node_type == "blockquote":
        return "> " + "\n\n".join(children).replace("\n", "\n> ")
    return (
        ("" if node_type in _INLINE_CONTAINER_TYPES else "\n\n").join(children)
        or attributes.get("url")
        or attributes.get("text", "")
    )


def _apply_marks(node: Any) -> str:
    text: str = node["text"]
    for mark in node.get("marks") or ():
        if mark["type"] == "code":
            text = f"`{text}`"
        elif mark["type"] == "link" and mark["attrs"]["href"] != text:
            text = f"[{text}]({mark['attrs']['href']})"
    return text


def build_document(comment: Comment, marker: str) -> dict[str, Any]:
    """Convert `comment` to ADF. Jira never parses text nodes, so their content needs no escaping."""
    content: list[dict[str, Any]] = []
    for block in comment:
        content.append(_build_paragraph(block.lead))
        if block.items:
            items = [{"type": "listItem", "content": [_build_paragraph(item)]} for item in block.items]
            content.append({"type": "bulletList", "content": items})
        if listing := "\n".join(get_listing_lines(block)):
            content.append({"type": "codeBlock", "content": [{"type": "text", "text": listing}]})
    # ADF has no hidden comments, so the marker is visible.
    marker_node = {
        "type": "text",
        "text": f"crashlab:{marker}",
        "marks": [{"type": "subsup", "attrs": {"type": "sub"}}],
    }
    return {
        "version": 1,
        "type": "doc",
        "content": [*content, {"type": "paragraph", "content": [marker_node]}],
    }


def _build_paragraph(line: Line) -> dict[str, Any]:
    return {"type": "paragraph", "content": [_build_text_node(span) for span in line]}


def _build_text_node(span: Span) -> dict[str, Any]:
    marks: list[dict[str, Any]] = [] if span.style == "plain" else [{"type": span.style}]
    marks += [{"type": "link", "attrs": {"href": span.url}}] if span.url else []
    return {"type": "text", "text": span.text, **({"marks": marks} if marks else {})}
