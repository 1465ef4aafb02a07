"""Enforces size limits on request bodies."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute

from crashlab.primitives.units import KiB, format_size

MAX_SMALL_BODY_BYTES = 64 * KiB


async def stream_limited_body(
    request: Request, max_bytes: int, error_hint: str = ""
) -> AsyncGenerator[bytes]:
    """Yield the chunks of the body. Raises HTTP 413, ending with `error_hint`, once it exceeds `max_bytes`.

    An oversized Content-Length is rejected before any chunk is read.
    """

    def check_size(size: int) -> None:
        if size > max_bytes:
            raise HTTPException(413, f"body: larger than the limit of {format_size(max_bytes)}{error_hint}")

    check_size(int(request.headers.get("content-length", 0)))
    received_bytes = 0
    async for chunk in request.stream():
        check_size(received_bytes := received_bytes + len(chunk))
        yield chunk


class _SmallRequest(Request):
    def stream(self) -> AsyncGenerator[bytes]:
        return stream_limited_body(Request(self.scope, self.receive), MAX_SMALL_BODY_BYTES)


class SmallBodyRoute(APIRoute):
    """Limits the body to `MAX_SMALL_BODY_BYTES`. FastAPI would read it with no limit, and before authentication."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_with_size_limit(request: Request) -> Response:
            return await handler(_SmallRequest(request.scope, request.receive))

        return handle_with_size_limit
