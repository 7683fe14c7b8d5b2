"""The viewer page in Firefox."""

import pytest

from tests.conftest import require
from tests.support.channel import PICTURE, Channel, rehearsal
from tests.support.firefox import FIREFOX, firefox

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("isolated")]
ENTER = "\ue007"
FRAMES = "document.querySelector('video').getVideoPlaybackQuality().totalVideoFrames"


def test_a_prompt_typed_in_firefox_is_played_there(tmp_path):
    require(FIREFOX, "firefox-esr")
    settings = PICTURE + "[buffer]\ntarget_seconds = 10\n" + rehearsal()
    with Channel(tmp_path, settings) as channel, firefox(tmp_path / "profile") as page:
        page.command("Navigate", url=channel.url)
        page.wait(f"{FRAMES} > 12 && document.getElementById('signal').textContent === 'Live'")
        page.type("#idea", f"A red fox{ENTER}")
        # The title follows the frame on the screen.
        page.wait("document.getElementById('title').textContent === 'A red fox'")
        page.wait("/On screen after|time to air/.test(document.getElementById('mine').textContent)")
        channel.wait(lambda status: sum(status["viewers"].values()) == 1)
