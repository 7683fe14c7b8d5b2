"""The `diffusers` generator, on diffusers' real H3 code with tiny random weights."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamd import Request
from streamd.h3_diffusers.errors import CannotLoad
from tests.support import hub
from tests.support.background import BackgroundLoop
from tests.support.channel import SMALL, Channel, generator

# Two of the VAE's tiles wide.
WIDTH, HEIGHT, STEPS = 288, 64, 2
FIRST_FRAME = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from tests.support.random_h3 import save_tiny

    return save_tiny(tmp_path_factory.mktemp("tiny-h3"))


def ours(folder, **options):
    from streamd.h3_diffusers.loading import load

    return load(
        lambda step: None, **{"model": str(folder), "steps": STEPS, "clip_pixels": 1, "device": "cpu"} | options
    )


def plain_pipeline(folder):
    import diffusers

    (pipeline := diffusers.ModularPipeline.from_pretrained(str(folder))).load_components()
    return pipeline


def by_plain(pipeline, prompt, seed, width=WIDTH, first_frame=None):
    import torch

    image = {} if first_frame is None else {"image": Image.fromarray(first_frame)}
    shape = {"width": width, "height": HEIGHT, "num_frames": 124, "num_inference_steps": STEPS + 1}
    made = pipeline(prompt=prompt, generator=torch.Generator().manual_seed(seed), output_type="pt", **shape, **image)
    return made.get("videos")[0].numpy(), made.get("audio").numpy()


def by_ours(model, prompt, seed, width=WIDTH, **more):
    shape = {"width": width, "height": HEIGHT, "frames": 124}
    first, *rest = pieces = list(model(Request(prompt=prompt, idea="", seed=seed, output_path=Path(), **shape, **more)))
    assert ([piece.frames.shape[2] for piece in pieces], {piece.sound for piece in rest}) == ([17] * 6 + [22], {None})
    return np.concatenate([piece.frames[0].movedim(0, 1) for piece in pieces]), first.sound.numpy()


def same(one, other):
    return all(map(np.array_equal, one, other))


@pytest.mark.slow
def test_its_clips_are_the_plain_pipelines_bit_for_bit_wherever_they_are_paused(folder):
    pipeline = plain_pipeline(folder)
    fox, wish = by_plain(pipeline, "A fox", 1), by_plain(pipeline, "A wish", 2, 64)
    chained = by_plain(pipeline, "A fox", 1, first_frame=FIRST_FRAME)
    assert not same(fox, chained)
    # At the start, before each block or step of the transformer, and before each tile of each piece.
    for offload, checkpoints in (("none", 1 + STEPS * 2 + 14), ("all", 1 + STEPS + 14)):
        model, calls, requested = ours(folder, offload=offload), [], []

        def checkpoint(model=model, calls=calls, requested=requested):
            calls.append(None)
            if len(calls) in (1, 3, 4, 9):
                requested.append(by_ours(model, "A wish", 2, 64))

        assert same(by_ours(model, "A fox", 1, checkpoint=checkpoint), fox)
        assert (len(calls), [same(each, wish) for each in requested]) == (checkpoints, [True] * 4)
        assert same(by_ours(model, "A fox", 1), fox)
        assert same(by_ours(model, "A fox", 1, first_frame=FIRST_FRAME), chained)

    _check_a_lora(folder, pipeline, wish)
    _check_errors(folder)


def _check_a_lora(folder, pipeline, without):
    import torch
    from safetensors.torch import save_file

    layer, lora = "transformer.transformer_blocks.0.attn.to_v", folder.parent / "turbo.safetensors"
    save_file({f"{layer}.lora_A.weight": torch.randn(2, 32), f"{layer}.lora_B.weight": torch.randn(128, 2)}, lora)
    pipeline.load_lora_weights(str(lora), adapter_name="turbo")
    pipeline.set_adapters("turbo", 0.5)
    pipeline.scheduler.set_shift(6)
    frames, _ = by_ours(ours(folder, lora=(lora, 0.5), flow_shift=6), "A wish", 2, 64)
    assert np.abs(frames - by_plain(pipeline, "A wish", 2, 64)[0]).max() < 1e-4 < np.abs(frames - without[0]).mean()

    save_file({"unet.down.lora_A.weight": torch.ones(2, 2)}, lora)
    with pytest.raises(CannotLoad, match="fits none of H3's layers"):
        ours(folder, lora=(lora, 1))


def _check_errors(folder):
    from streamd.h3_diffusers.gpu import select_gpu

    with pytest.raises(CannotLoad, match="no GPU"):
        select_gpu("cuda:99")
    for options, words in (
        ({"lora": (folder / "none.safetensors", 1)}, "there is no LoRA file"),
        ({"model": str(folder / "vae")}, "it has no modular_model_index.json"),
    ):
        with pytest.raises(CannotLoad, match=words):
            ours(folder, **options)


@pytest.mark.slow
def test_a_model_is_downloaded_by_name_and_goes_on_air(folder, tmp_path):
    from tests.support.random_h3 import interpreter

    served = hub.Hub(folder, token="hf_secret")
    served.files["transformer_ref/weights.safetensors"] = b"not needed"
    # As on the Hub, where its parts are not named by a path of this machine.
    index = served.files["modular_model_index.json"]
    served.files["modular_model_index.json"] = index.replace(bytes(folder), hub.NAME.encode())
    keys = {"device": "cpu", "steps": STEPS, "sizes": ["128x64", "64x64"], "chain": True, "check_output": False}
    table = generator("diffusers", model=hub.NAME, python=interpreter(tmp_path), **keys)
    with BackgroundLoop() as loop:
        environment = hub.environment(loop.serve(served.app()), tmp_path / "hf") | {"HF_TOKEN": "hf_secret"}
        with Channel(tmp_path, SMALL + table, environment=environment | {"OMP_NUM_THREADS": "1"}) as channel:
            channel.wait(lambda status: any(job["loading"] for job in status["generators"][0]["jobs"]))
            prompt = channel.ask("A fox", operator=True)
            channel.wait(lambda status: status["generators"][0]["clips"] >= 3, 180)
            channel.wait_for_prompt(prompt, "airing", "aired")
            assert (channel.status()["generators"][0]["failures"], channel.public()["model"]) == ({}, "MiniMax H3")
    assert all(words in channel.log for words in ("GB, 100% done", "the weights of transformer, part 2 of 4"))
    assert ("hf_secret" in channel.log, "transformer_ref/weights.safetensors" in served.sent) == (False, False)


def test_a_model_that_cannot_be_had_says_how_to_get_it(tmp_path):
    (tmp_path / "modular_model_index.json").write_text("{}")
    script = f"""
from streamd.h3_diffusers.download import CannotLoad, fetch_configs
for name in {hub.NAME!r}, "example/misspelt":
    try:
        fetch_configs(name)
    except CannotLoad as error:
        print(error)
"""
    with BackgroundLoop() as loop:
        url = loop.serve(hub.Hub(tmp_path, token="hf_secret").app())
        environment = os.environ | hub.environment(url, tmp_path / "hf")
        said = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    gated, unknown = said.stdout.splitlines()
    assert gated.startswith(f"it is gated; accept its terms at https://huggingface.co/{hub.NAME}, and give streamd")
    assert unknown.startswith("the Hub shows no such model; correct its name")
