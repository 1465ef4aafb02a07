import pytest

from crashlab.cases.case_loader import load_path
from crashlab.cases.resolution import parse_submission_report
from tests.core.signatures.samples import format_jvm_banner, format_op_failure

CRASH_FILE = format_jvm_banner("libnd4jcpu.so", "gather")


@pytest.fixture
def case_directory(tmp_path):
    (tmp_path / "case.yaml").write_text("script: Repro.java\nreport: report.txt\n")
    (tmp_path / "Repro.java").write_text("Nd4j.ones(1);\n")
    return tmp_path


def test_overridden_report_is_not_read(case_directory, tmp_path_factory):
    (case_directory / "report.txt").write_text(CRASH_FILE)
    other_report = tmp_path_factory.mktemp("elsewhere") / "other.txt"
    other_report.write_text("ND4J gives wrong sums.")
    assert (
        parse_submission_report(
            load_path(case_directory, {"report": other_report.name}, {other_report.name: other_report})
        ).signature
        is None
    )


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("ND4J dies.", "Segmentation fault in gather"),
        ("ND4J dies with exit code 134.", "Segmentation fault in gather"),
        ("ND4J dies with exit code 137.", "Killed for memory (SIGKILL)"),
        (format_op_failure("concat"), "Op failure in concat"),
        ("terminate called after throwing an instance of 'x'\n what(): bad rank", "bad rank"),
    ],
)
def test_attached_file_extends_but_does_not_override_report(case_directory, text, title):
    (case_directory / "report.txt").write_text(f"On Windows 10.\n{text}")
    (case_directory / "hs_err.txt").write_text(CRASH_FILE)
    report = parse_submission_report(load_path(case_directory, {}, {}))
    assert (report.signature.title, report.os) == (title, "windows")
