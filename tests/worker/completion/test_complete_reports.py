"""Tests that a report with complete code and a stated release does not import the completion engine."""

import json

from tests.worker.reproduction.test_verdict_evidence import CRASHING_SCRIPT, build_report_fields


def test_complete_report_imports_no_completion_code(run_crashlab):
    report = build_report_fields(CRASHING_SCRIPT)["report"]
    process = run_crashlab("run", "-", "--json", stdin=report, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert json.loads(process.stdout)["verdict"] == "reproduced"
    assert "crashlab_worker.pipeline.run" in process.stderr
    for module in (
        "crashlab_worker.completion",
        "crashlab_worker.runtimes.completion",
        "crashlab.intake.facts",
    ):
        assert module not in process.stderr
