"""Runs the API against a fake tracker, and defines the sample reports of the tracker tests."""

import json
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from sqlalchemy import exists, func, or_, select

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.result import Environment, FinishedRun, Result, TrialSummary
from crashlab.signatures import classify_crash
from crashlab.store.access import SYSTEM
from crashlab.store.runs import files, run_records
from crashlab.store.schema.tables import runs as run_rows
from crashlab.store.schema.tracker_tables import threads
from tests.api.trackers.fakes.discourse import FakeDiscourse
from tests.api.trackers.fakes.github import FakeGitHub
from tests.api.trackers.fakes.gitlab import FakeGitLab
from tests.api.trackers.fakes.jira import FakeJira
from tests.fixtures.cases import DIVIDE_BY_ZERO_CASE
from tests.fixtures.runs import finish_next_run
from tests.fixtures.servers import wait_until
from tests.fixtures.service import start_api

FAKE_TRACKERS = {fake.kind: fake for fake in (FakeGitHub, FakeGitLab, FakeJira, FakeDiscourse)}
parametrize_trackers = pytest.mark.parametrize("kind", FAKE_TRACKERS)

SITE_URL = "https://crashlab.example"
SCRIPT, FRAMELESS_LOG = ((DIVIDE_BY_ZERO_CASE / name).read_text() for name in ("repro.py", "report.txt"))
OTHER_SCRIPT = SCRIPT.replace("[8, 6, 4]", "[9, 9, 9]")
# Unlike `FRAMELESS_LOG`, this log has a crash location, so two reports of it get the same fingerprint.
LOG = """Thread 1 "python" received signal SIGFPE, Arithmetic exception.
#0  0x00007f3a12c4d2a1 in onnxruntime::Div<int>::Compute(onnxruntime::OpKernelContext*) const ()
#1  0x00007f3a12d81b07 in onnxruntime::ExecuteKernel(onnxruntime::StreamExecutionContext&) ()
"""
CRASH_TEXT, FRAMELESS_CRASH_TEXT = (
    f"With onnxruntime 1.19.2 on Linux, the process dies.\n\n```\n{log.strip()}\n```"
    for log in (LOG, FRAMELESS_LOG)
)


def format_code_block(script=SCRIPT):
    return f"```python\n{script}```"


REPORT = f"{CRASH_TEXT}\n\n{format_code_block()}"
OTHER_REPORT = f"{CRASH_TEXT}\n\n{format_code_block(OTHER_SCRIPT)}"


def build_finished_run(verdict="reproduced", version="1.19.2", **fields):
    """Return the result that a worker would store for `REPORT`."""
    evidence = Evidence(LOG, ExitStatus(signal="SIGFPE")) if verdict == "reproduced" else None
    defaults = {
        "summary": f"{'Reproduced' if evidence else 'No crash'} on ONNX Runtime {version}.",
        "signature": evidence and classify_crash(evidence),
        "environment": Environment(framework="onnxruntime", version=version, runtime="3.12", os="linux"),
        "trials": [TrialSummary(outcome="crashed" if evidence else "passed", seconds=1, peak_memory=1)],
    }
    return FinishedRun(Result(verdict=verdict, **{**defaults, **fields}), {}, evidence)


class TrackerHarness(ExitStack):
    """Runs the API with `tracker` configured as "upstream". `attachment_hosts` is empty unless a test sets it."""

    def __init__(self, tracker, home, redis_url, database_url=None, service=None, **settings):
        super().__init__()
        self.tracker, self.home = tracker, home
        self._connection_urls = {
            "database_url": database_url or f"sqlite:///{home}/crashlab.db",
            "redis_url": redis_url,
        }
        self._service_settings = {"public_url": SITE_URL, **(service or {})}
        fast_settings = {"write_every": 0.05, "hooks_per_minute": 1000, "runs_per_minute": 1000}
        self._settings = {**tracker.get_settings(), **fast_settings, "attachment_hosts": [], **settings}
        self.write_settings()

    def write_settings(self, **changes):
        self._settings |= changes
        service, tracker = (
            "".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items())
            for table in (self._service_settings, self._settings)
        )
        (self.home / "crashlab.toml").write_text(f"{service}[trackers.upstream]\n{tracker}")

    def start(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CRASHLAB_HOME", str(self.home))
            patch.setenv("no_proxy", "127.0.0.1")
            self.api = self.enter_context(start_api(**self._connection_urls))
        self.database = self.api.service.database
        self.tracker.webhook_url = f"{self.api.url}/v1/hooks/upstream"
        self.callback(setattr, self.tracker, "webhook_url", None)
        return self

    def restart(self, **changes):
        self.close()
        self.write_settings(**changes)
        self.start()

    @contextmanager
    def drop_webhooks(self):
        url, self.tracker.webhook_url = self.tracker.webhook_url, None
        yield
        self.tracker.webhook_url = url

    def count_rows(self, table, *conditions):
        with self.database.connect() as connection:
            return connection.scalar(select(func.count()).select_from(table).where(*conditions))

    def wait_until_idle(self):
        """Wait until no thread has a pending read or write. Queued runs may remain."""
        has_run_ended = exists().where(run_rows.c.id == threads.c.run_id, run_rows.c.finished_at.is_not(None))
        is_due = or_(
            threads.c.read_at.is_not(None),
            threads.c.write_at.is_not(None),
            threads.c.awaiting_run & has_run_ended,
        )
        wait_until(lambda: not self.count_rows(threads, is_due))

    def list_runs(self):
        """Return all runs, oldest first, once the bot is idle."""
        self.wait_until_idle()
        return run_records.list_runs(self.database, SYSTEM).items[::-1]

    def read_submitted_files(self, run):
        """Return the content of each submitted file of `run`, by name."""
        with tempfile.TemporaryDirectory() as directory:
            submitted_files = files.load_submission(self.database, run.id, Path(directory)).files
            return {
                name: file.read_bytes() if isinstance(file, Path) else file
                for name, file in submitted_files.items()
            }

    def finish_run(self, finished_run=None):
        """Finish the next queued run as a worker would, and return its id."""
        self.wait_until_idle()
        return finish_next_run(self.database, finished_run or build_finished_run())

    def get_comments(self, issue):
        self.wait_until_idle()
        return self.tracker.get_bot_comments(issue)

    def get_only_comment(self, issue):
        (comment_text,) = self.get_comments(issue)
        return comment_text
