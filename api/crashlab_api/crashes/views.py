"""The request and response models of a crash, for the REST API and the site."""

from fastapi import HTTPException
from pydantic import Field

from crashlab.domain.case import Name
from crashlab.primitives.user_model import UserModel
from crashlab.store.access import Caller
from crashlab.store.crashes import crash_queries
from crashlab.store.crashes.crash_queries import Crash, Occurrence
from crashlab.store.crashes.crash_records import CrashState
from crashlab.store.crashes.similar import SimilarCrash, find_similar_crashes
from crashlab.store.paging import Page
from crashlab_api.service.service import Service


class CrashView(Crash):
    sightings: Page[Occurrence] = Field(description="The runs and reports of this crash, newest first")
    similar: list[SimilarCrash]


class CrashStateUpdate(UserModel, defer_build=False):
    state: CrashState
    fixed_in: Name | None = None


class MergeRequest(UserModel, defer_build=False):
    into: Name


def get_visible_crash(service: Service, fingerprint: str, caller: Caller) -> Crash:
    """Return the crash with `fingerprint`. Raises HTTP 404 if it does not exist or is not visible to `caller`."""
    if crash := crash_queries.get_crash(service.database, fingerprint, caller):
        return crash
    raise HTTPException(404, f"crash {fingerprint[:80]!r} was not found")


def fetch_crash_view(
    service: Service, fingerprint: str, caller: Caller, after: str | None = None, limit: int = 50
) -> CrashView:
    """Return the crash with its similar crashes, and one page of its occurrences as `after` and `limit` select."""
    crash = get_visible_crash(service, fingerprint, caller)
    similar = find_similar_crashes(service.database, [crash.signature], caller)
    return CrashView(
        **vars(crash),
        sightings=crash_queries.list_occurrences(
            service.database, crash.fingerprint, caller, after=after, limit=limit
        ),
        similar=[candidate for candidate in similar if candidate.fingerprint != crash.fingerprint],
    )
