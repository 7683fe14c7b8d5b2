"""What streamd relies on in SGLang. Each runs on the stand-in, and under `make test-sglang` on the real routes."""

import asyncio
import contextlib
import io
import json

import av
import pytest
from click.testing import CliRunner
from PIL import Image

from streamd.cli import main
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import JobRequest, ResumedJob
from streamd.h3.rules import smaller_sizes
from streamd.media.size import Size
from tests.support.client import fetch
from tests.support.generators import driven
from tests.support.media import rgb
from tests.support.servers import ServerProcess
from tests.support.shows import PICTURE, VOICE
from tests.support.waiting import until

KEY = "sk-test-93ce"
MATCH = {"reference_resize_mode": "match"}
"""As the Turbo adapter for references is sent, which the fake scheduler cannot load."""
BACKENDS = [pytest.param(False, id="stand-in"), pytest.param(True, id="real", marks=pytest.mark.sglang)]


@pytest.fixture(scope="module", params=BACKENDS)
def server(request, tmp_path_factory):
    with ServerProcess("sglang", tmp_path_factory.mktemp("sglang"), real=request.param, api_key=KEY) as server:
        yield server


@pytest.fixture(scope="module", params=BACKENDS)
def fast_server(request, tmp_path_factory):
    with ServerProcess("sglang", tmp_path_factory.mktemp("fast"), real=request.param, model="fasth3") as server:
        yield server


@contextlib.asynccontextmanager
async def generator_for(server, directory, api_key=KEY, **keys):
    """On leaving, no job may be left on the server."""
    async with driven(directory, api_key, kind="sglang", url=server.url, **keys) as generator:
        yield generator
        await until(lambda: not server.jobs())


@pytest.mark.parametrize("keys", [{"frames": 107}, {"frames": 362}, {"frames": 124, "width": 128, "height": 224}])
async def test_a_job_gives_the_clip_that_was_asked_for_and_is_deleted(server, tmp_path, keys):
    async with generator_for(server, tmp_path, **keys) as generator:
        assert await generator.generator.examine() == []
        footage = await generator.make("A fox, café, 東京")
    with av.open(footage.source.path) as container:
        video = container.streams.video[0]
        assert (video.frames, video.width, video.average_rate) == (keys["frames"], keys.get("width", 224), 24)


async def test_a_first_frame_goes_as_a_keyframe(server, tmp_path):
    Image.new("RGB", (448, 256), (20, 200, 60)).save(png := io.BytesIO(), "PNG")
    async with generator_for(server, tmp_path, chain=True, width=448, height=256) as generator:
        footage = await generator.make("A fox", png.getvalue())
    with av.open(footage.source.path) as container:
        assert (first := rgb(next(container.decode(video=0)))).shape == (256, 448, 3)
    assert first[64, 100] == pytest.approx((20, 200, 60), abs=30)


@pytest.mark.parametrize(
    ("options", "prompt", "reason", "words"),
    [
        ({}, "(fail)", FailureReason.SERVER_ERROR, "only in its own log"),
        ({"api_key": None}, "x", FailureReason.UNAUTHORIZED, "wants an API key"),
        ({"extra_params": {"guidance_scale": 3}}, "x", FailureReason.REFUSED, "guidance_scale"),
    ],
)
async def test_a_failure_has_its_reason_and_leaves_nothing_behind(server, tmp_path, options, prompt, reason, words):
    async with generator_for(server, tmp_path, **options) as generator:
        with pytest.raises(JobFailed, match=words) as failure:
            await generator.make(prompt)
    assert failure.value.reason is reason


async def test_progress_moves_and_cancelling_stops_the_job(server, tmp_path):
    async with generator_for(server, tmp_path) as generator:
        job = asyncio.create_task(generator.make("(sleep=8)"))
        await until(lambda: any(0 < (progress.done or 0) < 1 for progress in generator.progress))
        job.cancel()
        await asyncio.wait([job])
        await until(lambda: generator.remote_ids[0] in server.engine("cancelled"))


