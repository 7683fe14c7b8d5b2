"""The style sheet that the settings give the viewer's pages. Whatever the accent, text stays readable."""

from PIL import ImageColor

from streamd.settings.sections import ChannelSettings

LEAST_LUMINANCE = 0.3
"""For text on the page's dark background, with some to spare over WCAG's contrast of 4.5."""
DARK_TEXT_FROM = 0.18
"""Black and white have the same contrast on this luminance."""


def theme_css(channel: ChannelSettings) -> str:
    values = {"aspect": f"{channel.width / channel.height:.4f}"}
    if channel.accent:
        colour = [part / 255 for part in ImageColor.getrgb(channel.accent)]
        tints = ([part + (1 - part) * white / 20 for part in colour] for white in range(21))
        readable = next(tint for tint in tints if _luminance(tint) >= LEAST_LUMINANCE)
        values["accent"] = "#" + bytes(round(255 * part) for part in readable).hex()
        values |= {"fill": channel.accent, "on-fill": "#000" if _luminance(colour) >= DARK_TEXT_FROM else "#fff"}
    return ":root { " + "".join(f"--{name}: {value}; " for name, value in values.items()) + "}\n"


def _luminance(colour: list[float]) -> float:
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in colour)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
