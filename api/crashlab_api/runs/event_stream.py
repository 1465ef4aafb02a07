"""Streams a run's progress as server-sent events."""

import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from crashlab.store.access import Caller
from crashlab.store.database import TRANSIENT_ERRORS
from crashlab.store.runs import events
from crashlab_api.http.auth import is_still_authenticated
from crashlab_api.runs.access import get_visible_run
from crashlab_api.runs.views import RunView, fetch_run_view
from crashlab_api.service.service import Service

LastEventId = Annotated[int, Header(ge=0, lt=2**62)]

_KEEP_ALIVE_SECONDS = 15


def build_event_stream(
    request: Request, service: Service, run_id: str, caller: Caller, last_event_id: int
) -> StreamingResponse:
    """Stream the events of run `run_id`.

    It sends `state` on each change, `progress` for each message after `last_event_id`, and finally `end` with
    the run.
    """
    get_visible_run(service, run_id, caller)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(
        _generate_events(request, service, run_id, caller, last_event_id), 200, headers, "text/event-stream"
    )


async def _generate_events(
    request: Request, service: Service, run_id: str, caller: Caller, last_event_id: int
) -> AsyncIterator[str]:
    def fetch_run_and_events() -> tuple[RunView, list[events.Event]]:
        # Fetch the run first: if it has ended, the second query includes all of its messages.
        view = fetch_run_view(service, run_id, caller)
        return view, events.list_events(service.database, run_id, last_event_id)

    state, sent_at = None, time.monotonic()
    async with aclosing(service.run_notifier.watch_run(run_id, math.inf)) as changes:
        async for _ in changes:
            try:
                view, new_events = await run_in_threadpool(fetch_run_and_events)
                if not await is_still_authenticated(request):
                    return
            except TRANSIENT_ERRORS:
                continue
            frames = [
                f"id: {event.number}\n{_format_event('progress', event.model_dump(mode='json'))}"
                for event in new_events
            ]
            last_event_id = new_events[-1].number if new_events else last_event_id
            if view.ended:
                yield "".join([*frames, _format_event("end", view.model_dump(mode="json"))])
                return
            if view.state != state:
                state = view.state
                frames.insert(0, _format_event("state", {"state": state}))
            if frames or time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                yield "".join(frames) or ": waiting\n\n"
                sent_at = time.monotonic()


def _format_event(event: str, data: object) -> str:
    # ASCII-only JSON, because clients such as httpx also split lines at Unicode line separators.
    return f"event: {event}\ndata: {json.dumps(data)}\n\n"
