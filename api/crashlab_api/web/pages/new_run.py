"""The new-run page: previews the form's content and submits it as a run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import anyio
from fastapi import APIRouter, Request, Response

from crashlab.domain.completion_budget import parse_completion_budget
from crashlab.domain.findings import STEPS
from crashlab.primitives.errors import InvalidInputError, Problem
from crashlab.store.access import Caller
from crashlab.store.crashes.similar import find_similar_crashes
from crashlab.store.runs import run_records
from crashlab.store.runs.run_records import Run, RunRequest
from crashlab_api.http.errors import HANDLED_ERRORS, to_http_error
from crashlab_api.http.request_body import FormPart, Spool
from crashlab_api.runs.access import get_visible_run
from crashlab_api.service.service import Service, ServiceDependency
from crashlab_api.web.authentication import SessionUser
from crashlab_api.web.forms import drafts
from crashlab_api.web.forms.preview import SubmissionPreview, build_preview
from crashlab_api.web.forms.run_form import RunForm, compute_code_digest
from crashlab_api.web.pages.runs import load_submission
from crashlab_api.web.presentation.formatting import format_yaml
from crashlab_api.web.rendering import render_page
from crashlab_api.web.routing import PageRoute, SmallForm, redirect_to

router = APIRouter(route_class=PageRoute)

_RECENT_RUN_COUNT = 5
# Parsing a report takes many times its size in memory, so few are parsed concurrently.
_PARSE_LIMITER = anyio.CapacityLimiter(4)


@router.get("/")
def show_empty_form(request: Request, service: ServiceDependency, caller: SessionUser) -> Response:
    recent_runs = run_records.list_runs(
        service.database, caller, owner=caller.name, limit=_RECENT_RUN_COUNT
    ).items
    return _render_form(request, service, RunForm(), None, recent_runs)


@router.post("/")
async def submit_form(request: Request, service: ServiceDependency, caller: SessionUser) -> Response:
    with Spool() as spool:
        parts = await spool.read_parts(request)
        return await anyio.to_thread.run_sync(
            _preview_or_submit, request, service, caller, parts, spool, limiter=_PARSE_LIMITER
        )


@router.post("/runs/{run_id}/edit")
def edit_run(
    request: Request, service: ServiceDependency, caller: SessionUser, run_id: str, posted_form: SmallForm
) -> Response:
    """Render the form, prefilled from run `run_id`."""
    with tempfile.TemporaryDirectory(prefix="crashlab-edit-") as directory:
        submission = load_submission(service, get_visible_run(service, run_id, caller), Path(directory))
        form, fields = RunForm(files=dict(submission.files)), submission.case.to_dict()
        if submission.case.subject:
            form.values["text"] = format_yaml(fields)
        else:
            form.values["text"] = submission.report_text or ""
            del form.files[fields.pop("report")]
            form.values["more"] = format_yaml(fields) if fields else ""
        form.values["version"] = posted_form.get_text("version")
        if form.files:
            form.draft_id = drafts.save_draft(service.database, caller.name, form.files)
        return _render_form(request, service, form, _build_preview_or_record_errors(service, caller, form))


def _preview_or_submit(
    request: Request, service: Service, caller: Caller, parts: list[FormPart], spool: Spool
) -> Response:
    form = RunForm.from_parts(parts, service.database, caller.name, spool)
    preview, action = _build_preview_or_record_errors(service, caller, form), form.values["do"]
    if form.problems or not preview or action not in ("run", "triage"):
        return _render_form(request, service, form, preview)
    try:
        plan = form.build_triage_plan() if action == "triage" else None
        file_transfer = drafts.build_file_transfer(form.draft_id, form.files, preview.submission.files)
        run_request = RunRequest(
            preview.submission,
            caller,
            plan,
            public=bool(form.values["public"]),
            transfer=file_transfer,
            completion_budget=parse_completion_budget(form.values["completion_budget"]),
        )
        run = service.submit_run(run_request, preview.resolved_case.report)
    except HANDLED_ERRORS as error:
        form.problems += _extract_problems(error)
    else:
        return redirect_to(f"/runs/{run.id}")
    return _render_form(request, service, form, preview)


def _build_preview_or_record_errors(
    service: Service, caller: Caller, form: RunForm
) -> SubmissionPreview | None:
    """Return the preview, or None after adding the errors to `form.problems`."""
    try:
        if form.is_empty:
            raise InvalidInputError("text", "paste a report, a case, a config or a script, or add a file")
        service.parse_limiter.record_parse(caller)
        return build_preview(form)
    except HANDLED_ERRORS as error:
        form.problems += _extract_problems(error)
    return None


def _extract_problems(error: Exception) -> Sequence[Problem]:
    """Convert `error` to problems that are shown in the form, so that the user's input is preserved."""
    http_error = to_http_error(error)
    return http_error.problems or [Problem("", http_error.message)]


def _render_form(
    request: Request,
    service: Service,
    form: RunForm,
    preview: SubmissionPreview | None,
    recent_runs: Sequence[Run] = (),
) -> Response:
    if preview and form.edited_code is None:
        form.values["code"] = preview.code or ""
        form.values["code_digest"] = compute_code_digest(form.values["code"])
    reported = preview and preview.resolved_case.reported
    return render_page(
        request,
        "new_run.html",
        422 if form.problems else 200,
        form=form,
        preview=preview,
        similar_crashes=find_similar_crashes(
            service.database, [reported] if reported else [], request.state.user, limit=3
        ),
        steps=STEPS,
        recent_runs=recent_runs,
    )
