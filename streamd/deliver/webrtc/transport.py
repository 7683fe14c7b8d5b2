"""One viewer's ICE, DTLS and SRTP, on aiortc and aioice.

This is the only module that uses their private parts. It does so to choose the addresses and ports, which they do not
allow, and to send without a coroutine for each packet. Their versions are pinned, and a unit test fails if one of these
parts moves.
"""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from aioice import Candidate
from aioice.candidate import candidate_foundation, candidate_priority
from aioice.ice import StunProtocol
from aiortc import RTCCertificate, RTCDtlsTransport, RTCIceGatherer, RTCIceTransport

from streamd.deliver.webrtc import udp
from streamd.deliver.webrtc.feedback import Feedback, read_feedback
from streamd.deliver.webrtc.sdp import Terms, write_answer
from streamd.settings.network import WebRtcSettings

MOST_UNREAD_DATAGRAMS = 64


class _Endpoint(StunProtocol):
    def __init__(self, receiver: Any, udp_socket: socket.socket) -> None:
        super().__init__(receiver)
        self.socket = udp_socket
        self.last_heard = time.monotonic()

    def datagram_received(self, data: bytes | str, addr: tuple[Any, ...]) -> None:
        # aioice's own queue has no bound.
        if data and self.receiver._queue.qsize() < MOST_UNREAD_DATAGRAMS:
            super().datagram_received(data, addr)
            if self.receiver.is_paired(self, addr[:2]):
                self.last_heard = time.monotonic()


class _Dtls(RTCDtlsTransport):
    on_feedback: Callable[[Feedback], None]

    async def _handle_rtcp_data(self, data: bytes) -> None:
        self.on_feedback(read_feedback(data))


class Transport:
    def __init__(self, terms: Terms, certificate: RTCCertificate, on_feedback: Callable[[Feedback], None]) -> None:
        self._terms = terms
        self._ice = RTCIceTransport(RTCIceGatherer(iceServers=[]))
        self._connection = self._ice._connection
        self._dtls = _Dtls(self._ice, [certificate])
        self._dtls.on_feedback = on_feedback
        self._dtls._set_role("server" if terms.we_are_dtls_server else "client")
        self._endpoints: list[_Endpoint] = []
        self._sender = udp.Sender()
        self._given_up = asyncio.Event()

    @property
    def connected(self) -> bool:
        return self._dtls.state == "connected" and bool(self._connection._nominated)

    async def open(self, settings: WebRtcSettings) -> str:
        """Bind the sockets and return the SDP answer. Raises OSError."""
        connection, offered = self._connection, []
        for address in settings.addresses:
            bound = udp.bind(address, settings.udp_ports)
            _, endpoint = await asyncio.get_running_loop().create_datagram_endpoint(
                partial(_Endpoint, connection, bound), sock=bound
            )
            port = bound.getsockname()[1]
            endpoint.local_candidate = _candidate(address, port)
            self._endpoints.append(endpoint)
            connection._protocols.append(endpoint)
            connection._local_candidates.append(endpoint.local_candidate)
            offered += [_candidate(host, port).to_sdp() for host in settings.advertised(address)]
        connection._local_candidates_start = connection._local_candidates_end = True
        # Checks can arrive as soon as the answer has left.
        connection.remote_username = self._terms.ice.usernameFragment
        fingerprint = self._dtls.getLocalParameters().fingerprints[0]
        return write_answer(self._terms, connection.local_username, connection.local_password, fingerprint, offered)

    async def connect(self) -> None:
        await self._ice.start(self._terms.ice)
        if self._ice.state == "completed":
            await self._dtls.start(self._terms.dtls)

    def send(self, packets: Sequence[bytes], *, rtcp: bool = False) -> bool:
        """False if they did not all fit in the queue."""
        path, srtp = self._connection._nominated[1], self._dtls._tx_srtp
        assert isinstance(path.protocol, _Endpoint)
        protected = list(map(srtp.protect_rtcp if rtcp else srtp.protect, packets))
        return self._sender.send(path.protocol.socket, path.remote_addr, protected)

    def give_up(self) -> None:
        self._given_up.set()

    async def until_ended(self, silence_seconds: float) -> None:
        """aiortc has no state for a peer that has vanished, and aioice takes half a minute to notice."""
        while self.connected and any(time.monotonic() < each.last_heard + silence_seconds for each in self._endpoints):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._given_up.wait()
                return

    async def close(self) -> None:
        await self._dtls.stop()
        for endpoint in self._endpoints:
            endpoint.transport.abort()  # A plain close would wait for a full queue to drain.
        await self._ice.stop()


def _candidate(host: str, port: int) -> Candidate:
    return Candidate(
        candidate_foundation("host", "udp", host), 1, "udp", candidate_priority(1, "host"), host, port, "host"
    )
