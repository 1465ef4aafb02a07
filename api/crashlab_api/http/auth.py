"""Bearer-token authentication and role checks."""

import hmac
import time
from functools import partial
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from crashlab.store import tokens
from crashlab.store.access import Caller, Role
from crashlab.store.database import Database

# The token query is a quarter of the cost of accepting a run, so a burst of requests shares one result.
_TOKEN_CACHE_TTL_SECONDS = 0.1


class TokenAuthenticator:
    """Resolves tokens to callers. The application's instance must be `app.state.authenticator`."""

    def __init__(self, database: Database, admin_token: str | None) -> None:
        self._database = database
        self._admin_digest = tokens.hash_secret(admin_token).encode() if admin_token else None

    async def find_caller(self, secret_digest: str) -> Caller | None:
        """Return the caller whose token hashes to `secret_digest`, or None if it is unknown or revoked."""
        if self._admin_digest and hmac.compare_digest(secret_digest.encode(), self._admin_digest):
            return tokens.ADMINISTRATOR
        return await run_in_threadpool(tokens.find_caller, self._database, secret_digest)


async def is_still_authenticated(request: Request) -> bool:
    """Repeat the authentication of a long-lived `request`, whose token or session may have been revoked since."""
    return await request.state.authenticate() is not None


def require_role(caller: Caller, role: Role) -> Caller:
    """Return `caller`, or raise HTTP 403 if its role is below `role`."""
    if not caller.has_role(role):
        raise HTTPException(403, f"this request requires a token with the role {role}")
    return caller


class _RoleRequirement(HTTPBearer):
    """Dependency that authenticates the bearer token and requires at least `role`.

    It is one dependency rather than a chain of three, because FastAPI's overhead per dependency is measurable.
    """

    def __init__(self, role: Role) -> None:
        description = "A token from `crashlab token create`, or the administrator's token"
        super().__init__(scheme_name="token", description=description, auto_error=False)
        self._role = role
        self._caller_cache: dict[str, tuple[float, Caller | None]] = {}

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        credentials = await super().__call__(request)
        caller: Caller | None = None
        if credentials:
            secret_digest = tokens.hash_secret(credentials.credentials.strip())
            request.state.authenticate = partial(
                self._get_cached_caller, request.app.state.authenticator, secret_digest
            )
            caller = await request.state.authenticate()
        if not caller:
            message = (
                "the token is unknown or was revoked" if credentials else "send `Authorization: Bearer TOKEN`"
            )
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return require_role(caller, self._role)

    async def _get_cached_caller(
        self, authenticator: TokenAuthenticator, secret_digest: str
    ) -> Caller | None:
        now = time.monotonic()
        expires_at, caller = self._caller_cache.get(secret_digest, (now, None))
        if expires_at <= now and (caller := await authenticator.find_caller(secret_digest)):
            self._caller_cache[secret_digest] = (now + _TOKEN_CACHE_TTL_SECONDS, caller)
        return caller


Submitter = Annotated[Caller, Depends(_RoleRequirement("submitter"))]
Maintainer = Annotated[Caller, Depends(_RoleRequirement("maintainer"))]
Admin = Annotated[Caller, Depends(_RoleRequirement("admin"))]
