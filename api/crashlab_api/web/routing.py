"""Behaviour shared by all pages: security headers, same-origin checks, error pages and small forms."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Request, Response
from fastapi.datastructures import FormData
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from crashlab.primitives.files import decode_utf8
from crashlab_api.http.body_limits import MAX_SMALL_BODY_BYTES, stream_limited_body
from crashlab_api.http.errors import HANDLED_ERRORS, to_http_error
from crashlab_api.web.authentication import NotSignedInError
from crashlab_api.web.rendering import render_page

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_with_security_headers(request: Request) -> Response:
            response = await _handle_page_request(request, handler)
            for name, value in _SECURITY_HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return handle_with_security_headers


async def _handle_page_request(
    request: Request, handler: Callable[[Request], Coroutine[Any, Any, Response]]
) -> Response:
    try:
        if request.method != "GET" and not _is_same_origin(request):
            raise HTTPException(
                403, "nothing was changed, because the form was not sent from a page of this site"
            )
        return await handler(request)
    except NotSignedInError:
        if request.method != "GET":
            # Do not redirect, so that the browser keeps the form data and can resubmit it.
            return render_page(request, "signed_out.html", 401)
        requested_url = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return redirect_to(
            "/sign-in" if requested_url == "/" else f"/sign-in?{urlencode({'next': requested_url})}"
        )
    except HANDLED_ERRORS as error:
        http_error = to_http_error(error)
        return render_page(request, "error.html", http_error.status, message=http_error.message)


def _is_same_origin(request: Request) -> bool:
    """Return whether Sec-Fetch-Site, or else Origin, identifies this site.

    Pages cannot forge either header. Sec-Fetch-Site is sent only over HTTPS and loopback.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin", "")
    return origin.partition("://")[2] == request.headers.get("host", "?")


def redirect_to(url: str) -> Response:
    return RedirectResponse(url, 303)


def sanitize_redirect_url(url: str, default: str) -> str:
    r"""Return `url` if it is a path on this site, or else `default`.

    Browsers resolve `//host` and `/\host` to another site, even with a tab or a line break between the slashes.
    """
    is_path = url.startswith("/") and not url.startswith("//") and "\\" not in url
    return url if is_path and url.isprintable() else default


class FormFields(FormData):
    def get_text(self, name: str) -> str:
        return str(self.get(name, "")).strip()


async def _read_small_form(request: Request) -> FormFields:
    body = b"".join([chunk async for chunk in stream_limited_body(request, MAX_SMALL_BODY_BYTES)])
    return FormFields([(name, value) for name, value in parse_qsl(decode_utf8(body))])


SmallForm = Annotated[FormFields, Depends(_read_small_form)]
