"""JSON for an answer whose lists grow with the library, written without holding up the event loop.

One `json.dumps` of 100,000 clips takes 0.4 s of CPU, and a delay of 0.15 s can make a GOP late. A thread does not help,
because the call holds the GIL until it returns.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

ITEMS_AT_ONCE = 250


async def sliced_json(fields: Mapping[str, Any]) -> str:
    """A field that is an iterator becomes a list. Other tasks run between its slices, so it must be over a copy."""
    members: list[str] = []
    for name, value in fields.items():
        text = await _list(value) if isinstance(value, Iterator) else json.dumps(value)
        members.append(f"{json.dumps(name)}: {text}")
    return f"{{{', '.join(members)}}}"


async def _list(items: Iterator[Any]) -> str:
    slices = []
    while some := list(islice(items, ITEMS_AT_ONCE)):
        slices.append(json.dumps(some)[1:-1])
        if len(some) == ITEMS_AT_ONCE:
            await asyncio.sleep(0)
    return f"[{', '.join(slices)}]"
