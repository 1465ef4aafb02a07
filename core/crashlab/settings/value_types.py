"""Pydantic types for the values of settings."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field
lazy import httpx

from crashlab.domain.case import Device
from crashlab.primitives.units import parse_duration


def validate_base_url(text: str) -> str:
    """Return the HTTP or HTTPS URL in `text` without a trailing slash. Raises `ValueError`."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise ValueError(
            "must be an HTTP or HTTPS URL such as https://example.com, with no user, query or fragment"
        )
    return str(url).rstrip("/")


BaseUrl = Annotated[str, AfterValidator(validate_base_url)]
ResolvedPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Seconds = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
]
# In an environment variable, URLs are separated by whitespace, and devices by whitespace or commas.
UrlList = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)
]
# In an environment variable, a table is JSON.
ProjectIndexTable = Annotated[
    Literal["off"]
    | dict[
        Annotated[str, Field(pattern=r"^\w+-(builds|nightly)$")],
        Annotated[str, Field(pattern=r"^(off$|https?://[^\s,]+$)")],
    ],
    BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) and value != "off" else value),
]
DeviceList = Annotated[
    tuple[Device, ...],
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]
