import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import FinishedRun, Result
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.units import GiB, MiB
from crashlab.store.access import SYSTEM, Caller
from crashlab.store.crashes import crash_updates
from crashlab.store.runs import events, files, queue, queue_admin, quotas, retention, run_records, workers
from crashlab.store.runs.quotas import QuotaExceededError
from crashlab.store.runs.run_records import RunRequest
from crashlab.store.schema import tables
from crashlab.validation.submissions import validate_submission
from tests.fixtures.runs import CAPACITY, WORKER, build_op_failure, finish_next_run, queue_run

PASSED = FinishedRun(Result(verdict="not_reproduced", summary="It passed."))
EXPIRED_SECONDS = -1


def claim_next(database, capacity=CAPACITY, lease=600):
    return queue.claim_run(database, WORKER, capacity, lease)


def count_chunks(database):
    with database.connect() as connection:
        return connection.scalar(select(func.count()).select_from(tables.chunks))


@pytest.mark.parametrize("size", [0, 10, files.CHUNK_BYTES, 5 * MiB + 1])
def test_submission_round_trips_through_the_store(database, tmp_path, size):
    data = random.Random(0).randbytes(size)
    case = {"op": "conv1d", "version": "1.0.0-M2", "framework": "dl4j", "limits": {"memory": "1g"}}
    submission = validate_submission(case, {"data/x.bin": data})
    run = run_records.add_run(database, RunRequest(submission, Caller("ada")), "cpu").run
    loaded_submission = files.load_submission(database, run.id, tmp_path)
    assert loaded_submission.case == submission.case
    assert loaded_submission.case.model_fields_set == submission.case.model_fields_set
    file = loaded_submission.files["data/x.bin"]
    assert (file.read_bytes() if size > 10 else file) == data


def test_each_run_is_claimed_once(database):
    queued_ids = {queue_run(database).id for _ in range(30)}
    with ThreadPoolExecutor(6) as pool:
        claim_lists = pool.map(lambda _: list(iter(lambda: claim_next(database), None)), range(6))
    assert sorted(claim.run_id for claims in claim_lists for claim in claims) == sorted(queued_ids)


def test_only_the_current_attempt_can_finish(database):
    run = queue_run(database)
    first = claim_next(database, lease=EXPIRED_SECONDS)
    assert queue.requeue_expired_runs(database) == [run.id]
    second = claim_next(database)
    assert queue.renew_leases(database, WORKER, [first, second], 600) == [first]
    assert not queue.finish_run(database, first, build_op_failure("conv1d"))
    assert queue.finish_run(database, second, PASSED)
    assert not queue.finish_run(database, second, build_op_failure("conv1d"))
    stored_run = run_records.get_run(database, run.id, SYSTEM)
    assert (stored_run.state, stored_run.attempt, stored_run.result) == ("done", 2, PASSED.result)
    assert files.get_file_sizes(database, run.id, "artifacts") == {}


def test_heartbeat_renews_the_lease(database):
    queue_run(database)
    assert queue.renew_leases(database, WORKER, [claim_next(database, lease=EXPIRED_SECONDS)], 600) == []
    assert queue.requeue_expired_runs(database) == []
    assert workers.list_live_workers(database, 600) == [WORKER]
    assert workers.list_live_workers(database, EXPIRED_SECONDS) == []


def test_fifth_expired_lease_ends_the_run_and_release_does_not_count(database):
    run = queue_run(database)
    queue.release_claim(database, claim_next(database))
    states = []
    for _ in range(5):
        claim_next(database, lease=EXPIRED_SECONDS)
        queue.requeue_expired_runs(database)
        states.append(run_records.get_run(database, run.id, SYSTEM).state)
    assert states == ["queued"] * 4 + ["done"]
    result = run_records.get_run(database, run.id, SYSTEM).result
    assert result.verdict == "could_not_run"
    assert "died 5 times" in result.summary


def test_cancelled_run_rejects_a_normal_result(database):
    run = queue_run(database)
    claim = claim_next(database)
    assert run_records.cancel_runs(database, run_id=run.id) == [run.id]
    assert queue.renew_leases(database, WORKER, [claim], 600) == [claim]
    assert not queue.finish_run(database, claim, PASSED)
    assert run_records.get_run(database, run.id, SYSTEM).state == "cancelled"


def test_busy_submitter_does_not_starve_another(database):
    busy_ids = [queue_run(database, Caller("ada")).id for _ in range(20)]
    other_id = queue_run(database, Caller("bo")).id
    claimed_ids = [claim_next(database).run_id for _ in range(21)]
    assert claimed_ids.index(other_id) < 5
    assert [run_id for run_id in claimed_ids if run_id != other_id] == busy_ids


