"""The /healthz endpoint."""

from fastapi import APIRouter
from pydantic import BaseModel

from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.service.service import ServiceDependency

router = APIRouter(tags=["operation"], responses=ERROR_RESPONSES)


class Health(BaseModel):
    status: str = "ok"
    workers: int


@router.get("/healthz")
def get_health(service: ServiceDependency) -> Health:
    """Returns 200 when runs can be accepted, which requires only the database."""
    return Health(workers=len(service.list_live_workers()))
