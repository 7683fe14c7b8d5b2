"""One generator, driven directly."""

import asyncio
import contextlib
import secrets

from streamd.generators.context import GeneratorContext
from streamd.generators.kinds import build_generator
from streamd.generators.protocol import JobRequest
from streamd.settings.loading import validate
from streamd.settings.workflow import read_workflow
from streamd.system.clock import Clock


class Driver:
    def __init__(self, generator):
        self.generator = generator
        self.steps, self.progress, self.remote_ids = [], [], []
        self.loads, self.pauses, self.first_pieces = [], [], []

    def accepted(self, remote_job_id=None):
        self.steps.append("accepted")
        self.remote_ids.append(remote_job_id)

    def advanced(self, progress):
        self.progress.append(progress)

    def loading(self, step):
        self.loads.append(step)

    def paused(self, paused):
        self.pauses.append(paused)

    def gave_way(self):
        self.steps.append("gave way")

    def playable(self, footage):
        self.first_pieces.append(footage)

    def rendered(self):
        self.steps.append("rendered")

    def held_up(self, problem, seconds):
        self.steps.append(problem)

    def is_kept(self):
        return False

    async def make(self, prompt, first_frame=None, *, job_id=None, references=(), **options):
        job_id = job_id or secrets.token_hex(8)
        request = JobRequest(job_id, prompt, prompt, 1, first_frame, references=references, **options)
        return await self.generator.generate(request, self)


@contextlib.asynccontextmanager
async def driven(directory, api_key=None, megabytes=100, **keys):
    section = keys if keys["kind"] == "fal" else {"width": 224, "height": 128, "frames": 107, **keys}
    table = {"generators": [section], "prepare": {"max_clip_megabytes": megabytes}, "budget": {"per_day": 1}}
    table["shows"] = [{"name": "show", "file": "unread.toml"}]  # A server that does only ref2va needs one.
    settings = validate(table, directory)
    workflow = read_workflow(settings.generators[0]) if "workflow" in keys else None
    (directory / "spool").mkdir(exist_ok=True)
    context = GeneratorContext(Clock(), directory / "spool", settings.prepare, api_key, workflow=workflow)
    generator = build_generator("gpu", settings.generators[0], context)
    upkeep = asyncio.create_task(generator.run(None))
    await asyncio.sleep(0)
    try:
        yield Driver(generator)
    finally:
        upkeep.cancel()
        await asyncio.wait([upkeep])
