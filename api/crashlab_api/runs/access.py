"""Authorization of reading and cancelling a run, for the REST API and the site."""

from fastapi import HTTPException

from crashlab.store.access import Caller
from crashlab.store.runs import run_records
from crashlab.store.runs.run_records import Run
from crashlab_api.service.service import Service


def get_visible_run(service: Service, run_id: str, caller: Caller) -> Run:
    """Return run `run_id`. Raises HTTP 404 if it does not exist or is private to another caller."""
    if run := run_records.get_run(service.database, run_id, caller):
        return run
    raise HTTPException(404, f"run {run_id[:80]!r} was not found")


def authorize_and_cancel_run(service: Service, run_id: str, caller: Caller) -> None:
    """Cancel run `run_id`. Raises HTTP 403 unless `caller` is its owner or a maintainer."""
    if get_visible_run(service, run_id, caller).owner != caller.name and not caller.can_see_all:
        raise HTTPException(403, "only the run's owner or a maintainer may cancel it")
    service.cancel_runs(run_id=run_id)
