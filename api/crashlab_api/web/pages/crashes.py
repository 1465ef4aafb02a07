"""The inbox, the crash page, and the maintainers' actions on crashes."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from crashlab.domain.signature import Kind
from crashlab.primitives.errors import InvalidInputError
from crashlab.store.crashes import crash_queries, crash_updates
from crashlab.store.crashes.crash_records import CrashState
from crashlab.store.runs import run_records
from crashlab.validation.framework_names import RegisteredFrameworkName
from crashlab_api.crashes.views import CrashStateUpdate, fetch_crash_view, get_visible_crash
from crashlab_api.service.service import ServiceDependency
from crashlab_api.web.authentication import SessionMaintainer, SessionUser
from crashlab_api.web.pages.threads import find_visible_threads
from crashlab_api.web.rendering import render_page
from crashlab_api.web.routing import PageRoute, SmallForm, redirect_to, sanitize_redirect_url

router = APIRouter(prefix="/crashes", route_class=PageRoute)


@router.get("")
def show_inbox(
    request: Request,
    service: ServiceDependency,
    caller: SessionUser,
    state: CrashState | Literal["all", ""] = "",
    kind: Kind | Literal[""] = "",
    framework: RegisteredFrameworkName | Literal[""] = "",
    search: Annotated[str, Query(max_length=1000)] = "",
    after: str = "",
) -> Response:
    # A search defaults to all states, because a fixed or ignored match is relevant too.
    state_filter = state or ("all" if search.strip() else "open")
    crash_page = crash_queries.list_crashes(
        service.database,
        caller,
        state=None if state_filter == "all" else state_filter,
        kind=kind or None,
        framework=framework or None,
        search=search,
        after=after,
    )
    return render_page(request, "inbox.html", page=crash_page, state=state_filter, kinds=get_args(Kind))


@router.post("")
def update_selected_crashes(
    service: ServiceDependency, caller: SessionMaintainer, form: SmallForm
) -> Response:
    selected_crashes = [
        get_visible_crash(service, str(fingerprint), caller) for fingerprint in form.getlist("crash")
    ]
    if form.get_text("do") != "merge":
        if not selected_crashes:
            raise InvalidInputError("crash", "select at least one crash")
        update = CrashStateUpdate.parse({"state": form.get_text("do")})
        for crash in selected_crashes:
            crash_updates.set_crash_state(service.database, crash.fingerprint, update.state, crash.fixed_in)
        return redirect_to(sanitize_redirect_url(form.get_text("back"), "/crashes"))
    crashes_by_fingerprint = {crash.fingerprint: crash for crash in selected_crashes}
    if len(crashes_by_fingerprint) < 2:
        raise InvalidInputError("crash", "select at least two crashes to merge")
    target = max(crashes_by_fingerprint.values(), key=lambda crash: crash.count).fingerprint
    for fingerprint in crashes_by_fingerprint.keys() - {target}:
        crash_updates.merge_crash(service.database, fingerprint, target)
    return redirect_to(f"/crashes/{target}")


@router.get("/{fingerprint}")
def show_crash(
    request: Request, service: ServiceDependency, caller: SessionUser, fingerprint: str, after: str = ""
) -> Response:
    crash = fetch_crash_view(service, fingerprint, caller, after)
    if crash.fingerprint != fingerprint:
        return redirect_to(f"/crashes/{crash.fingerprint}")
    merged_signatures = (
        crash_queries.list_merged_signatures(service.database, fingerprint) if caller.can_see_all else []
    )
    return render_page(
        request,
        "crash.html",
        crash=crash,
        latest_run=crash.latest_run and run_records.get_run(service.database, crash.latest_run, caller),
        threads=find_visible_threads(
            service, caller, (occurrence.source_url for occurrence in crash.sightings.items)
        ),
        merged_signatures=merged_signatures,
    )


@router.post("/{fingerprint}/state")
def update_crash_state(
    service: ServiceDependency, caller: SessionMaintainer, fingerprint: str, form: SmallForm
) -> Response:
    crash = get_visible_crash(service, fingerprint, caller)
    update = CrashStateUpdate.parse(
        {"state": form.get_text("state"), "fixed_in": form.get_text("fixed_in") or None}
    )
    crash_updates.set_crash_state(service.database, crash.fingerprint, update.state, update.fixed_in)
    return redirect_to(f"/crashes/{crash.fingerprint}")


@router.post("/{fingerprint}/merge")
def merge_crash(
    service: ServiceDependency, _: SessionMaintainer, fingerprint: str, form: SmallForm
) -> Response:
    """Merge the crash into the form's `into`, which is a fingerprint or the URL of a crash page."""
    into = form.get_text("into").partition("?")[0].partition("#")[0].rstrip("/").rpartition("/")[2]
    return redirect_to(f"/crashes/{crash_updates.merge_crash(service.database, fingerprint, into)}")


@router.post("/{fingerprint}/unmerge")
def unmerge_crash(service: ServiceDependency, _: SessionMaintainer, fingerprint: str) -> Response:
    crash_updates.unmerge_crash(service.database, fingerprint)
    return redirect_to(f"/crashes/{fingerprint}")
