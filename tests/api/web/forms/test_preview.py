from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.primitives.errors import InvalidInputError
from crashlab_api.web.forms.preview import build_preview
from crashlab_api.web.forms.run_form import RunForm
from tests.api.web.samples import LAYERS, REPORT, SCRIPT, TRACEBACK

CASE = "script: repro.py\nversion: 2.10\n"


def build_form(files=None, **values):
    return RunForm(
        defaultdict(str, values), files={name: text.encode() for name, text in (files or {}).items()}
    )


@pytest.mark.parametrize(
    ("text", "files", "expected_subject", "has_reported_crash"),
    [
        (REPORT, {}, "repro.py", True),
        ("", {"issue.md": REPORT}, "repro.py", True),
        (SCRIPT, {}, "repro.py", False),
        (LAYERS, {}, "model.json", False),
        (f"```json\n{LAYERS}\n```\n", {}, "model.json", False),
        (LAYERS, {"crash.log": TRACEBACK}, "model.json", True),
        ("", {"net.json": LAYERS}, "net.json", False),
        ("", {"net.txt": LAYERS}, "model.json", False),
        (TRACEBACK, {"net.json": LAYERS}, "net.json", True),
        (TRACEBACK, {"mine.py": SCRIPT, "data.json": "[1, 2]"}, "mine.py", True),
        (REPORT, {"data.json": '{"rows": 3}'}, "repro.py", True),
        (CASE, {"repro.py": SCRIPT, "other.py": SCRIPT}, "repro.py", False),
        ("", {"case.yaml": CASE, "repro.py": SCRIPT, "notes.txt": TRACEBACK}, "repro.py", False),
        (TRACEBACK, {"case.yaml": CASE, "repro.py": SCRIPT}, "repro.py", True),
        ("", {"mine.py": SCRIPT, "rows.json": "one\ntwo: [", "empty.txt": " "}, "mine.py", False),
    ],
)
def test_preview_selects_subject_and_report(text, files, expected_subject, has_reported_crash):
    resolved_case = build_preview(build_form(files, text=text, shape="1,3,8,8")).resolved_case
    case = resolved_case.submission.case
    assert (case.model or case.script, bool(resolved_case.reported)) == (expected_subject, has_reported_crash)


def test_text_file_beside_script_is_report_only_if_it_shows_crash():
    uploads = {"vocab.txt": "apple\npear\n", "mine.py": SCRIPT}
    submission = build_preview(build_form(uploads)).submission
    assert (submission.case.report, set(submission.files)) == (None, set(uploads))
    submission = build_preview(build_form({**uploads, "crash.log": TRACEBACK})).submission
    assert (submission.report_text, "vocab.txt" in submission.files) == (TRACEBACK, True)


def test_pasted_report_does_not_overwrite_upload():
    submission = build_preview(build_form({"report.txt": "an older log"}, text=REPORT)).submission
    assert (submission.report_text, submission.files["attached-report.txt"]) == (REPORT, b"an older log")


def test_script_key_selects_among_several_scripts():
    form = build_form({"a.py": SCRIPT, "b.py": SCRIPT}, more="script: b.py")
    assert build_preview(form).submission.case.script == "b.py"


@pytest.mark.parametrize(
    ("files", "values", "expected_control", "expected_message"),
    [
        ({}, {"text": LAYERS}, "shape", "does not specify an input shape"),
        ({}, {"text": '{"layers": [}'}, "text", "line 1"),
        ({"net.json": '{"layers": [}'}, {}, "files", "line 1"),
        ({"case.yaml": "version: [", "repro.py": SCRIPT}, {}, "files", "not valid YAML"),
        ({}, {"text": "op: torch.relu\ninputs: [2, 3"}, "text", "not valid YAML at line"),
        ({"net.json": ""}, {}, "files", "is empty"),
        ({"x.npy": "data"}, {}, "files", "no input is a case"),
        ({}, {"text": REPORT, "version": "2 or 3"}, "version", "not a version"),
        ({}, {"text": REPORT, "more": "just words"}, "more", "keys of a case"),
        ({}, {"text": LAYERS, "shape": "1,3", "dtype": "decimal"}, "dtype", "not a data type"),
    ],
)
def test_problem_maps_to_form_control(files, values, expected_control, expected_message):
    form = build_form(files, **values)
    with pytest.raises(InvalidInputError, match=expected_message) as raised:
        build_preview(form)
    assert form.get_control_id(raised.value.problems[0]) == expected_control


@given(
    st.lists(st.lists(st.integers(0, 999), min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from(
        [("{}", " / "), ("{}", " and "), ("[{}]", ", "), ("({})", " "), ("torch.Size([{}])", ", ")]
    ),
)
def test_shape_field_accepts_common_separators(shapes, style):
    shape_text = style[1].join(style[0].format(", ".join(map(str, shape))) for shape in shapes)
    case = build_preview(build_form(text=LAYERS, shape=shape_text)).submission.case
    assert [tensor.shape for tensor in case.inputs] == shapes
