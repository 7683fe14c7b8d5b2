"""What fal's H3 models offer. Each `check_` function raises ValueError with the fix in its message."""

from collections.abc import Sequence
from typing import Any, Literal

from streamd.h3 import rules as h3
from streamd.media.size import Size

Resolution = Literal["480P", "768P", "1080P", "2K", "4K"]
SHORT_EDGES = {"480P": 480, "768P": 768, "1080P": 1080, "2K": 1440, "4K": 2160}
BASE_MODEL = "minimax/h3"
LEAST_SECONDS = 0.92
MOST_PRICE = 1e7


def size_of(resolution: str, ratio_name: str) -> Size:
    """Past H3's own canvas it is only nominal, since fal does not publish those sizes."""
    if (short := SHORT_EDGES[resolution]) <= 768:
        return h3.canvas(short, ratio_name)
    ratio = h3.ASPECT_RATIOS[ratio_name]
    return Size(round(short * ratio), short) if ratio >= 1 else Size(short, round(short / ratio))


def usual_expansion(model: str) -> str:
    """A prompt is already moderated and formatted, so fal is not to rewrite it where the model lets us say so."""
    return "disabled" if _is_max(model) else "balanced"


def check_resolution(model: str, resolution: str) -> str:
    if model == BASE_MODEL and resolution == "1080P":
        raise ValueError(f'{model} has no 1080P; use "768P", or "480P", "2K" or "4K"')
    if _is_max(model) and resolution in ("2K", "4K"):
        raise ValueError(f'{model} has no {resolution}; use "1080P", "768P" or "480P"')
    return resolution


def check_seconds(model: str, seconds: float) -> float:
    if model == BASE_MODEL and (seconds < 5 or seconds % 1):
        raise ValueError(f"{model} makes only whole seconds from 5 to 15; use {max(5, round(seconds))}")
    return seconds if seconds % 1 else int(seconds)


def check_prices(prices: Any) -> Any:
    for price in prices.values() if isinstance(prices, dict) else [prices]:
        if isinstance(price, bool) or not isinstance(price, int | float) or not 0 < price <= MOST_PRICE:
            raise ValueError("expected a price above 0, such as 0.04, or a table of them by resolution")
    if isinstance(prices, dict) and (unknown := prices.keys() - SHORT_EDGES):
        raise ValueError(f'fal has no resolution "{min(unknown)}"; use {", ".join(SHORT_EDGES)}')
    return prices


def check_priced(prices: float | dict[str, float], resolutions: Sequence[str]) -> None:
    if set(resolutions) - prices.keys() if isinstance(prices, dict) else len(set(resolutions)) > 1:
        table = ", ".join(f"{resolution} = <price>" for resolution in resolutions)
        raise ValueError(f"each resolution has a price of its own; write {{ {table} }}")


def _is_max(model: str) -> bool:
    return model.startswith(f"{BASE_MODEL}-max")
