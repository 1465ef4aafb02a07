import pytest

from crashlab.intake.report_parser import read_report
from crashlab.store.access import SYSTEM
from crashlab.store.crashes import crash_queries, crash_updates, occurrences
from crashlab.store.crashes.evidence import build_report_evidence
from tests.core.signatures import samples
from tests.fixtures.runs import build_op_failure, finish_next_run, queue_run

ISSUE = "https://tracker.example/issues/1"
REPORT = "Training dies.\nSegmentation fault (core dumped)"
REPORTED = read_report(REPORT).signature


def classify_segfault(script_digest):
    return samples.classify_trial("", "SIGSEGV", subject_digest=script_digest)


def store_run(database, observed, reported=None, verdict="reproduced", version="1.0.0-M2", **request_fields):
    queue_run(database, **request_fields)
    finish_next_run(
        database, build_op_failure("unused", version, verdict=verdict, signature=observed, reported=reported)
    )


def index_report(database):
    report_fields = {"source_url": ISSUE, "owner": "tracker", "public": True}
    occurrences.index_report(
        database, read_report(REPORT), build_report_evidence(REPORT, {}), **report_fields
    )


def list_counts(database):
    return sorted(
        (crash.count, crash.runs, crash.reports)
        for crash in crash_queries.list_crashes(database, SYSTEM).items
    )


def test_reproducing_runs_merge_with_the_report_regardless_of_script(database):
    signatures = [classify_segfault("1f"), classify_segfault("2e")]
    for signature in signatures:
        store_run(database, signature, REPORTED)
    assert list_counts(database) == [(2, 2, 2)]
    assert (
        len(
            {
                crash_queries.get_crash(database, signature.fingerprint, SYSTEM).fingerprint
                for signature in (*signatures, REPORTED)
            }
        )
        == 1
    )


@pytest.mark.parametrize("is_indexed_first", [True, False])
def test_tracker_report_and_its_run_are_one_crash(database, is_indexed_first):
    if is_indexed_first:
        index_report(database)
    store_run(database, classify_segfault("1f"), REPORTED, source_url=ISSUE)
    index_report(database)
    assert list_counts(database) == [(2, 1, 1)]


def test_earlier_run_of_the_script_joins_the_report(database):
    index_report(database)
    store_run(database, classify_segfault("1f"), verdict="crashed")
    store_run(database, classify_segfault("1f"), REPORTED, source_url=ISSUE)
    assert list_counts(database) == [(3, 2, 1)]


@pytest.mark.parametrize("verdict", ["crashed", "different_crash"])
def test_non_reproducing_run_is_not_merged(database, verdict):
    store_run(database, classify_segfault("1f"), REPORTED, verdict)
    assert list_counts(database) == [(1, 0, 1), (1, 1, 0)]


def test_two_causes_are_not_merged_through_a_report_that_omits_the_cause(database):
    reported = samples.classify_report(samples.format_op_failure("conv1d"))
    for cause in ("could not create a descriptor", "the bias has another shape"):
        store_run(database, samples.classify_trial(samples.format_op_failure("conv1d", cause)), reported)
    assert [run_count for _, run_count, _ in list_counts(database)] == [1, 1]


def test_manual_unmerge_is_not_reversed(database):
    store_run(database, classify_segfault("1f"), REPORTED)
    crash_updates.unmerge_crash(database, REPORTED.fingerprint)
    store_run(database, classify_segfault("1f"), REPORTED)
    assert list_counts(database) == [(2, 0, 2), (2, 2, 0)]


@pytest.mark.parametrize(
    ("state", "version", "expected"),
    [("ignored", "1.0.0-M2", "ignored"), ("fixed", "1.0.0-beta7", "fixed"), ("fixed", "1.0.0-M2.1", "open")],
)
def test_report_state_is_kept_unless_the_run_is_a_regression(database, state, version, expected):
    index_report(database)
    crash_updates.set_crash_state(database, REPORTED.fingerprint, state, "1.0.0-M2")
    store_run(database, classify_segfault("1f"), REPORTED, version=version, source_url=ISSUE)
    assert [crash.state for crash in crash_queries.list_crashes(database, SYSTEM).items] == [expected]


@pytest.mark.parametrize("is_symptom_stored", [True, False])
def test_cause_joins_the_stored_crash_of_its_symptom(database, is_symptom_stored):
    symptom = samples.classify_trial("free(): invalid pointer", "SIGABRT", subject_digest="1f")
    cause = classify_segfault("1f")
    if is_symptom_stored:
        store_run(database, symptom, verdict="crashed")
        crash_updates.set_crash_state(database, symptom.fingerprint, "ignored", None)
    queue_run(database)
    finish_next_run(database, build_op_failure("unused", "1.0.0-M2", signature=cause, symptom=symptom))
    crash = crash_queries.get_crash(database, cause.fingerprint, SYSTEM)
    expected = (symptom.fingerprint, "ignored", 2) if is_symptom_stored else (cause.fingerprint, "open", 1)
    assert (crash.fingerprint, crash.state, crash.runs) == expected
