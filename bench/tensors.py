"""One float32 1x3x124x768x1344 clip from GPU to pinned host memory, beside the uint8 RGB method. Needs a CUDA GPU."""

import time
from collections.abc import Callable

import torch

from bench.common import race, row, verdict
from streamd.prepare.tensors import to_yuv420p


def main() -> None:
    clip = torch.rand(1, 3, 124, 768, 1344, device="cuda")
    planes = torch.empty(124 * 768 * 1344 * 3 // 2, dtype=torch.uint8, device="cuda")

    def to_host(tensor: torch.Tensor) -> int:
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor).nbytes

    def uint8_rgb() -> int:
        """Clamp, scale and round on the GPU, then cast while changing the layout, as vLLM-Omni 0.30.0 does."""
        frames = clip.clamp(0, 1).mul_(255).round_().permute(0, 2, 3, 4, 1)
        return to_host(torch.empty(frames.shape, dtype=torch.uint8, device="cuda").copy_(frames))

    methods: dict[str, Callable[[], int]] = {
        "float32 as it is": lambda: to_host(clip),
        "uint8 RGB": uint8_rgb,
        "streamd: yuv420p": lambda: to_yuv420p(clip[0].movedim(0, 1)).nbytes,
        "floor: the copy alone": lambda: to_host(planes),
    }
    row("GPU and torch", f"{torch.cuda.get_device_name()}, {torch.__version__}")
    started = time.perf_counter()
    methods["streamd: yuv420p"]()
    row("the first clip, which compiles", f"{time.perf_counter() - started:.1f} s")
    times, extra = race(methods), {}
    for name, method in methods.items():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before, size = torch.cuda.memory_reserved(), method()
        extra[name] = (torch.cuda.max_memory_reserved() - before) / 2**20
        row(name, f"{1000 * times[name]:6.2f} ms  {size:>13,} bytes  {extra[name]:5.0f} MiB extra")
    verdict("speed against uint8 RGB", times["uint8 RGB"] / times["streamd: yuv420p"], "x", at_least=2)
    verdict("extra GPU memory", extra["streamd: yuv420p"], " MiB", at_most=256)
