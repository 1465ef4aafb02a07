"""Reads the worker's requests from stdin, and writes responses to stdout."""

import json
import os
import sys
lazy from typing import Any

from .framing import HEADER_BYTES, encode_frame, parse_body_length


def read_bytes(byte_count: int) -> bytes:
    """Read exactly `byte_count` bytes, or exit if the worker has. Unbuffered, so that stdin can be polled."""
    chunks = []
    while byte_count:
        chunks.append(os.read(0, byte_count) or sys.exit())
        byte_count -= len(chunks[-1])
    return b"".join(chunks)


def read_request() -> dict[str, Any]:
    request: dict[str, Any] = json.loads(read_bytes(parse_body_length(read_bytes(HEADER_BYTES))))
    return request


def send_response(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(encode_frame(message))
    sys.stdout.buffer.flush()
