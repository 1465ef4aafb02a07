"""Runs the reports in `resource_reports/`. In those named `negative-*`, only a faulty stub gives the reported crash."""

import json
from pathlib import Path

import pytest

REPORT_PATHS = sorted(Path(__file__).with_name("resource_reports").glob("*.txt"))
DEFAULT_REPORTS = ("onnxruntime-missing-model", "negative-invented-divisor")


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=() if path.stem in DEFAULT_REPORTS else pytest.mark.sweep)
        for path in REPORT_PATHS
    ],
)
def test_report_gets_its_verdict(run_crashlab, path):
    result = json.loads(run_crashlab("run", str(path), "--trials", "1", "--json").stdout)
    expected_verdict = "needs_info" if path.stem.startswith("negative") else "reproduced"
    assert result["verdict"] == expected_verdict, result["summary"]
