"""The marker at the end of crashlab's comments, by which it identifies them.

Posted comments contain it, so its format must not change.
"""

import re

from crashlab.rendering.markup import Comment, render_markdown

_MARKER = re.compile(r"\n(?:<!-- )?crashlab:([0-9a-f]{16})(?: -->)?\s*\Z")


def find_marker(text: str) -> str | None:
    marker_match = _MARKER.search(text[-100:])
    return marker_match[1] if marker_match else None


def render_markdown_with_marker(comment: Comment, marker: str) -> str:
    return f"{render_markdown(comment)}\n\n<!-- crashlab:{marker} -->"
