"""A WebRTC page in Chromium, on a link that turns bad."""

import json
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.weak_links import SMALLER

pytestmark = [pytest.mark.long, pytest.mark.browser, pytest.mark.usefixtures("sample_clips")]


def watch(renditions, *links):
    command = ["sh", "tests/isolated.sh", sys.executable, "-m", "tests.support.weak_links", renditions, *links]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def test_only_a_narrow_link_gets_the_smaller_rendition_and_the_picture_keeps_moving():
    seen = watch(SMALLER, "half the rate", "5% loss", "200 ms")
    assert [each["to"] for each in seen.values()] == ["WebRTC 192p", "WebRTC 384p", "WebRTC 384p"]
    assert all(sum(each["frames"][-5:]) > 5 * 12 for each in seen.values()), seen


def test_with_no_rendition_listed_it_gets_the_reduced_picture():
    for seen in watch("", "half the rate", "all three").values():
        assert seen["to"] == "WebRTC 192p"
        assert sum(seen["frames"][-5:]) > 5 * 12, seen
