"""Thirty minutes of a paced show with music, review, chat, viewers and prompts, while its parts get killed.

Generating is simulated, at a supply of about 0.5, and so are the chat and the review's endpoint. That flags about one
clip in ten, and has outages.
"""

import asyncio
import contextlib
import os
import time
from collections import Counter
from random import Random
from statistics import fmean, median

import aiomqtt
import psutil

from bench.common import family, megabytes, row, scratch, verdict
from tests.support.audience import WhepClient, watch_hls
from tests.support.background import BackgroundLoop
from tests.support.channel import Channel
from tests.support.chat import Twitch
from tests.support.client import fetch
from tests.support.hls import Recorder, media_playlist_url
from tests.support.media import write_track
from tests.support.moderation import Moderator
from tests.support.mqtt import broker
from tests.support.omni import OmniServer
from tests.support.programs import MediaMtx
from tests.support.shows import KITCHEN, show_table

SECONDS = 60 * float(os.environ.get("STREAMD_SOAK_MINUTES", 30))
CHILDREN = ("prepare.worker", "webrtc.worker", "push.worker", "music.worker", "prepare.samples")
SETTINGS = """
[buffer]
target_seconds = 30
expected_fresh_share = 0.4
rerun_megabytes = 10
[prompts]
cooldown_seconds = 0
[sound]
music_dir = "music"
[audience]
sharing = true
sharing_megabytes = 2
"""


class Soak:
    def __init__(self, channel, server, mosquitto, relay, moderator, say):
        self._moderator, self._say = moderator, say
        self.channel, self.random, self.counts, self.samples = channel, Random(7), Counter(), []
        self.programs = {"generator": server, "broker": mosquitto, "push target": relay}
        self.music_in_hand = []
        self._playlist = media_playlist_url(channel)

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            viewers = [self._watch(transport) for transport in ["HLS"] * 16 + ["WebRTC"] * 4]
            running = [tasks.create_task(work) for work in (*viewers, self._ask(), self._share(), self._sample())]
            await self._kill()
            for task in running:
                task.cancel()

    async def _watch(self, transport):
        while True:
            await asyncio.sleep(self.random.uniform(0, 20))
            stay = self.random.uniform(2, 40)
            if transport == "HLS":
                await watch_hls(self._playlist, int(4 * stay))
            else:
                async with WhepClient(f"{self.channel.url}/whep", keep=False):
                    await asyncio.sleep(stay)
            self.counts[f"{transport} visits"] += 1

    async def _ask(self):
        while True:
            await asyncio.sleep(self.random.expovariate(1 / 40))
            text = f"Wish {self.random.random()}"
            if (way := self.random.choice(("page", "chat", "MQTT"))) == "page":
                await asyncio.to_thread(self.channel.ask, text)
            elif way == "chat":
                await asyncio.to_thread(self._say, f"!prompt {text}")
            else:
                with contextlib.suppress(aiomqtt.MqttError):
                    async with aiomqtt.Client("127.0.0.1", self.programs["broker"].port) as client:
                        await client.publish("streamd/prompt", text, qos=1)

    async def _share(self):
        while True:
            await asyncio.sleep(self.random.expovariate(1 / 20))
            clip = (await asyncio.to_thread(self.channel.public))["programme"][0]["clip"]
            status, *_ = await asyncio.to_thread(fetch, f"{self.channel.url}/clips/{clip}.mp4")
            self.counts[f"shared clips answered with {status}"] += 1

    async def _kill(self):
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            await asyncio.sleep(self.random.uniform(5, 25))
            victim = self.random.choice([*self.programs, *CHILDREN, "review endpoint"])
            if victim == "review endpoint":
                self._moderator.mode = self.random.choice(("down", "hung"))
                await asyncio.sleep(self.random.uniform(0, 40))
                self._moderator.mode = "up"
            elif program := self.programs.get(victim):
                program.process.kill()
                await asyncio.sleep(self.random.uniform(0, 25))
                await asyncio.to_thread(program.start)
            elif children := self.channel.children(victim):
                with contextlib.suppress(psutil.NoSuchProcess):
                    self.random.choice(children).kill()
            self.counts[f"{victim} killed"] += 1

    async def _sample(self):
        daemon = self.channel.process
        while True:
            await asyncio.sleep(3)
            with contextlib.suppress(psutil.Error, FileNotFoundError):
                sample = {
                    "memory of the daemon, MB": daemon.memory_info().rss / 1e6,
                    "memory of all processes, MB": megabytes(daemon),
                    "descriptors of all processes": sum(member.num_fds() for member in family(daemon)),
                    "threads of the daemon": daemon.num_threads(),
                    "state directory, MB": sum(path.stat().st_size for path in self.channel.state_dir.rglob("*")) / 1e6,
                }
                self.samples.append(sample)
            self.music_in_hand.append((await asyncio.to_thread(self.channel.status))["music"]["ahead_seconds"] > 1)


