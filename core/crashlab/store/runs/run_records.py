"""The submitters' side of the run queue: adds, reads, lists and cancels runs."""

import json
import secrets
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, bindparam, case, exc, func, select

from crashlab.domain.case import Device, FrameworkName
from crashlab.domain.completion_budget import DEFAULT_COMPLETION_BUDGET
from crashlab.domain.findings import TriagePlan
from crashlab.domain.gpus import GpuRequirement
from crashlab.domain.result import EarlyVerdict, Result, Verdict
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import compute_digest, get_file_size
from crashlab.store.access import Caller
from crashlab.store.database import TRANSIENT_ERRORS, Database
from crashlab.store.paging import Page, build_page, parse_cursor
from crashlab.store.runs import files
from crashlab.store.runs.gpu_routing import encode_requirement
from crashlab.store.runs.quotas import QuotaExceededError, enforce_quotas
from crashlab.store.schema.tables import runs

RunState = Literal["queued", "running", "done", "cancelled"]

# Each queued run of an owner delays that owner's next one by this much, so that owners' runs interleave.
_QUEUE_SPACING_SECONDS = 10
# How long clients wait for a result from the worker of a cancelled run. A later result is still stored.
STOP_TIMEOUT_SECONDS = 5
_FIELDS_EXCLUDED_FROM_DIGEST = ("version", "runtime", "trials", "title")


class Run(BaseModel):
    id: str
    state: RunState
    result: Result | None = None
    early_verdict: EarlyVerdict | None = Field(
        default=None,
        description="The verdict of a run that has no `result` yet, as it is still adding detail",
    )
    title: str | None = None
    framework: FrameworkName | None = None
    version: str | None = None
    owner: str
    public: bool = Field(description="Whether any token may read the run, and tracker comments may cite it")
    source_url: str | None = Field(default=None, description="The URL of the report that the run came from")
    triage: TriagePlan | None = None
    attempt: int = Field(default=0, description="The number of times that a worker has started the run")
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expired: bool = Field(default=False, description="Whether retention has removed its files and artifacts")
    stopping: bool = Field(
        default=False,
        description="Whether the run is cancelled and its worker may still store a stopped result",
    )

    @property
    def ended(self) -> bool:
        return self.state in ("done", "cancelled") and not self.stopping


@dataclass(frozen=True)
class RunRequest:
    """A request to queue a run."""

    submission: Submission
    caller: Caller
    triage: TriagePlan | None = None
    public: bool = False
    title: str | None = None
    source_url: str | None = None
    idempotency_key: str | None = None
    transfer: files.FileTransfer | None = None
    # In seconds. 0 disables completion.
    completion_budget: float = DEFAULT_COMPLETION_BUDGET

    @property
    def non_default_options(self) -> dict[str, float]:
        """The options that have no column. Defaults are omitted, so that adding one changes no request's digest."""
        is_default = self.completion_budget == DEFAULT_COMPLETION_BUDGET
        return {} if is_default else {"completion_budget": float(self.completion_budget)}


_SELECT_BY_ID = select(runs).where(runs.c.id == bindparam("id"))
_HAS_OWNER = runs.c.owner == bindparam("caller_name")
_IS_QUEUED_BY_OWNER = (_HAS_OWNER, runs.c.state == "queued")
_SELECT_BY_KEY = select(runs).where(_HAS_OWNER, runs.c.idempotency_key == bindparam("key"))
_NEXT_QUEUE_ORDER = func.max(runs.c.queue_order) + _QUEUE_SPACING_SECONDS
_INSERT = (
    runs.insert()
    .values(
        queue_order=select(
            case((bindparam("now") < _NEXT_QUEUE_ORDER, _NEXT_QUEUE_ORDER), else_=bindparam("now"))
        )
        .where(*_IS_QUEUED_BY_OWNER)
        .scalar_subquery()
    )
    .returning(runs.c.queue_order)
)


class EnqueuedRun(NamedTuple):
    run: Run
    # The approximate number of the owner's runs that are queued before this one.
    runs_ahead: int = 0


def add_run(
    database: Database, request: RunRequest, device: Device, gpu: GpuRequirement | None = None
) -> EnqueuedRun:
    """Queue a run, or return the one that has the idempotency key of `request`.

    Raises `QuotaExceededError`, or `InvalidInputError` if the key was used for a different request.
    """
    submitted_case, now = request.submission.case, time.time()
    file_digests = {name: compute_digest(file) for name, file in request.submission.files.items()}
    case_fields = submitted_case.to_dict()
    digest = _compute_request_digest(request, case_fields, file_digests) if request.idempotency_key else None
    if existing_run := _find_idempotent_run(database, request, digest):
        return EnqueuedRun(existing_run)
    fields: dict[str, Any] = {
        "id": secrets.token_hex(10),
        "state": "queued",
        "owner": request.caller.name,
        "public": request.public,
        "title": request.title or submitted_case.title,
        "framework": submitted_case.framework,
        "version": submitted_case.version,
        "source_url": request.source_url,
        "idempotency_key": request.idempotency_key,
        "request_digest": digest,
        "case_digest": None if request.source_url else _compute_case_digest(case_fields, file_digests),
        "device": device,
        "memory": submitted_case.limits.memory or 0,
        **encode_requirement(gpu or GpuRequirement()),
        "triage": request.triage and request.triage.model_dump(),
        "created_at": now,
    }
    size = sum(map(get_file_size, request.submission.files.values()))
    if size > files.CHUNK_BYTES:
        # Fail before the cost of storing large files. The insert transaction repeats the check.
        with database.connect() as connection:
            enforce_quotas(connection, request.caller, size)
    upload = files.Upload(
        database,
        fields["id"],
        case_fields,
        request.submission.files,
        request.transfer,
        request.non_default_options,
    )

    def insert_run(connection: Connection) -> float:
        enforce_quotas(connection, request.caller, size)
        parameters = {**fields, "stored_bytes": upload.size, "caller_name": request.caller.name, "now": now}
        queue_order: float = connection.execute(_INSERT, parameters).scalar_one()
        upload.complete(connection)
        return queue_order

    try:
        queue_order = database.write_in_group(insert_run)
    except (*TRANSIENT_ERRORS, InvalidInputError):
        upload.abort()
        raise
    except exc.IntegrityError, QuotaExceededError:
        upload.abort()
        # A concurrent request may have had the same idempotency key.
        if existing_run := _find_idempotent_run(database, request, digest):
            return EnqueuedRun(existing_run)
        raise
    return EnqueuedRun(Run.model_validate(fields), round((queue_order - now) / _QUEUE_SPACING_SECONDS))


