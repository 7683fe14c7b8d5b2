"""The parameters of one H3 request, from a generator's settings, and what it means when the server refuses them."""

import re
from typing import Any

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.generators.protocol import JobRequest
from streamd.h3 import rules as h3
from streamd.settings.generators import H3Settings

_REFUSALS = {
    "task": "the server does not offer this task; set profile and tasks to what it was launched with",
    "num_inference_steps": "the server wants another step count; set profile to what it was launched with",
    "flow_shift": "the server wants another flow shift; set profile to what it was launched with",
    "lora": "the server does not take this LoRA; check profile and lora",
}
_RULE_WORDS = re.compile(r"\b(requires?|supports?|must|unavailable|only)\b", re.IGNORECASE)


def sampling(settings: H3Settings, request: JobRequest) -> dict[str, int]:
    return {
        "width": settings.width,
        "height": settings.height,
        "num_frames": h3.frames_to_ask(settings.frames),
        "fps": h3.FPS,
        "num_inference_steps": settings.steps or settings.rules.steps,
        "seed": request.seed,
    }


def extra_params(settings: H3Settings, request: JobRequest) -> dict[str, Any]:
    # Only a Turbo adapter needs a shift that is not its server's default.
    shift = {"flow_shift": settings.rules.flow_shift} if settings.profile == "turbo" else {}
    ratio = h3.aspect_ratio(settings.width, settings.height)
    return {**shift, **settings.extra_params, "task": "fl2va" if request.first_frame else "t2va", "aspect_ratio": ratio}


def explain_refusal(said: str) -> JobFailed | None:
    """A broken H3 rule comes with the same 500 as a GPU fault. Only its text tells them apart."""
    if _RULE_WORDS.search(said):
        for word, advice in _REFUSALS.items():
            if re.search(rf"\b{word}\b", said):
                return JobFailed(FailureReason.REFUSED, f"{advice} (it said: {said})")
    return None
