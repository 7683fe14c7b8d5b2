"""The order of ambient prompts."""

import re
from random import Random

import pytest

from streamd.prompts.ambient import AmbientPrompts


def test_ambient_prompts_all_come_before_any_repeats():
    ambient = AmbientPrompts(list("abc"), Random(0))
    dealt = "".join(ambient.next().text for _ in range(300))
    assert all(sorted(dealt[start : start + 3]) == list("abc") for start in range(0, 300, 3))
    assert not re.search(r"(.)\1", dealt)


@pytest.mark.parametrize("count", [256, 257, 1000])
def test_a_long_list_is_dealt_in_whole_rounds_too(count):
    texts = [f"{number:04}" for number in range(count)]
    ambient = AmbientPrompts(texts, Random(0))
    rounds = [[ambient.next().text for _ in texts] for _ in range(2)]
    assert [sorted(dealt) for dealt in rounds] == [texts, texts]
    assert texts != rounds[0] != rounds[1]
