"""Search and paging on the server, and the as-run log by time."""

from datetime import datetime
from urllib.parse import quote

import pytest

from streamd.store import history
from tests.support.channel import rehearsal

ODD = "Über 100% [of] *stars*?"


@pytest.fixture
def aired(channel, monkeypatch):
    monkeypatch.setattr(history, "ROWS_SEARCHED_AT_ONCE", 3)
    channel.wait_for_prompt(channel.start(rehearsal()).ask(ODD, operator=True), "aired")
    return channel.run(40)


@pytest.mark.parametrize(("route", "key"), [("as-run", "items"), ("actions", "actions"), ("clips", "clips")])
@pytest.mark.sampled(1)
def test_a_search_takes_its_text_literally_in_any_case_and_reaches_the_oldest_rows(aired, route, key):
    def count(text):
        return len(aired.admin("GET", f"/api/{route}?limit=1&q={quote(text)}")[key])

    assert list(map(count, ["üBER 100% [OF] *stars*?", "über*stars", "Über 1_0", "[a-z]", "^"])) == [1, 0, 0, 0, 0]


def test_the_pages_of_the_as_run_log_add_up_to_the_whole(aired):
    pages = [aired.admin("GET", "/api/as-run?limit=4")["items"]]
    while pages[-1]:
        pages.append(aired.admin("GET", f"/api/as-run?limit=4&before={pages[-1][-1]['id']}")["items"])
    assert (len(pages) > 3, [item for page in pages for item in page]) == (True, aired.as_run()[::-1])


def test_the_pages_of_the_clips_add_up_to_the_whole(aired):
    clips = sorted(aired.clips().values(), key=lambda clip: -clip["time"])
    pages = [aired.admin("GET", f"/api/clips?order=newest&limit=5&offset={at}") for at in range(0, len(clips), 5)]
    assert ([clip for page in pages for clip in page["clips"]], pages[0]["total"]) == (clips, len(clips))


def test_a_moment_in_mid_clip_gives_what_was_on_air(aired):
    item = aired.as_run()[3]
    moment = item["time"] + 1
    assert aired.admin("GET", f"/api/as-run?since={moment}&until={moment}")["items"] == [item]
    assert item["clip"] in aired.command("status", "--as-run", datetime.fromtimestamp(moment)).splitlines()[-1]


def test_a_time_that_cannot_be_read_says_how_to_write_one(aired):
    assert "as in 24h, 14:05" in aired.command("status", "--as-run", "25:99", exit_code=2)
