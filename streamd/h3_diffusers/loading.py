"""Loads diffusers' H3 pipeline, and sets its switches for offloading, attention and compiling."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers.hooks import apply_group_offloading

from streamd.h3_diffusers.download import fetch_configs, fetch_parts
from streamd.h3_diffusers.errors import CannotLoad
from streamd.h3_diffusers.memory import DESCRIPTIONS, GIB, Offload, Weights, choose_offload, free_host_bytes
from streamd.h3_diffusers.model import H3

SMALL_PARTS = ("tokenizer", "processor", "scheduler", "audio_scheduler")
# The VAE's decoder is eight times as exact in float16 as in bfloat16.
GPU_TYPES = {
    "text_encoder": torch.bfloat16,
    "transformer": torch.bfloat16,
    "vae": torch.float16,
    "audio_vae": torch.float32,
}

Report = Callable[[str], None]


def load(
    report: Report,
    *,
    model: str,
    steps: int,
    clip_pixels: int,
    device: str = "cuda",
    offload: Offload | None = None,
    lora: tuple[Path, float] | None = None,
    flow_shift: float | None = None,
    attention: str | None = None,
    compile: bool = True,
) -> H3:
    """`model` is a name on the Hub or an absolute path, and `lora` a file with its scale. Raises CannotLoad.

    Call `select_gpu` first.
    """
    for library in diffusers, transformers:
        library.utils.logging.disable_progress_bar()
    transformers.utils.logging.set_verbosity_error()  # It would list each weight of the layers that are left out.
    on_gpu = device != "cpu"
    if lora and not lora[0].is_file():
        raise CannotLoad(f"there is no LoRA file {lora[0]}; download it, or correct lora.path")
    folder = fetch_configs(model)
    if not isinstance(pipeline := _pipeline_in(folder), diffusers.MiniMaxH3ModularPipeline):
        raise CannotLoad('it is not MiniMax-H3; for another model, write a function and use kind = "python"')
    text_config = _text_config(pipeline, folder)
    if on_gpu and not offload:
        free = torch.cuda.mem_get_info()[0]
        offload = choose_offload(_weights(folder, text_config), clip_pixels, free, free_host_bytes())
        report(f'{torch.cuda.get_device_name()} has {free / GIB:.0f} GiB free, so offload is "{offload}"')
    offload = offload or "none"
    report(DESCRIPTIONS[offload] if on_gpu else "the model runs on the CPU")

    folder = fetch_parts(model, folder, [*SMALL_PARTS, *GPU_TYPES], report)
    pipeline = _pipeline_in(folder)
    pipeline.update_components(**{name: pipeline.get_component_spec(name).load() for name in SMALL_PARTS})
    on_host = {"none": (), "text_encoder": ("text_encoder",), "all": ("text_encoder", "transformer")}[offload]
    try:
        for number, (name, dtype) in enumerate(GPU_TYPES.items(), 1):
            report(f"reading the weights of {name}, part {number} of {len(GPU_TYPES)}")
            options: dict[str, Any] = {"config": text_config} if name == "text_encoder" else {}
            options |= {"dtype": dtype if on_gpu else torch.float32, "device_map": None if name in on_host else device}
            pipeline.update_components(**{name: pipeline.get_component_spec(name).load(**options)})
            if name == "text_encoder":
                _place_text_encoder(pipeline.text_encoder, torch.device(device), offloaded=name in on_host)
        if lora:
            report(f"merging {lora[0].name} into the transformer")
            _merge_lora(pipeline, *lora)
    except Exception as error:
        if "out of memory" not in str(error):
            raise
        raise CannotLoad("it ran out of memory; stop what else uses the GPU, or set offload to move more") from error
    if flow_shift:
        pipeline.scheduler.set_shift(flow_shift)
    if attention:
        pipeline.transformer.set_attention_backend(attention)
    if offload == "all":
        pipeline.transformer.enable_group_offload(torch.device(device), num_blocks_per_group=1, use_stream=on_gpu)
    elif compile and on_gpu:
        pipeline.transformer.compile_repeated_blocks(dynamic=True)  # Each prompt has a length of its own.
    if compile and on_gpu:
        pipeline.vae.compile_repeated_blocks()
    return H3(pipeline, steps, torch.device(device), pauses_within_steps=offload != "all")


def _pipeline_in(folder: Path) -> Any:
    return diffusers.ModularPipeline.from_pretrained(str(folder))


def _text_config(pipeline: Any, folder: Path) -> Any:
    """H3 reads one of the text encoder's hidden states, so the layers after the next would run for nothing."""
    config = transformers.AutoConfig.from_pretrained(folder / "text_encoder")
    config.text_config.num_hidden_layers = min(config.text_config.num_hidden_layers, pipeline.text_encoder_layer + 1)
    return config


def _weights(folder: Path, text_config: Any) -> Weights:
    def size(module: Any, name: str) -> int:
        return int(sum(parameter.numel() for parameter in module.parameters()) * GPU_TYPES[name].itemsize)

    def size_of(kind: Any, name: str) -> int:
        return size(kind.from_config(kind.load_config(folder / name)), name)

    with torch.device("meta"):
        text = transformers.Qwen3VLModel(text_config)
        vaes = size_of(diffusers.AutoencoderKLMiniMaxH3, "vae")
        vaes += size_of(diffusers.AutoencoderKLMiniMaxH3Audio, "audio_vae")
        transformer = size_of(diffusers.MiniMaxH3Transformer3DModel, "transformer")
    return Weights(size(text.language_model, "text_encoder"), transformer, vaes + size(text.visual, "text_encoder"))


def _place_text_encoder(encoder: Any, device: torch.device, *, offloaded: bool) -> None:
    encoder.lm_head = None
    if offloaded:
        encoder.model.visual.to(device)
        streams = device.type != "cpu"
        apply_group_offloading(
            encoder.model.language_model, device, offload_type="leaf_level", use_stream=streams, record_stream=streams
        )


def _merge_lora(pipeline: Any, file: Path, scale: float) -> None:
    """Merged, it costs no time in each step."""
    try:
        pipeline.load_lora_weights(str(file.parent), weight_name=file.name)
    except (ValueError, OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise CannotLoad(f"the LoRA {file} cannot be used ({cause}); give one that was made for H3") from error
    if not pipeline.get_list_adapters():
        raise CannotLoad(f"the LoRA {file} fits none of H3's layers; give one that was made for H3")
    pipeline.fuse_lora(components=["transformer"], lora_scale=scale)
    pipeline.unload_lora_weights()
