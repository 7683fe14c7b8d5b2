"""A function's checkpoints, in its real process."""

import asyncio
import contextlib

import pytest

from streamd.core.values.failures import JobFailed
from tests.support.generators import Driver, driven
from tests.support.waiting import until

MODEL = """
import os, time
from pathlib import Path
import numpy as np

FOLDER = Path(__file__).parent
hooks = []

def note(line):
    with open(FOLDER / "log", "a") as log:
        print(line, file=log)

note("load")

def make(request):
    name, *faults = request.idea.split()
    note(f"start {name}")
    hooks.append(request.checkpoint)
    try:
        if "large" in faults and len(hooks) > 1:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        if "broken" in faults:
            raise ValueError("no such word")
        while True:
            try:
                if (FOLDER / "deaf").exists():
                    time.sleep(0.01)
                    continue
                for hook in [*hooks]:
                    hook()
            except Exception:
                note("swallowed")
            if (FOLDER / name).exists():
                return np.zeros((24, 128, 224, 3), np.uint8)
            time.sleep(0.01)
    finally:
        hooks.remove(request.checkpoint)
        note(f"end {name}")
"""


class Model:
    """Each job runs until it is let go, and has a driver of its own."""

    def __init__(self, folder, generator):
        self.folder, self.generator, self.drivers = folder, generator, {}

    @property
    def log(self):
        return (self.folder / "log").read_text().splitlines() if (self.folder / "log").exists() else []

    def submit(self, idea, **options):
        driver = self.drivers[idea.split()[0]] = Driver(self.generator)
        return asyncio.create_task(driver.make(idea, **options))

    async def start(self, idea, **options):
        job = self.submit(idea, **options)
        await until(lambda: f"start {idea.split()[0]}" in self.log and self.generator.spec.can_cancel)
        return job

    async def let_go(self, name, job):
        (self.folder / name).touch()
        return await job


@contextlib.asynccontextmanager
async def running(folder, **keys):
    (folder / "model.py").write_text(MODEL)
    async with driven(folder, kind="python", function="model:make", **keys) as driver:
        yield Model(folder, driver.generator)


async def cancel(job):
    job.cancel()
    await asyncio.wait([job])


async def test_a_cancelled_job_stops_at_a_checkpoint_and_the_model_stays_loaded(tmp_path):
    async with running(tmp_path) as model:
        assert not model.generator.spec.can_cancel
        await cancel(await model.start("fox"))
        await model.let_go("heron", model.submit("heron"))
        assert model.log == ["load", "start fox", "end fox", "start heron", "end heron"]


async def test_a_job_that_stops_calling_its_checkpoint_still_costs_the_process(tmp_path, monkeypatch):
    monkeypatch.setattr("streamd.generators.local.generator.ABORT_SECONDS", 0.2)
    async with running(tmp_path) as model:
        await model.let_go("owl", model.submit("owl"))
        (tmp_path / "deaf").touch()
        await cancel(await model.start("fox"))
        heron = await model.start("heron")
        (tmp_path / "deaf").unlink()
        await model.let_go("heron", heron)
        assert model.log[3:] == ["start fox", "load", "start heron", "end heron"]


@pytest.mark.parametrize("reentrant", [True, False])
async def test_a_requested_job_runs_within_an_ambient_one_only_if_that_is_declared(tmp_path, reentrant):
    async with running(tmp_path, reentrant=reentrant) as model:
        ambient = await model.start("fox")
        (tmp_path / "wish").touch()
        requested = model.submit("wish", awaited=True)
        if reentrant:
            await requested
        await asyncio.gather(model.let_go("fox", ambient), requested)
        nested, in_turn = ["start wish", "end wish", "end fox"], ["end fox", "start wish", "end wish"]
        assert model.log == ["load", "start fox", *(nested if reentrant else in_turn)]
        pauses = [model.drivers[name].pauses for name in ("fox", "wish")]
        assert pauses == ([[False, True, False], [True, False]] if reentrant else [[False], [False]])


async def test_either_job_can_fail_or_be_cancelled_without_harm_to_the_other(tmp_path):
    async with running(tmp_path, reentrant=True) as model:
        ambient = await model.start("fox")
        with pytest.raises(JobFailed, match="no such word"):
            await model.submit("first broken", awaited=True)
        await cancel(await model.start("second", awaited=True))
        third = await model.start("third", awaited=True)
        await cancel(ambient)
        await model.let_go("third", third)
        await model.let_go("heron", model.submit("heron"))
    ends = [line.removeprefix("end ") for line in model.log if not line.startswith("start")]
    assert ends == ["load", "first", "second", "third", "fox", "heron"]


async def test_without_memory_for_both_the_ambient_job_gives_way_and_the_request_runs_alone(tmp_path):
    async with running(tmp_path, reentrant=True) as model:
        ambient = await model.start("fox")
        await model.let_go("wish", model.submit("wish large", awaited=True))
        with pytest.raises(JobFailed):
            await ambient
        assert model.drivers["fox"].steps == ["accepted", "gave way"]
        assert model.log == ["load", "start fox", "start wish", "end wish", "end fox", "start wish", "end wish"]
