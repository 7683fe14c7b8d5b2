"""What each of diffusers' switches gains on a few of H3's real layers, with RANDOM WEIGHTS. Needs a CUDA GPU."""

import time
from collections.abc import Callable

import diffusers
import torch

from bench.common import race, row

BLOCKS, VAE_LAYERS, TILES = 2, 6, 8
TOKENS = {"672x384": 10_000, "1344x768": 38_000}
"""Of a 124-frame clip with its sound and its prompt."""


def built(kind, dtype: torch.dtype, **config):
    torch.set_default_dtype(dtype)
    with torch.device("cuda"):
        model = kind(**config).eval()
    torch.set_default_dtype(torch.float32)
    for name, parameter in model.named_parameters():
        if set(name.split(".")) & set(kind._keep_in_fp32_modules):
            parameter.data = parameter.data.float()
    return model


def milliseconds(work: Callable[[], object], rounds: int = 5) -> float:
    return 1000 * race({"": lambda: (work(), torch.cuda.synchronize())}, rounds)[""]


def blocks_at(transformer, tokens: int) -> Callable[[], object]:
    states = torch.randn(1, tokens, 5376, dtype=torch.bfloat16, device="cuda")
    indices, times = torch.zeros(tokens, dtype=torch.long, device="cuda"), torch.randn(2, 2688, device="cuda")
    rotary = transformer.rope(torch.rand(tokens, 3, device="cuda"))
    return lambda: [block(states, times, indices, rotary) for block in transformer.transformer_blocks]


def time_blocks(transformer, label: str, compiled: bool) -> None:
    if compiled:
        torch.compiler.reset()
        transformer.compile_repeated_blocks(dynamic=True)
    each = [
        f"{milliseconds(blocks_at(transformer, tokens)) / BLOCKS:.1f} ms at {size}" for size, tokens in TOKENS.items()
    ]
    work, began = blocks_at(transformer, 10_037), time.perf_counter()
    work()
    torch.cuda.synchronize()
    first = 1000 * (time.perf_counter() - began)
    row(
        f"a block, {label}{', compiled' * compiled}",
        f"{', '.join(each)}; a new length {first - milliseconds(work):+.0f} ms",
    )


@torch.no_grad()
def main() -> None:
    row("GPU and torch", f"{torch.cuda.get_device_name()}, {torch.__version__}")
    for compiled in False, True:
        for backend in "native", "_native_flash", "_native_cudnn":
            transformer = built(diffusers.MiniMaxH3Transformer3DModel, torch.bfloat16, num_layers=BLOCKS)
            transformer.set_attention_backend(backend)
            time_blocks(transformer, backend, compiled)
    transformer.set_attention_backend("native")
    vae = built(diffusers.AutoencoderKLMiniMaxH3, torch.float16, decoder_num_layers=VAE_LAYERS)
    tiles = torch.randn(TILES, 24, 7, 16, 16, dtype=torch.float16, device="cuda")
    for compiled in False, True:
        if compiled:
            vae.compile_repeated_blocks(dynamic=False)
        singly, batched = (milliseconds(lambda n=n: [*map(vae.decoder, tiles.split(n))]) for n in (1, TILES))
        label = f"{TILES} tiles through {VAE_LAYERS} of the VAE's layers{', compiled' * compiled}"
        row(label, f"{singly:.1f} ms one by one, {batched:.1f} ms as a batch")
