"""REST endpoints under /v1/crashes."""

from typing import Annotated

from fastapi import APIRouter, Query

from crashlab.domain.signature import Kind
from crashlab.store.crashes import crash_queries, crash_updates
from crashlab.store.crashes.crash_queries import Crash
from crashlab.store.crashes.crash_records import CrashState
from crashlab.store.paging import Page
from crashlab.validation.framework_names import RegisteredFrameworkName
from crashlab_api.crashes.views import CrashStateUpdate, CrashView, MergeRequest, fetch_crash_view
from crashlab_api.http.auth import Maintainer, Submitter
from crashlab_api.http.body_limits import SmallBodyRoute
from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.http.pagination import PageLimit
from crashlab_api.service.service import ServiceDependency

router = APIRouter(
    prefix="/v1/crashes", tags=["crashes"], responses=ERROR_RESPONSES, route_class=SmallBodyRoute
)


@router.get("")
def list_crashes(
    service: ServiceDependency,
    caller: Submitter,
    state: CrashState | None = None,
    kind: Kind | None = None,
    framework: RegisteredFrameworkName | None = None,
    search: Annotated[str, Query(max_length=1000)] = "",
    after: str | None = None,
    limit: PageLimit = 50,
) -> Page[Crash]:
    """Lists crashes, most recently seen first. A submitter gets only the crashes of their own runs."""
    return crash_queries.list_crashes(
        service.database,
        caller,
        state=state,
        kind=kind,
        framework=framework,
        search=search,
        after=after,
        limit=limit,
    )


@router.get("/{fingerprint}")
def get_crash(
    service: ServiceDependency,
    caller: Submitter,
    fingerprint: str,
    after: str | None = None,
    limit: PageLimit = 50,
) -> CrashView:
    """Returns a crash. `after` and `limit` paginate `sightings`. A merged crash resolves to its merge target."""
    return fetch_crash_view(service, fingerprint, caller, after, limit)


@router.patch("/{fingerprint}")
def update_crash_state(
    service: ServiceDependency, caller: Maintainer, fingerprint: str, update: CrashStateUpdate
) -> CrashView:
    """Sets the state of a crash to open, fixed or ignored."""
    crash_updates.set_crash_state(service.database, fingerprint, update.state, update.fixed_in)
    return fetch_crash_view(service, fingerprint, caller)


@router.post("/{fingerprint}/merge")
def merge_crash(
    service: ServiceDependency, caller: Maintainer, fingerprint: str, merge_request: MergeRequest
) -> CrashView:
    """Merges a crash into the crash `into`, and returns the latter."""
    target_fingerprint = crash_updates.merge_crash(service.database, fingerprint, merge_request.into)
    return fetch_crash_view(service, target_fingerprint, caller)


@router.post("/{fingerprint}/unmerge")
def unmerge_crash(service: ServiceDependency, caller: Maintainer, fingerprint: str) -> CrashView:
    """Undoes the merge of a crash."""
    crash_updates.unmerge_crash(service.database, fingerprint)
    return fetch_crash_view(service, fingerprint, caller)
