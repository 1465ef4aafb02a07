import pytest

from crashlab.intake.report_parser import read_report
from crashlab.primitives.errors import InvalidInputError
from crashlab.store.access import PUBLIC, SYSTEM, Caller
from crashlab.store.crashes import (
    crash_queries,
    crash_updates,
    fingerprint_migration,
    occurrences,
    search_index,
)
from crashlab.store.crashes.evidence import build_report_evidence
from crashlab.store.crashes.similar import find_similar_crashes
from crashlab.store.runs import run_records
from crashlab.store.schema import tables
from tests.fixtures.runs import SUBMITTER, build_op_failure, finish_next_run, queue_run

OTHER_SUBMITTER = Caller("bo")
CONV1D, CONV2D = (build_op_failure(op).result.signature for op in ("conv1d", "conv2d"))
ISSUE = "https://tracker.example/issues/1"


def store_crashed_run(database, op, caller=SUBMITTER, version="1.0.0-M2.1", **request_fields):
    queue_run(database, caller, **request_fields)
    return finish_next_run(database, build_op_failure(op, version))


def index_report_text(database, text, source_url=ISSUE, public=True, **fields):
    evidence = build_report_evidence(text, {})
    return occurrences.index_report(
        database, read_report(text), evidence, source_url=source_url, owner="tracker", public=public, **fields
    )


def list_crash_ops(database, caller=SYSTEM, **filters):
    return [crash.signature.op for crash in crash_queries.list_crashes(database, caller, **filters).items]


def test_report_evidence_keeps_logs_and_drops_large_attachments():
    attachments = {"hs_err.log": b"# SIGSEGV", **dict.fromkeys(map(str, range(100)), b"x" * 2**20)}
    assert build_report_evidence("It died", attachments).crash_files == {"hs_err.log": "# SIGSEGV"}


def test_runs_and_reports_are_grouped_by_fingerprint(database):
    store_crashed_run(database, "conv1d", version="1.0.0-M2.1")
    store_crashed_run(database, "conv2d")
    latest_run_id = store_crashed_run(database, "conv1d", version="1.0.0-beta7")
    index_report_text(database, build_op_failure("conv1d").evidence.output, seen_at=1000)
    assert list_crash_ops(database) == ["conv1d", "conv2d"]
    crash = crash_queries.get_crash(database, CONV1D.fingerprint, SYSTEM)
    assert (crash.count, crash.runs, crash.reports, crash.latest_run) == (3, 2, 1, latest_run_id)
    assert crash.versions == ["1.0.0-beta7", "1.0.0-M2.1"]
    assert crash.first_seen.timestamp() == 1000 < crash.last_seen.timestamp()


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.0.0-beta7", ("fixed", "1.0.0-M2")), ("1.0.0-M2", ("open", None)), ("1.0.0-M2.1", ("open", None))],
)
def test_fixed_crash_reopens_on_the_fixed_release_or_later(database, version, expected):
    store_crashed_run(database, "conv1d", version="1.0.0-beta7")
    crash_updates.set_crash_state(database, CONV1D.fingerprint, "fixed", "1.0.0-M2")
    store_crashed_run(database, "conv1d", version=version)
    crash = crash_queries.get_crash(database, CONV1D.fingerprint, SYSTEM)
    assert (crash.state, crash.fixed_in) == expected


def test_run_and_its_report_count_once(database):
    queue_run(database)
    finish_next_run(database, build_op_failure("conv1d", verdict="reproduced", reported=CONV1D))
    for caller in (SYSTEM, SUBMITTER):
        crash = crash_queries.get_crash(database, CONV1D.fingerprint, caller)
        assert (crash.count, crash.runs, crash.reports) == (1, 1, 1)


def test_source_seen_on_two_releases_counts_once(database):
    reports = [
        f"DL4J {version}\n{build_op_failure('conv1d').evidence.output}"
        for version in ("1.0.0-beta7", "1.0.0-M2")
    ]
    for report in reports:
        index_report_text(database, report)
    queue_run(database, case={"version": "1.0.0-beta7"})
    finished_run = build_op_failure("conv1d", "1.0.0-M2.1", verdict="reproduced", reported=CONV1D)
    finish_next_run(database, finished_run, build_report_evidence(reports[0], {}))
    for caller in (SYSTEM, SUBMITTER):
        crash = crash_queries.get_crash(database, CONV1D.fingerprint, caller)
        assert (crash.count, crash.runs, crash.reports) == (2, 1, 2)
        assert crash.versions == ["1.0.0-M2", "1.0.0-M2.1"]


