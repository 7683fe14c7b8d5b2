"""The order of ambient prompts."""

import re
from random import Random

from streamd.prompts.ambient import AmbientPrompts


def test_ambient_prompts_all_come_before_any_repeats():
    ambient = AmbientPrompts(list("abc"), Random(0))
    dealt = "".join(ambient.next().text for _ in range(300))
    assert all(sorted(dealt[start : start + 3]) == list("abc") for start in range(0, 300, 3))
    assert not re.search(r"(.)\1", dealt)
