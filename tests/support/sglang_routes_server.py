"""Serve SGLang Diffusion 1.0.1's real HTTP layer on a CPU, with a fake H3 scheduler behind it.

Real: the command line and model registry, the app with its auth, warm-up and health checks, the video routes and job
store, H3's request validation, media decoding and check of the finished file, and the ZeroMQ channels for requests,
progress and cancellation. The scheduler also uses the real checks of task and quality against the checkpoint, and
the real fitting of a keyframe to the canvas.
Fake: the scheduler process. It runs one job at a time, sleeps through its steps, and encodes a flat colour (or the
first keyframe) with a stereo tone. It prints `FAKE_ENGINE start|done|cancelled|failed <job id>`; a job that was
deleted while it waited gets `cancelled` alone.

    python -m tests.support.sglang_routes_server --port 30000 [--api-key KEY]     # always on 127.0.0.1

FAKE_H3_SECONDS         time one generation takes, without encoding (default 1)
FAKE_H3_WARMUP_SECONDS  time the warm-up takes, during which /health is 503 (default 0)
FAKE_H3_MODEL           a key of CHECKPOINTS (default base)
Words in the prompt: (sleep=N) take N s; (fail) fail after the last step; (hang) stay at the first step until deleted;
(dead) the scheduler exits and the HTTP server stays up.
Not modelled: LoRA, previews, several outputs for one prompt, batching, the request watchdog, cloud storage.

`make test-sglang` installs what it needs, from the list that `--requirements` prints. Start-up takes about 20 s.
"""

# SGLang reads its environment when it is imported, and --requirements runs before its dependencies are installed.
# ruff: noqa: E402

import argparse
import collections
import multiprocessing
import os
import pickle
import re
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

# What the HTTP process imports. SGLang's own list adds several GB of GPU kernels.
REQUIREMENTS = """
    torch==2.14.1 torchvision==0.29.1 transformers==5.19.0 diffusers==0.37.0 av==16.1.0 apache-tvm-ffi==0.1.11
    cache-dit==1.5.1 compressed-tensors==0.18.0 meteorjson>=3.13,<4 addict aiohttp blake3 einops fastapi gguf httpx
    imageio imageio-ffmpeg msgspec pillow psutil pybase64 python-dateutil python-multipart pyzmq requests sentencepiece
    soundfile uvicorn uvloop
"""

if sys.argv[1:] == ["--requirements"]:
    print(*REQUIREMENTS.split(), sep="\n")
    sys.exit()

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["SGLANG_DIFFUSION_PLATFORM_OVERRIDE"] = "cpu"

import av
import numpy as np
import zmq
from PIL import Image
from sglang.multimodal_gen.runtime import launch_server
from sglang.multimodal_gen.runtime.entrypoints.cli import serve
from sglang.multimodal_gen.runtime.managers import progress_reporter, request_cancel
from sglang.multimodal_gen.runtime.pipelines_core.schedule_batch import OutputBatch
from sglang.multimodal_gen.runtime.pipelines_core.stages.model_specific_stages.minimax_h3 import (
    canvas,
    release_metadata,
    resolved_plan,
)

Checkpoint = collections.namedtuple("Checkpoint", "path variant partition tasks")
# A real scheduler reads the partition and its tasks from the checkpoint's model_index.json.
CHECKPOINTS = {
    "base": Checkpoint("MiniMaxAI/MiniMax-H3", "fl2va", "fl2va", ("t2va", "fl2va")),
    "ref2va": Checkpoint("MiniMaxAI/MiniMax-H3", "ref2va", "ref2va", ("ref2va",)),
    "fasth3": Checkpoint("FastVideo/FastVideo-FastH3-8-Step-V2", None, "fl2va", ("t2va",)),
    "fasth3-omni": Checkpoint("FastVideo/FastVideo-FastH3-Omni-8-Step-V1", None, "ref2va", ("ref2va",)),
    "pi-h3": Checkpoint("Lakonik/pi-H3", None, "fl2va", ("t2va", "fl2va")),
    "pi-h3-2step": Checkpoint("Lakonik/pi-H3", "2step", "fl2va", ("t2va", "fl2va")),
    "pika-flex": Checkpoint("Pika-Labs/Pika-H3-Flex", "fl2va", "fl2va", ("t2va", "fl2va")),
    "vdn-h3": Checkpoint("OpenVDN/vdn-minimax-h3", None, "fl2va", ("t2va", "fl2va")),
}
CHECKPOINT = CHECKPOINTS[os.environ.get("FAKE_H3_MODEL", "base")]
FPS = 24
RATE = 32000
POLL_SECONDS = 0.05


def note(event, job):
    # One write, because the HTTP process logs to the same descriptor.
    print(f"FAKE_ENGINE {event} {job.request_id}\n", end="", flush=True)


def picture_for(job, plan):
    if any(material.material_chain == "image.target_canvas" for material in plan.materials):
        return canvas.minimax_h3_prepared_keyframes(job, plan)["image"].convert("RGB")
    return Image.new("RGB", (plan.shape["width"], plan.shape["height"]), (200, 40, 40))


