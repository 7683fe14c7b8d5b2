"""The tensor path, on the CPU and, where there is one, on a GPU."""

import numpy as np
import pytest
import torch

from streamd import Video
from streamd.prepare.errors import BadFootage
from streamd.prepare.frames import FrameConverter
from streamd.prepare.spool import spool
from streamd.prepare.tensors import to_yuv420p

pytestmark = pytest.mark.slow
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def reference(clip):
    """BT.601 from its definition, in float64. `clip` is (T, 3, H, W)."""
    rgb = clip.cpu().double().numpy()
    red, green, blue = np.moveaxis(np.clip(np.nan_to_num(rgb), 0, 1) if clip.is_floating_point() else rgb / 255, 1, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    count, height, width = luma.shape
    chroma = [
        (128 + 224 * difference).reshape(count, height // 2, 2, width // 2, 2).mean(axis=(2, 4))
        for difference in ((blue - luma) / 1.772, (red - luma) / 1.402)
    ]
    return np.concatenate([plane.reshape(count, -1) for plane in (16 + 219 * luma, *chroma)], 1).reshape(
        count, -1, width
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["BCTHW", "THWC"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float16, torch.bfloat16])
def test_the_result_is_within_one_of_a_float64_reference(tmp_path, device, layout, dtype):
    noise = torch.rand(19, 3, 32, 48, generator=torch.Generator().manual_seed(1))
    clip = (noise * 255 if dtype == torch.uint8 else noise * 1.4 - 0.2).to(device, dtype)
    if dtype != torch.uint8:
        clip[2, :, 4:9], clip[3, 0, :3], clip[4, 1, :3] = float("nan"), float("inf"), float("-inf")
    given = (clip.movedim(1, 0)[None] if layout == "BCTHW" else clip.movedim(1, 3)).contiguous()
    untouched = given.clone()
    frames = spool(Video(given), tmp_path / "clip.yuv", 60).open().frames
    assert np.abs(frames - reference(clip)).max() < 1
    assert torch.equal(given.nan_to_num(), untouched.nan_to_num())


def test_a_tensor_and_an_array_of_the_same_frames_agree():
    clip = torch.randint(0, 256, (2, 3, 33, 49), dtype=torch.uint8, generator=torch.Generator().manual_seed(2))
    by_numpy = FrameConverter().convert(clip[1].numpy()).to_ndarray()
    assert np.abs(to_yuv420p(clip)[1].astype(int) - by_numpy).max() <= 1


def test_tensors_that_still_carry_gradients_and_their_sound_are_taken(tmp_path):
    frames, sound = (
        torch.rand(12, 32, 32, 3, generator=torch.Generator().manual_seed(3), requires_grad=True),
        torch.full((1, 2, 16_000), 0.25, dtype=torch.bfloat16),
    )
    video = spool(Video(frames * 1, sound=sound), tmp_path / "clip.yuv", 60).open()
    assert (video.frames.shape, video.sound.shape, video.sound.min()) == ((12, 48, 32), (1, 2, 16_000), 0.25)


@pytest.mark.parametrize("device", DEVICES)
def test_a_tensor_on_the_wrong_scale_is_refused(tmp_path, device):
    clip = torch.linspace(-1, 1, 12, dtype=torch.bfloat16, device=device)[None, :, None, None].expand(3, 12, 32, 32)
    with pytest.raises(BadFootage, match="from -1 to 1"):
        spool(Video(clip), tmp_path / "clip.yuv", 60)
