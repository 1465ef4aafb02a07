"""Splits a report into passages of prose, output and errors, and collects the identifiers of its code."""

import keyword
import re
from dataclasses import dataclass
from functools import cached_property

from crashlab.domain.facts import FactSource
from crashlab.patterns.report_text import compile_alternatives, describes_success

_MAX_PASSAGE_CHARACTERS = 1500
_MAX_EVIDENCE_CHARACTERS = 160
_FRAME = re.compile(
    r"at [\w.$/<>]+\(|File \"|#\d+ +0x|[jJCV] +[\[\d]|-*> ?\d+ |\d+ {1,12}[a-z]\w*(?: =|[.(])"
)
_CODE = compile_alternatives(
    r"(?:>>>|\.\.\.|\(Pdb\)|ipdb>|->|In ?\[[\d ]*\]:) ",
    r"(?:import|def|class) [\w.]+(?:$|[,(:;]| as )|from [\w.]+ import ",
    r"(?:for|while|if|with|elif) .*:\s*(?:#.*)?$|(?:return|yield) |.*\) ?(?:throws \w+ ?)?\{$",
    r"(?:[\w.<>\[\]]+,? ){0,3}[\w.\[\]]+ ?[-+*/]?= ?(?:new )?[\w.]+[(\[]",
    r"(?!torch\.Size|tf\.Tensor)[a-z_]\w*+(?:\.\w++)++\(|print\(|[.@]\w+\(|[^#]*[^\s#];\s*(?://.*)?$",
)
_LITERAL_ASSIGNMENT = re.compile(r"(?:[\w.]+ = |['\"]\w+['\"]: )(?!.*[A-Za-z]+ [a-z]+ [a-z]+ [a-z])")
_SHAPE_ROW = re.compile(
    r"\| *`?(?P<name>[A-Za-z_][\w.]*+)`? *\| *"
    r"`?(?P<shape>(?:torch\.Size\()?[(\[][\w?, ]{1,80}[)\]]\)?)`? *\|(?P<rest>.*)"
)
_COMMENT = re.compile(r"\s(?:#|//) ?")
_ERROR = re.compile(
    r"(?:Error|Exception)\b[^\n]{0,40}:|[Cc]heck failed|[Ff]ailed to |\berror: |Invalid argument"
    r"|^Exception in thread "
)
_WORDS = re.compile(r"[A-Za-z']+,? [a-z']+,? [a-z`']")
_CLAUSE_END = re.compile(r"[.!?;] |, (?:but|while|and) | but | while | whereas ")
_VARIABLE = re.compile(r"(?<![\w.\"'])(?:self\.)?[A-Za-z_]\w*+(?!\()")


@dataclass(frozen=True)
class Passage:
    """One line, a wrapped sentence or the trailing comment of `code`."""

    text: str
    source: FactSource
    # The statement that a comment annotates, or that precedes a line of output.
    code: str = ""

    def get_clause(self, start: int, end: int) -> tuple[str, str]:
        """Return the parts of the enclosing clause before `start` and after `end`."""
        return (
            _CLAUSE_END.split(self.text[max(0, start - 200) : start])[-1],
            _CLAUSE_END.split(self.text[end : end + 200])[0],
        )

    def get_evidence(self, start: int, end: int) -> str:
        """Return `text[start:end]` within its clause, shortened at word boundaries."""
        before, after = self.get_clause(start, end)
        margin = max(0, _MAX_EVIDENCE_CHARACTERS - (end - start)) // 2
        before = before if len(before) <= margin else before[-margin - 1 :].partition(" ")[2]
        after = after if len(after) <= margin else after[: margin + 1].rpartition(" ")[0]
        return " ".join((before + self.text[start:end][:_MAX_EVIDENCE_CHARACTERS] + after).split()).rstrip(
            ".:"
        )

    def is_working_variant(self, start: int, end: int) -> bool:
        """Return whether the text states that the failure does not occur with the value at `start:end`."""
        before, after = self.get_clause(start, end)
        return self.source == "prose" and describes_success(f"{before} {after}")


@dataclass(frozen=True)
class PassageList:
    passages: tuple[Passage, ...]
    code_lines: tuple[str, ...]

    @cached_property
    def variables(self) -> frozenset[str]:
        """The identifiers that `code_lines` use other than as a function or an attribute."""
        names = {name for line in self.code_lines for name in _VARIABLE.findall(line)}
        names |= {name.removeprefix("self.") for name in names}
        return frozenset(name for name in names if not keyword.iskeyword(name))


def split_passages(text: str) -> PassageList:
    passages: list[Passage] = []
    code_lines: list[str] = []
    previous_code, is_sentence_open = "", False
    for raw_line in text.split("\n"):
        line = raw_line.strip()[:_MAX_PASSAGE_CHARACTERS]
        if row := _SHAPE_ROW.fullmatch(line):
            line = f"`{row['name']}` has shape {row['shape']}, {' '.join(row['rest'].replace('|', ' ').split())}."
        continues_sentence, is_sentence_open = is_sentence_open, False
        if not line or _FRAME.match(line):
            continue
        code, *comments = _COMMENT.split(line, maxsplit=1)
        if _CODE.match(code[:300]) and not _ERROR.search(code[:200]) and "`" not in code:
            code_lines.append(previous_code := code)
            passages += [Passage(comment, "prose", code) for comment in comments]
            continue
        if _LITERAL_ASSIGNMENT.match(line):
            code_lines.append(code)
            passages += [Passage(code, "code"), *(Passage(comment, "prose", code) for comment in comments)]
            continue
        source = _classify_line(line)
        if continues_sentence and source != "error" and not line[0].isupper() and line[0] not in "-*#":
            line, source = f"{passages.pop().text} {line}", "prose"
        passages.append(Passage(line, source, previous_code if source == "output" else ""))
        is_sentence_open = source == "prose" and line[-1] not in ".!?:" and line[0] != "#"
        is_sentence_open &= len(line) < _MAX_PASSAGE_CHARACTERS // 2
        previous_code = ""
    return PassageList(tuple(passages), tuple(code_lines))


def _classify_line(line: str) -> FactSource:
    error = _ERROR.search(line)
    if error and not _WORDS.search(line, 0, error.start()):
        return "error"
    return "prose" if "`" in line or _WORDS.search(line) else "output"