def write_clip(path, picture, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as clip:
        video = clip.add_stream("libx264", FPS, options={"preset": "ultrafast"})
        video.width, video.height = picture.size
        audio = clip.add_stream("aac", RATE, layout="stereo")
        still = av.VideoFrame.from_image(picture).reformat(format="yuv420p")
        for index in range(frames):
            still.pts = index
            clip.mux(video.encode(still))
        clip.mux(video.encode())
        tone = 0.2 * np.sin(2 * np.pi * np.outer((440, 660), np.arange(frames * RATE // FPS) / RATE))
        sound = av.AudioFrame.from_ndarray(tone.astype(np.float32), format="fltp", layout="stereo")
        sound.sample_rate, sound.pts = RATE, 0
        clip.mux(audio.encode(sound))
        clip.mux(audio.encode())


class FakeScheduler:
    def __init__(self, server_args, parent):
        self.server_args = server_args
        self.parent = parent
        context = zmq.Context()
        self.requests = context.socket(zmq.ROUTER)
        self.requests.bind(server_args.scheduler_endpoint)
        self.waiting = collections.deque()
        self.progress = progress_reporter.ProgressReporter(context, server_args.progress_endpoint)
        self.deleted = request_cancel.CancelListener(context, server_args.cancel_endpoint)
        release = release_metadata.MiniMaxH3ReleaseMetadata(1, CHECKPOINT.partition, CHECKPOINT.tasks, {}, 12, 3)
        self.admission = release_metadata.MiniMaxH3PartitionAdmissionStage(release)

    def serve(self):
        while True:
            while not self.waiting:
                self.receive(POLL_SECONDS)
            *envelope, payload = self.waiting.popleft()
            self.requests.send_multipart([*envelope, pickle.dumps(self.answer(pickle.loads(payload)))])

    def receive(self, timeout):
        # A server that was killed cannot stop its scheduler.
        if os.getppid() != self.parent:
            os._exit(0)
        if self.requests.poll(timeout * 1000):
            self.waiting.append(self.requests.recv_multipart())

    def sleep(self, seconds):
        """Keep receiving meanwhile, because ZeroMQ does not keep the order of arrival between connections."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.receive(min(left, POLL_SECONDS))

    def answer(self, request):
        job = request[0] if isinstance(request, list) else request
        if not hasattr(job, "sampling_params"):
            return OutputBatch(error="the fake scheduler only generates")
        if job.is_warmup:
            self.sleep(float(os.environ.get("FAKE_H3_WARMUP_SECONDS", 0)))
            return OutputBatch(metrics=job.metrics)
        try:
            output = self.generate(job)
        except request_cancel.RequestCancelledError as error:
            note("cancelled", job)
            return OutputBatch(error=str(error), cancelled=True)
        except Exception as error:
            note("failed", job)
            return OutputBatch(error=repr(error))
        note("done", job)
        return output

    def generate(self, job):
        began = time.monotonic()
        self.stop_if_deleted(job)
        self.progress.start(job.client_request_ids())
        note("start", job)
        self.admission.forward(job, self.server_args)
        if "(dead)" in job.prompt:
            os._exit(1)
        self.take_steps(job)
        if "(fail)" in job.prompt:
            raise RuntimeError("CUDA out of memory (simulated)")
        plan = resolved_plan.minimax_h3_plan_from_batch(job)
        path = Path(job.output_file_path())
        write_clip(path, picture_for(job, plan), plan.shape["frame_count"])
        job.metrics.total_duration_ms = (time.monotonic() - began) * 1000
        return OutputBatch(output_file_paths=[str(path)], metrics=job.metrics, peak_memory_mb=1024.0)

    def take_steps(self, job):
        while "(hang)" in job.prompt:
            self.sleep(POLL_SECONDS)
            self.stop_if_deleted(job)
        asked = re.search(r"\(sleep=([\d.]+)\)", job.prompt)
        seconds = float(asked[1] if asked else os.environ.get("FAKE_H3_SECONDS", 1))
        steps = job.num_inference_steps
        for step in range(steps):
            self.sleep(seconds / steps)
            self.progress.step(job.client_request_ids(), step + 1, steps)
            self.stop_if_deleted(job)

    def stop_if_deleted(self, job):
        if self.deleted.is_cancelled(job.client_request_ids()):
            raise request_cancel.RequestCancelledError(job.client_request_ids())


def launch(server_args):
    launch_server.set_global_server_args(server_args)
    parent = os.getpid()
    # Forking saves importing SGLang a second time.
    scheduler = multiprocessing.get_context("fork").Process(
        target=lambda: FakeScheduler(server_args, parent).serve(), daemon=True
    )
    scheduler.start()
    launch_server.launch_http_server_only(server_args, worker_pids=(scheduler.pid,))


def spare_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def main():
    own = argparse.ArgumentParser(description="fake H3 server")
    own.add_argument("--port", required=True)
    own.add_argument("--api-key")
    options = own.parse_args()
    # uvicorn raises the signal again once it has stopped, and the default action would leave the files behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The broker would take the port after ours, which a test may have been given for something else.
    scheduler_port, master_port, serve.ServerArgs.broker_port = spare_ports(3)
    serve.dispatch_launch = launch
    with tempfile.TemporaryDirectory(prefix="fake-h3-") as folder:
        # SGLang names its sockets there by port alone, and servers in two network namespaces can have the same port.
        tempfile.tempdir = folder
        flags = {
            "--model-path": CHECKPOINT.path,
            "--model-variant": CHECKPOINT.variant,
            "--host": "127.0.0.1",
            "--port": options.port,
            "--api-key": options.api_key,
            "--scheduler-port": scheduler_port,
            "--master-port": master_port,
            "--strict-ports": "true",
            "--output-path": Path(folder, "outputs"),
            "--input-save-path": Path(folder, "inputs"),
        }
        # SGLang looks at sys.argv to tell which flags were given.
        sys.argv[1:] = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
        parser = serve.add_multimodal_gen_serve_args(serve.FlexibleArgumentParser(), sys.argv[1:])
        serve.execute_serve_cmd(*parser.parse_known_args())


if __name__ == "__main__":
    main()
