"""Sample inputs and results for the site's tests, and a minimal HTML parser for its pages."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser

from crashlab.domain.findings import Findings
from crashlab.domain.result import TrialSummary
from crashlab.domain.source_link import SourceLink
from crashlab.primitives.units import GiB, MiB
from tests.fixtures.runs import SUBMITTER, build_op_failure, finish_next_run, queue_run

LAYERS = json.dumps([{"layer": "Conv2d", "args": [3, 8, 3]}])
SCRIPT = "import torch\n\nprint(torch.zeros(2, 3).sum())\n"
TRACEBACK = """Traceback (most recent call last):
  File "sum.py", line 3, in <module>
RuntimeError: could not create a primitive descriptor
"""
UNVERSIONED_REPORT = f"Summing zeros fails on my laptop\n\n```python\n{SCRIPT}```\n\n```\n{TRACEBACK}```\n"
REPORT = f"{UNVERSIONED_REPORT}\nPyTorch version: 2.5.1\n"

REDUCED = {
    "framework": "pytorch",
    "version": "2.10",
    "script": "repro.py",
    "env": {"SCALE": "1e3"},
    "files": {"repro.py": SCRIPT},
}
MEMORY_ERROR = {
    "type": "use_after_free",
    "access": "write",
    "function": "sd::ops::conv1d_bp::validateAndExecute",
    "frames": ["sd::ops::conv1d_bp::validateAndExecute", "sd::ops::DeclarableOp::execute"],
    "op": "conv1d_bp",
    "script_line": 14,
    "allocation_size": 153_600,
    "offset": 0,
    "allocated_at": ["sd::DataBuffer::allocatePrimary"],
    "freed_at": ["sd::DataBuffer::deletePrimary"],
    "tool": "guard allocator",
}
SOURCE_LINK = SourceLink(url="https://example.com/blob/v1/core/div.cc#L12", path="core/div.cc", line=12)
FINDINGS = Findings.model_validate(
    {
        "memory_error": MEMORY_ERROR,
        "memory_checked": True,
        "untried_releases": ["1.0.0-beta2"],
        "rate": {"crashed": 4, "trials": 5},
        "memory": {
            "fails_at": 11 * GiB,
            "passes_at": 12 * GiB,
            "largest_batch": 17,
            "limit": "heap",
            "note": "it varies",
        },
        "leak": {
            "leaking": True,
            "bytes_per_step": 3 * MiB,
            "steps_to_exhaustion": 1365,
            "seconds_to_exhaustion": 600,
            "steps": 40,
            "step": "a call of `fit`",
        },
        "releases": [
            {"version": "1.0.0-beta7", "outcome": "could_not_run", "note": "it refuses this configuration"},
            {"version": "1.0.0-M2", "outcome": "crashed"},
            {"version": "1.0.0-M2", "build": "onednn", "outcome": "different_crash"},
            {"version": "1.0.0-M2.1", "outcome": "passed"},
        ],
        "fixed_in": "1.0.0-M2.1",
        "rejected_since": "1.0.0-M3",
        "switches": [
            {
                "change": "inputs as float64",
                "outcome": "passed",
                "fields": {"settings": {"dtype": "float64"}},
                "note": "3 trials",
            },
            {"change": "one thread", "outcome": "crashed"},
        ],
        "reduced": {
            "case": REDUCED,
            "layers": 1,
            "input_elements": 6,
            "statements": 2,
            "needs": ["weights.bin"],
            "note": "its data stays",
        },
        "skipped": {"rate": "it does not apply"},
        "introduced_in": "1.0.0-M2",
        "trigger": "a mismatch of types",
        "unfinished": ["reduce"],
        "trials": 61,
        "seconds": 48.5,
    }
)
TRIAL = TrialSummary(
    outcome="crashed",
    seconds=2,
    peak_memory=GiB,
    memory_limit=2 * GiB,
    memory=[(0, 0), (1, 512 * MiB), (2, GiB)],
)


def store_finished_run(api, finished_run=None, caller=SUBMITTER, **request_fields):
    """Queue and finish a run, and return its id."""
    queue_run(api.service.database, caller, **request_fields)
    return finish_next_run(api.service.database, finished_run or build_op_failure("conv1d"))


@dataclass
class Element:
    tag: str
    attributes: dict
    text_chunks: list = field(default_factory=list)

    @property
    def raw_text(self):
        return "".join(self.text_chunks)

    @property
    def text(self):
        return " ".join(self.raw_text.split())


class ParsedPage(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.elements, self._open_elements = [], []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.elements.append(Element(tag, dict(attributes)))
        if tag not in ("input", "meta", "link", "img", "wbr"):
            self._open_elements.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open_elements.pop().tag == tag

    def handle_data(self, data):
        for element in self._open_elements:
            element.text_chunks.append(data)

    def __getitem__(self, identifier):
        (element,) = self.find_all(id=identifier)
        return element

    def find_all(self, tag=None, **attributes):
        return [
            element
            for element in self.elements
            if tag in (None, element.tag) and attributes.items() <= element.attributes.items()
        ]

    def get_form_values(self):
        """Return the fields that a browser would post from the unmodified new-run form."""
        fields = {}
        for element in self.find_all("input") + self.find_all("textarea"):
            attributes = element.attributes
            if attributes.get("type") != "file" and (
                attributes.get("type") != "checkbox" or "checked" in attributes
            ):
                value = (
                    element.raw_text[1:].replace("\n", "\r\n")
                    if element.tag == "textarea"
                    else attributes.get("value", "on")
                )
                fields.setdefault(attributes["name"], []).append(value)
        return fields


def post_form(client, fields=None, files=None, **changes):
    """Post the new-run form. Like a browser, send an empty part for a file input with no file."""
    uploads = [("files", upload) for upload in (files or {}).items()] or [("files", ("", b""))]
    return client.post("/", data={**(fields or {}), **changes}, files=uploads)
