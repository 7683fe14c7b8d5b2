"""Prompts, where the picture or the workers are what is checked."""

import asyncio
import json
from collections import Counter

import aiohttp

from tests.support.channel import BEHIND_A_PROXY, SMALL, Channel, generator, rehearsal
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.omni import OmniServer
from tests.support.waiting import wait_for


def test_a_prompt_that_cancels_a_job_and_cuts_in_leaves_the_stream_unbroken(tmp_path):
    with OmniServer(tmp_path, seconds=3) as server:
        settings = SMALL + "[buffer]\ntarget_seconds = 600\n" + server.table(frames=362)
        with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
            channel.wait(lambda status: status["lead_seconds"] > 25)
            started = len(server.engine("start"))
            wait_for(lambda: len(server.engine("start")) > started)
            channel.wait_for_prompt(channel.ask("A fox"), "airing")
            assert channel.status()["generators"][0]["cancelled"] == len(server.engine("cancelled")) == 1
    recorder.check_unbroken()


def test_killing_the_worker_under_a_clip_that_is_already_on_air_leaves_no_gap(tmp_path):
    """The clip's frames come through a gate, so that the test decides how far the worker gets."""
    gate = tmp_path / "gate"
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, sys, time
if "streamd.prepare.worker" in sys.orig_argv:
    from streamd.store.clipfile import ClipWriter
    write = ClipWriter.write
    def gated(self, gop):
        while self.frames >= 168 and not os.path.exists({str(gate)!r}):
            time.sleep(0.02)
        write(self, gop)
    ClipWriter.write = gated
""")
    (tmp_path / "model.py").write_text(
        "import sys\nsys.path.append('.')\nfrom tests.support.media import numbered_frame\n"
        "make = lambda r: [numbered_frame(n) for n in (range(1000, 1216) if r.idea == 'mine' else range(96))]"
    )
    settings = SMALL + generator("python", function="model:make", frames=96)
    with (
        Channel(tmp_path, settings, environment={"PYTHONPATH": str(tmp_path)}) as channel,
        Recorder(channel, tmp_path / "air.mp4") as recorder,
    ):
        channel.wait(lambda status: status["lead_seconds"] > 20 and status["on_air"]["kind"] == "fresh")
        mine = channel.ask("mine")
        channel.wait_for_prompt(mine, "airing")
        (worker,) = [w for w in channel.children("prepare.worker") if w.nice() == channel.process.nice()]
        channel.wait(lambda status: status["on_air"]["title"] != "mine")
        worker.kill()
        gate.touch()
        channel.wait_for_prompt(mine, "aired")
        status = channel.wait_while_airing(2)
    recorder.check_unbroken()
    numbers = [number for frame in recorder.frames() if (number := number_of(rgb(frame)))]
    # The GOP that the worker died in had begun to air, and starts again.
    assert [number for number in numbers if number >= 1000] == [*range(1000, 1186), *range(1168, 1216)]
    assert (status["underruns"], status["preparing"]["worker_crashes"]) == (0, 1)


HOSTILE = {
    b'{"text": "' + b"x" * 70_000 + b'"}': 413,
    b'{"text": "' + b"x" * 301 + b'"}': 422,
    b'{"text": "\\u0000\\u200b \\n"}': 422,
    b'{"text": ': 400,
    b'{"text": 5}': 400,
    b"[" * 60_000: 400,
    b'{"text": "\xff"}': 400,
    b'{"text": "\\ud800"}': 400,
}


async def test_a_flood_of_prompts_and_rubbish_gets_clear_answers_and_the_picture_goes_on(tmp_path):
    with (
        Channel(tmp_path, SMALL + BEHIND_A_PROXY + rehearsal()) as channel,
        Recorder(channel, tmp_path / "air.mp4") as recorder,
    ):
        markup = "<script>alert(1)</script>'; DROP TABLE prompts; --\x1b[2J\r\n#EXT-X-ENDLIST"
        assert (
            channel.prompt(channel.ask(markup))["text"]
            == "<script>alert(1)</script>'; DROP TABLE prompts; --[2J #EXT-X-ENDLIST"
        )

        async def send(session, number):
            bodies = [*HOSTILE, *[json.dumps({"text": f"Prompt {number}"}).encode()] * 24]
            body, headers = bodies[number % 32], {"X-Forwarded-For": f"10.0.{number // 256 % 4}.{number % 256}"}
            async with session.post(f"{channel.url}/api/prompts", data=body, headers=headers) as response:
                assert response.status == HOSTILE[body] if body in HOSTILE else response.status in (202, 429, 503)
                assert ("error" in await response.json()) == (response.status != 202)
                return response.status

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=30)) as session:
            statuses = Counter(await asyncio.gather(*(send(session, number) for number in range(3000))))
        status = channel.wait_while_airing(1)
    recorder.check_unbroken()
    assert (statuses[202] >= 50, statuses[503] > 1000, status["prompts"]["queued"] <= 50) == (True, True, True)
    assert "Traceback" not in channel.log
    assert "\x1b" not in channel.log
