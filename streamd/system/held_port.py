"""The daemon's side of the port keeper."""

import asyncio
import contextlib
import logging
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable

from streamd.system import fd_store, port_keeper

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.25
RETRY_SECONDS = 60


@contextlib.asynccontextmanager
async def held_for_players(listener: socket.socket, present: Callable[[], bool], seconds: float) -> AsyncIterator[None]:
    """If players are `present` when this process ends, however it does, the port stays open for up to `seconds`.

    Leave it before their connections are closed. No keeper is started until the first such player comes.
    """
    if not seconds or fd_store.is_offered():
        yield
        return
    keeper = _Keeper(listener, present, seconds)
    informing = asyncio.create_task(keeper.keep_informed())
    try:
        yield
    finally:
        informing.cancel()
        keeper.leave()


class _Keeper:
    def __init__(self, listener: socket.socket, present: Callable[[], bool], seconds: float) -> None:
        self._listener = listener
        self._port = listener.getsockname()[1]
        self._present = present
        self._seconds = seconds
        self._line: socket.socket | None = None

    async def keep_informed(self) -> None:
        while True:
            try:
                if not self._line and self._present():
                    self._line, theirs = socket.socketpair()
                    await asyncio.to_thread(self._start, theirs)
                self._inform()
            except (OSError, subprocess.CalledProcessError) as error:
                log.warning("the port keeper failed (%s); a restart in the next minute may stop some players", error)
                if self._line:
                    self._line.close()
                self._line = None
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(CHECK_SECONDS)

    def leave(self) -> None:
        if not self._line:
            return
        with contextlib.suppress(OSError):
            if self._inform():
                message = "port %d stays open for up to %g s, so that players can wait for a restart (%s)"
                log.info(message, self._port, self._seconds, "http.hold_port_seconds")
        self._line.close()

    def _inform(self) -> bool:
        present = self._present()
        if self._line:
            self._line.send(port_keeper.WATCHED if present else port_keeper.UNWATCHED, socket.MSG_DONTWAIT)
        return present

    def _start(self, line: socket.socket) -> None:
        """Blocks. The keeper gets no secret, and holds no folder or output of ours open."""
        with line, socket.socket(socket.AF_UNIX) as successors:
            successors.bind(port_keeper.meeting_point(self._port))
            successors.listen()
            descriptors = [end.fileno() for end in (self._listener, line, successors)]
            subprocess.run(
                [sys.executable, "-I", "-S", port_keeper.__file__, *map(str, [self._seconds, *descriptors])],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                cwd="/",
                env={},
                start_new_session=True,
                check=True,
            )
