"""What streamd relies on in vLLM-Omni. Each runs on the stand-in, and under `make test-omni` on the real routes."""

import asyncio
import contextlib
import json

import av
import pytest

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import JobRequest
from streamd.generators.vllm_omni.client import OmniClient
from streamd.media.size import Size
from streamd.system.clock import Clock
from tests.support.channel import SMALL, Channel
from tests.support.client import fetch
from tests.support.generators import driven
from tests.support.hls import Recorder
from tests.support.media import rgb
from tests.support.omni import BACKENDS, OmniServer
from tests.support.shows import PICTURE, VOICE
from tests.support.waiting import until, wait_for

KEY = "sk-test-4d1f"
VALID = {"prompt": "x", "width": "64", "height": "64", "num_frames": "96", "aspect_ratio": "1:1"}
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module", params=BACKENDS)
def server(request, tmp_path_factory):
    with OmniServer(tmp_path_factory.mktemp("omni"), real=request.param, api_key=KEY) as server:
        yield server


@contextlib.asynccontextmanager
async def generator_for(server, directory, api_key=KEY, **keys):
    """On leaving, no job may be left on the server."""
    async with driven(directory, api_key, kind="vllm-omni", url=server.url, **keys) as generator:
        yield generator
        await until(lambda: not server.jobs())


@pytest.mark.parametrize(
    ("keys", "frames"),
    [({}, 107), ({"frames": 362}, 362), ({"frames": 120, "width": 128, "height": 224}, 124)],
)
async def test_a_job_gives_the_clip_that_was_asked_for_and_is_deleted(server, tmp_path, keys, frames):
    async with generator_for(server, tmp_path, **keys) as generator:
        footage = await generator.make("A fox, café, 東京")
    with av.open(footage.source.path) as container:
        video, audio = container.streams.video[0], container.streams.audio[0]
        assert (video.frames, video.width, video.average_rate) == (frames, keys.get("width", 224), 24)
        assert (audio.sample_rate, audio.channels) == (32_000, 2)
        first = next(container.decode(video))
        assert (first.colorspace, first.to_ndarray()[0, 0]) == (2, 91), "untagged BT.601"
    assert generator.generator.spec.clip_seconds == frames / 24
    assert generator.steps == ["accepted", "rendered"]


@pytest.mark.parametrize("real", BACKENDS)
async def test_a_fasth3_server_is_verified_and_makes_each_size(tmp_path, real):
    sizes = [Size(576, 320), Size(128, 224)]
    with OmniServer(tmp_path, real=real, fasth3=1) as server:
        async with generator_for(
            server, tmp_path, None, profile="fasth3", sizes=[*map(str, sizes)], width=1344, height=768
        ) as generator:
            for size in sizes:
                footage = await generator.generator.generate(
                    JobRequest(f"at-{size}", "x", "x", 1, size=size), generator
                )
                with av.open(footage.source.path) as container:
                    assert (container.streams.video[0].width, container.streams.video[0].height) == size
        assert len(server.engine("done")) == 2


async def test_a_base_server_gets_no_job_under_a_distilled_profile(server, tmp_path):
    async with generator_for(server, tmp_path, profile="fasth3") as generator:
        with pytest.raises(JobFailed, match="does not match its profile"):
            await generator.make("A fox")
    assert generator.steps == []


@pytest.mark.parametrize(
    "broken", [{"num_frames": "362"}, {"num_frames": "95"}, {"aspect_ratio": "7:4"}, {"fps": "30"}]
)
async def test_a_request_that_breaks_h3s_rules_is_accepted_and_then_fails_with_500(server, broken):
    client = OmniClient(server.url, KEY, Clock())
    job_id = await client.submit(VALID | broken)
    url, headers = f"{server.url}/v1/videos/{job_id}", {"Authorization": f"Bearer {KEY}"}
    await until(lambda: fetch(url, headers)[0] != 200)
    status, _, body = fetch(url, headers)
    assert (status, json.loads(body)["status"], fetch(f"{url}/content", headers)[0]) == (500, "failed", 422)
    assert await client.delete(job_id)
    assert fetch(url, headers, method="DELETE")[0] == 404
    with pytest.raises(JobFailed) as lost:
        await client.poll(job_id)
    assert lost.value.reason is FailureReason.LOST
    await client.close()


