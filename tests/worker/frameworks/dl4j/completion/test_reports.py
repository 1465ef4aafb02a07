"""Runs the incomplete reports in `reports/` through the CLI. The reports are synthetic and model-written."""

import json
from pathlib import Path

import pytest

REPORTS = sorted(Path(__file__).with_name("reports").glob("*.md"))


@pytest.mark.sweep
@pytest.mark.parametrize("report", REPORTS, ids=lambda path: path.stem)
def test_report_is_reproduced_unless_only_a_stub_could_cause_its_error(run_crashlab, report):
    result = json.loads(run_crashlab("run", str(report), "--json").stdout)
    assert result["verdict"] == ("needs_info" if report.stem.startswith("stub-") else "reproduced")
