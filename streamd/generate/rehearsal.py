"""The `rehearsal` generator: behaves like an H3 server, in its timing and its faults, with no GPU."""

import asyncio
from random import Random

from streamd.config_generators import RehearsalSettings
from streamd.core.failures import JobFailed, Reason
from streamd.core.footage import Footage
from streamd.generate.protocol import Announce, Brief, Progress
from streamd.generate.scene import Scene


class RehearsalGenerator:
    def __init__(self, name: str, settings: RehearsalSettings) -> None:
        self._settings = settings
        self._timing = settings.timing
        self.spec = settings.spec(name)
        self._gpu = asyncio.Lock()

    async def run(self, announce: Announce) -> None:
        pass

    async def generate(self, brief: Brief, progress: Progress) -> Footage:
        dice, settings, timing = Random(brief.seed), self._settings, self._timing
        progress.accepted()
        async with self._gpu:
            if dice.random() < settings.hang_rate:
                await asyncio.Event().wait()
            await asyncio.sleep(timing.job_seconds * (1 + dice.uniform(-settings.jitter, settings.jitter)))
        if dice.random() < settings.failure_rate:
            raise JobFailed(Reason.SERVER_ERROR, "a rehearsed failure (failure_rate is set)")
        # The preparing worker draws each frame as it encodes it, so a clip's 384 MB never exist at once.
        scene = Scene(brief.idea, brief.seed, timing.frames, timing.width, timing.height)
        return Footage(scene, brief.idea, f"rehearsal job {brief.job_id}", rehearsal=True)
