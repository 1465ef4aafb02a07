"""Composition root: builds the FastAPI application from its routers and periodic jobs."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from crashlab.domain.case import FRAMEWORK_NAME_FORMAT, Case
from crashlab.frameworks.registry import list_framework_names
from crashlab.settings.schema import Settings
from crashlab_api.crashes import endpoints as crashes
from crashlab_api.http.errors import install_error_handlers
from crashlab_api.operations import health, metrics, queue
from crashlab_api.retests.retester import schedule_retests
from crashlab_api.runs import endpoints as runs
from crashlab_api.service import maintenance
from crashlab_api.service.service import Service
from crashlab_api.trackers import endpoints as trackers
from crashlab_api.web import site


def create_app(settings: Settings) -> FastAPI:
    """Return the application. Its `Service` is `app.state.service`, and runs during the lifespan."""
    settings.validate_groups("service", "trackers")
    service = Service(settings)
    app = FastAPIOffline(
        title="crashlab",
        summary="Reproduces, names and triages native crashes in deep-learning frameworks.",
        version=version("crashlab"),
        lifespan=_run_service,
        redoc_url=None,
        # Swagger UI would otherwise send the schema's URL to swagger.io for a validation badge.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.openapi = partial(_build_openapi_schema, app)  # type: ignore[method-assign]
    app.state.service = service
    app.state.authenticator = service.authenticator
    install_error_handlers(app)
    for module in (runs, crashes, queue, health, metrics):
        app.include_router(module.router)
    app.include_router(trackers.create_router(service, settings))
    site.mount_site(app, service)
    maintenance.schedule_maintenance(service)
    schedule_retests(service)
    return app


@asynccontextmanager
async def _run_service(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    # Parsing a large config triggers full garbage collections, and each would traverse every imported object.
    gc.freeze()
    service.start()
    listener_task = asyncio.create_task(service.run_notifier.listen())
    try:
        yield
    finally:
        listener_task.cancel()
        service.close()
        gc.unfreeze()


def _build_openapi_schema(app: FastAPI) -> dict[str, Any]:
    """Return the OpenAPI schema with `Case` added.

    FastAPI omits that model, because POST /v1/runs parses its own body, for streaming and better error messages.
    """
    openapi_schema = FastAPI.openapi(app)
    schemas = openapi_schema["components"]["schemas"]
    if "Case" not in schemas:
        case_schema = Case.model_json_schema(ref_template="#/components/schemas/{model}")
        case_schema["properties"]["files"] = {"type": "object", "additionalProperties": {"type": "string"}}
        schemas.update({**case_schema.pop("$defs"), "Case": case_schema, **schemas})
        _insert_framework_enums(openapi_schema)
    return openapi_schema


def _insert_framework_enums(node: Any) -> None:
    """Replace each `FRAMEWORK_NAME_FORMAT` under `node` with an enum of the registered framework names."""
    if isinstance(node, dict):
        if node.get("format") == FRAMEWORK_NAME_FORMAT:
            del node["format"]
            node["enum"] = list_framework_names()
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _insert_framework_enums(child)
