"""Viewers without a browser, light enough to run by the hundred."""

import asyncio
import contextlib
import re
from urllib.parse import urljoin

import aiohttp
import aioice.ice
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.rtp import RtpPacket

# aioice leaves loopback out, and nothing else may be used here.
aioice.ice.get_host_addresses = lambda **_: ["127.0.0.1"]


def next_requests(playlist):
    """The hinted part, and the query that blocks until a playlist lists it."""
    sequence = int(re.search(r"MEDIA-SEQUENCE:(\d+)", playlist)[1]) + playlist.count("#EXTINF")
    part = playlist.rpartition("#EXTINF")[2].count("#EXT-X-PART:")
    return re.search(r'HINT:TYPE=PART,URI="(.+)"', playlist)[1], f"?_HLS_msn={sequence}&_HLS_part={part}"


async def watch_hls(playlist_url, parts, *, ssl=True, deaf_after=None, own_query=None):
    """Follows the live edge as a low-latency player does. After `deaf_after` parts it asks and never reads."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=ssl), raise_for_status=True) as session:
        query = ""
        for count in range(parts):
            async with session.get(playlist_url + query, params=own_query) as response:
                text = await response.text()
            if count == deaf_after:
                unread = [await session.get(urljoin(playlist_url, uri)) for uri in re.findall(r"^\S+m4s$", text, re.M)]
                await asyncio.Event().wait()
                del unread
            hint, query = next_requests(text)
            async with session.get(urljoin(playlist_url, hint), params=own_query) as response:
                assert (await response.read())[4:8] == b"moof"


class WhepClient:
    """Connects as a browser would, and then only decrypts."""

    def __init__(self, url, *, keep=True):
        self.url = url
        self.packets, self.count = [], 0
        self._keep = keep

    async def __aenter__(self):
        self.peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        transceivers = [self.peer.addTransceiver(kind, "recvonly") for kind in ("video", "audio")]
        await self.peer.setLocalDescription(await self.peer.createOffer())
        self.transport = transceivers[0].receiver.transport
        self.transport._handle_rtp_data = self._received
        headers = {"Content-Type": "application/sdp"}
        async with (
            aiohttp.ClientSession() as session,
            session.post(self.url, data=self.peer.localDescription.sdp, headers=headers) as response,
        ):
            self.status, self.headers, self.answer = response.status, response.headers, await response.text()
        if self.status == 201:
            self.location = urljoin(self.url, self.headers["Location"])
            await self.peer.setRemoteDescription(RTCSessionDescription(self.answer, "answer"))
        return self

    async def __aexit__(self, *exception):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                await self.peer.close()

    async def _received(self, data, arrival_time_ms):
        self.count += 1
        if self._keep:
            self.packets.append(RtpPacket.parse(data))

    def go_deaf(self):
        """As a peer whose machine has gone: it reads nothing and answers nothing."""
        for protocol in self.transport.transport._connection._protocols:
            protocol.datagram_received = protocol.send_stun = lambda *_: None
            protocol.send_data = lambda *_: asyncio.sleep(0)
