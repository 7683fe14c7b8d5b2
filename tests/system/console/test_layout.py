"""Room to read, on a phone and on a desk."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import serious_findings

LONG = "A paper boat sails down a rainy street past lanterns, " * 4 + "W" * 60
ARABIC = "قارب ورقي يبحر في شارع ممطر بين الفوانيس"


@pytest.mark.parametrize("width", [360, 1280])
def test_long_and_right_to_left_prompts_have_room_and_axe_finds_nothing_serious(console, channel, ask, width):
    ask(LONG), ask(ARABIC)
    channel.admin("POST", "/api/slate", {"on": True})
    console.page.set_viewport_size({"width": width, "height": 800})
    page = console.open()
    console.show("Clips")
    expect(page.locator("#record-rows .title").first).to_be_visible()
    assert page.get_by_text(LONG).bounding_box()["width"] > 280
    expect(page.get_by_text(ARABIC)).to_have_css("direction", "rtl")
    too_wide = "[...document.querySelectorAll('html, .rows')].filter((box) => box.scrollWidth > box.clientWidth).length"
    assert page.evaluate(too_wide) == 0
    assert serious_findings(page) == {}


def test_a_block_of_the_strip_that_is_too_narrow_for_words_shows_its_picture_alone(console, channel):
    channel.admin("POST", "/api/slate", {"on": True})
    channel.wait(lambda status: len(status["fresh"]) > 1)
    status = console.fix_status(target_seconds=90)
    block = console.open().locator("#strip .block:not(.job)").last
    assert status["fresh"][-1]["title"] in block.get_attribute("title")
    expect(block.locator("img")).not_to_have_js_property("naturalWidth", 0)
    expect(block.locator("p")).to_be_hidden()