def test_edited_report_moves_and_counts_once(database):
    for op in ("conv1d", "conv1d", "conv2d", "conv2d"):
        index_report_text(database, build_op_failure(op).evidence.output)
        assert [
            (crash.signature.op, crash.count) for crash in crash_queries.list_crashes(database, SYSTEM).items
        ] == [(op, 1)]
    assert index_report_text(database, "It works now.") is None
    assert list_crash_ops(database) == []


def test_two_bare_exit_codes_never_merge(database):
    first = index_report_text(
        database, "My model dies.\nProcess finished with exit code -1073740791 (0xC0000409)"
    )
    second = index_report_text(
        database, "Loading fails.\nProcess finished with exit code -1073740791 (0xC0000409)", f"{ISSUE}0"
    )
    assert first != second
    assert [crash.count for crash in crash_queries.list_crashes(database, SYSTEM).items] == [1, 1]


def test_private_runs_are_hidden_from_other_submitters(database):
    private_run_id = store_crashed_run(database, "conv1d", SUBMITTER, "1.0.0-beta7", title="Project Nightjar")
    store_crashed_run(database, "conv2d", SUBMITTER)
    assert list_crash_ops(database, OTHER_SUBMITTER) == []
    assert crash_queries.get_crash(database, CONV1D.fingerprint, OTHER_SUBMITTER) is None
    own_run_id = store_crashed_run(database, "conv1d", OTHER_SUBMITTER)
    assert find_similar_crashes(database, [CONV1D], OTHER_SUBMITTER, run_id=own_run_id) == []
    assert find_similar_crashes(database, [CONV1D], PUBLIC) == []
    assert find_similar_crashes(database, [CONV1D], SYSTEM, run_id=own_run_id)[0].run_id == private_run_id
    (crash,) = crash_queries.list_crashes(database, OTHER_SUBMITTER).items
    assert (crash.count, crash.versions, crash.latest_run) == (1, ["1.0.0-M2.1"], own_run_id)
    assert [
        occurrence.run_id
        for occurrence in crash_queries.list_occurrences(database, crash.fingerprint, OTHER_SUBMITTER).items
    ] == [own_run_id]
    assert list_crash_ops(database, OTHER_SUBMITTER, search="nightjar") == []
    assert (
        list_crash_ops(database, SUBMITTER, search="nightjar")
        == list_crash_ops(database, search="nightjar")
        == ["conv1d"]
    )


def test_public_report_is_cited_until_hidden(database):
    index_report_text(database, build_op_failure("conv1d").evidence.output, title="Conv1d fails")
    run_id = store_crashed_run(database, "conv1d", public=True, source_url=ISSUE)
    (similar_crash,) = find_similar_crashes(database, [CONV1D], PUBLIC)
    assert (similar_crash.source_url, similar_crash.source_title, similar_crash.score) == (
        ISSUE,
        "Conv1d fails",
        1,
    )
    assert similar_crash.reasons
    assert find_similar_crashes(database, [CONV1D], PUBLIC, source_url=ISSUE) == []
    occurrences.hide_report(database, ISSUE)
    assert find_similar_crashes(database, [CONV1D], PUBLIC) == []
    assert run_records.get_run(database, run_id, OTHER_SUBMITTER) is None


def test_same_op_with_another_error_is_similar(database):
    store_crashed_run(database, "conv1d")
    other_signature = read_report(
        "Op [conv1d] execution failed\nCaused by: java.lang.RuntimeException: std::bad_alloc"
    ).signature
    assert other_signature.fingerprint != CONV1D.fingerprint
    (similar_crash,) = find_similar_crashes(database, [other_signature], SUBMITTER)
    assert similar_crash.fingerprint == CONV1D.fingerprint
    assert "conv1d" in " ".join(similar_crash.reasons)


@pytest.mark.parametrize("caller", [SYSTEM, SUBMITTER])
@pytest.mark.parametrize("search", ["", "POOL", "pool dl4j"])
@pytest.mark.parametrize("threshold", [2, 100])
def test_pagination_lists_every_crash_once(database, monkeypatch, caller, search, threshold):
    monkeypatch.setattr(search_index, "_RARE_WORD_THRESHOLD", threshold)
    names = [f"pool{letter}" for letter in "abcde"]
    for name in [names[0], *names, "other"]:
        store_crashed_run(database, name)
    listed_ops, after = [], None
    while True:
        page = crash_queries.list_crashes(database, caller, search=search, state="open", limit=2, after=after)
        listed_ops += [crash.signature.op for crash in page.items]
        if not (after := page.next):
            break
    assert listed_ops == ([] if search else ["other"]) + names[::-1]
    assert list_crash_ops(database, caller, search=search, state="fixed") == []


