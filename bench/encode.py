"""uint8 frames to H.264, beside vLLM-Omni 0.30.0's own direct_planar path.

Both run in one process on one PyAV, with the server's x264 options, and both write an MP4. The peer's two modules are
loaded from the installed package by path, with their GPU-side imports stubbed, so its code runs unchanged.
"""

import importlib.util
import io
import os
import sys
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

import av
import numpy as np

from bench.common import race, row, sample_clips, verdict
from streamd import Video
from streamd.media import h264
from streamd.prepare.encoder import Encoder
from streamd.prepare.frames import convert_all
from streamd.prepare.pieces import PieceMemory, Pieces, PieceWriter

SERVER_OPTIONS = {"preset": "ultrafast", "threads": "0"}
STUBS = (
    *("httpx", "torch", "vllm", "vllm.logger", "vllm.envs", "vllm.multimodal", "vllm.multimodal.video"),
    *("vllm_omni.entrypoints.openai.errors", "vllm_omni.entrypoints.openai.protocol.videos"),
)


def load_peer() -> ModuleType:
    (package,) = Path(os.environ["STREAMD_OMNI_PYTHON"]).parents[1].glob("lib/*/site-packages/vllm_omni")
    real_modules = dict(sys.modules)
    sys.modules.update({name: MagicMock(Tensor=type("Tensor", (), {})) for name in STUBS})
    for name in ("diffusion.utils.media_utils", "entrypoints.openai.video_api_utils"):
        spec = importlib.util.spec_from_file_location(f"vllm_omni.{name}", package / f"{name.replace('.', '/')}.py")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    for name in STUBS:
        sys.modules.pop(name)
    sys.modules.update(real_modules)
    return module


def to_mp4(frames: Iterable[av.VideoFrame]) -> bytes:
    encoder = Encoder(1344, 768, 24, {"crf": "18", **SERVER_OPTIONS})
    encoded = [data for frame in frames for data in encoder.encode(frame)] + encoder.flush()
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_mux_stream("h264", rate=24, width=1344, height=768)
        for index, data in enumerate(encoded):
            packet = av.Packet(h264.to_annex_b(data))
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 24), index, index
            container.mux(packet)
    return file.getvalue()


def main() -> None:
    peer = load_peer()
    workers = peer._PlanarFrameConverter(8)
    with av.open(sample_clips() / "h3-ref2va.mp4") as container:
        interleaved = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    planar = np.ascontiguousarray(interleaved.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    converted = list(convert_all(interleaved))
    memory = PieceMemory("bench")
    writer = PieceWriter(memory.address.open(), 60)
    for start in range(0, len(interleaved), 17):
        writer.write(Video(interleaved[start : start + 17]))
    memory.seal()

    def theirs(clip: np.ndarray) -> bytes:
        return peer._encode_video_bytes(clip, 24, video_codec_options=SERVER_OPTIONS, frame_converter=workers)

    def ours(clip: np.ndarray) -> bytes:
        return to_mp4(convert_all(clip))

    row("MP4 sizes, vLLM-Omni and streamd", f"{len(theirs(interleaved)):,} and {len(ours(interleaved)):,} bytes")
    row("the path that vLLM-Omni chose", peer.logger.info.call_args.args[1])
    times = race(
        {
            "vLLM-Omni, interleaved": lambda: theirs(interleaved),
            "streamd, interleaved": lambda: ours(interleaved),
            "vLLM-Omni, planar": lambda: theirs(planar),
            "streamd, planar": lambda: ours(planar),
            "streamd, pieces that a GPU has converted": lambda: ours(Pieces(memory.address).open().frames),
            "floor: the encoder alone": lambda: to_mp4(converted),
        },
        rounds=21,
    )
    for name, seconds in times.items():
        row(name, f"{seconds:.3f} s")
    for layout in ("interleaved", "planar"):
        row(f"speed against vLLM-Omni, {layout}", f"{times[f'vLLM-Omni, {layout}'] / times[f'streamd, {layout}']:.3g}x")
    for name in (name for name in times if name.startswith("streamd")):
        verdict(f"{name}, over the floor", times[name] / times["floor: the encoder alone"], "x", at_most=1.1)
