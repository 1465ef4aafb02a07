"""Tests the selection of the Linux or Windows build for the verdict of a case from Windows."""

import pytest

from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.onnx_scripts import PASSING_SCRIPT
from tests.fixtures.python_frameworks import ONNX_RUNTIME

FAILING_STATEMENT = "raise ValueError('the buffer has the wrong size for its shape')"
REPORT = """On Windows 11:

Traceback (most recent call last):
  File "C:\\work\\repro.py", line 2, in <module>
    raise ValueError('the buffer has the wrong size for its shape')
ValueError: the buffer has the wrong size for its shape
"""


@pytest.fixture(autouse=True)
def _wine_installation(host, require_wine):
    require_wine(host)


def create_case(windows_statement, linux_statement, **fields):
    script = f"import os\nif os.name == 'nt':\n    {windows_statement}\nelse:\n    {linux_statement}\n{PASSING_SCRIPT}"
    return {**ONNX_RUNTIME, "script": script, "report": REPORT, "trials": 1, **fields}


def test_windows_report_that_passes_on_linux_is_rerun_under_wine(run_submission):
    result = run_submission(create_case(FAILING_STATEMENT, "pass"))
    assert (result.verdict, result.match) == ("reproduced", "exact"), result.summary
    assert result.environment.wine.startswith("wine-")
    assert {"the Windows build ran under Wine", "the Linux build passed"} <= set(result.differences)


def test_windows_report_reproduced_on_linux_is_not_rerun(run_submission):
    result = run_submission(create_case("pass", FAILING_STATEMENT))
    assert (result.match, result.environment.os, len(result.trials)) == ("equivalent", "linux", 1)


def test_case_with_explicit_linux_os_is_not_rerun(run_submission):
    result = run_submission(create_case(FAILING_STATEMENT, "pass", os="linux"))
    assert (result.verdict, result.environment.os) == ("not_reproduced", "linux")


def test_wine_fault_falls_back_to_linux_with_reason_in_summary(run_submission):
    result = run_submission(
        create_case("import ctypes; ctypes.windll.kernel32.PrivCopyFileExW()", "pass", os="windows")
    )
    assert (result.verdict, result.environment.os, result.environment.wine) == (
        "not_reproduced",
        "linux",
        None,
    )
    assert result.summary.startswith(
        "No crash: 1 trial passed on ONNX Runtime 1.19.2, but it ran on Linux, not Windows"
    )
    assert "Wine does not implement KERNEL32.dll.PrivCopyFileExW" in result.summary
    assert result.trials[0].outcome == "could_not_run"


@pytest.mark.usefixtures("docker_engine")
@pytest.mark.parametrize("image", ["crashlab-test-absent", Settings.load().image])
def test_windows_case_without_wine_runs_on_linux_with_equivalent_match(image):
    with Host(Settings.load(sandbox="docker", wine_image=image)) as host:
        result = run_case(
            validate_submission(create_case("pass", FAILING_STATEMENT, os="windows")), host, Progress()
        ).result
    assert (result.verdict, result.match, result.environment.os) == ("reproduced", "equivalent", "linux")
    assert "it ran on Linux, not Windows" in result.differences
    assert "the Windows build could not be tried (This worker has no Wine)" in result.differences
