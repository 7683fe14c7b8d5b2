"""The parameters of one H3 request, from a generator's settings, and what it means when the server refuses them."""

import re
from typing import Any

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import JobRequest
from streamd.h3 import rules as h3
from streamd.settings.generators.common import H3Settings

_RULE = r"(?i)\b(requires?|supports?|serves|distill(s|ed)|must|unavailable|only)\b"
_ADAPTER = r"(?i)(\b|_)(lora|turbo|adapter_config)"
_BAD_ADAPTER = _RULE + (
    r"|\b(cannot|does not|not found|no such|no adapter|(un)?supported|invalid|incomplete|required|exceeds|holds"
    r"|declares|duplicate|unconsumed)\b"
)
_REFUSALS = (
    (r"\btask\b", _RULE, "the server does not offer this task; set profile and tasks to what it was launched with"),
    (r"num_inference_steps", _RULE, "the server wants another step count; set profile to what it was launched with"),
    (r"flow_shift", _RULE, "the server wants another flow shift; set profile to what it was launched with"),
    (r"\bquality\b", _RULE, "the server does not offer this quality; remove the key"),
    (_ADAPTER, _BAD_ADAPTER, "the server does not take this LoRA; check profile and lora"),
)
"""What a refusal is about, how it is worded, and the advice. The first that fits counts."""
_GPU_FAULT = re.compile(r"out of memory|\b(CUDA|NCCL|HIP) error", re.IGNORECASE)


def sampling(settings: H3Settings, request: JobRequest) -> dict[str, Any]:
    # The server reads it only as a field of its own, and ignores it among the extra parameters.
    quality = settings.quality or settings.extra_params.get("quality")
    return {
        **(request.size or settings.size)._asdict(),
        "num_frames": h3.frames_to_ask(settings.frames),
        "fps": h3.FPS,
        "num_inference_steps": request.steps or settings.steps or settings.rules.steps,
        "seed": request.seed,
        **({"quality": quality} if quality else {}),
    }


def extra_params(settings: H3Settings, request: JobRequest) -> dict[str, Any]:
    # Only a Turbo adapter needs a shift that is not its server's default.
    shift = {"flow_shift": settings.rules.flow_shift} if settings.profile == "turbo" else {}
    ratio = h3.aspect_ratio(*request.size or settings.size)
    return {**shift, **settings.extra_params, "task": task(settings, request), "aspect_ratio": ratio}


def task(settings: H3Settings, request: JobRequest) -> str:
    """Raises JobFailed if the server could not do it."""
    if settings.needs_picture and not (request.references or request.first_frame):
        fix = "give its show a character with a picture, or add a generator that does t2va"
        raise JobFailed(FailureReason.REFUSED, f"the server does only ref2va, and this clip has no picture; {fix}")
    return "ref2va" if request.references else "fl2va" if request.first_frame else "t2va"


def explain_refusal(said: str) -> JobFailed | None:
    """A broken H3 rule comes with the same 500 as a GPU fault. Only its text tells them apart."""
    for subject, wording, advice in _REFUSALS:
        if re.search(subject, said) and re.search(wording, said) and not _GPU_FAULT.search(said):
            return JobFailed(FailureReason.REFUSED, f"{advice} (it said: {said})")
    return None
