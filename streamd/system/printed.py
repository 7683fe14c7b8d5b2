"""Passes what the operator's own programs print on to the log, within a bound."""

import asyncio
import contextlib
import logging
import os
import re
import subprocess
from collections.abc import AsyncIterator
from io import FileIO
from subprocess import DEVNULL

log = logging.getLogger(__name__)

LINES_A_MINUTE, LINE_BYTES = 300, 2000
READ_BYTES = 65_536
FLOOD_PAUSE_SECONDS = 0.01
"""Between reads of what is left out, so that a flood takes little of the event loop."""
LAST_WORDS_SECONDS = 0.5


@contextlib.asynccontextmanager
async def logged_output(name: str, *, may_leave_a_server: bool = False) -> AsyncIterator[int]:
    """A descriptor for a child's standard output and error."""
    ours, theirs = os.pipe()
    reader = asyncio.StreamReader(READ_BYTES)
    with FileIO(ours) as reading, FileIO(os.dup(ours)) as spare, FileIO(theirs, "w") as writing:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), reading
        )
        relay = asyncio.create_task(_relay(name, reader))
        try:
            yield theirs
        finally:
            writing.close()
            try:
                _, unfinished = await asyncio.wait([relay], timeout=LAST_WORDS_SECONDS)
            finally:
                relay.cancel()
                pipe.close()
            if unfinished and may_leave_a_server:
                await asyncio.to_thread(_discard_the_rest, spare.fileno())


def _discard_the_rest(descriptor: int) -> None:
    """Blocks. A server that was started in the background must be able to print, even after the daemon ends."""
    os.set_blocking(descriptor, True)
    subprocess.run(["setsid", "--fork", "cat"], stdin=descriptor, stdout=DEVNULL, stderr=DEVNULL, env={}, check=False)


async def _relay(name: str, reader: asyncio.StreamReader) -> None:
    now, minute_ends, left, begun = asyncio.get_running_loop().time, 0.0, 0, b""
    while (data := await reader.read(READ_BYTES)) or begun:
        if now() >= minute_ends:
            minute_ends, left = now() + 60, LINES_A_MINUTE
        if not left:
            begun = b""
            await asyncio.sleep(FLOOD_PAUSE_SECONDS)
            continue
        *lines, begun = re.split(rb"[\r\n]+", begun[:LINE_BYTES] + (data or b"\n"))
        for line in [line for line in lines if line.strip()][:left]:
            log.info("%s: %s", name, line[:LINE_BYTES].decode(errors="replace"))
            left -= 1
        if not left:
            log.warning("%s prints over %d lines a minute; the rest are left out", name, LINES_A_MINUTE)