async def test_a_job_is_found_by_its_label_and_another_clients_is_left_alone(server, tmp_path):
    target = {"short_edge": 128, "aspect_ratio": "16:9", "duration_seconds": 4}
    headers = server.headers | {"Content-Type": "application/json"}

    def post(model):
        body = {"model": model, "prompt": "x", "task": "t2va", "target": target}
        return json.loads(fetch(f"{server.url}/v1/videos", headers, json.dumps(body).encode())[2])["id"]

    ours, theirs = post("streamd-left"), post("another")
    async with generator_for(server, tmp_path) as generator:
        await generator.generator.generate(JobRequest("left", "x", "x", 1, resumed=ResumedJob(0, None)), generator)
        assert generator.remote_ids == [ours]
        assert fetch(f"{server.url}/v1/videos/{theirs}", headers, method="DELETE")[0] == 200


def test_probe_refuses_a_profile_that_the_server_was_not_launched_with(fast_server, tmp_path):
    result = CliRunner().invoke(main, ["probe", "--sglang", fast_server.url, "--out", str(tmp_path)])
    assert (result.exit_code, 'set profile = "fasth3-v2"' in result.output) == (1, True), result.output


async def test_fasth3_takes_its_own_profile_and_refuses_another_in_plain_words(fast_server, tmp_path):
    async with generator_for(fast_server, tmp_path, profile="fasth3-v2") as generator:
        assert await generator.generator.examine() == []
        await generator.make("A fox")
    async with generator_for(fast_server, tmp_path) as generator:
        with pytest.raises(JobFailed, match='set profile = "fasth3-v2"'):
            await generator.make("A fox")


async def test_each_size_is_made_as_it_is_listed(server, tmp_path):
    sizes = [*smaller_sizes(Size(1344, 768)), Size(448, 256), Size(320, 576)]
    async with generator_for(server, tmp_path, sizes=[*map(str, sizes)], width=1344, height=768) as generator:
        for size in sizes:
            footage = await generator.generator.generate(JobRequest(f"at-{size}", "x", "x", 1, size=size), generator)
            with av.open(footage.source.path) as container:
                assert (container.streams.video[0].width, container.streams.video[0].height) == size


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
@pytest.mark.parametrize("model", ["pi-h3", "pi-h3-2step", "pika-flex", "vdn-h3", "fasth3-omni"])
@pytest.mark.sampled(2)
async def test_a_quick_model_takes_its_own_profile_and_is_named_to_any_other(tmp_path, tmp_path_factory, real, model):
    profile, size = model.removesuffix("-2step"), {"width": 448, "height": 256}
    Image.new("RGB", (448, 256), (20, 200, 60)).save(png := io.BytesIO(), "PNG")
    with ServerProcess("sglang", tmp_path_factory.mktemp("quick"), real=real, model=model) as server:
        async with generator_for(server, tmp_path, None, profile=profile, chain=model != "fasth3-omni", **size) as own:
            if model == "fasth3-omni":
                await own.make("A cat", references=(PICTURE,))
            else:
                await own.make("A fox")
                await own.make("A fox", png.getvalue())
        async with generator_for(server, tmp_path, None) as other:
            with pytest.raises(JobFailed, match=f'set profile = "{profile}"'):
                await other.make("A fox")


@pytest.mark.parametrize("real", BACKENDS)
async def test_a_casts_picture_and_voice_go_as_references(tmp_path, tmp_path_factory, real):
    with ServerProcess("sglang", tmp_path_factory.mktemp("ref"), real=real, model="ref2va") as server:
        async with generator_for(server, tmp_path, None, tasks=["ref2va"]) as generator:
            assert await generator.generator.examine() == []
            footage = await generator.make("A cat", references=(PICTURE, VOICE))
        async with generator_for(server, tmp_path, None, tasks=["ref2va"], extra_params=MATCH) as generator:
            await generator.make("A cat", references=(PICTURE,))
    with av.open(footage.source.path) as container:
        assert container.streams.video[0].frames == 107
