"""The opening of RTMP's handshake, which shows that a target is there without publishing to it."""

import asyncio

VERSION = b"\x03"
GREETING_BYTES = 1536


async def shake_hands(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    """Whether the other side answers as RTMP does. It closes the connection."""
    try:
        writer.write(VERSION + bytes(GREETING_BYTES))
        return await reader.read(1) == VERSION
    finally:
        writer.transport.abort()
