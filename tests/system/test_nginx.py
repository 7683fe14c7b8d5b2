"""config/nginx.conf in the real nginx: how fresh it keeps a playlist, and what it allows one address."""

import asyncio
import contextlib
import ssl
import time

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from streamd.deliver.hls.routes import PLAIN_PLAYLIST
from tests.conftest import require
from tests.support.programs import NGINX, Nginx

PLAYLIST = "/hls/128p/media.m3u8"
CROWD, OTHER, LOCAL = "127.0.0.2", "127.0.0.3", "127.0.0.1"


class Origin:
    """Answers with the time, under streamd's own cache lifetime. It holds /wait until it is told to go on."""

    def __init__(self):
        self.go_on, self.requests = asyncio.Event(), 0

    async def answer(self, request):
        self.requests += 1
        if request.path == "/wait":
            await self.go_on.wait()
        cache = PLAIN_PLAYLIST if request.path == PLAYLIST else "no-store"
        return web.Response(text=str(time.time()), headers={"Cache-Control": cache})


@pytest.fixture
async def site(tmp_path):
    """The origin, and a function that gives a client at an address."""
    require(NGINX, "nginx")
    origin, app = Origin(), web.Application()
    app.router.add_route("*", "/{path:.*}", origin.answer)
    async with TestServer(app) as server, contextlib.AsyncExitStack() as stack:
        nginx = stack.enter_context(Nginx(tmp_path, f"http://127.0.0.1:{server.port}"))
        trust = ssl.create_default_context(cafile=nginx.cert)

        def client(address):
            connector = aiohttp.TCPConnector(ssl=trust, local_addr=(address, 0), limit=0)
            session = aiohttp.ClientSession(nginx.url, connector=connector)
            stack.push_async_callback(session.close)
            return session

        yield origin, client
        origin.go_on.set()


async def status(client, path, method="GET"):
    async with client.request(method, path) as response:
        return response.status


@pytest.mark.parametrize("query", ["", "?from=mail"])
async def test_a_plain_playlist_is_never_a_second_old_and_still_comes_from_the_cache(site, query):
    origin, client = site
    viewer, made, started = client(LOCAL), [], time.time()
    while len(set(made)) < 5 or len(made) < 50:
        asked = time.time()
        async with viewer.get(PLAYLIST + query) as response:
            made.append(float(await response.text()))
        assert asked - made[-1] < 0.6
        assert response.headers["Age"] == "0"
    assert origin.requests <= 2 * (time.time() - started) + 2


async def test_one_address_holds_only_its_share_of_open_requests(site):
    _, client = site
    crowd = client(CROWD)
    requests = asyncio.as_completed([status(crowd, f"/wait?{number}") for number in range(230)], timeout=60)
    assert [await next(requests) for _ in range(30)] == [503] * 30
    assert await status(client(OTHER), "/healthz") == 200
    site[0].go_on.set()
    assert {await request for request in requests} == {200}


async def test_one_address_is_allowed_a_few_offers_and_can_still_watch_and_hang_up(site):
    _, client = site
    crowd, local = client(CROWD), client(LOCAL)
    answers = await asyncio.gather(*(status(crowd, "/whep", "POST") for _ in range(60)))
    assert 10 <= answers.count(200) < answers.count(503)
    assert (await status(crowd, PLAYLIST), await status(crowd, "/whep/session", "DELETE")) == (200, 200)
    assert await status(client(OTHER), "/whep", "POST") == 200
    assert {await status(local, "/whep", "POST") for _ in range(30)} == {200}
