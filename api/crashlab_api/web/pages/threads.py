"""Shows crashlab's tracker comments, posted or not. Threads may be confidential, so access requires a
maintainer.
"""

from collections.abc import Iterable

from fastapi import APIRouter, Request, Response

from crashlab.store.access import Caller
from crashlab.store.trackers import threads
from crashlab.store.trackers.threads import TrackerThread
from crashlab_api.service.service import Service, ServiceDependency
from crashlab_api.web.authentication import SessionMaintainer
from crashlab_api.web.rendering import render_page
from crashlab_api.web.routing import PageRoute

router = APIRouter(route_class=PageRoute)

_MAX_RELATED_THREADS = 5


@router.get("/threads")
def list_threads(
    request: Request, service: ServiceDependency, _: SessionMaintainer, after: str = ""
) -> Response:
    return render_page(request, "threads.html", page=threads.list_threads(service.database, after=after))


def find_visible_threads(service: Service, caller: Caller, urls: Iterable[str | None]) -> list[TrackerThread]:
    """Return the threads at `urls` that have a comment or an error, if `caller` is a maintainer."""
    if not caller.can_see_all:
        return []
    distinct_urls = list(dict.fromkeys(filter(None, urls)))[:_MAX_RELATED_THREADS]
    matching_threads = (threads.find_thread_by_url(service.database, url) for url in distinct_urls)
    return [thread for thread in matching_threads if thread and (thread.comment or thread.error)]
