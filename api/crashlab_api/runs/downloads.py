"""Serves a run's files and artifacts with headers that stop browsers from executing them."""

from urllib.parse import quote

from fastapi import HTTPException
from fastapi.responses import StreamingResponse

from crashlab.store.runs import files
from crashlab.store.runs.run_records import Run
from crashlab_api.service.service import Service

_NO_EXECUTION_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
}


def build_download_response(
    service: Service, run: Run, category: files.FileCategory, name: str
) -> StreamingResponse:
    """Stream the file `name` of `run`. Raises HTTP 404 if it does not exist, or 410 if `run` has expired."""
    size = files.get_file_sizes(service.database, run.id, category).get(name)
    if size is None:
        raise (
            build_expired_error() if run.expired else HTTPException(404, f"the run has no file {name[:80]!r}")
        )
    headers = {
        **_NO_EXECUTION_HEADERS,
        "Content-Length": str(size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2])}",
    }
    media_type = "text/plain" if category == "artifacts" else "application/octet-stream"
    return StreamingResponse(
        files.stream_file(service.database, run.id, category, name), 200, headers, media_type
    )


def build_expired_error() -> HTTPException:
    return HTTPException(410, "the run's files and artifacts were removed by the retention policy")
