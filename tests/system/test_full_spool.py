"""A generator in a child process keeps a finished clip until the disk takes it."""

import asyncio
import sys

import pytest

from tests.support.generators import driven
from tests.support.paths import ROOT
from tests.support.waiting import until

MODEL = """
import numpy as np

def make(request):
    with open(request.options["log"], "a") as log:
        print("start", file=log)
    return np.zeros((107, 128, 224, 3), np.uint8)
"""


def model_of(kind, directory):
    """Either notes each job in `directory`/log. The first job's frames go to a device that is always full."""
    (directory / "spool").mkdir()
    (directory / "spool" / "job0.yuv").symlink_to("/dev/full")
    log = {"log": str(directory / "log")}
    if kind == "python":
        (directory / "model.py").write_text(MODEL)
        return driven(directory, kind=kind, function="model:make", options=log)
    python = directory / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH={ROOT} exec {sys.executable} -P {ROOT}/tests/support/fake_engine.py "$@"\n'
    )
    python.chmod(0o755)
    return driven(directory, kind=kind, python=str(python), engine=log)


@pytest.mark.parametrize("kind", ["python", "vllm-omni-local"])
async def test_the_clip_is_saved_once_there_is_space_and_is_not_made_again(tmp_path, kind):
    async with model_of(kind, tmp_path) as model:
        footage = await model.make("A fox", job_id="job0")  # Removing the partial file, the link, frees the space.
    problem, cleared = model.steps[-2:]
    assert (problem.startswith("cannot save the clip: No space left on device"), cleared) == (True, None)
    assert (footage.source.path.stat().st_size > 0, (tmp_path / "log").read_text().count("start")) == (True, 1)


async def test_cancelling_a_job_that_waits_for_the_disk_keeps_the_engine_loaded(tmp_path):
    async with model_of("vllm-omni-local", tmp_path) as model:
        waiting = asyncio.create_task(model.make("A fox", job_id="job0"))
        await until(lambda: any("cannot save" in str(step) for step in model.steps))
        waiting.cancel()
        await asyncio.wait([waiting])
        await model.make("A heron")
    assert (tmp_path / "log").read_text().count("load") == 1
    assert not list((tmp_path / "spool").glob("job0.*"))
