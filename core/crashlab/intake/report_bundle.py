"""A report's body and attachments, classified as code, logs, documents or models."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from crashlab.domain.evidence import Evidence
from crashlab.domain.submission import BINARY_MODEL_SUFFIXES
from crashlab.intake.excerpts import excerpt_text
from crashlab.intake.markup import BLOCK_SEPARATOR, strip_markup
from crashlab.languages.python.notebooks import NOTEBOOK_SUFFIX, Notebook, parse_notebook
from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.report_text import ReportText
from crashlab.primitives.files import MAX_TEXT_BYTES, Files, decode_file, decode_utf8, open_file

_SOURCE_SUFFIXES = (".py", ".java", NOTEBOOK_SUFFIX)
_NOT_LOGS = (".json", ".xml", ".gradle", ".kts", ".sbt", ".yaml", ".yml", ".toml", ".csv")
# Issue template boilerplate: "OS (e.g., Linux):", unchecked boxes and instructions for printing a version.
_HINT = re.compile(
    r"\((?:e\.g\.|for example|such as)[^()\n]{0,100}\)|\[ \] [^\n]{0,200}|TF [12]\.0: `?python -c [^\n]{0,200}",
    re.IGNORECASE,
)
_CRASH_FILE = re.compile(r"hs_err|memory-crash-dump", re.IGNORECASE)
# Trackers reject most suffixes, so reporters attach repro.py.txt.
_APPENDED_TXT_SUFFIX = re.compile(r"(?<=\.py|ava|son|ynb)\.txt$", re.IGNORECASE)


@dataclass(frozen=True)
class ReportBundle:
    body: str
    # The text of the attached code (`sources`) and of the other text attachments (`documents`), by file name.
    # A notebook has its code in `sources`, and its prose and output in `documents`.
    sources: dict[str, str]
    documents: dict[str, str]
    attachments: Files
    report_text: ReportText

    @property
    def models(self) -> list[str]:
        return [name for name in self.attachments if get_suffix(name) in BINARY_MODEL_SUFFIXES]

    @property
    def evidence(self) -> Evidence:
        crash_files = {name: text for name, text in self.documents.items() if _CRASH_FILE.search(name)}
        log_names = [
            name for name in self.documents if name not in crash_files and get_suffix(name) not in _NOT_LOGS
        ]
        logs = [self.documents[name] for name in log_names]
        return Evidence("\n".join([self.body.replace(BLOCK_SEPARATOR, "\n"), *logs]), crash_files=crash_files)

    def find_unused_name(self, stem: str, file_suffix: str) -> str:
        """Return a name for a generated file that does not collide with an attachment."""
        while stem + file_suffix in map(get_original_name, self.attachments):
            stem += "_"
        return stem + file_suffix


def get_suffix(name: str) -> str:
    return PurePosixPath(get_original_name(name)).suffix.lower()


def get_original_name(name: str) -> str:
    return _APPENDED_TXT_SUFFIX.sub("", name)


def read_bundle(text: str, attachments: Files) -> ReportBundle:
    # Text decoded from JSON may contain a lone surrogate, which cannot be stored or printed.
    text = decode_utf8(text.encode(errors="replace"))
    if notebook := parse_notebook(text):
        body = BLOCK_SEPARATOR.join(
            [strip_markup(notebook.prose), notebook.code, strip_markup(notebook.output)]
        )
    else:
        body = strip_markup(text)
    texts = _read_attached_texts(attachments)
    sources = {
        name: text.replace("\r", "\n") for name, text in texts.items() if get_suffix(name) in _SOURCE_SUFFIXES
    }
    documents = {name: text for name, text in texts.items() if name not in sources}
    for name in sources:
        if get_suffix(name) == NOTEBOOK_SUFFIX:
            notebook = parse_notebook(sources[name]) or Notebook("", "", "")
            sources[name], documents[name] = notebook.code, f"{notebook.prose}\n{notebook.output}"
    searchable_texts = [
        body.replace(BLOCK_SEPARATOR, "\n"),
        *map(strip_markup, map(excerpt_text, documents.values())),
        *sources.values(),
    ]
    report_text = ReportText(
        "\n"
        + _HINT.sub("", normalize_log(excerpt_text("\n".join(map(excerpt_text, searchable_texts)))))
        + "\n"
    )
    return ReportBundle(body, sources, documents, attachments, report_text)


def _read_attached_texts(attachments: Files) -> dict[str, str]:
    """Decode the text attachments, which share `MAX_TEXT_BYTES`. A longer file keeps its start and its end."""
    texts = {}
    names = [name for name in attachments if get_suffix(name) not in BINARY_MODEL_SUFFIXES]
    # An even length, so that UTF-16 is truncated between code units.
    edge_bytes = MAX_TEXT_BYTES // max(len(names), 1) // 4 * 2
    for name in names:
        with open_file(attachments[name]) as stream:
            head = stream.read(edge_bytes)
            size = stream.seek(0, 2)
            start = stream.seek(max(len(head), (size - edge_bytes) // 2 * 2))
            tail = stream.read()
        text = decode_file(_splice_lines(head, tail) if start > len(head) else head + tail)
        if "\0" not in text[:1024]:
            texts[name] = text
    return texts


def _splice_lines(head: bytes, tail: bytes) -> bytes:
    """Join `head` and `tail` at a line feed, since a partial character would change the detected encoding."""
    end, start = head.rfind(b"\n"), tail.find(b"\n")
    # `padding` keeps UTF-16 code units aligned if `end` and `start` differ in parity. In other encodings it only
    # adds a blank line.
    padding = b"\n" * ((end - start) % 2)
    return head[:end] + padding + tail[start:] if end >= 0 and start >= 0 else head + tail
