"""The block list."""

import pytest

from streamd.prompts.blocklist import BlockList

BLOCKED = BlockList(["gore", "Rat", "blood bath", "kill", "anal", "murder", "血", "бомба"])


@pytest.mark.parametrize(
    "text",
    [
        *("GORE", "some g o r e here", "g.o.r.e", "g0r3", "go\u200bre", "góre", "rats!", "K!LL", "k1ll", "KILLING"),
        *("\uff47\uff4f\uff52\uff45", "g\u043er\u0435", "G\u039fR\u0395", "\U0001d420\U0001d428\U0001d42b\U0001d41e"),
        *(
            "@kill",
            "k!ll!",
            "kill1",
            "k 1 l l",
            "mur\u3164der",
            "\u043curder",
            "g\u00f8re",
            "\u1d0d\u1d1c\u0280\u1d05\u1d07\u0280",
        ),
        *("abloodbathhere", "Blood-Bath", "赤い血の海", "\u0411\u041e\u041c\u0411\u0410"),
    ],
)
def test_the_block_list_sees_through_disguises(text):
    assert BLOCKED.blocks(text)


@pytest.mark.parametrize(
    "text", ["a category of pirates", "Gregor eats", "a skilled gardener", "a bath of flowers", "an AI painting", "海"]
)
def test_the_block_list_leaves_innocent_words_alone(text):
    assert not BLOCKED.blocks(text)
