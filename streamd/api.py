"""What a `python` generator's function takes and may return. Import these from `streamd` itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Request:
    """One clip to make. The size and length are wishes: whatever comes back is fitted to the channel."""

    prompt: str
    """In H3's prompt format, with the channel's style."""
    idea: str
    """The same prompt as it was written, for other models."""
    seed: int
    width: int
    height: int
    frames: int
    output_path: Path
    """An unused `.mp4` path to write to, if the function makes a file. streamd deletes it afterwards."""
    first_frame: "NDArray[np.uint8] | None" = None
    """When chaining, the (H, W, 3) RGB frame that the clip must start with."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The generator's `options` table from the settings."""
    reference_images: "Sequence[NDArray[np.uint8]]" = ()
    """With `references = true`, the (H, W, 3) RGB pictures that the prompt calls <Picture 1>, <Picture 2> and so on."""
    reference_audio: Sequence[bytes] = ()
    """Likewise the speaker's voice, <Audio 1>, as a whole WAV file."""
    checkpoint: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Call it wherever the function could stop. It raises if the job is cancelled or past its deadline.

    With `reentrant = true` it may instead call the function again, for a requested clip, and return when that is made.
    """


@dataclass(frozen=True)
class Video:
    """Frames with their rate and sound: a whole clip, or a piece that is yielded. Bare frames get these defaults."""

    frames: Any
    """RGB, uint8 or float in [0, 1]: a numpy array or torch tensor (THWC, TCHW or CTHW, with or without a leading
    batch of one), or a list of frames or PIL images."""
    fps: float = field(default=24, kw_only=True)
    sound: Any = field(default=None, kw_only=True)
    """Mono or stereo, float in [-1, 1] or int16: an array or tensor shaped (N,), (C, N), (N, C) or (1, C, N)."""
    sample_rate: int = field(default=32_000, kw_only=True)
