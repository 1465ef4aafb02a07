"""The webhook endpoint for trackers."""

import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal
from urllib.parse import parse_qs

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from crashlab.primitives.files import compute_digest
from crashlab.primitives.units import MiB
from crashlab.settings.schema import Settings
from crashlab.store.database import TRANSIENT_ERRORS, Database
from crashlab.store.trackers import webhooks
from crashlab_api.http.body_limits import stream_limited_body
from crashlab_api.http.errors import ERROR_RESPONSES
from crashlab_api.service.service import Service
from crashlab_api.trackers.bot import TrackerBot
from crashlab_api.trackers.client import MALFORMED_DATA_ERRORS
from crashlab_api.trackers.comments.outbox import Outbox
from crashlab_api.trackers.providers.registry import create_tracker
from crashlab_api.trackers.tracker import Tracker

MAX_WEBHOOK_BYTES = 8 * MiB

log = logging.getLogger(__name__)


class WebhookReceipt(BaseModel):
    status: Literal["accepted", "duplicate", "ignored"]


def create_router(service: Service, settings: Settings) -> APIRouter:
    """Return the webhook router, and register one bot per configured tracker with `service`."""
    trackers = {
        name: create_tracker(name, tracker_settings) for name, tracker_settings in settings.trackers.items()
    }
    outbox = Outbox(service.database, trackers, settings.public_url)
    bots = {name: TrackerBot(service, tracker, outbox) for name, tracker in trackers.items()}

    @asynccontextmanager
    async def stop_bots_on_shutdown(_: FastAPI) -> AsyncIterator[None]:
        yield
        for bot in bots.values():
            with suppress(*TRANSIENT_ERRORS):
                await run_in_threadpool(bot.stop)

    router = APIRouter(tags=["trackers"], responses=ERROR_RESPONSES, lifespan=stop_bots_on_shutdown)

    @router.post("/v1/hooks/{name}", summary="Receive Webhook")
    async def receive_webhook(name: str, request: Request) -> WebhookReceipt:
        """Receives a webhook signed with the tracker's `secret`, in that tracker's scheme. No token is required."""
        if name not in bots:
            raise HTTPException(404, "no tracker with this name is configured in crashlab.toml")
        body = b"".join([chunk async for chunk in stream_limited_body(request, MAX_WEBHOOK_BYTES)])
        receipt = await run_in_threadpool(
            _store_webhook, service.database, trackers[name], request.headers, body
        )
        bots[name].job.wake()
        return receipt

    return router


def _store_webhook(
    database: Database, tracker: Tracker, headers: Mapping[str, str], body: bytes
) -> WebhookReceipt:
    """Verify and store a webhook. Every signed webhook gets 200, because GitLab disables a webhook that fails."""
    if not tracker.has_valid_signature(headers, body):
        raise HTTPException(
            401, "the signature is missing or invalid; the webhook's secret must equal the `secret` setting"
        )
    try:
        payload = _parse_payload(body)
        event = tracker.parse_event(payload)
    except MALFORMED_DATA_ERRORS as error:
        log.warning("Could not parse a webhook payload: %r", error, extra={"tracker": tracker.name})
        event = None
    if event is None or not tracker.is_project_enabled(event.project, event.project_alias):
        return WebhookReceipt(status="ignored")
    webhook = webhooks.Webhook(
        tracker.name, compute_digest(body), event.key, event.project, event.sender[:200], payload
    )
    is_new = webhooks.store_webhook(database, webhook, tracker.settings.hooks_per_minute)
    return WebhookReceipt(status="accepted" if is_new else "duplicate")


def _parse_payload(body: bytes) -> Any:
    # GitHub's default content type is a form with the single field `payload`.
    return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
