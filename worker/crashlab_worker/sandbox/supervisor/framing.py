"""The message format between the worker and the supervisor: a big-endian length, then a JSON object."""

import json

HEADER_BYTES = 4
MAX_FRAME_BYTES = 64 * 1024 * 1024


def encode_frame(message: dict[str, object]) -> bytes:
    body = json.dumps(message).encode()
    return len(body).to_bytes(HEADER_BYTES, "big") + body


def parse_body_length(header: bytes) -> int:
    length = int.from_bytes(header, "big")
    if length > MAX_FRAME_BYTES:
        raise ValueError(f"frame length {length} exceeds MAX_FRAME_BYTES={MAX_FRAME_BYTES}")
    return length
