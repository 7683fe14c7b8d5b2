"""H3 in diffusers' format with random weights: a tiny one, and the shapes of the real one.

Run as a program, it is a Python interpreter for a generator's process, in which torchvision can be imported.
"""

import os
import runpy
import sys
from pathlib import Path

import torch

# PyPI's torchvision is built for CUDA. Beside a CPU torch its own operators do not load, and it fails over two of them,
# which nothing here calls.
if not torch.version.cuda and "torchvision" not in sys.modules:
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")

import diffusers
import transformers
from tokenizers.pre_tokenizers import ByteLevel

SPECIAL = ["<|endoftext|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
TINY = {
    "text": {
        **{"vocab_size": 300, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 53},
        **{"num_attention_heads": 1, "num_key_value_heads": 1},
    },
    "vision": {
        **{"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16},
        "deepstack_visual_indexes": [0],
    },
    "transformer": {
        **{"num_attention_heads": 1, "hidden_size": 32, "num_layers": 2, "num_refiner_layers": 1, "ffn_dim": 32},
        **{"time_embed_hidden_dim": 32, "time_embed_dim": 16, "text_dim": 16},
    },
    "vae": {
        **{"block_out_channels": (8,) * 6, "norm_num_groups": 2, "layers_per_block": 1},
        **{"decoder_num_layers": 1, "decoder_num_attention_heads": 1},
        **{"latents_mean": (0.1,) * 24, "latents_std": (1.5,) * 24},
    },
    "audio_vae": {
        **{"encoder_dim": 4, "latent_dim": 32, "num_attention_heads": 1, "decoder_dim": 128},
        **{"resblock_kernel_sizes": (3,), "resblock_dilation_sizes": ((1,),)},
    },
}
FULL = {
    # Qwen3-VL-32B. diffusers' defaults are the real shapes of the other parts.
    "text": {
        **{"hidden_size": 5120, "intermediate_size": 25_600, "num_hidden_layers": 64},
        **{"num_attention_heads": 64, "num_key_value_heads": 8},
    },
    "vision": {"out_hidden_size": 5120},
    **{"transformer": {}, "vae": {}, "audio_vae": {}},
}


def pipeline_of(shapes):
    torch.manual_seed(0)
    vocabulary = {token: index for index, token in enumerate([*SPECIAL, *sorted(ByteLevel.alphabet())])}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=SPECIAL[1:])
    ids = ("vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id")
    text = transformers.Qwen3VLConfig(
        text_config=shapes["text"], vision_config=shapes["vision"], **dict(zip(ids, range(1, 5), strict=True))
    )
    pictures, videos = transformers.Qwen2VLImageProcessor(patch_size=16), transformers.Qwen3VLVideoProcessor()
    sound = {"latents_mean": [0.0] * 32, "latents_std": [1.0] * 32}
    pipeline = diffusers.MiniMaxH3Blocks().init_pipeline()
    pipeline.update_components(
        tokenizer=tokenizer,
        processor=transformers.Qwen3VLProcessor(pictures, tokenizer, videos),
        text_encoder=transformers.Qwen3VLForConditionalGeneration(text),
        transformer=diffusers.MiniMaxH3Transformer3DModel(**shapes["transformer"]),
        vae=diffusers.AutoencoderKLMiniMaxH3(**shapes["vae"]),
        audio_vae=diffusers.AutoencoderKLMiniMaxH3Audio(**shapes["audio_vae"], **sound),
        scheduler=diffusers.MiniMaxH3Scheduler(12.0),
        audio_scheduler=diffusers.MiniMaxH3Scheduler(3.0),
    )
    return pipeline


def save_tiny(folder):
    torch.set_num_threads(1)  # Beside other tests, its threads would mostly wait for each other.
    pipeline_of(TINY).save_pretrained(str(folder))
    return folder


def interpreter(folder, script=__file__):
    """A file for a generator's `python` setting, which runs `script` in place of a module."""
    root, python = Path(__file__).parents[2], Path(folder) / "python"
    direct = f'case "$*" in *" -c "*) exec {sys.executable} "$@";; esac'
    python.write_text(f'#!/bin/sh\n{direct}\nPYTHONPATH={root}:$PYTHONPATH exec {sys.executable} -P {script} "$@"\n')
    python.chmod(0o755)
    return os.fspath(python)


def run_as_interpreter():
    _, _, _, module, *sys.argv[1:] = sys.argv
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    run_as_interpreter()
