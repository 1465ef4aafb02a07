import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.intake.report_parser import read_report
from crashlab.primitives.files import decode_file
from crashlab.validation.submissions import validate_submission

REPORTS = [
    """Pooling fails
DL4J 1.0.0-beta7 on Ubuntu 20.04, with -Xmx2g. It's the "same" mode.
Failed to execute op maxpool2d. Attempted to execute with 1 inputs, 1 outputs, 0 targs,0 bargs and 2 iargs. \
Inputs: [(FLOAT,[1,2,3,3],c)]. Outputs: [(FLOAT,[1,2,3,3],c)]. tArgs: -. iArgs: [2, 2]. bArgs: -.
java.lang.RuntimeException: Op [maxpool2d] execution failed
\tat org.nd4j.linalg.cpu.nativecpu.ops.NativeOpExecutioner.exec(NativeOpExecutioner.java:1594)
""",
    """PyTorch version: 2.5.1
OS: Windows 10
```python
>>> import torch
>>> for mode in ("a", 'b'):
...     torch.ones(0).mode()
```
Process finished with exit code -1073741819 (0xC0000005)
""",
    """ND4J m2.1, JDK 11, on macOS
{code:java}
INDArray x = Nd4j.create(2, 2);
if (x.rank() > 1) {
    System.out.println("sum " + x.sum());
}
{code}
It dies after 40 iterations.
java.lang.OutOfMemoryError: Java heap space
""",
    """### TensorFlow version

2.18.0

The input shape is 4x8.
```json
{"class_name": "Sequential",
 "config": {"layers": []}}
```
Aborted (core dumped)
""",
]


def build_line_prefixer(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


def use_curly_quotes(text):
    parts = text.split('"')
    quotes = "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
    return parts[0] + "".join(quotes[index % 2] + part for index, part in enumerate(parts[1:]))


TRANSFORMS = [
    use_curly_quotes,
    lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
    lambda text: text.replace("\n", "  \n"),
    lambda text: "\n\n" + text.rstrip(),
]
PREFIXES = [
    str,
    build_line_prefixer("> "),
    build_line_prefixer("2024-01-02T03:04:05.678Z "),
    build_line_prefixer("\x1b[0m"),
]


def parse_report_fields(text):
    report = read_report(text)
    fields = report.model_dump(exclude={"inferred"})
    if report.case:
        fields["case"]["files"] = {name: text.split() for name, text in report.case.get("files", {}).items()}
    return fields


@settings(max_examples=150)
@given(
    st.sampled_from(REPORTS),
    st.lists(st.sampled_from(TRANSFORMS), max_size=2, unique=True),
    st.sampled_from(PREFIXES),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_encoding_and_formatting_do_not_change_parsed_report(report, transforms, prefix, line_end, encoding):
    text = report
    for transform in transforms:
        text = transform(text)
    expected = parse_report_fields(report)
    assert expected["case"]
    assert parse_report_fields(decode_file(prefix(text).replace("\n", line_end).encode(encoding))) == expected


@pytest.mark.parametrize("text", REPORTS)
@pytest.mark.parametrize("change_case", [str.upper, str.lower, str.title])
def test_letter_case_does_not_change_the_environment(text, change_case):
    field_names = {"framework", "version", "os", "runtime", "limits", "steps"}
    assert read_report(change_case(text)).model_dump(include=field_names) == read_report(text).model_dump(
        include=field_names
    )


WORDS = sorted({word for text in REPORTS for word in text.split(" ")})
LINES = [line for text in REPORTS for line in text.splitlines(keepends=True)]
PATHOLOGICAL_STRINGS = [
    "\0",
    "\ud800",
    "\f",
    "İ",
    "9" * 5000,
    "(" * 300,
    '[{"layer": ' * 1200,
    '"""',
    "/*",
    "<!--",
    "&#0;",
]
TEXTS = st.lists(
    st.sampled_from(REPORTS + LINES) | st.sampled_from(WORDS + PATHOLOGICAL_STRINGS) | st.text(max_size=8),
    max_size=25,
).map("".join)
NAMES = st.sampled_from(["a.py", "repro.py", "A.java", "a.json", "a.ipynb", "a.zip", "hs_err.log", "a.onnx"])


@settings(max_examples=400)
@given(
    TEXTS,
    st.dictionaries(NAMES, TEXTS.map(lambda text: text.encode(errors="replace")) | st.binary(), max_size=2),
)
def test_arbitrary_text_parses_and_extracted_case_is_valid(text, attachments):
    report = read_report(text, attachments)
    assert json.loads(report.model_dump_json())["case"] == report.case
    assert validate_submission(report.case, attachments).case.subject if report.case else report.missing


@settings(max_examples=200)
@given(
    st.sampled_from(REPORTS),
    st.integers(0, 500),
    st.integers(0, 40),
    st.sampled_from(["", *PATHOLOGICAL_STRINGS]),
)
def test_corrupted_report_parses_without_raising(text, start, length, insertion):
    report = read_report(text[:start] + insertion + text[start + length :])
    assert report.case or report.missing
