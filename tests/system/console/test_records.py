"""Finding a clip, and seeing it."""

import contextlib
import re
import sqlite3

from playwright.sync_api import expect

from tests.support.console import button, press


def log_items(channel, titles):
    """Adds them to the as-run log. The first becomes the newest."""
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db", timeout=30)) as database, database:
        insert = "INSERT INTO as_run (time, seconds, kind, title) VALUES (1e9, 5, 'rerun', ?)"
        database.executemany(insert, [[title] for title in reversed(titles)])


def test_the_search_finds_what_aired_hundreds_of_rows_ago(console, channel):
    log_items(channel, [*["Hay"] * 300, "The needle"])
    page = console.open()
    console.show("As-run log", "NEEDLE")
    expect(page.locator("#record-rows .title")).to_have_text(["The needle"])


def test_the_as_run_log_turns_its_pages_both_ways(console, channel):
    log_items(channel, titles := [f"Leaf {number}" for number in range(60)])
    page = console.open()
    console.show("As-run log", "Leaf ")
    expect(page.locator("#record-rows .title")).to_have_text(titles[:50])
    page.click("#older")
    expect(page.locator("#record-rows .title")).to_have_text(titles[50:])
    expect(page.locator("#older")).to_be_disabled()
    page.click("#newer")
    expect(page.locator("#record-rows .title")).to_have_text(titles[:50])


def test_clips_are_searched_on_the_server_and_have_a_picture_a_time_and_an_id(console, make_clip):
    clip = make_clip("A quokka in the mist")
    page = console.open()
    page.set_viewport_size({"width": 1280, "height": 1800})
    with page.expect_response(re.compile(r"api/clips\?q=quokka.*limit=50")):
        console.show("Clips", "quokka")
    row = page.locator("#record-rows li")
    expect(row).to_have_text([re.compile(rf"A quokka in the mist.*\d\d:\d\d:\d\d.*{clip}")])
    expect(row.locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_a_clip_that_has_not_aired_plays_in_the_preview(console, channel, make_clip):
    clip = make_clip("An unaired clip")
    page = console.open()
    press(button(console.row("up-next", clip), "Preview"))
    video = page.locator("#preview-video")
    expect(video).to_have_js_property("videoWidth", 224)
    expect(video).not_to_have_js_property("currentTime", 0)
    assert channel.clips()[clip]["kind"] == "fresh"
    page.keyboard.press("Escape")
    expect(button(console.row("up-next", clip), "Preview")).to_be_focused()


def test_a_clip_that_has_aired_plays_from_the_as_run_log(console):
    page = console.open()
    console.show("As-run log", "gpu")
    press(button(page.locator("#record-rows"), "Preview").last)
    expect(page.locator("#preview-video")).not_to_have_js_property("currentTime", 0)
