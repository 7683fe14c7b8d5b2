"""One clip from diffusers' H3 pipeline: it can pause between two blocks of the transformer, and comes in pieces."""

import copy
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import torch
from diffusers import SequentialPipelineBlocks
from PIL import Image

from streamd.api import Request, Video

PROMPTS_KEPT = 32
"""Ambient prompts come round again, and an offloaded text encoder takes a second or more over each."""


class _Checkpointed(torch.nn.Module):
    """A wrapper, because a hook would be compiled with its block."""

    def __init__(self, block: torch.nn.Module, checkpoint: Callable[[], None]) -> None:
        super().__init__()
        self.block = block
        self._checkpoint = checkpoint

    def forward(self, *arguments: Any) -> Any:
        self._checkpoint()
        return self.block(*arguments)


class H3:
    """The generator's function. Another call may run within any of its checkpoints."""

    def __init__(self, pipeline: Any, steps: int, device: torch.device, *, pauses_within_steps: bool) -> None:
        """An offloaded transformer cannot pause within a step, since the other job would move its weights away."""
        self._pipeline = pipeline
        self._steps = steps
        self._device = device
        self._request: Request | None = None
        blocks = pipeline.blocks.sub_blocks
        for workflow in blocks["denoise"].sub_blocks.values():
            workflow.sub_blocks["denoise"].set_progress_bar_config(disable=True)
        self._condition = self._part({name: blocks[name] for name in ("before_encode", "text_encoder", "vae_encoder")})
        self._condition_on_text = lru_cache(PROMPTS_KEPT)(lambda prompt: self._condition(prompt=prompt))
        self._denoise = self._part({"denoise": blocks["denoise"], "sound": blocks["decode"].sub_blocks["audio"]})
        transformer = pipeline.transformer
        if pauses_within_steps:
            wrapped = (_Checkpointed(block, self._catch_up) for block in transformer.transformer_blocks)
            transformer.transformer_blocks = torch.nn.ModuleList(wrapped)
        else:
            transformer.register_forward_pre_hook(lambda *_: self._catch_up())
        pipeline.vae.decoder.register_forward_pre_hook(lambda *_: self._checkpoint())

    def __call__(self, request: Request) -> Iterator[Video]:
        self._request = request
        self._checkpoint()
        size = {"width": request.width, "height": request.height}
        if request.first_frame is None:
            state = self._condition_on_text(request.prompt)
        else:
            state = self._condition(prompt=request.prompt, image=Image.fromarray(request.first_frame), **size)
        denoise = copy.copy(self._denoise)
        for name in "scheduler", "audio_scheduler":  # Each counts its job's steps.
            setattr(denoise, name, copy.copy(getattr(denoise, name)))
        made = denoise(
            state,
            num_frames=request.frames,
            num_inference_steps=self._steps + 1,  # diffusers counts the end of the last step too.
            generator=torch.Generator().manual_seed(request.seed),
            output=["latents", "audio", "sampling_rate"],
            **size,
        )
        sound = made["audio"]
        for frames in self._decode(made["latents"]):
            yield Video(frames, fps=self._pipeline.fps, sound=sound, sample_rate=made["sampling_rate"])
            sound = None

    @torch.no_grad()
    def _decode(self, latents: torch.Tensor) -> Iterator[torch.Tensor]:
        """The VAE works in windows that overlap by a few frames, and fades each into the next. So does this."""
        pipeline, vae = self._pipeline, self._pipeline.vae
        latents = self._denormalised(latents, vae.config.latents_mean, vae.config.latents_std)
        step, length = pipeline.vae_latents_per_chunk, pipeline.vae_frames_per_chunk
        starts, tail = range(0, latents.shape[2] - vae.token_overlap, step), None
        for start in starts:
            frames = vae.decode(latents[:, :, start : start + step + vae.token_overlap]).sample
            if tail is not None:
                overlap = tail.shape[2]
                fade = (torch.arange(overlap, device=tail.device, dtype=tail.dtype) / overlap).view(1, 1, -1, 1, 1)
                frames[:, :, :overlap] = tail * (1 - fade) + frames[:, :, :overlap] * fade
            tail = frames[:, :, length:].clone()
            frames = frames if start == starts[-1] else frames[:, :, :length]
            yield self._denormalised(frames.float(), pipeline.pixel_mean, pipeline.pixel_std).clamp_(0, 1)

    def _denormalised(self, values: torch.Tensor, mean: list[float], deviation: list[float]) -> torch.Tensor:
        shift, scale = (torch.tensor(each, device=self._device).view(1, -1, 1, 1, 1) for each in (mean, deviation))
        return values * scale + shift

    def _catch_up(self) -> None:
        """Otherwise the CPU would run a whole step ahead of the GPU, and a prompt would wait for all of it."""
        if self._device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        self._checkpoint()

    def _checkpoint(self) -> None:
        if request := self._request:
            request.checkpoint()
            self._request = request

    def _part(self, blocks: dict[str, Any]) -> Any:
        """A pipeline of those blocks, which shares the loaded components."""
        part = type(self._pipeline)(SequentialPipelineBlocks.from_blocks_dict(blocks))
        components = {name: each for name, each in self._pipeline.components.items() if each is not None}
        part.update_components(**{name: each for name, each in components.items() if name in part.component_names})
        return part
