"""Makes diffusers load random weights for a folder that holds only H3's configs, since time and memory do not depend
on their values. Run as a program, it is the interpreter of a generator's process, and notes when each job runs.
"""

import os
import time
from pathlib import Path

from tests.support import random_h3  # isort: skip

import diffusers
import torch
import transformers

from streamd.h3_diffusers.model import H3

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
MODELS = {
    "text_encoder": transformers.Qwen3VLForConditionalGeneration,
    "transformer": diffusers.MiniMaxH3Transformer3DModel,
    "vae": diffusers.AutoencoderKLMiniMaxH3,
    "audio_vae": diffusers.AutoencoderKLMiniMaxH3Audio,
}


def save_configs(folder: Path) -> None:
    with torch.device("meta"):
        pipeline = random_h3.pipeline_of(random_h3.FULL if ON_GPU else random_h3.TINY)
    for name in MODELS:
        model = getattr(pipeline, name)
        save = model.config.save_pretrained if name == "text_encoder" else model.save_config
        model.save_pretrained = lambda path, save=save, **options: save(path)
    pipeline.save_pretrained(str(folder))


def random_model(kind, folder, subfolder, dtype=torch.float32, device_map=None, config=None, **ignored):
    """It is drawn on the GPU, which is far quicker, and moved to the host unless a device is named."""
    torch.set_default_dtype(dtype)
    with torch.device(DEVICE):
        if subfolder == "text_encoder":
            model = kind._from_config(
                config or transformers.AutoConfig.from_pretrained(Path(folder, subfolder)), dtype=dtype
            )
        else:
            model = kind.from_config(kind.load_config(Path(folder, subfolder)))
    torch.set_default_dtype(torch.float32)
    for name, parameter in model.named_parameters():
        if subfolder != "text_encoder" and set(name.split(".")) & set(kind._keep_in_fp32_modules):
            parameter.data = parameter.data.float()
        if ON_GPU and not device_map:
            parameter.data = torch.empty(parameter.shape, dtype=parameter.dtype, pin_memory=True).copy_(parameter.data)
    if ON_GPU and not device_map:
        model.cpu()
        torch.cuda.empty_cache()
    return model.eval()


def install() -> None:
    for kind in MODELS.values():
        kind.from_pretrained = classmethod(random_model)


def _noting_times(call):
    def noted(model, request):
        began = time.monotonic()
        try:
            yield from call(model, request)
        finally:
            with Path(os.environ["BENCH_JOB_TIMES"]).open("a") as file:
                print(began, time.monotonic(), file=file)

    return noted


if __name__ == "__main__":
    install()
    H3.__call__ = _noting_times(H3.__call__)
    random_h3.run_as_interpreter()
