"""The `rehearsal` generator: behaves like an H3 server, in its timing and its faults, with no GPU."""

import asyncio
from random import Random

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import Announce, JobRequest, Progress
from streamd.generators.rehearsal.landscape import Landscape
from streamd.media.footage import Footage
from streamd.settings.generators.local import RehearsalSettings


class RehearsalGenerator:
    def __init__(self, name: str, settings: RehearsalSettings, context: GeneratorContext) -> None:
        self._settings = settings
        self._timing = settings.timing
        self.spec = settings.spec(name)
        self._gpu = asyncio.Lock()

    async def run(self, announce: Announce) -> None:
        pass

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        random, settings, timing = Random(request.seed), self._settings, self._timing
        size = request.size or timing.size
        progress.accepted()
        async with self._gpu:
            if random.random() < settings.hang_rate:
                await asyncio.Event().wait()
            await asyncio.sleep(timing.seconds_at(size) * (1 + random.uniform(-settings.jitter, settings.jitter)))
        if random.random() < settings.failure_rate:
            raise JobFailed(FailureReason.SERVER_ERROR, "a rehearsed failure (failure_rate is set)")
        # The preparing worker draws each frame as it encodes it, so a clip's 384 MB never exist at once.
        landscape = Landscape(request.idea, request.seed, timing.frames, *size)
        return Footage(landscape, request.idea, f"rehearsal job {request.job_id}", rehearsal=True)
