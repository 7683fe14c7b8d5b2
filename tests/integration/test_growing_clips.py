"""A requested clip airs while it is being encoded, from the first quarter of a second on."""

import asyncio
from dataclasses import replace

import pytest

from streamd.playout.feed import Feed
from streamd.prepare.tasks import Progressed
from streamd.system.connection import ChildDied
from tests.support import canned
from tests.support.channel import rehearsal

FRAMES = 107
SECONDS_A_PART = 0.09
"""The rest of a GOP then takes longer than the longest wait for a place to cut."""


class Worker:
    """It signs each requested frame with the attempt, the GOP and the frame, and notes what airs."""

    def __init__(self, clock):
        self.aired, self.first_whole_at, self.first_aired_at = [], None, None
        self.faults = {}
        """For a GOP and its count of encoded frames: seconds to hang, or an error to raise once it is on air."""
        self._attempt, self._clock = 0, clock
        self._on_air = asyncio.Event()

    async def deliver(self, message):
        if not (isinstance(message, Progressed) and (gop := message.gop)):
            await asyncio.sleep(canned.SECONDS_A_GOP)
            return message
        fault = self.faults.pop((message.index, gop.encoded_frames), 0)
        if isinstance(fault, Exception):
            await self._on_air.wait()
            self._attempt += 1
            raise fault
        await asyncio.sleep(SECONDS_A_PART + fault)
        if message.is_whole:
            self.first_whole_at = self.first_whole_at or self._clock.now()
        signed = (frame + _signature(self._attempt, message.index, at) for at, frame in enumerate(gop.video[0]))
        return replace(message, gop=replace(gop, video=(tuple(signed),)))

    def note(self, chunk):
        for frame in chunk.video[0]:
            if frame[-9:-4] == b"\x0csign":
                self.aired.append(tuple(frame[-4:-1]))
                self._on_air.set()
                self.first_aired_at = self.first_aired_at or self._clock.now()

    @property
    def runs(self):
        """The attempt, the GOP and the number of frames, for each run that starts at a keyframe."""
        runs = []
        for attempt, gop, frame in self.aired:
            if frame == 0:
                runs.append((attempt, gop, 0))
            assert runs[-1] == (attempt, gop, frame), "a frame cannot be decoded after those before it"
            runs[-1] = attempt, gop, frame + 1
        return runs


def _signature(*numbers):
    """A NAL unit of filler."""
    return (9).to_bytes(4) + b"\x0csign" + bytes([*numbers, 0x80])


@pytest.fixture
def worker(channel, monkeypatch):
    worker, publish = Worker(channel.time.clock), Feed.publish
    monkeypatch.setattr(canned, "deliver", worker.deliver)
    monkeypatch.setattr(Feed, "publish", lambda feed, chunk: (worker.note(chunk), publish(feed, chunk)))
    channel.start("[prompts]\ncut_after_seconds = 0\n" + rehearsal(frames=FRAMES)).wait_for_kind("fresh")
    return worker


def air_a_prompt(channel):
    channel.wait_for_prompt(channel.ask("A fox"), "aired")
    assert channel.run(1).status()["late_gops"] == 0


WHOLE = [(0, 0, 22), (0, 1, 22), (0, 2, 21), (0, 3, 21)]
"""The last GOP is read from the clip's file, and so is not signed."""


def test_it_starts_before_its_first_gop_is_whole_and_airs_every_frame_once(channel, worker):
    air_a_prompt(channel)
    assert (worker.first_aired_at < worker.first_whole_at, worker.runs) == (True, WHOLE)


def test_an_encoder_that_hangs_within_a_gop_is_cut_away_from_once_and_no_frame_is_lost(channel, worker):
    worker.faults[0, 18] = 3
    air_a_prompt(channel)
    (attempt, gop, frames), *rest = worker.runs
    assert (attempt, gop, 6 < frames <= 12, rest) == (0, 0, True, WHOLE)


def test_a_slow_start_waits_until_the_encoder_will_stay_ahead(channel, worker):
    worker.faults[0, 6] = 1
    air_a_prompt(channel)
    assert (worker.first_aired_at > worker.first_whole_at, worker.runs) == (True, WHOLE)


def test_the_frames_of_a_dead_worker_and_of_the_next_are_not_mixed_within_a_gop(channel, worker):
    worker.faults[0, 12] = ChildDied()
    air_a_prompt(channel)
    (attempt, gop, frames), *rest = worker.runs
    assert (attempt, gop, frames <= 6, rest) == (0, 0, True, [(1, *run[1:]) for run in WHOLE])


def test_removing_it_while_it_is_being_encoded_cuts_it_within_a_part(channel, worker):
    worker.faults[1, 6] = 3
    channel.ask("A fox")
    channel.wait_for(lambda: worker.aired)
    before = len(worker.aired)
    channel.command("set", "--remove", channel.status()["on_air"]["clip"])
    channel.run(10)
    assert len(worker.aired) - 3 <= before < 19
