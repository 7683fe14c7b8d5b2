"""H3's rules for a request, as vLLM-Omni 0.30.0 applies them.

The server answers a request that breaks one with the same 500 as a GPU fault, so they are checked before any is sent.
Each `check_` function raises ValueError with the fix in its message.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from streamd.media.size import Size

FPS = 24
SAMPLE_RATE = 32_000
FEWEST_FRAMES_ASKED, MOST_FRAMES_ASKED = 96, 360
MOST_PIXELS = 1344 * 768
TASKS = ("t2va", "fl2va", "ref2va")
ASPECT_RATIOS = {"21:9": 21 / 9, "16:9": 16 / 9, "4:3": 4 / 3, "1:1": 1.0, "3:4": 3 / 4, "9:16": 9 / 16}
TIME_GROWTH = 1.2
"""A job's time grows with about this power of the area."""
_SHORT_EDGES = (480, 384, 320)
_TURBO_FILE = re.compile(r"minimax_h3_(fl2v|ref2v)_turbo_(\d+)step_v[\d.]+(_768p)?(?:_bf16)?\.safetensors")
_SET_ELSEWHERE = {
    "task": "tasks",
    "duration": "frames",
    "duration_seconds": "frames",
    "aspect_ratio": "width and height",
    "frame_indices": "chain",
}


@dataclass(frozen=True)
class Profile:
    """What a server was launched with. `fixed` means that it refuses other steps and flow shifts."""

    name: str
    steps: int
    tasks: tuple[str, ...]
    flow_shift: float = 12
    audio_flow_shift: float = 3
    fixed: bool = True
    other_steps: tuple[int, ...] = ()
    """Those of its other variants. Asked for none, the server runs the steps that it was launched with."""

    @property
    def refused_steps(self) -> int | None:
        """A step count that shows whether a server was launched so, since it then refuses."""
        return self.steps + 1 if self.fixed else None


PROFILES = {
    "h3": Profile("h3", 50, TASKS, fixed=False),
    "fasth3": Profile("fasth3", 4, ("t2va",)),
    "fasth3-v2": Profile("fasth3-v2", 8, ("t2va",), flow_shift=10),
    "fasth3-omni": Profile("fasth3-omni", 8, ("ref2va",)),
    "pi-h3": Profile("pi-h3", 4, ("t2va", "fl2va"), other_steps=(2,)),
    "pika-flex": Profile("pika-flex", 6, TASKS),
    "vdn-h3": Profile("vdn-h3", 8, ("t2va", "fl2va")),
    "turbo": Profile("turbo", 4, ("t2va", "fl2va"), fixed=False),
}


def profile_for(name: str, lora_path: str | None) -> Profile:
    """A Turbo adapter's file name states its steps and flow shift. A folder's name does not, so those stay free."""
    match = _TURBO_FILE.fullmatch((lora_path or "").rpartition("/")[2])
    if name != "turbo" or not match:
        return PROFILES[name]
    tasks = ("t2va", "fl2va") if match[1] == "fl2v" else ("ref2va",)
    return Profile(name, int(match[2]), tasks, flow_shift=6 if match[3] else 12)


def lora_scale(path: str, scale: float) -> float:
    """One Turbo file does not state its alpha of 8, so SGLang and diffusers take its rank of 128."""
    return 8 / 128 if "_4step_v0.1" in path and scale == 1 else scale


def frames_made(asked: int) -> int:
    """H3 rounds a frame count up to 17n + 5."""
    return 17 * math.ceil((asked - 5) / 17) + 5


def frames_to_ask(frames: int) -> int:
    """The server checks the range before it rounds, so its longest clip has to be asked for as 360 frames."""
    return min(frames, MOST_FRAMES_ASKED)


def aspect_ratio(width: int, height: int) -> str:
    """Text-to-video wants a named ratio even beside an explicit size, which then overrides it."""
    return min(ASPECT_RATIOS, key=lambda name: abs(math.log(ASPECT_RATIOS[name] * height / width)))


def canvas(short_edge: int, ratio_name: str) -> Size:
    """The width and height that H3 makes when it is given no size."""
    ratio = ASPECT_RATIOS[ratio_name]
    long_over_short = max(ratio, 1 / ratio)
    short = short_edge * min(1, math.sqrt(MOST_PIXELS / long_over_short) / short_edge)
    sides = 32 * round(short * long_over_short / 32), 32 * round(short / 32)
    return Size(*sides) if ratio >= 1 else Size(*sides[::-1])


