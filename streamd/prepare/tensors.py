"""torch tensors to yuv420p on their own device, so that only half the bytes of uint8 RGB cross to the host.

Importing this module imports torch.
"""

import logging
from collections import deque
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from streamd.prepare.errors import BadFootage

log = logging.getLogger(__name__)

FRAMES_PER_CHUNK = 8
"""Bounds the extra memory on the device, and lets one chunk be copied while the next is converted."""
# BT.601 to limited range, for R, G and B in 0-255: the offset, then the three weights.
_Y = (16, 65.481 / 255, 128.553 / 255, 24.966 / 255)
_U = (128, -37.797 / 255, -74.203 / 255, 112 / 255)
_V = (128, 112 / 255, -93.786 / 255, -18.214 / 255)

Convert = Callable[[torch.Tensor], torch.Tensor]


@torch.inference_mode()
def to_yuv420p(clip: torch.Tensor, *, compiled: bool = True) -> NDArray[np.uint8]:
    """`clip` is (T, 3, H, W) with any strides, uint8 or float in [0, 1]. Returns (T, H * 3 / 2, W) on the host."""
    if clip.dtype != torch.uint8 and not clip.is_floating_point():
        raise BadFootage(f"frames must be uint8, or float in [0, 1], not {clip.dtype}")
    count, height, width = len(clip), clip.shape[2] & ~1, clip.shape[3] & ~1
    clip = clip[:, :, :height, :width]
    host = torch.empty((count, height * width * 3 // 2), dtype=torch.uint8, pin_memory=clip.is_cuda)
    if clip.is_cuda:
        with torch.cuda.device(clip.device):
            _convert_while_copying(clip, host, _fused() if compiled else _convert)
    else:
        for start in range(0, count, FRAMES_PER_CHUNK):
            host[start : start + FRAMES_PER_CHUNK] = _convert(clip[start : start + FRAMES_PER_CHUNK])
    return host.numpy().reshape(count, height * 3 // 2, width)


def _convert(chunk: torch.Tensor) -> torch.Tensor:
    """The Y, U and V planes of each frame, end to end."""
    rgb = chunk.to(torch.float32, copy=True)
    if chunk.is_floating_point():
        rgb.nan_to_num_(0).clamp_(0, 1).mul_(255).round_()
    blocks = rgb[..., 0::2, 0::2] + rgb[..., 0::2, 1::2]
    blocks.add_(rgb[..., 1::2, 0::2]).add_(rgb[..., 1::2, 1::2]).mul_(0.25)
    return torch.cat([_plane(rgb, _Y), _plane(blocks, _U), _plane(blocks, _V)], dim=1)


def _plane(rgb: torch.Tensor, row: tuple[float, float, float, float]) -> torch.Tensor:
    offset, red, green, blue = row
    plane = (rgb[:, 0] * red).add_(rgb[:, 1], alpha=green).add_(rgb[:, 2], alpha=blue).add_(offset)
    return plane.round_().to(torch.uint8).flatten(1)


class _Fused:
    """`_convert` compiled into kernels that read each pixel once. Without a working compiler it runs as written."""

    def __init__(self) -> None:
        self._compiled: Convert | None = torch.compile(_convert, dynamic=False)

    def __call__(self, chunk: torch.Tensor) -> torch.Tensor:
        if self._compiled:
            try:
                return self._compiled(chunk)
            except torch.cuda.OutOfMemoryError:
                raise
            except Exception as error:
                log.warning("torch.compile failed, so frames are converted more slowly: %s", error)
                self._compiled = None
        return _convert(chunk)


_fused = cache(_Fused)


def _convert_while_copying(clip: torch.Tensor, host: torch.Tensor, convert: Convert) -> None:
    converting, copying = torch.cuda.current_stream(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    in_flight: deque[tuple[torch.Tensor, torch.cuda.Event]] = deque()
    for start in range(0, len(clip), FRAMES_PER_CHUNK):
        # The last chunk overlaps the one before, because a chunk of another length would be compiled anew.
        first = max(0, min(start, len(clip) - FRAMES_PER_CHUNK))
        planes = convert(clip[first : first + FRAMES_PER_CHUNK])
        copying.wait_stream(converting)
        with torch.cuda.stream(copying):
            host[start : start + FRAMES_PER_CHUNK].copy_(planes[start - first :], non_blocking=True)
        in_flight.append((planes, copying.record_event()))
        if len(in_flight) > 2:
            # A chunk's memory may be used again only once its copy is done.
            converting.wait_event(in_flight.popleft()[1])
    copying.synchronize()