def lasting_problems(status):
    """A track whose decoder was killed twice running is named for ten minutes, by design."""
    return [problem for problem in status["problems"] if "the decoder crashed" not in problem]


def main() -> None:
    with scratch() as directory, contextlib.ExitStack() as stack:
        server = stack.enter_context(OmniServer(directory, seconds=8))
        mosquitto, relay = map(stack.enter_context, (broker(directory), MediaMtx(directory, paths="  all_others:")))
        loop, dice = stack.enter_context(BackgroundLoop()), Random(8)
        moderator, twitch = Moderator(is_vile=lambda picture: dice.random() < 0.017), loop.run(Twitch().start())
        (directory / "music").mkdir()
        for number in range(3):
            write_track(directory / "music" / f"{number}.mp3", 40, 220 * (number + 1))
        settings = SETTINGS + show_table(directory, "kitchen", 'music_dir = "music"\n' + KITCHEN) + twitch.table()
        settings += f'[review]\nurl = "{loop.serve(moderator.app())}"\nflagged_megabytes = 1\n'
        settings += f'[mqtt]\nurl = "mqtt://127.0.0.1:{mosquitto.port}"\n'
        settings += f'[[push]]\nname = "relay"\nurl = "{relay.rtmp}/soak"\n' + server.table(width=448, height=256)
        channel = stack.enter_context(Channel(directory, settings))
        before = channel.wait(lambda status: status["on_air"]["kind"] == "fresh", 180)
        soak = Soak(
            channel, server, mosquitto, relay, moderator, lambda text: loop.run(twitch.send(twitch.message(1, text)))
        )
        with Recorder(channel, directory / "air.mp4") as recorder:
            asyncio.run(soak.run())
        with contextlib.suppress(AssertionError):
            channel.wait(lambda status: not lasting_problems(status), 30)
        after, metrics = channel.status(), channel.metrics()
        channel.stop()
        recorder.check_unbroken()
        row("tracebacks in the log", str(channel.log.count("Traceback")))

    for name, count in sorted(soak.counts.items()):
        row(name, str(count))
    row("prompts", str({name.split(":")[1]: int(n) for name, n in metrics.items() if "prompts_ended" in name and n}))
    row("reviews", str(after["review"]["results"]))
    row(
        "paced, the show, and music tracks", f"{after['paced']}, {after['shows']['on_air']}, {after['music']['tracks']}"
    )
    row("aired seconds, and underruns", f"{after['aired_seconds']}, {after['underruns']}")
    row("recorded with no gap or decoding error", f"{recorder.seconds:.0f} s")
    slate = after["aired_seconds"]["slate"] - before["aired_seconds"]["slate"]
    verdict("slate after the first clip", slate, " s", at_most=0)
    verdict("GOPs that missed their air time", after["late_gops"], "", at_most=0)
    verdict(f"problems at the end {lasting_problems(after)}", len(lasting_problems(after)), "", at_most=0)
    verdict("time with music in hand", 100 * fmean(soak.music_in_hand), "%", at_least=95)
    third = len(soak.samples) // 3
    for name in soak.samples[0]:
        middle, last = (median(s[name] for s in soak.samples[start : start + third]) for start in (third, 2 * third))
        verdict(f"{name}: {middle:.1f}, then {last:.1f}", last / middle, "x", at_most=1.05)