def time_factor(size: Size, timed: Size, growth: float = TIME_GROWTH) -> float:
    """About how many times as long a job takes at `size` as at the `timed` one."""
    return float((size.area / timed.area) ** growth)


def smaller_sizes(size: Size) -> list[Size]:
    """The usual ones of that shape, largest first."""
    ratio = aspect_ratio(*size)
    return [smaller for edge in _SHORT_EDGES if (smaller := canvas(edge, ratio)).area < 0.9 * size.area]


def check_frames(frames: int) -> int:
    if not FEWEST_FRAMES_ASKED <= frames <= frames_made(MOST_FRAMES_ASKED):
        raise ValueError(f"H3 makes 4-15 s clips, not {frames} frames; use 107, 124, 141 and so on in 17s, up to 362")
    return frames_made(frames)


def check_diffusers_frames(frames: int) -> int:
    if not 5 * FPS <= frames_made(frames) <= 15 * FPS:
        raise ValueError(f"diffusers makes 5-15 s clips, not {frames} frames; use 124, 141 and so on in 17s, up to 345")
    return frames_made(frames)


def check_side(pixels: int) -> int:
    if pixels < 32 or pixels % 32:
        lower = max(32, pixels // 32 * 32)
        raise ValueError(f"H3 needs a multiple of 32, not {pixels}; use {lower} or {lower + 32}")
    return pixels


def check_shape(width: int, height: int) -> None:
    if width > 4 * height or height > 4 * width:
        raise ValueError(f"{width}x{height} is too narrow for H3; keep the sides within 4:1")


def check_size(size: Size) -> None:
    if size.width % 32 or size.height % 32:
        nearest = Size(*(max(32, 32 * round(side / 32)) for side in size))
        raise ValueError(f"H3 needs multiples of 32, which {size} is not; use {nearest}")
    check_shape(*size)


def check_sglang_size(size: Size) -> None:
    """SGLang takes a short edge and a ratio, and works out the rest."""
    if (made := canvas(min(size), aspect_ratio(*size))) != size:
        raise ValueError(f"SGLang would make {made} for {size}; use {made}")


def check_steps(profile: Profile, steps: int) -> None:
    if profile.fixed and steps not in (profile.steps, *profile.other_steps):
        raise ValueError(f'this "{profile.name}" server runs {profile.steps} steps, not {steps}; remove the key')
    if not 1 <= steps <= 200:
        raise ValueError(f"the server takes 1 to 200 steps, not {steps}")


def check_tasks(profile: Profile, tasks: tuple[str, ...]) -> None:
    if refused := [task for task in tasks if task not in profile.tasks]:
        raise ValueError(f'this "{profile.name}" server cannot do {refused[0]}; use only {", ".join(profile.tasks)}')
    if "t2va" not in tasks and "ref2va" not in tasks:
        raise ValueError("a channel starts its clips from text, so the server must do t2va; launch one that does")


def check_chaining(profile_name: str, tasks: Sequence[str], width: int, height: int) -> None:
    if profile_name.startswith("fasth3"):
        raise ValueError("FastH3 cannot start from a frame; remove chain, or use another model")
    if "fl2va" not in tasks:
        raise ValueError("chaining needs the fl2va task; add it to tasks, or remove chain")
    if min(width, height) < 256 or not 0.4 <= width / height <= 2.5:
        raise ValueError(f"H3 cannot start from a {width}x{height} frame; use sides of 256 or more, within 2.5:1")


def check_lora(profile_name: str, has_lora: bool) -> None:
    if profile_name == "turbo" and not has_lora:
        raise ValueError(
            'the "turbo" profile needs its adapter; add lora = { name = "turbo", path = "<on the server>" }'
        )
    if PROFILES[profile_name].fixed and has_lora:
        raise ValueError(f'a "{profile_name}" server refuses a LoRA in the request; remove the key')


def check_extra_params(profile: Profile, params: Mapping[str, object]) -> None:
    for key, setting in _SET_ELSEWHERE.items():
        if key in params:
            raise ValueError(f"streamd sets {key} itself; remove it and use {setting}")
    for key, shift in (("flow_shift", profile.flow_shift), ("audio_flow_shift", profile.audio_flow_shift)):
        if profile.fixed and params.get(key, shift) != shift:
            raise ValueError(f'this "{profile.name}" server needs {key} = {shift:g}; remove the key')
