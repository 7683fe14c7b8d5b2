"""What streamd relies on in ComfyUI. Each runs on the stand-in, and on the server named in STREAMD_COMFYUI_URL.

The graphs need no model. The server must be idle, and keeps a few small files in its `streamd` folders.
"""

import asyncio
import contextlib
import io
import json
import os
import wave

import aiohttp
import av
import pytest
from aiohttp.test_utils import TestServer
from PIL import Image

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.comfyui.jobs import Jobs
from streamd.generators.server_http import ServerHttp
from streamd.system.clock import Clock
from tests.support.comfyui import ComfyServer, node, write_workflow
from tests.support.generators import driven
from tests.support.media import rgb

REAL_URL = os.environ.get("STREAMD_COMFYUI_URL")
INPUTS = {"prompt": "Save.filename_prefix", "seed": "1.color", "width": "1.width", "height": "1.height"}


def graph(*, slow=False):
    blurs = {
        f"b{n}": node("ImageBlur", image=[f"b{n - 1}" if n else "1", 0], blur_radius=9, sigma=1) for n in range(30)
    }
    return {
        "1": node("EmptyImage", width=224, height=128, batch_size=48, color=0),
        "2": node("LoadAudio", audio="streamd/tone.wav"),
        "3": node("CreateVideo", images=["b29" if slow else "1", 0], audio=["2", 0], fps=24),
        "4": node("SaveVideo", "Save", video=["3", 0], filename_prefix="streamd/other", format="auto", codec="auto"),
        **(blurs if slow else {}),
    }


@pytest.fixture(params=["stand-in", "old stand-in", *["real"] * bool(REAL_URL)])
async def http(request):
    async with contextlib.AsyncExitStack() as stack:
        if request.param != "real":
            stand_in = ComfyServer(has_jobs_route=request.param == "stand-in")
            server = await stack.enter_async_context(TestServer(stand_in.app()))
        http = ServerHttp(
            (REAL_URL if request.param == "real" else str(server.make_url(""))).rstrip("/"), None, Clock()
        )
        stack.push_async_callback(http.close)
        with wave.open(sound := io.BytesIO(), "wb") as writer:
            writer.setparams((2, 2, 32_000, 0, "NONE", ""))
            writer.writeframes(bytes(range(256)) * 1000)
        form = aiohttp.FormData({"subfolder": "streamd", "overwrite": "true"})
        form.add_field("image", io.BytesIO(sound.getvalue()), filename="tone.wav")
        assert (await http.send("POST", "/upload/image", data=form)).is_ok
        yield http


@contextlib.asynccontextmanager
async def generator_for(http, directory, workflow, **inputs):
    """On leaving, none of its jobs may be left in the queue or the history."""
    keys = {"url": http.url, "workflow": write_workflow(directory, workflow), "inputs": INPUTS | inputs, "frames": None}
    async with driven(directory, kind="comfyui", keep_media=True, **keys) as generator:
        yield generator
        for job in generator.remote_ids:
            await state_becomes(http, job, None)


async def state_becomes(http, job, state):
    async with asyncio.timeout(120):
        while ((record := await Jobs(http).record(job)) and record.status) != state:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def accepted(generator):
    async with asyncio.timeout(30):
        while not generator.remote_ids:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return generator.remote_ids[0]


async def test_the_same_request_twice_gives_two_clips_and_leaves_no_job(http, tmp_path):
    async with generator_for(http, tmp_path, graph()) as generator:
        assert await generator.generator.examine() == []
        clips = [await generator.make("A fox, café, 東京") for _ in range(2)]
    for footage in clips:
        with av.open(footage.source.path) as container:
            video, audio = container.streams.video[0], container.streams.audio[0]
            assert (video.frames, video.width, video.average_rate, audio.channels) == (48, 224, 24, 2)
    assert generator.steps == ["accepted", "rendered"] * 2


async def test_a_first_frame_is_uploaded_and_a_second_one_replaces_it(http, tmp_path):
    workflow = graph() | {"5": node("RepeatImageBatch", image=["1", 0], amount=24)}
    workflow["3"]["inputs"]["images"] = ["5", 0]
    async with generator_for(http, tmp_path, workflow, first_frame="5.image") as generator:
        for colour in (20, 200, 60), (30, 40, 220):
            Image.new("RGB", (224, 128), colour).save(png := io.BytesIO(), "PNG")
            with av.open((await generator.make("A fox", png.getvalue())).source.path) as container:
                assert rgb(next(container.decode(video=0)))[64, 100] == pytest.approx(colour, abs=30)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"2": node("NoSuchLoader")}, 'no node "NoSuchLoader"'),
        ({"2": node("LoadAudio", audio="absent.wav")}, "absent.wav"),
        ({"2": node("VAELoader", vae_name="absent.safetensors")}, 'no file "absent.safetensors" for node 2'),
    ],
)
async def test_a_missing_node_or_file_is_named_beforehand_and_when_a_job_is_refused(http, tmp_path, change, words):
    workflow = graph() | change
    if "VAELoader" in json.dumps(change):
        workflow["3"]["inputs"] |= {"images": ["6", 0]}
        workflow["6"] = node("VAEDecode", vae=["2", 0], samples=["7", 0])
        workflow["7"] = node("VAEEncode", vae=["2", 0], pixels=["1", 0])
        del workflow["3"]["inputs"]["audio"]
    async with generator_for(http, tmp_path, workflow) as generator:
        (fault,) = await generator.generator.examine()
        with pytest.raises(JobFailed, match=words) as failure:
            await generator.make("A fox")
    assert (words in fault, failure.value.reason) == (True, FailureReason.REFUSED)


async def test_cancelling_stops_a_running_job(http, tmp_path):
    async with generator_for(http, tmp_path, graph(slow=True)) as generator:
        job = asyncio.create_task(generator.make("A fox"))
        await state_becomes(http, await accepted(generator), "in_progress")
        job.cancel()
        await asyncio.wait([job])
    assert await Jobs(http).queue() == {"pending": [], "in_progress": []}


async def test_cancelling_a_queued_job_leaves_another_users_job_running(http, tmp_path):
    (theirs := graph(slow=True))["1"]["inputs"]["color"] = int.from_bytes(os.urandom(3))
    other = (await http.send("POST", "/prompt", json={"prompt": theirs})).body["prompt_id"]
    await state_becomes(http, other, "in_progress")
    async with generator_for(http, tmp_path, graph()) as generator:
        job = asyncio.create_task(generator.make("A fox"))
        await state_becomes(http, await accepted(generator), "pending")
        job.cancel()
        await asyncio.wait([job])
    assert (await Jobs(http).record(other)).status == "in_progress"
    await state_becomes(http, other, "completed")
    assert await Jobs(http).cancel(other)
