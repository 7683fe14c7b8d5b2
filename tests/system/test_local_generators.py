"""The `python` and `vllm-omni-local` generators."""

import asyncio
import io
import os
import pickle
import shutil
import sys

import numpy as np
import psutil
import pytest
from PIL import Image

from streamd.core.values.failures import FailureReason, JobFailed
from tests.support.channel import SMALL, Channel
from tests.support.generators import driven
from tests.support.media import decode, number_of, pcm_of, pitch, prepared, rgb
from tests.support.paths import ROOT
from tests.support.waiting import until

MODEL = f"""
import os, sys, time
import numpy as np
from PIL import Image
from streamd import Video
sys.path.append({str(ROOT)!r})
from tests.support.media import numbered_frame, tone, write_clip

def make(request):
    clip = np.stack([numbered_frame(number) for number in range(24)])
    return eval(request.idea)
"""


def processes(module):
    return [child for child in psutil.Process().children() if module in " ".join(child.cmdline())]


def function(directory, **keys):
    (directory / "model.py").write_text(MODEL)
    return driven(directory, **{"kind": "python", "function": "model:make", **keys})


def numbers(footage):
    return [number_of(rgb(frame)) for frame in decode(prepared(footage.source))]


async def test_a_function_may_return_frames_in_any_usual_form_or_a_file(tmp_path):
    forms = [
        "clip",
        "clip[None] / 255",
        "clip.transpose(0, 3, 1, 2)",
        "clip.transpose(3, 0, 1, 2)[None].astype('float16') / 255",
        "[[Image.fromarray(frame) for frame in clip]]",
        "write_clip(request.output_path, range(24))",
        f"str(write_clip({str(tmp_path / 'mine.mp4')!r}, range(24)))",
        "__import__('torch').tensor(clip).permute(3, 0, 1, 2)[None].bfloat16() / 255",
    ]
    async with function(tmp_path) as model:
        for form in forms:
            footage = await model.make(form)
            assert numbers(footage) == list(range(24)), form
            assert len(pickle.dumps(footage)) < 1000, "frames must not travel in a message"
            assert tmp_path / "mine.mp4" not in footage.spooled
        gops = prepared((await model.make("Video(clip, fps=12, sound=tone(2, 16000), sample_rate=16000)")).source)
    assert (sum(gop.frames for gop in gops), pitch(pcm_of(gops)[0])) == (48, 1000)


async def test_a_function_is_given_the_frame_to_start_from(tmp_path):
    Image.new("RGB", (224, 128), (30, 60, 200)).save(png := io.BytesIO(), "PNG")
    async with function(tmp_path, chain=True) as model:
        footage = await model.make("[request.first_frame] * request.frames", png.getvalue())
    frames = decode(prepared(footage.source))
    assert (len(frames), list(rgb(frames[-1])[9, 9])) == (107, pytest.approx([30, 60, 200], abs=3))


async def test_a_function_that_fails_crashes_or_hangs_costs_one_job(tmp_path):
    failures = {
        "1 / 0": (FailureReason.SERVER_ERROR, "model:make raised ZeroDivisionError"),
        "None": (FailureReason.BAD_OUTPUT, "not NoneType"),
        "clip[0]": (FailureReason.BAD_OUTPUT, "expected one RGB clip"),
        "'nothing.mp4'": (FailureReason.BAD_OUTPUT, "is not a file"),
        "clip / 127.5 - 1": (FailureReason.BAD_OUTPUT, "range from -1 to 1"),
        "Video(clip, fps=0)": (FailureReason.BAD_OUTPUT, "cannot be right"),
        "os._exit(1) if os.fork() else time.sleep(1000)": (FailureReason.CRASHED, "process ended"),
        "os._exit(1)": (FailureReason.CRASHED, "process ended"),
    }
    async with function(tmp_path) as model:
        for form, (reason, words) in failures.items():
            with pytest.raises(JobFailed, match=words) as failure:
                await model.make(form)
            assert failure.value.reason is reason
        hung = asyncio.create_task(model.make("time.sleep(1000)"))
        await until(lambda: len(model.steps) > len(failures))
        (process,) = processes("local.function")
        hung.cancel()
        await asyncio.wait([hung])
        assert list((tmp_path / "spool").iterdir()) == []
        assert numbers(await model.make("clip")) == list(range(24))
        assert not process.is_running()
    assert processes("local.function") == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "python", "function": "nowhere:make"}, "cannot load nowhere:make .*No module named"),
        ({"kind": "python", "function": "a:b", "python": "/no/such/python"}, "cannot start /no/such/python"),
        ({"kind": "vllm-omni-local"}, r"install streamd\[omni\]"),
    ],
)
async def test_a_model_that_cannot_be_loaded_says_why(tmp_path, keys, words):
    async with driven(tmp_path, **keys) as model:
        with pytest.raises(JobFailed, match=words):
            await model.make("x")


