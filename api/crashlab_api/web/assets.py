"""Serves the style sheet, script and icon.

Their URLs include a content hash, so browsers can cache them forever.
"""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from crashlab.primitives.files import compute_digest

_MEDIA_TYPES = {"site.css": "text/css", "site.js": "text/javascript", "icon.svg": "image/svg+xml"}
_CONTENTS = {name: (Path(__file__).with_name("static") / name).read_bytes() for name in _MEDIA_TYPES}
_HEADERS = {"Cache-Control": "public, max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}

ASSET_URLS = {name: f"/static/{name}?v={compute_digest(content)[:12]}" for name, content in _CONTENTS.items()}

router = APIRouter()


@router.get("/static/{name}")
async def get_asset(name: str) -> Response:
    if name not in _CONTENTS:
        raise HTTPException(404, f"asset {name[:80]!r} was not found")
    return Response(_CONTENTS[name], headers=_HEADERS, media_type=_MEDIA_TYPES[name])
