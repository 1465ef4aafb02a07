"""Maps exceptions to the API's one error format: a message and a list of invalid fields."""

import errno
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from crashlab.primitives.errors import InvalidInputError, Problem
from crashlab.store.database import TRANSIENT_ERRORS
from crashlab.store.runs.quotas import QuotaExceededError

log = logging.getLogger(__name__)


class ErrorResponse(BaseModel):
    error: str
    problems: list[Problem]


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "The request is invalid or exceeds a limit"},
    "5XX": {
        "model": ErrorResponse,
        "description": "The database is unavailable or the disk is full; nothing was stored",
    },
}


# The exception types that `to_http_error` accepts.
HANDLED_ERRORS = (
    InvalidInputError,
    RequestValidationError,
    HTTPException,
    QuotaExceededError,
    ClientDisconnect,
    OSError,
    *TRANSIENT_ERRORS,
)


@dataclass(frozen=True)
class HttpError:
    """The status, message and headers of an error, for a JSON response or an HTML page."""

    status: int
    message: str
    problems: Sequence[Problem] = ()
    headers: Mapping[str, str] | None = None


def to_http_error(error: Exception) -> HttpError:
    """Convert one of `HANDLED_ERRORS`. Re-raises an `OSError` other than a full disk, as that is a server fault."""
    match error:
        case InvalidInputError():
            return HttpError(422, str(error), error.problems)
        case RequestValidationError():
            # `loc` is a path such as ("query", "kind"), followed by the union member that failed validation.
            problems = [
                Problem(str(detail["loc"][:2][-1]), detail["msg"].replace("Input should", "must"))
                for detail in error.errors()
            ]
            return HttpError(422, "\n".join(map(str, problems)), problems)
        case HTTPException():
            return HttpError(error.status_code, error.detail, headers=error.headers)
        case QuotaExceededError():
            return HttpError(429, str(error), headers={"Retry-After": str(error.retry_after)})
        case ClientDisconnect():
            return HttpError(400, "the client disconnected before the request was complete")
    cause = getattr(error, "orig", error)
    log.warning("Request failed: %s", cause)
    if _is_disk_full(cause):
        return HttpError(507, "the service's disk is full; contact the operator")
    if isinstance(error, OSError):
        raise error
    return HttpError(
        503, "the service's database is unavailable; retry the request", headers={"Retry-After": "2"}
    )


def install_error_handlers(app: FastAPI) -> None:
    """Make `app` respond to `HANDLED_ERRORS` with an `ErrorResponse`."""

    async def handle_error(_: Request, error: Exception) -> Response:
        http_error = to_http_error(error)
        # A message may quote a lone surrogate, which only an ASCII escape can encode.
        body = json.dumps(
            {"error": http_error.message, "problems": [vars(problem) for problem in http_error.problems]}
        )
        return Response(body, http_error.status, http_error.headers, "application/json")

    for error_type in HANDLED_ERRORS:
        app.add_exception_handler(error_type, handle_error)


def _is_disk_full(error: BaseException) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(error, "sqlstate", None) == "53100"
    )
