"""The parameters of one H3 request, from a generator's settings."""

from typing import Any

from streamd.config import H3Settings
from streamd.core import h3
from streamd.generate.protocol import Brief


def sampling(settings: H3Settings, brief: Brief) -> dict[str, int]:
    return {
        "width": settings.width,
        "height": settings.height,
        "num_frames": h3.frames_to_ask(settings.frames),
        "fps": h3.FPS,
        "num_inference_steps": settings.steps or settings.rules.steps,
        "seed": brief.seed,
    }


def extra_params(settings: H3Settings, brief: Brief) -> dict[str, Any]:
    # Only a Turbo adapter needs a shift that is not its server's default.
    shift = {"flow_shift": settings.rules.flow_shift} if settings.profile == "turbo" else {}
    ratio = h3.aspect_ratio(settings.width, settings.height)
    return {**shift, **settings.extra_params, "task": "t2va", "aspect_ratio": ratio}