def test_claim_respects_worker_capacity(database):
    triage = queue_run(database, triage=TriagePlan(budget=60))
    gpu = queue_run(database, device="cuda")
    large = queue_run(database, case={"limits": {"memory": 6 * GiB}})
    queue_run(database, case={"limits": {"memory": 9 * GiB}})
    small_run = queue_run(database)
    busy_capacity = replace(CAPACITY, accepts_triage=False, free_memory=GiB)
    with database.begin_transaction() as connection:
        connection.execute(tables.runs.update().values(created_at=2**40))
    assert claim_next(database, busy_capacity).run_id == small_run.id
    assert claim_next(database, busy_capacity) is None
    assert claim_next(database, replace(busy_capacity, devices=["cuda"])).run_id == gpu.id
    claim = claim_next(database, replace(CAPACITY, accepts_run=False))
    assert (claim.run_id, claim.triage) == (triage.id, TriagePlan(budget=60))
    with database.begin_transaction() as connection:
        connection.execute(tables.runs.update().values(created_at=0))
    assert claim_next(database, busy_capacity).run_id == large.id
    assert claim_next(database) is None


def test_paused_queue_yields_no_claims(database):
    queue_admin.pause_queue(database, "ada")
    run = queue_run(database)
    assert claim_next(database) is None
    queue_admin.resume_queue(database)
    assert claim_next(database).run_id == run.id


def test_concurrent_requests_with_one_key_create_one_run(database):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: queue_run(database, idempotency_key="k").id, range(6)))
    assert {run.id for run in run_records.list_runs(database, SYSTEM).items} == ids
    assert len(ids) == 1
    with pytest.raises(InvalidInputError, match="different request"):
        queue_run(database, case={"seed": 1}, idempotency_key="k")
    assert queue_run(database, Caller("bo"), idempotency_key="k").id not in ids


@pytest.mark.parametrize("limit", ["runs_per_minute", "max_queued"])
def test_quotas_hold_under_concurrent_requests(database, limit):
    def queue_run_within_quota(_):
        try:
            return queue_run(database, Caller("ada", **{limit: 3}))
        except QuotaExceededError:
            return None

    with ThreadPoolExecutor(6) as pool:
        assert len(list(filter(None, pool.map(queue_run_within_quota, range(12))))) == 3


def test_rejected_upload_leaves_no_chunks(database):
    limited_caller, large = Caller("ada", max_queued=1), {"large.bin": bytes(5 * MiB)}
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(queue_run, database, limited_caller, files=large) for _ in range(3)]
    assert sum(isinstance(future.exception(), QuotaExceededError) for future in futures) == 2
    # The case, ten full chunks and the empty chunk that ends the file.
    assert count_chunks(database) == 12


def test_file_transfer_is_atomic(database):
    contents = {"one": bytes(5 * MiB), "other": b"1" * (5 * MiB)}
    first = queue_run(database, files=contents).id
    with database.begin_transaction() as connection:
        connection.execute(
            tables.chunks.delete().where(tables.chunks.c.name == "other", tables.chunks.c.position > 8)
        )
    initial_chunk_count = count_chunks(database)
    with pytest.raises(InvalidInputError, match="expired: other"):
        queue_run(
            database,
            files={**contents, "new": bytes(5 * MiB)},
            transfer=files.FileTransfer(first, list(contents)),
        )
    assert (count_chunks(database), len(run_records.list_runs(database, SYSTEM).items)) == (
        initial_chunk_count,
        1,
    )
    second = queue_run(database, files=contents, transfer=files.FileTransfer(first, ["one"])).id
    assert files.get_file_sizes(database, second, "files") == dict.fromkeys(contents, 5 * MiB)
    assert "one" not in files.get_file_sizes(database, first, "files")


def test_nul_and_lone_surrogates_are_stored(database):
    invalid_text = "a\0b\ud800c"
    run = queue_run(database, title=invalid_text)
    finished_run = FinishedRun(
        Result(verdict="could_not_run", summary=invalid_text), {"output.log": invalid_text}
    )
    assert queue.finish_run(database, claim_next(database), finished_run, messages=[(1.0, invalid_text)])
    stored_run = run_records.get_run(database, run.id, SYSTEM)
    assert (stored_run.title, stored_run.result.summary) == ("a\ufffdb?c", "a\0b?c")
    assert [event.message for event in events.list_events(database, run.id)] == ["a\ufffdb?c"]
    assert b"".join(files.stream_file(database, run.id, "artifacts", "output.log")) == b"a\0b?c"
    assert run_records.get_run(database, invalid_text, SYSTEM) is None


def list_expired_flags(database):
    return [run.expired for run in reversed(run_records.list_runs(database, SYSTEM).items)]


