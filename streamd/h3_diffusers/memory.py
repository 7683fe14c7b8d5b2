"""Which parts of H3 stay on the GPU. The others wait in host memory, and cross over a layer at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from streamd.h3_diffusers.errors import CannotLoad

Offload = Literal["none", "text_encoder", "all"]
GIB = 2**30
WORKING_BYTES, WORKING_BYTES_A_PIXEL = 2 * GIB, 40
"""Beside the weights. The pixels are those of all a clip's frames."""
STREAMING_BYTES = 3 * GIB
"""Two of the transformer's blocks, one at work and one on its way."""
PINNING = 1.15
"""torch rounds pinned memory up to powers of two."""

DESCRIPTIONS: dict[Offload, str] = {
    "none": "the whole model stays on the GPU",
    "text_encoder": "the text encoder waits in host memory, and the rest stays on the GPU",
    "all": "the text encoder and the transformer wait in host memory, which makes every step slower",
}


@dataclass(frozen=True)
class Weights:
    """In bytes."""

    language_model: int
    transformer: int
    others: int


def free_host_bytes(limit_file: Path = Path("/sys/fs/cgroup/memory.max")) -> int:
    """A container sees all the host's memory, but is killed at its own limit."""
    limit = limit_file.read_text().strip() if limit_file.exists() else "max"
    available = psutil.virtual_memory().available
    return min(available, int(limit)) if limit.isdigit() else available


def choose_offload(weights: Weights, clip_pixels: int, gpu_bytes: int, host_bytes: int) -> Offload:
    """The least offloading that fits in so much free memory."""
    least = weights.others + WORKING_BYTES + WORKING_BYTES_A_PIXEL * clip_pixels
    needs: dict[Offload, tuple[float, float]] = {
        "none": (least + weights.transformer + weights.language_model, 0),
        "text_encoder": (least + weights.transformer, PINNING * weights.language_model),
        "all": (least + STREAMING_BYTES, PINNING * (weights.language_model + weights.transformer)),
    }
    for offload, (gpu, host) in needs.items():
        if gpu <= gpu_bytes and host <= host_bytes:
            return offload
    ways = ", or ".join(f"{gpu / GIB:.0f} and {host / GIB:.0f}" for gpu, host in needs.values())
    raise CannotLoad(
        f"{gpu_bytes / GIB:.0f} GiB of GPU memory and {host_bytes / GIB:.0f} GiB of host memory are free, and it needs "
        f"{ways}; stop what else uses them, ask for smaller or shorter clips, or run a quantised H3 on ComfyUI"
    )
