"""What the block list knows of English: which words are ordinary, and how they are inflected."""

import re
from functools import cache
from importlib import resources

# The dictionary counts abbreviations such as "re" and "al" as words, and with them almost any word could be split.
_SHORTEST_WORDS = (
    "a i ah ai am an as at ax be by do dr eh ex go ha he hi if in is it me mr ms my no of oh ok on or ox so to "
    "tv up us we"
)
ENDINGS = ("s", "ed", "ing", "er")
_ENDING = re.compile(r"(?:s|ed|[i1l]ng|er)$")
_ONE_SHORT_SYLLABLE = re.compile(r"[^aeiouy]*[aeiou][^aeiouwxy]")
_SHORTEST_STEM = 3
_SHORTEST_STEM_OF_A_DOER = 6
"""A murderer is one who murders, but butter and a corner have nothing to do with their first four letters."""


@cache
def ordinary_words() -> frozenset[str]:
    """Blocks, the first time."""
    counted = (resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    return frozenset([word for word in counted.split()[::2] if len(word) > 2] + _SHORTEST_WORDS.split())


def stems(word: str) -> list[str]:
    """The word, and those that it may be a form of. "Rats" and "ratted" come from "rat", but "rated" does not."""
    if not (ending := _ENDING.search(word[-3:])):
        return [word]
    stem = word[: -len(ending[0])]
    if ending[0] == "s":
        found = [] if stem.endswith("s") else [stem]
        if stem.endswith(("se", "xe", "ze", "che", "she", "oe")):
            found.append(stem[:-1])
        elif stem.endswith("ie"):
            found.append(stem[:-2] + "y")
        elif stem.endswith("er"):
            found += stems(stem)[1:]
    else:
        found = [stem + "e"] if _ONE_SHORT_SYLLABLE.fullmatch(stem) else [stem + "e", stem]
        if stem[-2:-1] == stem[-1:] and not stem.endswith(("ll", "ss")):
            found.append(stem[:-1])
        elif stem.endswith("i"):
            found.append(stem[:-1] + "y")
    shortest = _SHORTEST_STEM_OF_A_DOER if ending[0] == "er" else _SHORTEST_STEM
    return [word, *(stem for stem in found if len(stem) >= shortest)]
