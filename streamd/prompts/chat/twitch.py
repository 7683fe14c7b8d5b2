"""Reads a Twitch chat as an anonymous IRC user, who cannot write."""

import asyncio
import logging
import secrets
import ssl
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from tenacity import AsyncRetrying, retry_if_result, wait_exponential_jitter

from streamd.prompts.chat.events import ChatEvent
from streamd.prompts.chat.irc import Line, event_of, parse
from streamd.prompts.chat.state import ChatState, Connection
from streamd.settings.chat import TwitchSettings
from streamd.system.clock import Clock
from streamd.system.plain_text import one_line

log = logging.getLogger(__name__)

JOIN_SECONDS = 15
QUIET_SECONDS = 15
"""After so long without a line the server is pinged, and after as long again it is given up."""
STEADY_SECONDS = 30
"""A connection that has lasted this long starts the backoff again."""
MAX_LINE_BYTES = 16_384
_BACKOFF = wait_exponential_jitter(max=60)


class _Ended(Exception):
    """The message says why, for the operator. It is empty if Twitch has asked for a new connection."""


class TwitchReader:
    def __init__(
        self, settings: TwitchSettings, state: ChatState, hear: Callable[[ChatEvent], Awaitable[None]], clock: Clock
    ) -> None:
        self._settings = settings
        self._address = urlsplit(settings.url)
        self._channel = f"#{settings.channel}"
        self._state = state
        self._hear = hear
        self._clock = clock
        self._notice = ""

    async def run(self) -> None:
        uses_tls = self._address.scheme == "ircs"
        tls = await asyncio.to_thread(ssl.create_default_context, cafile=self._settings.ca_file) if uses_tls else None
        while True:
            await AsyncRetrying(wait=_BACKOFF, retry=retry_if_result(bool))(self._ended_early, tls)

    async def _ended_early(self, tls: ssl.SSLContext | None) -> bool:
        """Makes one attempt, which lasts as long as the connection does."""
        started, host, self._notice = self._clock.now(), self._address.hostname, ""
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                port = self._address.port or (6697 if tls else 6667)
                reader, writer = await asyncio.open_connection(host, port, ssl=tls, limit=MAX_LINE_BYTES)
            try:
                await self._join(reader, writer)
                self._state.set_connection(Connection.CONNECTED)
                await self._listen(reader, writer)
            finally:
                writer.transport.abort()
        except _Ended as ended:
            problem = str(ended)
        except ssl.SSLCertVerificationError as error:
            problem = f"the certificate of {host} is not trusted ({error.verify_message}); check url and ca_file"
        except (OSError, RuntimeError) as error:  # uvloop reports a closed transport as RuntimeError
            problem = f"{host} cannot be reached ({type(error).__name__}); streamd keeps trying"
        self._state.set_connection(Connection.DOWN if problem else Connection.CONNECTING, problem or None)
        return self._clock.now() - started < STEADY_SECONDS

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Twitch needs neither USER nor CAP END, but other servers do."""
        nick, is_welcome = f"justinfan{10_000 + secrets.randbelow(80_000)}", False
        greeting = "CAP REQ :twitch.tv/tags twitch.tv/commands", "PASS anonymous", f"NICK {nick}"
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                await _send(writer, *greeting, f"USER {nick} 0 * :streamd", "CAP END")
                while (line := await self._next_line(reader, writer)).command not in ("ROOMSTATE", "366"):
                    if line.command == "001":
                        is_welcome = True
                        await _send(writer, f"JOIN {self._channel}")
        except TimeoutError:
            cause = f"{self._channel} does not answer; check channel" if is_welcome else "the server sends no welcome"
            raise _Ended(cause + self._notice) from None

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        has_pinged = False
        while True:
            try:
                async with asyncio.timeout(QUIET_SECONDS):
                    line = await self._next_line(reader, writer)
            except TimeoutError:
                if has_pinged:
                    raise _Ended("the server has stopped answering; streamd connects again") from None
                has_pinged = True
                await _send(writer, "PING :streamd")
                continue
            has_pinged = False
            if event := event_of(line, self._channel):
                await self._hear(event)

    async def _next_line(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Line:
        """It also deals with those that are about the connection itself."""
        while True:
            await asyncio.sleep(0)  # Reading what has arrived already would not let playout have its turn.
            try:
                data = await reader.readline()
            except ValueError:
                raise _Ended(f"the server sent a line of over {MAX_LINE_BYTES} bytes; check url") from None
            if not data.endswith(b"\n"):
                raise _Ended(f"the server closed the connection{self._notice}; streamd connects again")
            if not (line := parse(data)):
                continue
            last = one_line(line.parameters[-1][:200]) if line.command != "PRIVMSG" and line.parameters else ""
            if line.command == "PING":
                await _send(writer, f"PONG :{last}")
            elif line.command == "RECONNECT":
                raise _Ended
            elif line.command in ("NOTICE", "ERROR") or line.command.startswith("4"):
                self._notice = f' (it last said "{last}")'
                log.debug("chat %s: the server says: %s", self._settings.name, last)
            return line


async def try_twitch(settings: TwitchSettings, clock: Clock) -> str | None:
    """Joins the chat and leaves again. Returns what went wrong."""
    state = ChatState(settings.name)
    reading = asyncio.create_task(TwitchReader(settings, state, lambda _: asyncio.sleep(0), clock).run())
    try:
        async with asyncio.timeout(3 * JOIN_SECONDS):
            while state.connection is Connection.CONNECTING:
                await asyncio.wait([reading], timeout=0.05)
        return state.problem
    finally:
        reading.cancel()


async def _send(writer: asyncio.StreamWriter, *lines: str) -> None:
    writer.write("".join(f"{line}\r\n" for line in lines).encode())
    await writer.drain()
