"""fal's official client works against the stand-in, and streamd sends what that client sends."""

import fal_client
import pytest
from aiohttp.test_utils import TestServer

from tests.support.fal import KEY, MODEL, FalServer
from tests.support.generators import driven

APPLICATION = f"{MODEL}/text-to-video"
INPUT = {"duration": 5, "resolution": "768P", "aspect_ratio": "16:9", "prompt_expansion_mode": "disabled", "seed": 1}


@pytest.fixture
async def fal(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)  # The client loads certificates even for plain HTTP.
    stand_in = FalServer(0.3, gpus=1)
    async with TestServer(stand_in.app()) as server:
        stand_in.url = str(server.make_url("")).rstrip("/")
        monkeypatch.setattr("fal_client.client.QUEUE_URL_FORMAT", f"{stand_in.url}/")  # Its own setting forces HTTPS.
        stand_in.official = fal_client.AsyncClient(KEY)
        yield stand_in


async def test_the_official_client_sees_each_state_and_cancels(fal):
    first, second = [await fal.official.submit(APPLICATION, INPUT | {"prompt": "(hang)"}) for _ in range(2)]
    assert (await first.status(), await second.status()) == (fal_client.InProgress(None), fal_client.Queued(0))
    await second.cancel()
    await first.cancel()
    assert ([job.state for job in fal.taken], len(fal.bills)) == (["cancelled"] * 2, 1)
    assert isinstance(
        await (await fal.official.get_handle(APPLICATION, first.request_id)).status(), fal_client.Completed
    )


@pytest.mark.parametrize(("word", "status", "kind"), [("vile", 422, None), ("fail", 503, "runner_disconnected")])
async def test_the_official_client_finds_a_failure_only_in_the_result(fal, word, status, kind):
    handle = await fal.official.submit(APPLICATION, INPUT | {"prompt": f"({word})"})
    with pytest.raises(fal_client.FalClientHTTPError) as error:
        await handle.get()
    assert (error.value.status_code, error.value.error_type, (await handle.status()).error_type) == (status, kind, kind)


async def test_streamd_makes_the_requests_that_the_official_client_makes(fal, tmp_path):
    def seen():
        job, requests = fal.taken[-1], [request for route, request in fal.requests if route != "content"]
        fal.requests.clear()
        lines = {(r.method, r.path.replace(job.id, "ID"), r.headers["Authorization"], r.content_type) for r in requests}
        return job.body, lines

    await (await fal.official.submit(APPLICATION, INPUT | {"prompt": "A fox"})).get()
    official = seen()
    async with driven(tmp_path, KEY, kind="fal", url=fal.url, price_per_second=0.04) as generator:
        await generator.make("A fox")
    assert seen() == official
    assert len(official[1]) == 3
