"""Removes GitHub, GitLab, Jira and Discourse markup from a report.

Fences are often unclosed, doubled or adjacent to text, so they do not reliably delimit code. Each becomes a
`BLOCK_SEPARATOR`, and the language parsers classify the blocks.
"""

import html
import re

BLOCK_SEPARATOR = "\n\f\n"

_LANGUAGES = r"(?i:python3?|py|java|xml|json|shell|bash|console)"
_FENCES = [
    re.compile(rf"```++(?:[^\S\n]{{0,9}}[\w+-]{{1,20}}[^\S\n]{{0,9}}(?=\n)|{_LANGUAGES} )?"),
    re.compile(r"\n {0,3}~~~++[\w+-]{0,20} {0,9}(?=\n)"),
    # The lookbehind skips a tag that follows `* `, because Javadoc comments use the same tags.
    re.compile(r"<(?<!\* <)/?(?i:pre|details|summary|blockquote)(?:\s[^<>\n]{0,200})?>"),
]
# `{code}` and `[code]` also occur in code, but not at the edge of a line or with a closing tag.
_JIRA_TAG = "(?i:code|noformat|panel|quote)"
_JIRA_BLOCK = re.compile(
    rf"\{{(?:(?<=\n\{{){_JIRA_TAG}\}}|{_JIRA_TAG}\}}(?=[^\S\n]{{0,9}}\n)"
    rf"|{_JIRA_TAG}:(?=[A-Za-z]{{2}})[^{{}}\n]{{0,200}}\}}|(?<=:\s\{{){_JIRA_TAG}\}}(?=\w))"
)
_FORUM_BLOCK = re.compile(r"\[/?(?i:code|quote|details|spoiler)(?:[=\s][^\[\]\n]{0,200})?\]")
_FORUM_CLOSING = re.compile(r"\[/(?i:code|quote|details|spoiler)\]")
_HTML_CLOSING_TAG = re.compile(r"</(?i:code|p|pre)>")
_HTML_LINE_END = re.compile(r"<(?i:br ?/?>\n?|/p>)")
_HTML_TAG = re.compile(r"</?(?:code|span|p|strong|em|b|tt|div|CODE)(?:\s[a-z-]{1,20}=[^<>\n]{0,200})?>")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")
_JIRA_COLOUR = re.compile(r"\{color(?::[#\w]{1,20})?\}")
_JIRA_MONOSPACE = re.compile(r"\{\{(?<=\s\{\{)(?=[A-Za-z]|\d\.\d)([^{}\n;,]{1,200})\}\}")
_JIRA_HEADING = re.compile(r"\nh[1-6]\.\s")
_COMMENT_START, _COMMENT_END = "<!--", "-->"


def strip_markup(text: str) -> str:
    text = _remove_html_comments("\n" + text.replace("\f", "\n").replace("\r", "\n") + "\n")
    is_html = _HTML_CLOSING_TAG.search(text)
    for delimiter in [*_FENCES, _JIRA_BLOCK, *([_FORUM_BLOCK] if _FORUM_CLOSING.search(text) else [])]:
        text = delimiter.sub(BLOCK_SEPARATOR, text)
    text = _HTML_LINE_END.sub("\n", text)
    if is_html:
        text = _HTML_TAG.sub("", text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return _JIRA_HEADING.sub("\n# ", _JIRA_MONOSPACE.sub(r"\1", _JIRA_COLOUR.sub("", text)))


def _remove_html_comments(text: str) -> str:
    """Remove HTML comments, which contain template hints and disabled dependencies."""
    parts, position = [], 0
    while (start := text.find(_COMMENT_START, position)) >= 0:
        if (end := text.find(_COMMENT_END, start)) < 0:
            break
        # IPython tracebacks contain `-->`, which can appear to close an unclosed comment. Keep those logs.
        comment = text[start : end + len(_COMMENT_END)]
        parts += [text[position:start], comment if "Traceback" in comment else ""]
        position = end + len(_COMMENT_END)
    return "".join([*parts, text[position:]])
