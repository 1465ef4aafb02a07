"""Runs the reports in `stub_reports/`. In those named `negative-*`, only an invalid stub gives the reported crash."""

import json
from pathlib import Path

import pytest

REPORT_PATHS = sorted(Path(__file__).with_name("stub_reports").glob("*.txt"))
DEFAULT_REPORTS = ("onnxruntime-feed-repair", "negative-onnxruntime-zero", "pytorch-uncalled-module")


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=() if path.stem in DEFAULT_REPORTS else pytest.mark.sweep)
        for path in REPORT_PATHS
    ],
)
def test_report_gets_its_verdict(run_crashlab, path):
    result = json.loads(run_crashlab("run", str(path), "--json").stdout)
    expected_verdict = "needs_info" if path.stem.startswith("negative") else "reproduced"
    assert result["verdict"] == expected_verdict, result["summary"]
