"""FastAPI dependencies that authenticate a page request by its session cookie."""

from functools import partial
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from crashlab.store.access import Caller
from crashlab_api.http.auth import require_role
from crashlab_api.service.service import Service, ServiceDependency
from crashlab_api.web.sessions import COOKIE_NAME, find_token_digest


class NotSignedInError(Exception):
    """The page requires a session, and the request has none."""


async def _authenticate_session(service: Service, secret: str | None) -> Caller | None:
    token_digest = secret and await run_in_threadpool(find_token_digest, service.database, secret)
    return await service.authenticator.find_caller(token_digest) if token_digest else None


async def _require_session(request: Request, service: ServiceDependency) -> Caller:
    request.state.authenticate = partial(_authenticate_session, service, request.cookies.get(COOKIE_NAME))
    caller: Caller | None = await request.state.authenticate()
    if not caller:
        raise NotSignedInError
    request.state.user = caller
    return caller


SessionUser = Annotated[Caller, Depends(_require_session)]


async def _require_maintainer(caller: SessionUser) -> Caller:
    return require_role(caller, "maintainer")


SessionMaintainer = Annotated[Caller, Depends(_require_maintainer)]