async def test_a_model_that_never_finishes_loading_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("streamd.generators.local.generator.COLD_DEADLINE_SECONDS", 1)
    (tmp_path / "stuck.py").write_text("import time\ntime.sleep(1000)")
    async with driven(tmp_path, kind="python", function="stuck:make") as model:
        with pytest.raises(JobFailed, match="had not loaded after 1 s"):
            await model.make("x")
        assert processes("local.function") == []


def test_a_function_is_asked_for_each_size(tmp_path):
    (tmp_path / "sized.py").write_text(
        "import numpy as np\ndef make(r):\n    return np.full((r.frames, r.height, r.width, 3), 99, np.uint8)\n"
    )
    table = '[[generators]]\nkind = "python"\nfunction = "sized:make"\ncheck_output = false\n'
    with Channel(tmp_path, f'{SMALL}{table}sizes = ["224x128", "112x64"]\n') as channel:
        channel.wait_for(lambda: {clip["generated_size"] for clip in channel.clips().values()} == {"224x128", "112x64"})


def test_the_documented_example_goes_on_air(tmp_path):
    example = (ROOT / "config" / "my_model.py").read_text()
    assert example.partition("\n\n")[2] in (ROOT / "docs/how-to/run-a-model.md").read_text()
    shutil.copy(ROOT / "config" / "my_model.py", tmp_path)
    generators = (ROOT / "config" / "python.toml").read_text().partition("[[generators]]")[2]
    with Channel(tmp_path, f"{SMALL}[[generators]]\nwidth = 224\nheight = 128{generators}") as channel:
        status = channel.wait(lambda status: status["on_air"]["kind"] == "fresh" and not status["in_flight_seconds"])
        assert (status["problems"], status["retries"]) == ([], 0)
        assert len(list((channel.state_dir / "spool").iterdir())) <= 1


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.omni)], ids=["imitated", "real"])
async def test_the_local_engine_hands_over_frames_aborts_and_is_replaced_when_dead(tmp_path, real):
    python, log = tmp_path / "python", tmp_path / "engine.log"
    interpreter = os.environ["STREAMD_OMNI_PYTHON"] if real else sys.executable
    python.write_text(f'#!/bin/sh\nPYTHONPATH={ROOT} exec {interpreter} -P {ROOT}/tests/support/fake_engine.py "$@"\n')
    python.chmod(0o755)
    lora = {"name": "turbo", "path": "/loras/minimax_h3_fl2v_turbo_8step_v1.0_768p.safetensors"}
    keys = {"python": str(python), "engine": {"log": str(log), "num_gpus": 2}, "profile": "turbo", "lora": lora}
    Image.new("RGB", (448, 256)).save(png := io.BytesIO(), "PNG")

    async with driven(tmp_path, kind="vllm-omni-local", **keys) as model:
        footage = await model.make("A fox")
        assert model.steps == ["accepted", "rendered"]
        await model.make("A fox", png.getvalue())
        hung = asyncio.create_task(model.make("(hang)"))
        await until(lambda: log.read_text().count("start") == 3)
        hung.cancel()
        await asyncio.wait([hung])
        for prompt, reason in (("(fail)", FailureReason.SERVER_ERROR), ("(dead)", FailureReason.CRASHED)):
            with pytest.raises(JobFailed, match="out of memory") as failure:
                await model.make(prompt)
            assert failure.value.reason is reason
        await model.make("A fox")

    load, text = f"load MiniMaxAI/MiniMax-H3 real={real} {{'num_gpus': 2}}", "start t2va steps=8 lora=turbo"
    chained = "start fl2va steps=8 lora=turbo"
    assert log.read_text().splitlines() == [load, text, chained, text, "aborted", text, text, load, text]
    assert not list((tmp_path / "spool").glob("*.mp4"))
    gops = prepared(footage.source)
    assert np.abs(rgb(decode(gops)[106])[9, 9].astype(int) - (200, 40, 40)).max() <= 3
    assert [round(pitch(channel)) for channel in pcm_of(gops)] == [440, 660]
    assert footage.peak_gpu_megabytes == 1234


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ('__version__ = "0.1.0"', r"has streamd 0\.1\.0 and the daemon is .*; install streamd"),
        ("1 / 0", "cannot import streamd"),
    ],
)
async def test_an_interpreter_with_another_streamd_is_named_with_the_fix(tmp_path, package, words):
    (tmp_path / "site" / "streamd").mkdir(parents=True)
    (tmp_path / "site" / "streamd" / "__init__.py").write_text(package)
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}/site exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    async with function(tmp_path, python=str(python)) as model:
        with pytest.raises(JobFailed, match=f"{python} {words}"):
            await model.make("clip")
