"""Operator endpoints under /v1/queue."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from crashlab.store.runs import queue_admin
from crashlab.store.runs.workers import Worker
from crashlab_api.http.auth import Admin, Maintainer
from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.service.service import ServiceDependency

router = APIRouter(prefix="/v1/queue", tags=["queue"], responses=ERROR_RESPONSES)


class QueueView(BaseModel):
    paused: bool
    queued: int
    running: int
    longest_wait: float
    workers: list[Worker]


class CancelledRuns(BaseModel):
    cancelled: int


@router.get("")
def get_queue(service: ServiceDependency, _: Maintainer) -> QueueView:
    """Returns the queue's state and the live workers."""
    return QueueView(**vars(queue_admin.get_backlog(service.database)), workers=service.list_live_workers())


@router.post("/pause")
def pause_queue(service: ServiceDependency, caller: Admin) -> QueueView:
    """Stops starting runs. Submissions are still accepted, and running runs finish."""
    queue_admin.pause_queue(service.database, caller.name)
    return get_queue(service, caller)


@router.post("/resume")
def resume_queue(service: ServiceDependency, caller: Admin) -> QueueView:
    """Resumes a paused queue."""
    queue_admin.resume_queue(service.database)
    return get_queue(service, caller)


@router.post("/cancel")
def cancel_runs(
    service: ServiceDependency, _: Admin, state: Literal["queued", "running", "all"], owner: str | None = None
) -> CancelledRuns:
    """Cancels every run in `state`, or only those of `owner`."""
    return CancelledRuns(
        cancelled=len(service.cancel_runs(owner=owner, state=None if state == "all" else state))
    )
