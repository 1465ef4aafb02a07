"""Writes store.sql: real runs, stored by the release whose fingerprint version is 1.

Run it from the root of a checkout of that release, commit d49f53b, with that checkout installed:

    PYTHONPATH=. python PATH/TO/write_store.py
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crashlab.progress import Progress
from crashlab.result import FinishedRun
from crashlab.sources import load_path
from crashlab.submission import accept
from crashlab_worker.run import run_case
from crashlab_worker.settings import WorkerSettings

from crashlab.intake import read_report
from crashlab.signatures import FINGERPRINT_VERSION
from crashlab.store import retention, retests, review, runs, sightings
from crashlab.store.database import Database
from crashlab_worker.host import Host
from tests.fixtures.service import ADA, finish_next, script_case

SEGFAULT = "import ctypes\nctypes.string_at({})"
INDEX_ERROR = "rows = [{}]\nrows[5]"
# Output that does not compress, so that retention removes the evidence.
LONG_OUTPUT = "import os\nprint(os.urandom(100_000).hex())\nraise ValueError('{}')"
REPORT = """#
#  SIGSEGV (0xb) at pc=0x00007fddcd1e8a79, pid=13, tid=37
# Problematic frame:
# C  [libnd4jcpu.so+0x1be8a79]  std::_Function_handler<void (long), sd::ops::helpers::gather(int)\
::{lambda(long)#2}>::_M_invoke(long&&)+0x59
"""


def store_run(database, host, title, submission):
    """Run and store `submission`, and return the run's id and fingerprint."""
    finished_run = run_case(submission, host, Progress())
    output = finished_run.evidence.output.replace(str(host.settings.cache), "/cache")
    runs.add(database, runs.Order(submission.with_fields(title=title), ADA), "cpu")
    report = submission.report_text and sightings.report_evidence(submission.report_text, {})
    stored_run = FinishedRun(finished_run.result, {}, replace(finished_run.evidence, output=output))
    return finish_next(database, stored_run, report), finished_run.result.signature.fingerprint


def fill_store(database, host):
    def store_script(title, script):
        return store_run(database, host, title, accept(script_case(script)))

    for title in ("ctc_loss", "ctc_loss again"):
        run_id, ctc_loss = store_run(
            database, host, title, load_path(Path("repro_cases/pytorch-ctc-loss-label"), {}, {})
        )
    review.set_state(database, ctc_loss, "fixed", "2.6.0")
    retests.save(
        database, retests.Retest(ctc_loss, "", "case", "2.6.0", "2.5.1", run_id, run_id, "fixed", time.time())
    )

    # One merge in each order of storage.
    segfaults = [store_script(f"segfault {address}", SEGFAULT.format(address))[1] for address in (1, 2, 3)]
    review.merge(database, segfaults[0], segfaults[1])
    review.merge(database, segfaults[2], segfaults[1])
    review.set_state(database, segfaults[1], "ignored")

    for value in (1, 2):
        _, index_error = store_script(f"index error {value}", INDEX_ERROR.format(value))
    review.set_state(database, index_error, "ignored")

    _, expired = store_script("expired", LONG_OUTPUT.format("the batch has no rows"))
    review.set_state(database, expired, "fixed", "1.20.0")
    store_script("partly expired", LONG_OUTPUT.format("the mask has another shape"))
    store_script("partly kept", "raise ValueError('the mask has another shape')")

    evidence = sightings.report_evidence(REPORT, {})
    report_fields = {
        "source_url": "https://tracker.example/1",
        "owner": "tracker",
        "public": True,
        "title": "gather",
    }
    review.set_state(
        database, sightings.index_report(database, read_report(REPORT), evidence, **report_fields), "ignored"
    )
    retention.apply(database, max_age=0, max_bytes=0)


if __name__ == "__main__":
    assert FINGERPRINT_VERSION == 1
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "crashlab.db")
        with closing(Database.open(f"sqlite:///{path}")) as database, Host(WorkerSettings.load()) as host:
            fill_store(database, host)
        with closing(sqlite3.connect(path)) as connection:
            Path(__file__).with_name("store.sql").write_text("\n".join(connection.iterdump()) + "\n")
