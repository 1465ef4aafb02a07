"""The run list, the run page, and the actions and downloads on that page."""

import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from crashlab.domain.case import Case
from crashlab.domain.findings import TriagePlan
from crashlab.domain.result import Verdict
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.signatures import compare_signatures
from crashlab.store.access import Caller
from crashlab.store.crashes import crash_queries
from crashlab.store.runs import events, files, queue_admin, run_records
from crashlab.store.runs.run_records import Run, RunRequest, RunState
from crashlab.validation.submissions import validate_submission
from crashlab_api.runs.access import authorize_and_cancel_run, get_visible_run
from crashlab_api.runs.downloads import build_download_response, build_expired_error
from crashlab_api.runs.event_stream import LastEventId, build_event_stream
from crashlab_api.runs.views import RunView, fetch_run_view, wait_for_run
from crashlab_api.service.service import Service, ServiceDependency
from crashlab_api.web.authentication import SessionUser
from crashlab_api.web.forms.preview import resolve_submission
from crashlab_api.web.pages.threads import find_visible_threads
from crashlab_api.web.presentation.excerpts import load_excerpts
from crashlab_api.web.presentation.formatting import format_yaml
from crashlab_api.web.rendering import render_page
from crashlab_api.web.routing import PageRoute, SmallForm, redirect_to

router = APIRouter(prefix="/runs", route_class=PageRoute)

# The page waits this long for a new run to end. Reloading it at each state change would slow a quick run.
_QUICK_RUN_SECONDS = 0.5


@router.get("")
def list_runs(
    request: Request,
    service: ServiceDependency,
    caller: SessionUser,
    state: RunState | Literal[""] = "",
    verdict: Verdict | Literal[""] = "",
    owner: str = "",
    after: str = "",
) -> Response:
    run_page = run_records.list_runs(
        service.database,
        caller,
        state=state or None,
        verdict=verdict or None,
        owner=owner.strip() or None,
        after=after,
    )
    return render_page(
        request, "runs.html", page=run_page, states=get_args(RunState), verdicts=get_args(Verdict)
    )


@router.get("/{run_id}")
async def show_run(
    request: Request, service: ServiceDependency, caller: SessionUser, run_id: str
) -> Response:
    run = await wait_for_run(request, service, run_id, caller, 0)
    remaining_seconds = min(_QUICK_RUN_SECONDS, run.created_at.timestamp() + _QUICK_RUN_SECONDS - time.time())
    if remaining_seconds > 0 and not run.ended:
        run = await wait_for_run(request, service, run_id, caller, remaining_seconds)
    return await run_in_threadpool(_render_run_page, request, service, caller, run)


def _render_run_page(request: Request, service: Service, caller: Caller, run: RunView) -> Response:
    database = service.database
    return render_page(
        request,
        "run.html",
        run=run,
        **_build_crash_context(service, run, caller),
        case=_load_case(service, run),
        files=files.get_file_sizes(database, run.id, "files"),
        artifacts=load_excerpts(database, run.id),
        events=events.list_events(database, run.id),
        threads=find_visible_threads(service, caller, [run.source_url]),
        queue_blocker=_get_queue_blocker(service) if run.state == "queued" else None,
    )


@router.get("/{run_id}/events")
def stream_events(
    request: Request,
    service: ServiceDependency,
    caller: SessionUser,
    run_id: str,
    last_event_id: LastEventId = 0,
) -> Response:
    return build_event_stream(request, service, run_id, caller, last_event_id)


@router.get("/{run_id}/{category}/{name:path}")
def download_file(
    service: ServiceDependency, caller: SessionUser, run_id: str, category: files.FileCategory, name: str
) -> Response:
    return build_download_response(service, get_visible_run(service, run_id, caller), category, name)


@router.get("/{run_id}/result.json")
def get_result_json(service: ServiceDependency, caller: SessionUser, run_id: str) -> Response:
    view = fetch_run_view(service, run_id, caller)
    return Response(view.model_dump_json(indent=2), media_type="application/json")


@router.get("/{run_id}/reduced.yaml")
def download_reduced_case(service: ServiceDependency, caller: SessionUser, run_id: str) -> Response:
    result = get_visible_run(service, run_id, caller).result
    reduced_case = result and (result.cpu_result or result).findings.reduced
    if not reduced_case:
        raise HTTPException(404, "this run has no reduced case")
    headers = {"Content-Disposition": "attachment; filename=case.yaml"}
    return Response(format_yaml(reduced_case.case), 200, headers, "text/plain")


@router.post("/{run_id}/cancel")
def cancel_run(service: ServiceDependency, caller: SessionUser, run_id: str) -> Response:
    authorize_and_cancel_run(service, run_id, caller)
    return redirect_to(f"/runs/{run_id}")


@router.post("/{run_id}/again")
def resubmit_run(service: ServiceDependency, caller: SessionUser, run_id: str, form: SmallForm) -> Response:
    run = get_visible_run(service, run_id, caller)
    with tempfile.TemporaryDirectory(prefix="crashlab-again-") as directory:
        submission = load_submission(service, run, Path(directory))
        if version := form.get_text("version"):
            submission = validate_submission(
                {**submission.case.to_dict(), "version": version}, submission.files
            )
            resolve_submission(submission)
        plan = (run.triage or TriagePlan()) if form.get_text("do") == "triage" else None
        completion_budget = files.load_completion_budget(service.database, run.id)
        run_request = RunRequest(
            submission, caller, plan, title=run.title, completion_budget=completion_budget
        )
        if caller.can_see_all or caller.name == run.owner:
            run_request = replace(run_request, public=run.public, source_url=run.source_url)
        return redirect_to(f"/runs/{service.submit_run(run_request).id}")


def load_submission(service: Service, run: Run, directory: Path) -> Submission:
    """Return the case that the run executed: the completed one, if its report was completed."""
    try:
        return files.load_completed_submission(service.database, run.id, directory)
    except FileNotFoundError:
        raise build_expired_error() from None


def _load_case(service: Service, run: Run) -> Case | None:
    with suppress(FileNotFoundError, InvalidInputError):
        return files.load_case(service.database, run.id)
    return None


def _build_crash_context(service: Service, run: Run, caller: Caller) -> dict[str, Any]:
    observed, reported = (run.result.signature, run.result.reported) if run.result else (None, None)
    crash = None
    # Load the crash only for a caller who can see all runs. A submitter's totals must be computed per request, so
    # they appear only on the crash page.
    if observed and caller.can_see_all:
        crash = crash_queries.get_crash(service.database, observed.fingerprint, caller)
    return {"crash": crash, "comparison": observed and reported and compare_signatures(reported, observed)}


def _get_queue_blocker(service: Service) -> str | None:
    """Return a sentence that explains why queued runs cannot start, or None if they can."""
    if queue_admin.get_backlog(service.database).paused:
        return "An administrator has paused the queue."
    if not service.list_live_workers():
        return "No worker is running. The run starts as soon as one is available."
    return None
