import pytest

from crashlab.cases.case_loader import load_path
from crashlab.primitives.errors import InvalidInputError
from crashlab.validation.submissions import validate_submission

SHADER_SCRIPT = 'import torch\nSHADER = """\nvoid main() {}\n"""\n'
JAVA_SCRIPT = "import org.nd4j.linalg.factory.Nd4j;\nclass A { public static void main(String[] a) {} }\n"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"script": SHADER_SCRIPT, "framework": "pytorch"}, ("pytorch", "repro.py")),
        ({"script": SHADER_SCRIPT}, ("pytorch", "repro.py")),
        ({"script": "import torch; print('void main()')"}, ("pytorch", "repro.py")),
        ({"script": "import torch; torch.zeros(1).shape"}, ("pytorch", "repro.py")),
        ({"script": JAVA_SCRIPT}, ("dl4j", "Repro.java")),
        ({"script": "import static java.lang.Math.*;\n" + JAVA_SCRIPT}, ("dl4j", "Repro.java")),
    ],
)
def test_inline_script_file_name_matches_language(fields, expected):
    case = validate_submission(fields).case
    assert (case.framework, case.script) == expected


@pytest.mark.parametrize(
    "text", ["SIGSEGV in libnd4jcpu.so", "0xC0000409 in jvm.dll", "Segfault in train.py"]
)
def test_one_line_report_ending_in_file_name_is_inline_text(text, tmp_path):
    assert validate_submission({"report": text}).report_text == text
    (tmp_path / "case.yaml").write_text(f"report: {text}")
    assert load_path(tmp_path / "case.yaml", {}, {}).report_text == text


@pytest.mark.parametrize("name", ["report.txt", "my report (1).TXT", "crash.dump"])
def test_missing_report_file_is_rejected(name):
    with pytest.raises(InvalidInputError, match="there is no file"):
        validate_submission({"report": name})


def test_existing_file_takes_precedence_over_inline_text(tmp_path):
    (tmp_path / "case.yaml").write_text("report: my crash.dump")
    (tmp_path / "my crash.dump").write_text("SIGSEGV")
    assert load_path(tmp_path / "case.yaml", {}, {}).report_text == "SIGSEGV"
