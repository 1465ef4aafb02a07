"""Registers the site's routers and its cleanup job with the application."""

from fastapi import FastAPI

from crashlab_api.service.service import Service
from crashlab_api.web import assets, sessions
from crashlab_api.web.forms import drafts
from crashlab_api.web.pages import crashes, new_run, runs, sign_in, threads


def mount_site(app: FastAPI, service: Service) -> None:
    for module in (assets, sign_in, new_run, runs, crashes, threads):
        app.include_router(module.router, include_in_schema=False)

    def remove_expired_rows() -> None:
        sessions.remove_expired_sessions(service.database)
        drafts.remove_expired_drafts(service.database)

    service.add_periodic_job(600, "site cleanup", remove_expired_rows)
