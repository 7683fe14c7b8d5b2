"""H3's real code at full size on one GPU, with RANDOM WEIGHTS and the text encoder, beside diffusers' plain pipeline.

`python -m bench.gpu PART...` runs only some of its parts. Without a GPU the model is tiny, which only tries the code.
"""

import asyncio
import multiprocessing
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median

from bench import random_weights  # isort: skip

import diffusers
import torch
from diffusers.hooks import apply_group_offloading

from bench.common import row, scratch, verdict
from bench.random_weights import DEVICE, ON_GPU
from streamd.core.clips import Prompt
from streamd.h3_diffusers.loading import GPU_TYPES
from streamd.media.size import parse_size
from streamd.prompts.scripts import script_for
from streamd.settings.ambient_list import BUILT_IN_PROMPTS
from streamd.settings.model import Settings
from tests.support.channel import AS_SHIPPED, SMALL, Channel, generator
from tests.support.generators import Driver, driven
from tests.support.random_h3 import interpreter

STEPS, FRAMES, PROMPTS = 4, 124, 5
SIZES = ["1344x768", "864x480", "672x384", "576x320"] if ON_GPU else ["256x128", "192x96", "128x64", "64x64"]
LARGEST, _, REQUESTED, SMALLEST = SIZES
FRESH_SECONDS = float(os.environ.get("BENCH_FRESH_SECONDS", 300 if ON_GPU else 20))
BOTH_FIT_BYTES = 138 * 2**30
STYLE = Settings().prompts.script_style
SCRIPTS = [script_for(Prompt(idea), None, STYLE, from_first_frame=False).text for idea in BUILT_IN_PROMPTS]


def time_plain(model: Path) -> dict[str, float]:
    """As diffusers' manual loads it. The frames stay on the GPU, so it does a little less than streamd."""
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    random_weights.install()
    pipeline = diffusers.ModularPipeline.from_pretrained(str(model))
    offloads = ON_GPU and torch.cuda.mem_get_info()[0] < BOTH_FIT_BYTES
    for name, dtype in GPU_TYPES.items():
        place = None if offloads and name == "text_encoder" else DEVICE
        pipeline.load_components(name, dtype=dtype if ON_GPU else torch.float32, device_map=place)
        if name == "text_encoder":  # With its unused layers, the largest size runs out of memory on an H200.
            del pipeline.text_encoder.model.language_model.layers[pipeline.text_encoder_layer + 1 :]
    pipeline.load_components(["tokenizer", "processor", "scheduler", "audio_scheduler"])
    if offloads:
        encoder = pipeline.text_encoder.model
        apply_group_offloading(
            encoder.language_model, DEVICE, offload_type="leaf_level", use_stream=True, record_stream=True
        )
    seconds = {}
    for size, script in zip([SMALLEST, *reversed(SIZES)], SCRIPTS, strict=False):
        began = time.perf_counter()
        shape = parse_size(size)._asdict() | {"num_frames": FRAMES, "num_inference_steps": STEPS + 1}
        pipeline(prompt=script, output_type="pt", output="audio", **shape).cpu()
        seconds[size] = time.perf_counter() - began
    return seconds


class Timed(Driver):
    def __init__(self, generator) -> None:
        super().__init__(generator)
        self.began, self.first_pieces_after = time.perf_counter(), None

    def paused(self, paused: bool) -> None:
        self.pauses.append(time.perf_counter() - self.began)

    def playable(self, footage) -> None:
        self.first_pieces_after = time.perf_counter() - self.began

    def loading(self, step: str) -> None:
        row("loading", f"{time.perf_counter() - self.began:4.0f} s  {step}")

    async def time(self, script: str, size: str, *, awaited: bool = False) -> "Timed":
        footage = await self.make(script, size=parse_size(size), awaited=awaited)
        self.seconds, self.peak_megabytes = time.perf_counter() - self.began, footage.peak_gpu_megabytes
        await asyncio.to_thread(footage.free_memory)
        return self


async def time_jobs(folder: Path, keys: dict, plain: dict[str, float]) -> None:
    """Through the generator's own process, until the last piece is in shared memory. No prompt is used twice."""
    scripts = (f"{script} Take {number}." for number, script in enumerate(SCRIPTS * 2))
    async with driven(folder, kind="diffusers", **keys, sizes=SIZES, width=1344, height=768, frames=FRAMES) as model:
        cold = await Timed(model.generator).time(next(scripts), SMALLEST)
        row("loading and the first job, which compiles", f"{cold.seconds:.0f} s")
        jobs = {}
        for size in reversed(SIZES):
            job = jobs[size] = await Timed(model.generator).time(next(scripts), size)
            times = f"{job.seconds:.2f} s, playable after {job.first_pieces_after or job.seconds:.2f} s"
            row(f"{size}: plain, and streamd", f"{plain[size]:.2f} s and {times}")
            verdict("  supply against the plain pipeline", plain[size] / job.seconds, "x", at_least=1.25)
        alone = await Timed(model.generator).time(next(scripts), REQUESTED, awaited=True)
        ambient, requested = asyncio.create_task(Timed(model.generator).time(next(scripts), LARGEST)), []
        for _ in range(3):
            await asyncio.sleep(0.25 * jobs[LARGEST].seconds)
            requested.append(await Timed(model.generator).time(next(scripts), REQUESTED, awaited=True))
        paused = await ambient
    waits = [job.pauses[-1] for job in requested]
    verdict(f"a prompt's wait for the GPU at {LARGEST}, worst of three", max(waits), " s", at_most=0.2)
    lost = (paused.seconds - jobs[LARGEST].seconds) / len(requested) - alone.seconds
    verdict("ambient work lost to each, by the total time", lost, " s", at_most=0.2)
    row("peak GPU memory", f"{(paused.peak_megabytes or 0) / 1024:.1f} GiB")


