"""Shows for tests: as files, and on the simulation with a witness of what airs."""

import io
import wave
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

from PIL import Image

from streamd.core.clips import AirKind
from streamd.core.events import AlertRaised, OpenScenesChanged
from streamd.core.values.failures import FailureReason
from streamd.h3.plan import Character, ClipPlan, Reference, ScenePlan
from streamd.h3.prompt_format import Style
from streamd.h3.rules import FPS
from streamd.plan.simulation import Simulation
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.show_file import Show
from streamd.settings.timetable import Timetable
from tests.support.simulation import FOREVER, is_arrival, model, policy

BERLIN = "Europe/Berlin"
CLIP = 124 / FPS
KITCHEN = """
title = "The Kitchen"
style = "A cartoon kitchen."
[[cast]]
name = "Biscuit"
look = "an orange cat"
voice = "low"
[[cast]]
name = "Pip"
look = "a grey mouse"
[[scenes]]
title = "Tea"
clips = [
  { action = "Biscuit pours.", speaker = "Biscuit", line = "One lump or two?" },
  { action = "Pip nods.", speaker = "Pip", line = "Fish & chips, please." },
]
"""
NIGHT = 'style = "Moonlight."\n[[scenes]]\nclips = [{ action = "A lake." }]\n'
PICTURED = KITCHEN.replace('voice = "low"', 'voice = "low"\npicture = "cat.png"\nvoice_sample = "cat.wav"')


def png(width=256, height=256):
    Image.new("RGB", (width, height), "orange").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def wav(seconds=3, rate=32_000):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(Random(1).randbytes(2 * round(seconds * rate)))
    return file.getvalue()


PICTURE, VOICE = Reference("image", png()), Reference("audio", wav())


def show_table(directory, name, text, *hours):
    """Writes the show's file and a cast's files. Returns its [[shows]] table."""
    (directory / f"{name}.toml").write_text(text)
    (directory / "cat.png").write_bytes(png())
    (directory / "cat.wav").write_bytes(wav())
    return f'[[shows]]\nname = "{name}"\nfile = "{name}.toml"\nhours = {list(hours)}\n'


def berlin(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(BERLIN)).timestamp()


def show(name, lengths, *, speaks):
    """With a scene of each of those numbers of clips."""
    clip = ClipPlan("Pip waves.", "Pip", "Hello.", by_operator=True) if speaks else ClipPlan("A lake.")
    scenes = tuple(ScenePlan(f"{name} {number}", (clip,) * length) for number, length in enumerate(lengths))
    return Show(
        name, name, Style("A style.", "", ""), "English", None, (Character("Pip", "a mouse"),), scenes, None, CLIP
    )


def unreliable(name, supply, seed):
    """10% of its jobs fail, some for good. It also hangs, and goes down for minutes."""
    random, outage = Random(seed), range(0)

    def outcome(job, now):
        nonlocal outage
        dice, seconds = random.random(), CLIP / supply * random.uniform(0.8, 1.2)
        if dice < 0.001 and int(now) not in outage:
            outage = range(int(now), int(now + random.uniform(30, 900)))
        if int(now) in outage:
            return 0.01, FailureReason.CONNECTION
        if dice < 0.004:
            return FOREVER, None
        return (
            (seconds / 2, FailureReason.REFUSED if dice < 0.02 else FailureReason.SERVER_ERROR)
            if dice < 0.1
            else (seconds, None)
        )

    return model(name, outcome)


@dataclass
class Change:
    show: str | None
    date: float
    kind: AirKind
    lead: float


@dataclass
class Witness:
    """It goes only by the slots, and by the clips that have been made."""

    faults: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """Each time that ambient footage of another show starts."""
    made: dict = field(default_factory=lambda: defaultdict(list))
    scenes_aired: int = 0
    cuts: int = 0
    _last: object = None
    _owed: list = field(default_factory=list)
    _newest: dict = field(default_factory=lambda: defaultdict(int))

    def see(self, slot, date, lead):
        last, clip, self._last = self._last, slot.clip, slot
        goes_on = last and last.clip and clip and (clip.id, slot.gop) == (last.clip.id, last.gop + 1)
        if last and last.clip and last.gop + 1 < len(last.clip.gops) and not goes_on:
            self.cuts += 1
            self._check(not (last.clip.subtitles or self._owed), f"cut into {last.clip.title}")
        if goes_on or not (clip or self._owed):
            return
        if self._owed:
            self._check(clip and clip.running_order == self._owed.pop(0), "a scene was broken, or out of order")
        elif clip.running_order:
            self._begin_scene(slot)
        is_requested = clip and clip.prompt_id and slot.kind is AirKind.FRESH
        if clip and not is_requested and not (self.changes and self.changes[-1].show == clip.show):
            self.changes.append(Change(clip.show, date, slot.kind, lead))

    def _begin_scene(self, slot):
        clip = slot.clip
        first, *self._owed = sorted(self.made[clip.scene])
        self._check(clip.running_order == first, f"{clip.title} began in its middle")
        self.scenes_aired += 1
        if slot.kind is AirKind.FRESH:
            self._check(first >= self._newest[clip.show], f"{clip.title} aired after a later scene")
            self._newest[clip.show] = first

    def _check(self, holds, fault):
        self.faults += [] if holds else [fault]


class ShowSimulation(Simulation):
    """A sitcom of up to 4 clips a scene during `hours`, and landscapes otherwise."""

    def __init__(self, models, start, hours=("08:00-20:00",), *, night=True, **changes):
        self.start, self.witness, self.alerts, self.open_scenes = berlin(start), Witness(), [], []
        shows = {"day": show("day", [2, 4, 3, 1], speaks=True), "night": show("night", [1, 2, 1], speaks=False)}
        timetable = {"day": hours, "night": ()} if night else {"day": hours}
        shows = {name: shows[name] for name in timetable}
        self.lineup = Lineup(shows, Timetable(timetable, BERLIN), lambda now: self.start + now, lambda event: None)
        super().__init__(models, policy(**{"rerun_bytes": 400, **changes}), prepare_seconds=1, shows=self.lineup)
        self.core.follow_timetable(0)
        self.observers.append(self._note)

    def _note(self, event):
        if is_arrival(event) and event.entry.clip.running_order:
            aired = event.entry.clip.scene in self.core.buffer.reruns.scenes
            self.witness.faults += [f"{event.entry.clip.title} aired before it was whole"] * aired
            self.witness.made[event.entry.clip.scene].append(event.entry.clip.running_order)
        elif isinstance(event, AlertRaised):
            self.alerts.append(event.alert)
        elif isinstance(event, OpenScenesChanged):
            self.open_scenes = event.scenes

    def _air(self):
        lead = self.core.buffer.lead_seconds
        self.witness.see(super()._air(), self.start + self.now, max(lead, self.core.buffer.lead_seconds))
        self.core.health.tick(self.now)

    def status(self):
        return self.core.reporters[-1].status(self.now)["shows"]
