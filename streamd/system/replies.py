"""Another server's JSON, which may be of any size, or not JSON at all."""

import json
from typing import Any

import aiohttp


async def read_json(response: aiohttp.ClientResponse, max_bytes: int) -> Any:
    """None if it is not JSON, or is too long."""
    body = b""
    while len(body) <= max_bytes and (chunk := await response.content.read(max_bytes)):
        body += chunk
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