def test_retention_keeps_results_queued_runs_and_open_crash_cases(database, tmp_path):
    for finished_run in (PASSED, build_op_failure("conv1d"), build_op_failure("conv1d")):
        queue_run(database)
        finish_next_run(database, finished_run)
    queue_run(database)
    retention.apply_retention(database, 3600, GiB)
    assert list_expired_flags(database) == [False] * 4
    retention.apply_retention(database, EXPIRED_SECONDS, GiB)
    assert list_expired_flags(database) == [True, True, False, False]
    oldest = run_records.list_runs(database, SYSTEM).items[-1]
    assert oldest.result == PASSED.result
    with pytest.raises(FileNotFoundError):
        files.load_submission(database, oldest.id, tmp_path)
    crash_updates.set_crash_state(database, build_op_failure("conv1d").result.signature.fingerprint, "fixed")
    retention.apply_retention(database, EXPIRED_SECONDS, GiB)
    assert list_expired_flags(database) == [True, True, True, False]


def test_oldest_files_expire_when_storage_is_full(database):
    for op in ("conv1d", "conv2d", "conv3d"):
        queue_run(database, files={"x.bin": bytes(MiB)})
        finish_next_run(database, build_op_failure(op))
    retention.apply_retention(database, 3600, 2 * MiB)
    assert list_expired_flags(database) == [True, True, False]


def test_largest_owner_is_evicted_first(database):
    for owner in ("ada", "bo", "bo", "bo"):
        queue_run(database, Caller(owner), files={"x.bin": bytes(MiB)})
        finish_next_run(database, PASSED)
    retention.apply_retention(database, 3600, 3 * MiB)
    assert list_expired_flags(database) == [False, True, True, False]


def test_queued_bytes_are_limited_per_token(database, monkeypatch):
    monkeypatch.setattr(quotas, "_MAX_QUEUED_BYTES", 3 * MiB)
    limited_caller, large = Caller("ada", max_queued=100), {"x.bin": bytes(2 * MiB)}
    queue_run(database, limited_caller, files=large)
    with pytest.raises(QuotaExceededError, match="3 MiB of files"):
        queue_run(database, limited_caller, files=large)
    queue_run(database, replace(limited_caller, name="bo"), files=large)
    claim_next(database)
    assert queue_run(database, limited_caller, files=large).state == "queued"


def test_interrupted_upload_is_removed(database):
    files.Upload(database, "lost", {}, {"large.bin": bytes(5 * MiB)})
    retention.apply_retention(database, 3600, GiB)
    assert count_chunks(database) > 0
    with database.begin_transaction() as connection:
        connection.execute(tables.uploads.update().values(started_at=0))
    retention.apply_retention(database, 3600, GiB)
    assert count_chunks(database) == 0


def test_cancelled_run_accepts_one_stopped_result(database):
    run = queue_run(database)
    claim = queue.claim_run(database, WORKER, CAPACITY, lease_seconds=600)
    run_records.cancel_runs(database, run_id=run.id)
    assert not run_records.get_run(database, run.id, SYSTEM).ended
    assert queue.finish_run(database, claim, build_op_failure("conv1d", stopped=True))
    assert not queue.finish_run(database, claim, build_op_failure("relu", stopped=True))
    stored_run = run_records.get_run(database, run.id, SYSTEM)
    assert (stored_run.state, stored_run.ended, stored_run.result.summary) == (
        "cancelled",
        True,
        "conv1d failed.",
    )


def test_stopped_result_is_rejected_unless_the_attempt_was_cancelled(database):
    run, stopped_run = queue_run(database), build_op_failure("conv1d", stopped=True)
    claim = queue.claim_run(database, WORKER, CAPACITY, lease_seconds=-1)
    assert not queue.finish_run(database, claim, stopped_run)
    assert queue.requeue_expired_runs(database) == [run.id]
    run_records.cancel_runs(database, run_id=run.id)
    assert not queue.finish_run(database, claim, stopped_run)
    assert run_records.get_run(database, run.id, SYSTEM).ended


@pytest.mark.parametrize("worker_responds", [True, False])
def test_cancelled_run_ends_on_release_or_timeout(database, monkeypatch, worker_responds):
    run = queue_run(database)
    claim = queue.claim_run(database, WORKER, CAPACITY, lease_seconds=600)
    run_records.cancel_runs(database, run_id=run.id)
    if worker_responds:
        queue.release_claim(database, claim)
    else:
        monkeypatch.setattr(run_records, "STOP_TIMEOUT_SECONDS", 0)
    stored_run = run_records.get_run(database, run.id, SYSTEM)
    assert (stored_run.state, stored_run.ended, stored_run.result) == ("cancelled", True, None)
