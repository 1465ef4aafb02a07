from pathlib import Path
from unittest import mock

import pytest

from crashlab.cases.case_loader import classify_file, load_path
from crashlab.domain import submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import read_text
from crashlab.primitives.units import GiB

CASE = "script: repro.py\nlimits:\n  heap: 1g\n"
LAYERS = b'[{"layer": "Linear", "args": [3, 4]}]'


@pytest.fixture
def case_directory(tmp_path):
    (tmp_path / "case.yaml").write_text(CASE)
    (tmp_path / "repro.py").write_text("import torch\n")
    return tmp_path


def test_directory_excludes_hidden_files_symlinks_and_nested_cases(case_directory):
    for name in ("data/words.txt", ".env", "control/case.yaml"):
        (case_directory / name).parent.mkdir(exist_ok=True)
        (case_directory / name).write_text("x")
    (case_directory / "link").symlink_to("/etc/passwd")
    assert sorted(load_path(case_directory, {}, {}).files) == ["data/words.txt", "repro.py"]
    assert sorted(load_path(case_directory / "case.yaml", {}, {}).files) == ["repro.py"]


def test_symlink_outside_case_directory_is_rejected(case_directory):
    (case_directory / "repro.py").unlink()
    (case_directory / "repro.py").symlink_to("/etc/passwd")
    with pytest.raises(InvalidInputError, match="is a link that leaves the case directory"):
        load_path(case_directory, {}, {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encoding_and_line_ends_are_accepted(case_directory, encoding):
    expected_case = load_path(case_directory, {}, {}).case
    (case_directory / "case.yaml").write_text(CASE, encoding=encoding, newline="\r\n")
    assert load_path(case_directory, {}, {}).case == expected_case


def test_config_is_parsed_once(tmp_path):
    (tmp_path / "net.json").write_bytes(LAYERS)
    with mock.patch.object(submission, "load_document", wraps=submission.load_document) as load:
        case = load_path(tmp_path / "net.json", {"shapes": ["1x3"]}, {}).case
    assert (case.to_dict()["framework"], load.call_count) == ("pytorch", 1)


@pytest.mark.parametrize(
    ("source", "name"),
    [("issue.md", "report.txt"), ("repro.py", "repro.py"), ("case.yaml", "repro.py"), (".", "repro.py")],
)
def test_attachment_does_not_replace_source_file(case_directory, source, name):
    (case_directory / "issue.md").write_text("It crashed")
    source_files = load_path(case_directory / source, {}, {}).files
    assert load_path(case_directory / source, {}, {name: source_files[name]}).files == source_files
    assert load_path(case_directory / source, {}, {name: b"notes"}).files == {
        **source_files,
        f"attached-{name}": b"notes",
    }


def test_report_override_replaces_case_report(case_directory):
    (case_directory / "case.yaml").write_text(f"{CASE}report: report.txt")
    (case_directory / "report.txt").write_text("Older")
    files = load_path(case_directory, {"report": "report.txt"}, {"report.txt": b"Newer"}).files
    assert (sorted(files), read_text(files["report.txt"], "report")) == (["report.txt", "repro.py"], "Newer")


def test_unbounded_stream_is_rejected():
    with pytest.raises(InvalidInputError, match="the piped input is larger than the limit of 32 MiB"):
        load_path(Path("/dev/zero"), {}, {})


def test_flags_override_the_case(tmp_path):
    (tmp_path / "case.yaml").write_text(
        f"model: {LAYERS.decode()}\ninputs: [{{shape: [1, 3], dtype: half}}]\nlimits: {{cpus: 1}}"
    )
    fields = load_path(tmp_path, {"shapes": ["8x3"], "limits": {"memory": "2g"}}, {}).case.to_dict()
    assert fields["inputs"] == [{"shape": [8, 3], "dtype": "float16"}]
    assert fields["limits"] == {"memory": 2 * GiB, "cpus": 1}


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("net.ONNX", b"\0", {"model": "net.ONNX"}),
        ("Main.java", b"", {"script": "Main.java"}),
        ("net.json", LAYERS, {"model": "net.json"}),
        ("stdin", LAYERS, {"model": "model.json"}),
        ("stdin", b"op: relu\ninputs: 1x3", {"op": "relu", "inputs": "1x3"}),
        ("stdin", b"model: ResNet\nOS: Windows\nerror: crash\nGPU: none\nRAM: 8", {"report": "report.txt"}),
        ("bug.md", b"[main] ERROR it crashed", {"report": "report.txt"}),
    ],
)
def test_file_is_classified_by_name_or_content(name, content, fields):
    assert classify_file(name, content)[0] == fields


def test_malformed_json_file_raises_json_error():
    with pytest.raises(InvalidInputError, match=r"not valid JSON at line 1, column 1: .* the // comment"):
        classify_file("net.json", b"// mine\n" + LAYERS)


def test_missing_path_error_names_path(tmp_path):
    with pytest.raises(InvalidInputError, match="nothing: No such file"):
        load_path(tmp_path / "nothing", {}, {})


def test_framework_is_inferred_from_script_with_cr_line_ends(tmp_path):
    (tmp_path / "repro.py").write_bytes(b"import os\rimport torch\r")
    assert load_path(tmp_path / "repro.py", {}, {}).case.framework == "pytorch"


@pytest.mark.parametrize(
    ("report", "overrides", "expected"),
    [
        ("Training this network ends the process.", {}, "train"),
        ("Training this network ends the process.", {"action": "infer"}, "infer"),
        ("After training, model.predict(x) ends the process.", {}, "infer"),
        ("It ends the process.", {}, "infer"),
    ],
)
def test_action_is_inferred_from_report_unless_overridden(tmp_path, report, overrides, expected):
    (tmp_path / "net.json").write_text('[{"layer": "Linear", "args": [3, 2]}]')
    overrides = {**overrides, "shapes": ["2,3"], "report": "issue.txt"}
    assert load_path(tmp_path / "net.json", overrides, {"issue.txt": report.encode()}).case.action == expected
