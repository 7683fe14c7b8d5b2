"""Reading a container so that stopping early costs nothing."""

from __future__ import annotations

from collections.abc import Iterator

import av
from av.container import InputContainer
from av.stream import Stream


def packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet[Stream]]:
    """As `container.demux`. PyAV's own generator leaks a packet (about 250 bytes) if it is dropped unfinished.

    Python closes this one when it is dropped, and `yield from` passes that on.
    """
    yield from container.demux(*streams)
