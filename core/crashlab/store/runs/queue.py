"""The workers' side of the run queue: a run is claimed under a lease, and finished exactly once.

Every write is conditional on its attempt number, so a worker that no longer holds the lease changes nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    Boolean,
    Connection,
    Double,
    Executable,
    and_,
    bindparam,
    exists,
    func,
    null,
    or_,
    select,
    tuple_,
)

from crashlab.domain.case import Device
from crashlab.domain.evidence import Evidence
from crashlab.domain.findings import TriagePlan
from crashlab.domain.gpus import GpuRequirement
from crashlab.domain.result import EarlyVerdict, FinishedRun, Result
from crashlab.primitives.units import format_size
from crashlab.store.crashes import occurrences
from crashlab.store.database import Database
from crashlab.store.runs import events, files, workers
from crashlab.store.runs.gpu_routing import build_best_worker_filter, encode_requirement
from crashlab.store.schema.column_types import DatabaseTime
from crashlab.store.schema.tables import pauses, runs

MAX_EXPIRED_ATTEMPTS = 5
# Once a run has been queued this long, a worker may claim it before enough memory is free, so that smaller runs
# cannot starve it.
STARVATION_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class Claim:
    """A worker's lease on one attempt of a run."""

    run_id: str
    attempt: int
    device: Device
    memory: int
    triage: TriagePlan | None


@dataclass(frozen=True)
class WorkerCapacity:
    """The runs that a worker can accept now."""

    devices: Collection[Device]
    free_memory: int
    accepts_run: bool = True
    accepts_triage: bool = True
    # A run is left for one of these workers if its GPU suits the run better.
    other_gpu_workers: frozenset[workers.Worker] = frozenset()


_QUEUED_RUNS = runs.alias("queued_runs")
_SELECT_NEXT_RUN = (
    select(_QUEUED_RUNS.c.number)
    .where(
        _QUEUED_RUNS.c.state == "queued",
        _QUEUED_RUNS.c.device.in_([bindparam("first_device"), bindparam("last_device")]),
        or_(
            and_(_QUEUED_RUNS.c.triage.is_(None), bindparam("accepts_run", type_=Boolean)),
            and_(_QUEUED_RUNS.c.triage.is_not(None), bindparam("accepts_triage", type_=Boolean)),
        ),
        _QUEUED_RUNS.c.memory <= bindparam("total_memory"),
        or_(
            _QUEUED_RUNS.c.memory <= bindparam("free_memory"),
            _QUEUED_RUNS.c.created_at < DatabaseTime() - STARVATION_TIMEOUT_SECONDS,
        ),
        ~exists(pauses.select()),
    )
    .order_by(_QUEUED_RUNS.c.queue_order)
    .limit(1)
)
_FINISH_RUN = (
    runs.update()
    .where(
        runs.c.id == bindparam("run_id"),
        runs.c.attempt == bindparam("claimed_attempt"),
        runs.c.state == bindparam("expected_state"),
    )
    .values(
        state="done",
        early_verdict=null(),
        finished_at=DatabaseTime(),
        framework=func.coalesce(bindparam("result_framework", type_=runs.c.framework.type), runs.c.framework),
        version=func.coalesce(bindparam("result_version", type_=runs.c.version.type), runs.c.version),
        stored_bytes=runs.c.stored_bytes + bindparam("added_bytes"),
    )
    .returning(*runs.c["id", "owner", "public", "source_url", "case_digest", "title", "framework", "version"])
)
# Clears the lease, so a cancelled run accepts at most one result, and none from a worker whose lease has expired.
_FINISH_CANCELLED_RUN = _FINISH_RUN.where(
    runs.c.lease_until.is_not(None), runs.c.stored_bytes.is_not(None)
).values(state="cancelled", lease_until=None)