def test_merged_crashes_count_together_until_unmerged(database):
    store_crashed_run(database, "conv1d")
    store_crashed_run(database, "conv2d")
    crash_updates.merge_crash(database, CONV1D.fingerprint, CONV2D.fingerprint)
    store_crashed_run(database, "conv1d")
    merged_crash = crash_queries.get_crash(database, CONV1D.fingerprint, SYSTEM)
    assert (merged_crash.fingerprint, merged_crash.count) == (CONV2D.fingerprint, 3)
    assert list_crash_ops(database) == list_crash_ops(database, search="conv1d") == ["conv2d"]
    with pytest.raises(InvalidInputError, match="same crash"):
        crash_updates.merge_crash(database, CONV2D.fingerprint, CONV1D.fingerprint)
    crash_updates.unmerge_crash(database, CONV1D.fingerprint)
    assert {
        crash.signature.op: crash.count for crash in crash_queries.list_crashes(database, SYSTEM).items
    } == {
        "conv1d": 2,
        "conv2d": 1,
    }


def store_outdated_run(database, op, fingerprint):
    finished_run = build_op_failure(op)
    finished_run.result.signature = finished_run.result.signature.model_copy(
        update={"fingerprint": fingerprint}
    )
    queue_run(database)
    run_id = finish_next_run(database, finished_run)
    with database.begin_transaction() as connection:
        connection.execute(tables.occurrences.update().values(fingerprint_version=-1))
    return run_id


def test_fingerprints_are_recomputed_from_evidence(database):
    index_report_text(database, build_op_failure("conv2d").evidence.output)
    run_id = store_outdated_run(database, "conv1d", "old")
    store_outdated_run(database, "conv1d", "old")
    crash_updates.set_crash_state(database, "old", "fixed", "1.0.0-M3")
    assert fingerprint_migration.migrate_fingerprints(database) == 3
    assert fingerprint_migration.migrate_fingerprints(database) == 0
    crash = crash_queries.get_crash(database, "old", SYSTEM)
    assert (crash.fingerprint, crash.count, crash.state, crash.fixed_in) == (
        CONV1D.fingerprint,
        2,
        "fixed",
        "1.0.0-M3",
    )
    assert run_records.get_run(database, run_id, SYSTEM).result.signature == CONV1D
    assert list_crash_ops(database) == ["conv1d", "conv2d"]


def test_fingerprint_migration_splits_a_crash(database):
    store_outdated_run(database, "conv1d", "old")
    store_outdated_run(database, "conv2d", "old")
    fingerprint_migration.migrate_fingerprints(database)
    assert [
        (crash.signature.op, crash.count) for crash in crash_queries.list_crashes(database, SYSTEM).items
    ] == [
        ("conv2d", 1),
        ("conv1d", 1),
    ]


@pytest.mark.parametrize(("source", "target"), [("a", "b"), ("b", "a")])
def test_fingerprint_migration_preserves_merges(database, source, target):
    store_outdated_run(database, "conv1d", "a")
    store_outdated_run(database, "conv2d", "b")
    crash_updates.merge_crash(database, source, target)
    fingerprint_migration.migrate_fingerprints(database)
    (crash,) = crash_queries.list_crashes(database, SYSTEM).items
    assert crash.count == 2
    for fingerprint in ("a", "b", CONV1D.fingerprint, CONV2D.fingerprint):
        assert crash_queries.get_crash(database, fingerprint, SYSTEM) == crash


@pytest.mark.parametrize("caller", [SYSTEM, SUBMITTER])
def test_search_matches_a_rare_combination_of_common_words(database, monkeypatch, caller):
    monkeypatch.setattr(search_index, "_RARE_WORD_THRESHOLD", 3)
    for name in ("max_pool", "max_norm", "max_sum", "avg_pool", "sum_pool", "max_pool"):
        store_crashed_run(database, name)
    assert list_crash_ops(database, caller, search="max pool") == ["max_pool"]
    assert list_crash_ops(database, caller, search="pool norm") == []


def test_totals_are_equal_for_sole_submitter_and_maintainer(database):
    for op, version in [("conv1d", "1.0.0-M2"), ("conv2d", "1.0.0-M2"), *[("conv1d", "1.0.0-beta7")] * 2]:
        latest_run_id = store_crashed_run(database, op, SUBMITTER, version)
    submitter_crashes = crash_queries.list_crashes(database, SUBMITTER).items
    assert submitter_crashes == crash_queries.list_crashes(database, SYSTEM).items
    assert (
        submitter_crashes[0].count,
        submitter_crashes[0].latest_run,
        len(submitter_crashes[0].versions),
    ) == (3, latest_run_id, 2)