@contextmanager
def warm_channel(folder: Path, keys: dict, settings: str) -> Iterator[Channel]:
    with Channel(folder, AS_SHIPPED + ("" if ON_GPU else SMALL) + settings + generator("diffusers", **keys)) as channel:
        channel.wait(lambda s: s["generators"][0]["clips"] >= 3 and s["on_air"]["kind"] == "fresh", 300)
        yield channel
        if failures := channel.status()["generators"][0]["failures"]:
            row("FAILURES", f"{failures}\n{channel.log}")


def to_air(channel: Channel, number: int) -> float:
    """From the POST until its first frame airs. It returns once the clip has aired."""
    began, prompt = time.monotonic(), channel.ask(f"A paper boat with the number {number} on its sail", operator=True)
    while channel.prompt(prompt)["state"] not in ("airing", "aired", "failed"):
        time.sleep(0.02)
    seconds = time.monotonic() - began
    assert channel.wait_for_prompt(prompt, "aired", "failed")["state"] == "aired", channel.log
    return seconds


def breaks_in_requested_clips(channel: Channel) -> int:
    airings = Counter(item["prompt"] for item in channel.as_run() if item["prompt"] and item["kind"] == "fresh")
    return airings.total() - len(airings)


def time_prompts(folder: Path, keys: dict) -> None:
    random, seconds = Random(0), []
    with warm_channel(folder, keys | {"sizes": [LARGEST, REQUESTED]}, "[prompts]\nwait_seconds = 6\n") as channel:
        for number in range(PROMPTS):
            time.sleep(random.uniform(1, 6))
            seconds.append(to_air(channel, number))
        row("requested clips that stalled", str(breaks_in_requested_clips(channel)))
    row(f"prompts, with {LARGEST} and {REQUESTED}", ", ".join(f"{each:.2f} s" for each in seconds))
    verdict("from a prompt to air, median", median(seconds), " s", at_most=5.5)


def time_freshness(folder: Path, keys: dict) -> None:
    with warm_channel(folder, keys | {"sizes": SIZES}, "") as channel:
        before, began, seconds = channel.status(), time.monotonic(), []
        while (left := began + FRESH_SECONDS - time.monotonic()) > 0:
            time.sleep(min(left, 45))
            seconds += [to_air(channel, len(seconds))] if left > 60 else []
        after, ended = channel.status(), time.monotonic()
        row("requested clips that stalled", str(breaks_in_requested_clips(channel)))
    aired = {kind: total - before["aired_seconds"][kind] for kind, total in after["aired_seconds"].items()}
    row("clips at each size", ", ".join(f"{each['size']}: {each['clips']}" for each in after["generators"][0]["sizes"]))
    row("prompts, with the default wait", ", ".join(f"{each:.2f} s" for each in seconds))
    row("underruns, and the lead at the end", f"{after['underruns']} and {after['lead_seconds']:.0f} s")
    verdict(f"fresh share over {ended - began:.0f} s", 100 * aired["fresh"] / sum(aired.values()), "%", at_least=99)
    lines = Path(os.environ["BENCH_JOB_TIMES"]).read_text().splitlines()
    (first, reached), *jobs = sorted(job for line in lines if (job := [*map(float, line.split())])[0] > began)
    gaps = []
    for start, end in jobs:
        gaps, reached = [*gaps, max(0, start - reached)], max(reached, end)
    row("gaps between jobs, median and longest", f"{1000 * median(gaps):.0f} and {1000 * max(gaps):.0f} ms")
    verdict("the GPU's idle time between jobs", 100 * sum(gaps) / (reached - first), "%", at_most=2)


def main(parts: tuple[str, ...] = ("jobs", "prompts", "fresh")) -> None:
    row("GPU", torch.cuda.get_device_name() if ON_GPU else "NONE: the model is tiny, and the figures mean nothing")
    row("torch and diffusers", f"{torch.__version__} and {diffusers.__version__}")
    with scratch() as folder:
        random_weights.save_configs(model := folder / "model")
        os.environ["BENCH_JOB_TIMES"] = str(folder / "job-times")
        keys = {"model": str(model), "steps": STEPS, "device": DEVICE, "check_output": False}
        keys["python"] = interpreter(folder, random_weights.__file__)
        if "jobs" in parts:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                plain = process.submit(time_plain, model).result()
            asyncio.run(time_jobs(folder, keys, plain))
        if "prompts" in parts:
            time_prompts(folder / "prompts", keys)
        if "fresh" in parts:
            time_freshness(folder / "fresh", keys)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