def check_quota(database: Database, request: RunRequest) -> None:
    """Raise the `QuotaExceededError` that `add_run` would, before slow work. An idempotent retry is exempt."""
    caller = request.caller
    if not (caller.max_queued or caller.runs_per_minute):
        return
    with database.connect() as connection:
        parameters = {"caller_name": caller.name, "key": request.idempotency_key}
        if not (request.idempotency_key and connection.execute(_SELECT_BY_KEY, parameters).first()):
            enforce_quotas(connection, caller, 0)


def get_run(database: Database, run_id: str, caller: Caller) -> Run | None:
    """Return the run, or None if it does not exist or `caller` may not see it."""
    with database.connect() as connection:
        row = connection.execute(_SELECT_BY_ID, {"id": run_id}).first()
    return _build_run(row) if row and caller.can_see(row.owner, row.public) else None


def list_runs(
    database: Database,
    caller: Caller,
    *,
    state: RunState | None = None,
    verdict: Verdict | None = None,
    owner: str | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page[Run]:
    """Return a page of runs, newest first. A submitter gets only their own."""
    query = select(runs).where(*_build_filters(state=state, verdict=verdict, owner=owner))
    if not caller.can_see_all:
        query = query.where(runs.c.owner == caller.name)
    if after:
        query = query.where(runs.c.number < parse_cursor(after))
    with database.connect() as connection:
        rows = connection.execute(query.order_by(runs.c.number.desc()).limit(limit + 1)).all()
    return build_page(rows, limit, _build_run)


def cancel_runs(
    database: Database, *, run_id: str | None = None, owner: str | None = None, state: RunState | None = None
) -> list[str]:
    """Cancel the unfinished runs that match, and return their ids. A worker detects this at its next heartbeat.

    A running run keeps its `lease_until` until its worker has stored a stopped result or released it.
    """
    lease_until = case((runs.c.state == "running", runs.c.lease_until), else_=None)
    update = (
        runs.update()
        .where(runs.c.state.in_(("queued", "running")), *_build_filters(id=run_id, owner=owner, state=state))
        .values(state="cancelled", finished_at=time.time(), lease_until=lease_until)
    )
    with database.begin_transaction() as connection:
        return list(connection.scalars(update.returning(runs.c.id)))


def is_stopping(row: Row[Any]) -> bool:
    """Return whether a cancelled run may still get a result. `row` has `state`, `lease_until` and `finished_at`."""
    is_leased = row.state == "cancelled" and row.lease_until is not None
    return is_leased and time.time() < row.finished_at + STOP_TIMEOUT_SECONDS


def _build_filters(**column_values: str | None) -> list[Any]:
    return [runs.c[name] == value for name, value in column_values.items() if value is not None]


def _build_run(row: Row[Any]) -> Run:
    derived_fields = {"expired": row.stored_bytes is None, "stopping": is_stopping(row)}
    return Run.model_validate({**row._asdict(), **derived_fields})


def _find_idempotent_run(database: Database, request: RunRequest, digest: str | None) -> Run | None:
    if not request.idempotency_key:
        return None
    with database.connect() as connection:
        row = connection.execute(
            _SELECT_BY_KEY, {"caller_name": request.caller.name, "key": request.idempotency_key}
        ).first()
    if row and row.request_digest != digest:
        raise InvalidInputError(
            "Idempotency-Key", f"was used for a different request, which became run {row.id}"
        )
    return _build_run(row) if row else None


def _compute_request_digest(
    request: RunRequest, case_fields: dict[str, Any], file_digests: dict[str, str]
) -> str:
    """Hash the parsed request rather than its bytes, since a multipart boundary changes on each retry."""
    return _hash_json(
        case_fields,
        file_digests,
        request.triage and request.triage.model_dump(),
        request.public,
        *request.non_default_options.items(),
    )


def _compute_case_digest(case_fields: dict[str, Any], file_digests: dict[str, str]) -> str:
    return _hash_json(
        {key: value for key, value in case_fields.items() if key not in _FIELDS_EXCLUDED_FROM_DIGEST},
        file_digests,
    )


def _hash_json(*parts: Any) -> str:
    return compute_digest(json.dumps(parts, sort_keys=True).encode())
