"""Removes the formatting that terminals, loggers and issue trackers add to program output."""

import re
import unicodedata

from crashlab.patterns.powershell import unwrap_powershell_log

_MAX_CONTEXT_CHARACTERS = 300
_CHARACTER_REPLACEMENTS = {
    "\r\n": "\n",
    "\r": "\n",
    "\0": "",
    "\N{ZERO WIDTH NO-BREAK SPACE}": "",
    "\N{ZERO WIDTH SPACE}": "",
    "\N{NO-BREAK SPACE}": " ",
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{FULLWIDTH LEFT PARENTHESIS}": "(",
    "\N{FULLWIDTH RIGHT PARENTHESIS}": ")",
    "\N{FULLWIDTH COLON}": ":",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&#39;": "'",
}
# In pasted text the escape character is often stripped or replaced, which leaves the rest of a color code.
_ANSI_COLOR = r"\x1b\[[0-9;?]{0,30}[A-Za-z]|(?:\ufffd|\u2190|\^\[|\\x1b|\\033|\\u001b)\[[0-9;]{0,30}m"
_TIME_OF_DAY = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_TIMESTAMP = rf"(?:\d{{2,4}}[-/]\d\d(?:[-/]\d\d)?[T ])?{_TIME_OF_DAY}(?:Z|[+-]\d\d:?\d\d)?"
_LOG_PREFIXES = (
    r"(?:- )?>(?!>>) ?",
    rf"\[{_TIMESTAMP}\]:? ?",
    rf"{_TIMESTAMP}:?(?: |$)",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME_OF_DAY} \S{{1,64}} (?!kernel)[\w.-]{{1,64}}(?:\[\d{{1,9}}\])?: ?",  # syslog
    r"\[(?:rank ?|default)?\d{1,4}\]: ?",  # torchrun
    r"\([\w.: ]{0,60}pid=\d{1,9}[^)\n]{0,40}\) ?",  # Ray, vLLM
    r"[a-z][\w.-]{0,60}[-_]\d{1,3} {1,30}\| ?",  # Compose
    r"\[(?:INFO|ERROR|error|stderr|stdout|java)\] ",  # Maven, sbt, Ant
    r"\[[\w-]{1,40}\] ERROR [\w.]{1,99} - (?= *at |Caused by|Exception in)",
    r"(?:\d{1,6} {1,4}\d{1,6} )?[EFAW][/ ](?:AndroidRuntime|DEBUG|System\.err) {0,4}(?:\( ?\d{1,6}\))?: ",
)
_LOG_PREFIX = rf"(?m)^(?: {{0,3}}(?:{'|'.join(_LOG_PREFIXES)})){{1,8}}"
# Each entry: a literal that every match contains, the pattern of a malformed part of a trace, and its replacement.
_TRACE_REPAIRS = (
    ("\\n\\tat ", r"(?:\\r)?\\n(?:\\t(?=at |\.\.\. )|(?=Caused by: ))", "\n"),
    ('\\n  File \\"', r'\\n  File \\"([^"\n]{1,400})\\"', r'\n  File "\1"'),
    (
        "at ",
        rf"(?<=\S)(?: {_TIMESTAMP})?[ \t]{{1,16}}at (?=[\w$./@<>-]{{3,300}}\((?:[\w$ ]{{1,99}}[.:)]))",
        "\n\tat ",
    ),
    ("at ", r"(?m)^([ \t]{0,16}at )(?:\n[ \t]{0,16}|`)(?=[\w$.<>]{3,300}\()", r"\1"),
    ("Exception", r"(?m)^`([\w.$]{1,200}Exception)(?::`|`:) ", r"\1: "),
    ("Caused by: ", rf"(?<=[)e])(?: {_TIMESTAMP})? {{1,8}}Caused by: ", "\nCaused by: "),
    ('File "', r'(?<=\S) {1,16}File "(?=[^"\n]{1,400}", line \d)', '\n  File "'),
    (
        'File "',
        r'(?m)^( *File "[^"\n]{1,400}", line \d.{0,400}?) (?=[\w.]{0,99}(?:Error|Exception): )',
        r"\1\n",
    ),
)


def remove_color_codes(text: str) -> str:
    has_marker = any(marker in text for marker in ("\x1b", "[0", "[1", "[3", "[9"))
    return re.sub(_ANSI_COLOR, "", text) if has_marker else text


def normalize_log(text: str) -> str:
    """Return `text` without color codes, log prefixes and quote markers, with one stack frame per line."""
    text = unicodedata.normalize("NFC", text)
    for character, replacement in _CHARACTER_REPLACEMENTS.items():
        text = text.replace(character, replacement)
    text = re.sub(_LOG_PREFIX, "", unwrap_powershell_log(remove_color_codes(text)))
    for literal, pattern, replacement in _TRACE_REPAIRS:
        if literal in text:
            text = re.sub(pattern, replacement, text)
    return text


def to_lowercase(text: str) -> str:
    """Return `text` in lower case with the same length, so that indexes stay valid. Only U+0130 would expand."""
    return text.replace("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "I").lower()


def split_line_at(text: str, position: int) -> tuple[str, str]:
    """Return the parts of the line before and after `position`, each at most `_MAX_CONTEXT_CHARACTERS` long."""
    before, after = (
        text[max(0, position - _MAX_CONTEXT_CHARACTERS) : position],
        text[position : position + _MAX_CONTEXT_CHARACTERS],
    )
    return before.rpartition("\n")[2], after.partition("\n")[0]


def normalize_message(text: str) -> str:
    """Return the words of `text` without what varies between runs: addresses, ids, paths, shapes and sizes."""
    words = []
    for token in text.lower().split():
        if "/" in token or "\\" in token:
            continue
        for word in re.findall(r"\w+", token):
            if not re.fullmatch(r"\d.*|(?=.*\d)[0-9a-f]{4,}|[kmgt]i?b|bytes?", word):
                words.append(word.rstrip("0123456789").rstrip("_") if "_" in word else word)
    return " ".join(words)