@lru_cache(maxsize=16)
def _build_claim_statement(
    worker: workers.Worker, other_gpu_workers: frozenset[workers.Worker]
) -> Executable:
    next_run = _SELECT_NEXT_RUN.where(build_best_worker_filter(_QUEUED_RUNS, worker, other_gpu_workers))
    return (
        runs.update()
        .where(runs.c.number == next_run.with_for_update(skip_locked=True, of=_QUEUED_RUNS).scalar_subquery())
        .values(
            state="running",
            early_verdict=null(),
            attempt=runs.c.attempt + 1,
            worker=bindparam("worker_name"),
            lease_until=DatabaseTime() + bindparam("lease_seconds", type_=Double),
            started_at=DatabaseTime(),
        )
        .returning(runs.c.id, runs.c.attempt, runs.c.device, runs.c.memory, runs.c.triage)
    )


def claim_run(
    database: Database, worker: workers.Worker, capacity: WorkerCapacity, lease_seconds: float
) -> Claim | None:
    """Lease the first queued run that fits `capacity`, or return None."""
    if not capacity.devices:
        return None
    parameters = {
        "first_device": min(capacity.devices),
        "last_device": max(capacity.devices),
        "accepts_run": capacity.accepts_run,
        "accepts_triage": capacity.accepts_triage,
        "total_memory": worker.memory,
        "free_memory": capacity.free_memory,
    }
    statement = _build_claim_statement(worker, capacity.other_gpu_workers)
    # If this commit is not persisted, the run stays queued, and still only one result is accepted.
    with database.begin_transaction(durable=False) as connection:
        row = connection.execute(
            statement, {**parameters, "worker_name": worker.name, "lease_seconds": lease_seconds}
        ).first()
    if not row:
        return None
    return Claim(row.id, row.attempt, row.device, row.memory, row.triage and TriagePlan.parse(row.triage))


def _build_lease_filter(claims: Collection[Claim]) -> Any:
    attempts = [(claim.run_id, claim.attempt) for claim in claims]
    return and_(runs.c.state == "running", tuple_(runs.c.id, runs.c.attempt).in_(attempts))


def renew_leases(
    database: Database, worker: workers.Worker, claims: Collection[Claim], lease_seconds: float
) -> list[Claim]:
    """Record a heartbeat, renew the leases of `claims`, and return the claims that have expired or were
    cancelled.
    """
    with database.begin_transaction(durable=False) as connection:
        workers.record_heartbeat(connection, worker)
        if not claims:
            return []
        renewal = (
            runs.update()
            .where(_build_lease_filter(claims))
            .values(lease_until=DatabaseTime() + lease_seconds)
        )
        renewed_attempts = set(connection.execute(renewal.returning(runs.c.id, runs.c.attempt)))
    return [claim for claim in claims if (claim.run_id, claim.attempt) not in renewed_attempts]


def add_progress(
    database: Database,
    claim: Claim,
    messages: Sequence[events.ProgressMessage],
    verdict: EarlyVerdict | None = None,
) -> bool:
    """Store `messages` as events of the run, and its early `verdict`. Return False if the lease is no longer held."""
    with database.begin_transaction(durable=False) as connection:
        leased_run_id = connection.scalar(
            select(runs.c.id).where(_build_lease_filter([claim])).with_for_update()
        )
        if leased_run_id:
            events.add_events(connection, claim.run_id, messages)
        if leased_run_id and verdict:
            connection.execute(
                runs.update()
                .where(runs.c.id == leased_run_id)
                .values(early_verdict=verdict.model_dump(mode="json"))
            )
    return leased_run_id is not None


def finish_run(
    database: Database,
    claim: Claim,
    finished_run: FinishedRun,
    report: Evidence | None = None,
    messages: Sequence[events.ProgressMessage] = (),
) -> bool:
    """Store the result, its artifacts and its crash occurrences. Return False if the lease is no longer held.

    A `stopped` result is stored only for a run that was cancelled during `claim`. The run stays cancelled.
    """
    state = "cancelled" if finished_run.result.stopped else "running"
    artifacts = {name: text.encode(errors="replace") for name, text in finished_run.artifacts.items()}
    new_occurrences = occurrences.extract_occurrences(finished_run, report)
    with database.begin_transaction() as connection:
        artifact_bytes = sum(map(len, artifacts.values()))
        run = _store_result(
            connection, claim.run_id, claim.attempt, state, finished_run.result, artifact_bytes
        )
        if run:
            files.add_artifacts(connection, run.id, artifacts)
            events.add_events(connection, run.id, messages)
            occurrences.add_run_occurrences(connection, run, new_occurrences)
    return run is not None


