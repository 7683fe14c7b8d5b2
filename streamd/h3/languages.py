"""The languages that H3 is made to speak, by the names that its prompts use."""

from collections.abc import Iterable

_TAGS = {
    "arabic": "ar",
    "chinese": "zh",
    "english": "en",
    "french": "fr",
    "german": "de",
    "italian": "it",
    "japanese": "ja",
    "korean": "ko",
    "portuguese": "pt",
    "russian": "ru",
    "spanish": "es",
}


def language_tag(names: Iterable[str]) -> str | None:
    """One BCP 47 tag for them all: "mul" for several, "und" for one that is not known, and None for none."""
    tags = {_TAGS.get(name.casefold(), "und") for name in names}
    return "mul" if len(tags) > 1 else next(iter(tags), None)
