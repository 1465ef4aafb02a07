from contextlib import closing

import pytest

from crashlab.cases.drafts import read_report_facts
from crashlab.intake.report_parser import read_report
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.completion.releases.ranking import rank_releases
from crashlab_worker.toolchains.installer import Installer
from tests.fixtures.archive_server import serve_archives


@pytest.fixture
def server():
    with serve_archives() as server:
        yield server


@pytest.fixture
def rank_report(tmp_path):
    """A function that ranks the releases for a report and its script, with an empty cache."""

    def list_ranked_releases(text, script_name, code, **fields):
        report_text = f"{text}\n\n```\n{code}\n```\n"
        submission = validate_submission(
            {"report": "report.md", "script": script_name, **fields},
            {"report.md": report_text.encode(), script_name: code.encode()},
        )
        with closing(Installer(Settings.load(cache=tmp_path / "cache"), Progress(), None)) as installer:
            facts = read_report_facts(submission)
            return list(rank_releases(submission, read_report(report_text), facts, installer))

    return list_ranked_releases
