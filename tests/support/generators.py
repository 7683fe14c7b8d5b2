"""One generator, driven directly."""

import asyncio
import contextlib
import itertools

from streamd.generators.context import GeneratorContext
from streamd.generators.kinds import build_generator
from streamd.generators.protocol import JobRequest
from streamd.settings.loading import validate
from streamd.system.clock import Clock


class Driver:
    def __init__(self, generator):
        self.generator = generator
        self.steps, self.progress = [], []
        self._numbers = itertools.count()

    def accepted(self, remote_job_id=None):
        self.steps.append("accepted")

    def advanced(self, progress):
        self.progress.append(progress)

    def rendered(self):
        self.steps.append("rendered")

    def held_up(self, problem, seconds):
        self.steps.append(problem)

    def is_kept(self):
        return False

    async def make(self, prompt, first_frame=None):
        return await self.generator.generate(
            JobRequest(f"job{next(self._numbers)}", prompt, prompt, 1, first_frame), self
        )


@contextlib.asynccontextmanager
async def driven(directory, api_key=None, megabytes=100, **keys):
    section = {"width": 224, "height": 128, "frames": 107, **keys}
    settings = validate({"generators": [section], "prepare": {"max_clip_megabytes": megabytes}}, directory)
    (directory / "spool").mkdir(exist_ok=True)
    context = GeneratorContext(Clock(), directory / "spool", settings.prepare, api_key)
    generator = build_generator("gpu", settings.generators[0], context)
    upkeep = asyncio.create_task(generator.run(None))
    await asyncio.sleep(0)
    try:
        yield Driver(generator)
    finally:
        upkeep.cancel()
        await asyncio.wait([upkeep])