def release_claim(database: Database, claim: Claim) -> None:
    """Requeue the run without counting an expired attempt or, if it was cancelled, release its lease."""
    is_cancelled = (runs.c.id == claim.run_id, runs.c.attempt == claim.attempt, runs.c.state == "cancelled")
    with database.begin_transaction() as connection:
        if connection.execute(
            runs.update().where(_build_lease_filter([claim])).values(state="queued")
        ).rowcount:
            events.add_event(connection, claim.run_id, "The worker is stopping, so the run was requeued")
        else:
            connection.execute(runs.update().where(*is_cancelled).values(lease_until=None))


def reroute_run(database: Database, claim: Claim, device: Device, gpu: GpuRequirement) -> bool:
    """Requeue the run if it was queued for a different `device` or `gpu`, and return whether it was."""
    route = {"device": device, **encode_requirement(gpu)}
    is_changed = or_(*(runs.c[name] != value for name, value in route.items()))
    update = runs.update().where(_build_lease_filter([claim]), is_changed).values(state="queued", **route)
    with database.begin_transaction() as connection:
        is_queued = bool(connection.execute(update).rowcount)
        if is_queued:
            events.add_event(
                connection, claim.run_id, "The run was requeued for the GPU that its archives specify"
            )
    return is_queued


def requeue_expired_runs(database: Database) -> list[str]:
    """Requeue the runs whose leases have expired, and return their ids. A run ends after `MAX_EXPIRED_ATTEMPTS`."""
    update = (
        runs.update()
        .where(runs.c.state == "running", runs.c.lease_until < DatabaseTime())
        .values(state="queued", lost_attempts=runs.c.lost_attempts + 1)
        .returning(runs.c.id, runs.c.attempt, runs.c.lost_attempts)
    )
    with database.begin_transaction() as connection:
        rows = connection.execute(update).all()
        for row in rows:
            if row.lost_attempts < MAX_EXPIRED_ATTEMPTS:
                events.add_event(connection, row.id, "The worker's lease expired, so the run was requeued")
            else:
                summary = (
                    f"The worker died {MAX_EXPIRED_ATTEMPTS} times during this run, so the run was not retried. "
                    "The operator's worker logs may say why."
                )
                _store_result(
                    connection,
                    row.id,
                    row.attempt,
                    "queued",
                    Result(verdict="could_not_run", summary=summary),
                )
    return [row.id for row in rows]


def reject_oversized_runs(database: Database, device: Device, max_memory: int) -> list[str]:
    """End the queued runs for `device` that request more than `max_memory`, and return their ids."""
    query = select(runs.c.id, runs.c.attempt, runs.c.memory).where(
        runs.c.state == "queued", runs.c.device == device, runs.c.memory > max_memory
    )
    with database.connect() as connection:
        rows = connection.execute(query).all()
    for row in rows:
        summary = (
            f"The case requests {format_size(row.memory)} of memory, and the largest worker provides "
            f"{format_size(max_memory)}. Lower limits.memory, or add a larger worker."
        )
        with database.begin_transaction() as connection:
            _store_result(
                connection, row.id, row.attempt, "queued", Result(verdict="could_not_run", summary=summary)
            )
    return [row.id for row in rows]


def _store_result(
    connection: Connection, run_id: str, attempt: int, state: str, result: Result, added_bytes: int = 0
) -> Any:
    parameters = {
        "run_id": run_id,
        "claimed_attempt": attempt,
        "expected_state": state,
        "verdict": result.verdict,
        "result": result.model_dump(mode="json"),
        "result_framework": result.environment.framework,
        "result_version": result.environment.version,
        "added_bytes": added_bytes,
    }
    return connection.execute(
        _FINISH_CANCELLED_RUN if state == "cancelled" else _FINISH_RUN, parameters
    ).first()
