"""The response model of a run, and long polling for its end."""

from contextlib import aclosing

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from crashlab.store.access import Caller
from crashlab.store.crashes.similar import SimilarCrash, find_similar_crashes
from crashlab.store.runs.run_records import Run
from crashlab_api.http.auth import is_still_authenticated
from crashlab_api.runs.access import get_visible_run
from crashlab_api.runs.options import WaitCondition
from crashlab_api.service.service import Service

# Querying a run immediately after it is stored would delay its offer to a worker.
_NEW_RUN_POLL_DELAY_SECONDS = 0.1


class RunView(Run):
    similar: list[SimilarCrash] = Field(description="Known crashes similar to the observed or reported one")

    @classmethod
    def from_run(cls, service: Service, run: Run, caller: Caller) -> RunView:
        result = run.result
        candidates = [result.signature, result.reported] if result else []
        signatures = [signature for signature in candidates if signature]
        similar = find_similar_crashes(
            service.database, signatures, caller, run_id=run.id, source_url=run.source_url
        )
        return cls(**vars(run), similar=similar)


def fetch_run_view(service: Service, run_id: str, caller: Caller) -> RunView:
    """Return run `run_id` with its similar crashes. Raises HTTP 404 if it is not visible to `caller`."""
    return RunView.from_run(service, get_visible_run(service, run_id, caller), caller)


async def wait_for_run(
    request: Request,
    service: Service,
    run_id: str,
    caller: Caller,
    timeout: float,
    until: WaitCondition = "end",
    is_new: bool = False,
) -> RunView:
    """Return the run as soon as it ends or meets `until`, or in its current state after `timeout` seconds."""
    initial_timeout = _NEW_RUN_POLL_DELAY_SECONDS if is_new else 0
    async with aclosing(service.run_notifier.watch_run(run_id, timeout, initial_timeout)) as changes:
        async for _ in changes:
            view = await run_in_threadpool(fetch_run_view, service, run_id, caller)
            if timeout and not await is_still_authenticated(request):
                raise HTTPException(401, "the token was revoked", {"WWW-Authenticate": "Bearer"})
            if view.ended or (until == "verdict" and view.early_verdict) or await request.is_disconnected():
                break
    return view