@pytest.mark.parametrize(
    ("options", "prompt", "reason", "words"),
    [
        ({}, "(fail)", FailureReason.SERVER_ERROR, "out of memory"),
        ({"api_key": None}, "x", FailureReason.UNAUTHORIZED, "wants an API key"),
        ({"api_key": "wrong"}, "x", FailureReason.UNAUTHORIZED, "refused the API key"),
        ({"megabytes": 0.001}, "x", FailureReason.BAD_OUTPUT, "max_clip_megabytes"),
    ],
)
async def test_a_failure_has_its_reason_and_leaves_nothing_behind(server, tmp_path, options, prompt, reason, words):
    async with generator_for(server, tmp_path, **options) as generator:
        with pytest.raises(JobFailed, match=words) as failure:
            await generator.make(prompt)
    assert failure.value.reason is reason
    assert not list((tmp_path / "spool").iterdir())


@pytest.mark.parametrize("quality", [None, "high"])
async def test_the_quality_reaches_the_engine(server, tmp_path, quality):
    async with generator_for(server, tmp_path, quality=quality) as generator:
        await generator.make("A fox")
    assert server.engine("quality")[-1] == str(quality)


def test_after_sigterm_the_next_run_airs_the_job_that_was_running(server, tmp_path):
    (tmp_path / "prompts.txt").write_text("A fox (sleep=6)")
    settings = f'{SMALL}[prompts]\nambient_file = "prompts.txt"\n{server.table(api_key_env="KEY")}'
    started = len(server.engine("start"))
    with Channel(tmp_path, settings, environment={"KEY": KEY}) as channel:
        (remote_job,) = wait_for(lambda: server.engine("start")[started:])
        (job,) = channel.status()["generators"][0]["jobs"]
        channel.command("set", "--drain", "vllm-omni")
        assert (channel.stop(), [left["id"] for left in server.jobs()]) == (0, [remote_job])
        assert channel.start().wait_for_kind("fresh")["on_air"]["clip"] == job["id"]
        wait_for(lambda: not server.jobs())
    assert server.engine("start")[started:] == [remote_job]


async def test_cancelling_stops_the_job_on_the_server_while_health_stays_200(server, tmp_path):
    started = len(server.engine("start"))
    async with generator_for(server, tmp_path) as generator:
        job = asyncio.create_task(generator.make("(hang)"))
        await until(lambda: len(server.engine("start")) > started)
        assert server.health() == 200
        job.cancel()
        await asyncio.wait([job])
        assert server.engine("cancelled")[-1] == server.engine("start")[-1]


@pytest.mark.parametrize("real", BACKENDS)
def test_the_channel_stays_on_air_when_its_server_is_killed_and_restarted(tmp_path, real):
    with (
        OmniServer(tmp_path, real=real, seconds=1.5) as server,
        Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 5\n" + server.table(name="gpu")) as channel,
        Recorder(channel, tmp_path / "air.mp4") as recorder,
    ):
        channel.wait_for_kind("fresh")
        wait_for(server.jobs)
        server.kill()
        down = channel.wait(lambda s: s["on_air"]["kind"] == "rerun" and s["generators"][0]["up"] is False)
        assert channel.metrics()["generator_up:gpu"] == 0
        assert down["problems"] == [f"generator gpu: cannot reach {server.url}: Connection refused"]
        server.start()
        back = channel.wait(lambda status: status["on_air"]["kind"] == "fresh", 90)
        assert (back["problems"], back["underruns"]) == ([], down["underruns"])
        assert channel.metrics()["generation_retries_total:gpu:connection"] == back["retries"] > 0
    recorder.check_unbroken()
    *_, last = recorder.frames()
    assert abs(int(rgb(last)[64].min(axis=0)[1]) - 40) < 15


async def test_a_casts_pictures_and_voice_reach_the_engine_as_references(server, tmp_path):
    async with generator_for(server, tmp_path, tasks=["ref2va"]) as generator:
        footage = await generator.make("Two cats", references=(PICTURE, PICTURE, VOICE))
        with pytest.raises(JobFailed, match="this clip has no picture"):
            await generator.make("A lake")
    assert (server.engine("references")[-1], footage.source.path.stat().st_size > 0) == ("image+image+audio", True)
