import json

import pytest

from crashlab.primitives.files import MAX_TEXT_BYTES

REPORT = """Mode of an empty tensor
PyTorch 2.5.1 on Ubuntu, docker run --memory 2g
```
torch.ones(0).mode()
```
Segmentation fault (core dumped)
"""


def test_json_has_the_documented_keys(run_crashlab, tmp_path):
    (tmp_path / "report.txt").write_bytes(REPORT.replace("\n", "\r\n").encode("utf-16"))
    process = run_crashlab("parse", tmp_path / "report.txt", "--json")
    report = json.loads(process.stdout)
    assert (process.returncode, process.stderr) == (0, "")
    assert report["signature"]["kind"] == "access_violation"
    assert [
        report[key] for key in ("framework", "version", "build", "os", "device", "inferred", "missing")
    ] == [*("pytorch", "2.5.1", None, "linux", None, [], [])]
    assert report["case"]["files"] == {"repro.py": "import torch\n\ntorch.ones(0).mode()\n"}


def test_text_output_for_stdin_with_attachment(run_crashlab, tmp_path):
    (tmp_path / "pom.xml").write_text("<dl4j.version>1.0.0-M2</dl4j.version>")
    process = run_crashlab(
        "parse", "-", tmp_path / "pom.xml", stdin="Training stops with -Xmx2g\x1b]0;title\x07"
    )
    assert process.returncode == 0
    for line in ("No crash in this report", "DL4J 1.0.0-M2", "heap 2 GiB", "Ask for"):
        assert line in process.stdout
    assert "\x1b" not in process.stdout


@pytest.mark.parametrize(
    ("size", "expected_message"),
    [(None, "No such file"), (0, "is empty"), (MAX_TEXT_BYTES + 1, "limit of 32 MiB")],
)
def test_unreadable_file_is_invalid_input(run_crashlab, tmp_path, size, expected_message):
    path = tmp_path / "report.txt"
    if size is not None:
        path.write_bytes(b"x" * size)
    process = run_crashlab("parse", path)
    assert process.returncode == 2
    assert expected_message in process.stderr
    assert "report.txt" in process.stderr
