"""Sign-in with a token, and sign-out."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crashlab.store import tokens
from crashlab_api.service.service import ServiceDependency
from crashlab_api.web import sessions
from crashlab_api.web.rendering import render_page
from crashlab_api.web.routing import PageRoute, SmallForm, redirect_to, sanitize_redirect_url

router = APIRouter(route_class=PageRoute)


@router.get("/sign-in")
async def show_sign_in_form(
    request: Request, next_url: Annotated[str, Query(alias="next")] = "/"
) -> Response:
    return render_page(request, "sign_in.html", next_url=next_url)


@router.post("/sign-in")
async def sign_in(request: Request, service: ServiceDependency, form: SmallForm) -> Response:
    token_digest = tokens.hash_secret(form.get_text("token"))
    if not await service.authenticator.find_caller(token_digest):
        return render_page(request, "sign_in.html", 401, next_url=form.get_text("next"))
    response = redirect_to(sanitize_redirect_url(form.get_text("next"), "/"))
    response.set_cookie(
        sessions.COOKIE_NAME,
        await run_in_threadpool(sessions.create_session, service.database, token_digest),
        max_age=sessions.LIFETIME_SECONDS,
        # The Origin header has the browser's scheme even behind a proxy that terminates TLS.
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
        httponly=True,
        # With `samesite="strict"`, a link from a tracker would omit the cookie and lead to the sign-in page.
        samesite="lax",
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, service: ServiceDependency) -> Response:
    sessions.delete_session(service.database, request.cookies.get(sessions.COOKIE_NAME, ""))
    response = redirect_to("/sign-in")
    response.delete_cookie(sessions.COOKIE_NAME)
    return response
