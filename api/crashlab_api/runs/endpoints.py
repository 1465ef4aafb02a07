"""REST endpoints under /v1/runs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from crashlab.cases.case_loader import apply_reported_action
from crashlab.domain.completion_budget import parse_completion_budget
from crashlab.domain.result import Verdict
from crashlab.primitives.units import MiB
from crashlab.store.database import TRANSIENT_ERRORS
from crashlab.store.paging import Page
from crashlab.store.runs import files, run_records
from crashlab.store.runs.run_records import Run, RunRequest, RunState
from crashlab_api.http.auth import Submitter
from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.http.pagination import PageLimit
from crashlab_api.http.request_body import Spool
from crashlab_api.runs import options
from crashlab_api.runs.access import authorize_and_cancel_run, get_visible_run
from crashlab_api.runs.downloads import build_download_response, build_expired_error
from crashlab_api.runs.event_stream import LastEventId, build_event_stream
from crashlab_api.runs.submissions import receive_submission
from crashlab_api.runs.views import RunView, fetch_run_view, wait_for_run
from crashlab_api.service.service import Service, ServiceDependency

router = APIRouter(prefix="/v1/runs", tags=["runs"], responses=ERROR_RESPONSES)

_REQUEST_BODY_SCHEMAS = {
    "application/json": {"schema": {"$ref": "#/components/schemas/Case"}},
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "properties": {
                "case": {"type": "string", "description": "YAML or JSON"},
                "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
            },
        }
    },
    "text/plain": {"schema": {"type": "string", "description": "A report"}},
}
# FastAPI's `run_in_threadpool` would take several more event-loop iterations.
_SMALL_BODY_EXECUTOR = ThreadPoolExecutor(16)
# Validating a document takes many times its size in memory, so few large ones are validated concurrently.
_LARGE_BODY_EXECUTOR = ThreadPoolExecutor(2)


class StoredFile(BaseModel):
    name: str
    size: int
    url: str


def _build_run_response(view: RunView, status: int = 200) -> Response:
    return Response(view.model_dump_json(), status, {"Location": f"/v1/runs/{view.id}"}, "application/json")


@router.post(
    "",
    status_code=202,
    response_model=RunView,
    responses={200: {"model": RunView, "description": "The run ended within `wait`"}},
    openapi_extra={
        "parameters": options.build_openapi_parameters(),
        "requestBody": {"required": True, "content": _REQUEST_BODY_SCHEMAS},
    },
)
async def submit_run(request: Request, caller: Submitter) -> Response:
    """Submits a case or a report. The run is committed to the database before the response is sent."""
    service: Service = request.app.state.service
    run_options = options.parse_options(request)
    plan, key, wait = run_options.build_triage_plan(), options.get_idempotency_key(request), run_options.wait
    completion_budget = parse_completion_budget(run_options.completion_budget)
    with Spool() as spool:
        parse_submission = await receive_submission(request, spool)

        def store_run() -> RunView:
            service.parse_limiter.record_parse(caller)
            run_request = RunRequest(
                apply_reported_action(parse_submission()),
                caller,
                plan,
                run_options.public,
                idempotency_key=key,
                completion_budget=completion_budget,
            )
            return RunView.from_run(service, service.submit_run(run_request), caller)

        executor = _LARGE_BODY_EXECUTOR if spool.size > MiB else _SMALL_BODY_EXECUTOR
        view = await asyncio.get_running_loop().run_in_executor(executor, store_run)
    if wait and not view.ended:
        try:
            view = await wait_for_run(request, service, view.id, caller, wait, run_options.until, is_new=True)
        except TRANSIENT_ERRORS:
            # The run is already stored, and an error response would make the client submit it again.
            return _build_run_response(view, 202)
    return _build_run_response(view, 200 if wait and view.ended else 202)


@router.get("")
def list_runs(
    service: ServiceDependency,
    caller: Submitter,
    state: RunState | None = None,
    verdict: Verdict | None = None,
    owner: str | None = None,
    after: str | None = None,
    limit: PageLimit = 50,
) -> Page[Run]:
    """Lists runs, newest first. A submitter gets only their own."""
    return run_records.list_runs(
        service.database, caller, state=state, verdict=verdict, owner=owner, after=after, limit=limit
    )


@router.get("/{run_id}", response_model=RunView)
async def get_run(
    request: Request,
    service: ServiceDependency,
    caller: Submitter,
    run_id: str,
    wait: options.WaitSeconds = 0,
    until: options.WaitCondition = "end",
) -> Response:
    """Returns a run, after waiting up to `wait` seconds for it to end."""
    return _build_run_response(await wait_for_run(request, service, run_id, caller, wait, until))


@router.post("/{run_id}/cancel")
def cancel_run(service: ServiceDependency, caller: Submitter, run_id: str) -> RunView:
    """Cancels a run. A run that has ended is unchanged."""
    authorize_and_cancel_run(service, run_id, caller)
    return fetch_run_view(service, run_id, caller)


@router.get(
    "/{run_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def stream_events(
    request: Request,
    service: ServiceDependency,
    caller: Submitter,
    run_id: str,
    last_event_id: LastEventId = 0,
) -> StreamingResponse:
    """Streams server-sent events: `state`, `progress`, and finally `end`, which contains the run."""
    return build_event_stream(request, service, run_id, caller, last_event_id)


@router.get("/{run_id}/case")
def get_case(service: ServiceDependency, caller: Submitter, run_id: str) -> StreamingResponse:
    """Returns the parsed case as JSON."""
    return build_download_response(
        service, get_visible_run(service, run_id, caller), "case", files.CASE_FILE_NAME
    )


def _add_file_routes(category: files.FileCategory, description: str) -> None:
    """Register the list and download routes for the files of `category`."""

    @router.get(f"/{{run_id}}/{category}", name=f"list_{category}", description=description)
    def list_files(service: ServiceDependency, caller: Submitter, run_id: str) -> Page[StoredFile]:
        run = get_visible_run(service, run_id, caller)
        if run.expired:
            raise build_expired_error()
        stored_files = [
            StoredFile(name=name, size=size, url=f"/v1/runs/{run.id}/{category}/{quote(name)}")
            for name, size in files.get_file_sizes(service.database, run.id, category).items()
        ]
        return Page(items=stored_files)

    @router.get(
        f"/{{run_id}}/{category}/{{name:path}}",
        name=f"download_from_{category}",
        response_class=StreamingResponse,
    )
    def download_file(
        service: ServiceDependency, caller: Submitter, run_id: str, name: str
    ) -> StreamingResponse:
        return build_download_response(service, get_visible_run(service, run_id, caller), category, name)


_add_file_routes("artifacts", "Lists the run's logs and crash files.")
_add_file_routes("files", "Lists the files submitted with the case.")
