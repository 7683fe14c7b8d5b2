"""The list of ambient prompts: the operator's file, or the built-in one."""

from collections.abc import Sequence
from pathlib import Path

from streamd.system.files import UnreadableText, read_lines

MAX_CHARACTERS = 4000
"""With the channel's style, this stays under the 7,000 that H3's authors give as its limit."""

BUILT_IN_PROMPTS = (
    "Morning mist lifts off a mountain lake while a heron stands in the shallows",
    "A night train crosses a stone viaduct, its windows glowing above a snowy valley",
    "Waves roll onto a black sand beach under the green light of an aurora",
    "A hot-air balloon drifts over terraced rice fields at sunrise",
    "Rain falls on a narrow street of paper lanterns and noodle stalls",
    "A red fox trots through a birch wood as the first snow comes down",
    "Wind combs the dunes of a desert while the sun sinks behind them",
    "Fireflies rise from a summer meadow beside an old wooden barn",
    "A lighthouse sweeps its beam across a stormy sea at dusk",
    "Sunbeams slant through a kelp forest as a school of silver fish turns",
    "Clouds pour over a high pass like a slow waterfall",
    "A potter's hands shape a bowl on the wheel in a sunlit workshop",
    "A small sailing boat glides between limestone islands at golden hour",
    "Steam curls from a hot spring in a canyon of red rock",
    "Cherry petals drift along a canal under a row of stone bridges",
    "The Milky Way turns above an observatory on a bare summit",
)


def read_ambient(path: Path | None) -> Sequence[str]:
    """Blocks. The prompts in a file, one a line, or the built-in ones."""
    if path is None:
        return BUILT_IN_PROMPTS
    lines = read_lines(path)
    if not lines:
        raise UnreadableText(f"{path} holds no prompts; write one on each line")
    for number, line in lines:
        if len(line) > MAX_CHARACTERS:
            raise UnreadableText(f"{path}, line {number}, is longer than {MAX_CHARACTERS} characters; shorten it")
    return [line for _, line in lines]
