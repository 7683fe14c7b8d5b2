"""Stands in for the Python interpreter of a `vllm-omni-local` generator, with a fake engine in AsyncOmni's place.

Where vLLM-Omni is installed, its real sampling class, H3 input checks and output class are used. Elsewhere, the few
attributes that streamd touches are imitated. Prompts take the stand-in server's fault words.
"""

import asyncio
import importlib.util
import inspect
import os
import runpy
import sys
from types import SimpleNamespace

import numpy as np

os.environ |= {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "VLLM_TARGET_DEVICE": "cpu"}
REAL = importlib.util.find_spec("vllm_omni") is not None


class FakeEngine:
    def __init__(self, model, log, **flags):
        self._log = log
        self._dead = False
        self._note(f"load {model} real={REAL} {flags}")

    def _note(self, line):
        with open(self._log, "a") as log:  # noqa: PTH123
            print(line, file=log)

    async def check_health(self):
        if self._dead:
            raise RuntimeError("dead")

    async def generate(self, prompt, **keywords):
        (params,), text = keywords["sampling_params_list"], prompt["prompt"]
        task, frames = params.extra_args["task"], params.num_frames
        if REAL:
            from vllm_omni.entrypoints.async_omni import AsyncOmni
            from vllm_omni.model_executor.models.minimax_h3.encoder_processing import prepare_encoder_inputs

            inspect.signature(AsyncOmni.generate).bind(self, prompt, **keywords)
            assert inspect.iscoroutinefunction(AsyncOmni.check_health)
            media = prepare_encoder_inputs(prompt, params).media
            task, frames = media.task, media.num_frames
        lora = getattr(getattr(params, "lora_request", None), "lora_name", None)
        self._note(f"start {task} steps={params.num_inference_steps} lora={lora}")
        self._dead = "(dead)" in text
        if self._dead or "(fail)" in text:
            raise RuntimeError("CUDA out of memory (simulated)")
        if "(hang)" in text:
            try:
                await asyncio.Event().wait()
            finally:
                self._note("aborted")
        video = np.full((frames, params.height, params.width, 3), (200, 40, 40), np.uint8)
        for index, frame in enumerate(video):
            frame[-8:, index % params.width :][:, :8] = 255  # Something must move, or it is a dud.
        sound = 0.2 * np.sin(2 * np.pi * np.array([[440], [660]]) * np.arange(round(frames * 40 / 24) * 800) / 32_000)
        extras = {"audio": sound[None].astype(np.float32), "audio_sample_rate": 32_000, "fps": 24}
        if REAL:
            from vllm_omni.outputs import OmniRequestOutput

            yield OmniRequestOutput.from_diffusion("id", [video], multimodal_output=extras, peak_memory_mb=1234.0)
        else:
            yield SimpleNamespace(images=[video], multimodal_output=extras, peak_memory_mb=1234.0)


if __name__ == "__main__" and "-c" in sys.argv:  # The daemon asks for streamd's version first.
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
elif __name__ == "__main__":
    if REAL:
        import vllm_omni

        vllm_omni.AsyncOmni = FakeEngine
    else:
        lora = SimpleNamespace(parse_lora_request=lambda body: (SimpleNamespace(lora_name=body["name"]), body["scale"]))
        sys.modules["vllm_omni"] = SimpleNamespace(AsyncOmni=FakeEngine)
        sys.modules["vllm_omni.inputs.data"] = SimpleNamespace(OmniDiffusionSamplingParams=SimpleNamespace)
        sys.modules["vllm_omni.entrypoints.openai.utils"] = lora
    _, _, _, module, *arguments = sys.argv
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")
