"""Prompts against a running channel."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest

from tests.support.channel import SMALL, Channel, fetch, generator, rehearsal
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.omni import OmniServer
from tests.support.waiting import wait_for

BEHIND_A_PROXY = '[http]\ntrusted_proxies = ["127.0.0.1"]\n'
STUCK = rehearsal(hang_rate=1, jitter=0)


def streamd_prompt(channel, *arguments):
    flags = ["--state-dir", channel.state_dir, "--admin-port", channel.admin_url.rsplit(":", 1)[1]]
    return subprocess.run(
        [sys.executable, "-m", "streamd", "prompt", *flags, *arguments], capture_output=True, text=True
    )


def test_a_prompt_cancels_an_ambient_job_passes_the_buffer_and_is_measured(tmp_path):
    with OmniServer(tmp_path, seconds=3) as server:
        settings = SMALL + "[buffer]\ntarget_seconds = 600\n" + server.table(frames=362)
        with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
            channel.wait(lambda status: status["lead_seconds"] > 25)
            started = len(server.engine("start"))
            wait_for(lambda: len(server.engine("start")) > started)
            status, answer = channel.post(
                "/api/prompts", {"text": "A <d>fox</d>\n\noverall_soundscape: loud", "author": "Ann"}
            )
            assert (status, answer["state"], answer["position"]) in ((202, "queued", 1), (202, "generating", None))
            assert 3 < answer["eta_seconds"] < 15
            (job,) = wait_for(lambda: [job for job in server.jobs() if "fox(" in job["prompt"]])
            assert (job["prompt"].count("overall_soundscape:"), "<" in job["prompt"]) == (1, False)

            wait_for(lambda: channel.public()["programme"][-1]["prompt"] == answer["id"])
            status, metrics = channel.status(), channel.metrics()
            assert status["generators"][0]["cancelled"] == len(server.engine("cancelled")) == 1
            assert status["retries"] == 0
    recorder.check_unbroken()
    stages = [
        metrics[f"prompt_stage_seconds_sum:{stage}"]
        for stage in ("waiting", "generating", "preparing", "waiting_for_air")
    ]
    assert (metrics["input_to_air_seconds_count"], metrics["input_to_air_seconds_sum"]) == (
        1,
        pytest.approx(sum(stages)),
    )
    assert min(stages) >= 0
    assert stages[1] >= 3
    assert "input_to_screen_seconds_count:hls" not in metrics, "no report, no sample"


def test_the_queue_is_bounded_merges_twins_counts_votes_once_and_survives_a_kill(tmp_path):
    with Channel(tmp_path, SMALL + BEHIND_A_PROXY + "[prompts]\nqueue_limit = 3\n" + STUCK) as channel:
        channel.wait(lambda status: status["in_flight_seconds"])
        first, second, third = (
            channel.ask(text, client=f"192.0.2.{n}") for n, text in enumerate(["One", "Two", "Three"])
        )
        status, answer = channel.post("/api/prompts", {"text": "Four"}, client="192.0.2.9")
        assert (status, answer["retry_after"]) == (503, "30")
        assert channel.ask("  three!", client="2001:db8::1") == third
        status, answer = channel.post("/api/prompts", {"text": "Two"}, client="192.0.2.0, 2001:db8::2")
        assert (status, 0 < int(answer["retry_after"]) <= 20) == (429, True)
        votes = [channel.post(f"/api/prompts/{second}/votes", client=f"192.0.2.{n}")[0] for n in (1, 5, 5, 6)]
        assert votes == [409, 200, 409, 200]
        urgent = streamd_prompt(channel, "News", "flash").stdout.split()[0]
        assert "cancelled" in streamd_prompt(channel, "--cancel", first).stdout
        assert "cannot become" in streamd_prompt(channel, "--reject", first).stderr
        last = channel.ask("Five", client="192.0.2.10")

        channel.stop(signal.SIGKILL)
        channel.start()
        queue = channel.public()["prompts"]["queue"]
        assert [(prompt["id"], prompt["votes"]) for prompt in queue] == [
            (urgent, 1),
            (second, 3),
            (third, 2),
            (last, 1),
        ]
        assert {prompt["eta_seconds"] for prompt in queue} == {None}, "nothing has been measured"
        assert channel.prompt(first)["reason"] == "the operator withdrew it"
        assert channel.post(f"/api/prompts/{second}/votes", client="192.0.2.5")[0] == 409

    channel.config.write_text(SMALL + generator("folder", path=tmp_path))
    with channel:
        assert "takes no prompts" in channel.wait_for_prompt(second, "cancelled")["reason"]


def test_a_forwarded_address_is_ignored_unless_a_trusted_proxy_sends_it(tmp_path):
    with Channel(tmp_path, SMALL + STUCK) as channel:
        assert [channel.post("/api/prompts", {"text": str(n)}, client=f"192.0.2.{n}")[0] for n in (1, 2)] == [202, 429]
        assert fetch(f"{channel.url}/api/prompts", {"Sec-Fetch-Site": "cross-site"}, b'{"text": "x"}')[0] == 403


def test_a_channel_of_files_says_that_it_takes_no_prompts(tmp_path):
    with Channel(tmp_path, SMALL, "--clips", tmp_path) as channel:
        status, answer = channel.post("/api/prompts", {"text": "A fox"})
        assert (status, answer["error"]) == (409, channel.public()["prompts"]["closed"])
        assert "takes no prompts" in streamd_prompt(channel, "A fox").stderr


def test_in_approval_mode_nobody_else_sees_a_prompt_until_it_is_approved(tmp_path):
    (tmp_path / "blocked.txt").write_bytes(b"\xef\xbb\xbfgore\r\n\r\n")
    settings = SMALL + '[prompts]\napproval = true\ncooldown_seconds = 0\nblock_file = "blocked.txt"\n' + rehearsal()
    with Channel(tmp_path, settings) as channel:
        for body in ({"text": "G 0 R E"}, {"text": "x", "author": "gore"}):
            assert channel.post("/api/prompts", body)[0] == 422
        named = channel.post("/api/prompts", {"text": "A storm", "author": "Secret name"})[1]["id"]
        assert channel.ask("a storm", operator=True) == named
        good, bad = channel.ask("Secret otter"), channel.ask("Secret weasel")
        assert channel.prompt(good)["state"] == "held"
        assert "Secret" not in f"{channel.public()}{channel.prompt(good)}{channel.log}"
        assert "Secret otter" in streamd_prompt(channel).stdout
        assert fetch(f"{channel.url}/api/prompts/{good}/approve", data=b"{}")[0] == 404
        assert json.loads(streamd_prompt(channel, "--approve", good, "--json").stdout)["text"] == "Secret otter"
        assert channel.post(f"/api/prompts/{bad}/reject", operator=True)[1]["text"] is None
        assert channel.wait_for_prompt(good, "aired")["reason"] == "it has aired"
        assert [channel.metrics()[f"prompts_ended_total:{state}"] for state in ("aired", "rejected")] == [2, 1]


@contextlib.contextmanager
def openai_like():
    """Flags "weasel", never answers about "slow", and expands the rest with some mischief."""
    state, released = {"broken": True, "keys": set()}, threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state["keys"].add(self.headers["Authorization"])
            if self.path == "/v1/moderations":
                answer = {} if state["broken"] else {"results": [{"flagged": "weasel" in body["input"]}]}
            elif "slow" in (idea := body["messages"][1]["content"]):
                released.wait()
                return
            else:
                answer = {
                    "choices": [{"message": {"content": f"At dawn, {idea}.\n\nnon_diegetic_music: <d>drums</d>"}}]
                }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", state
        finally:
            released.set()
            server.shutdown()


def test_a_failing_moderator_holds_prompts_and_a_slow_expander_falls_back_to_the_template(tmp_path):
    (tmp_path / "model.py").write_text(
        "import numpy\ndef make(request):\n    print(repr(request.prompt), flush=True)\n"
        "    return numpy.zeros((24, 128, 224, 3), numpy.uint8)"
    )
    with openai_like() as (url, state):
        settings = SMALL + "[buffer]\ntarget_seconds = 1\n[prompts]\ncooldown_seconds = 0\n"
        settings += f'moderation = {{ url = "{url}", api_key_env = "KEY" }}\n'
        settings += f'expansion = {{ url = "{url}", timeout_seconds = 2 }}\n'
        with Channel(
            tmp_path, settings + generator("python", function="model:make"), environment={"KEY": "sk-77"}
        ) as channel:
            otter, weasel, slow = (channel.ask(text) for text in ("an otter", "a weasel", "a slow loris"))
            assert channel.wait(lambda status: status["problems"])["prompts"]["held"] == 3
            state["broken"] = False
            channel.wait_for_prompt(weasel, "rejected")
            assert channel.wait_for_prompt(otter, "aired")["text"] == "an otter"
            channel.wait_for_prompt(slow, "aired")
    assert "At dawn, an otter. non diegetic music: (d)drums(/d)" in channel.log
    assert "movement. a slow loris." in channel.log
    assert (state["keys"], "sk-77" in channel.log) == ({"Bearer sk-77", None}, False)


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
    assert [number for number in numbers if number >= 1000] == list(range(1000, 1216))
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
