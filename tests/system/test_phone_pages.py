"""The page on a phone and an embed on another site, in Chromium, over HTTPS through the shipped nginx."""

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.conftest import require
from tests.support.accessibility import serious_findings
from tests.support.background import BackgroundLoop
from tests.support.browser import Viewer
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.programs import NGINX, Nginx
from tests.support.scripted_page import PATIENCE_MS, shows

IN_VIEW = (
    "(node) => { const box = node.getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight + 1; }"
)
WATCH_THE_FORM = """() => {
  Object.assign(window, { tops: new Set(), titles: new Set() });
  setInterval(() => {
    tops.add(Math.round(document.getElementById("ask").getBoundingClientRect().top + scrollY));
    titles.add(document.title);
  }, 20);
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The channel, and its address behind nginx."""
    require(NGINX, "nginx")
    folder = tmp_path_factory.mktemp("site")
    settings = SMALL + "[audience]\nsharing = true\nreports = true\n[buffer]\ntarget_seconds = 5\n"
    with Channel(folder, settings + rehearsal(job_seconds=1)) as channel, Nginx(folder, channel.url) as nginx:
        yield channel, nginx.url


def phone(browser, url):
    viewer = Viewer(browser, url, 390, 720, ignore_https_errors=True)
    viewer.page.set_default_timeout(PATIENCE_MS)
    return viewer


def test_a_prompt_is_sent_once_marked_liked_and_watched_again_until_it_is_taken_down(browser, site):
    channel, url = site
    idea = "A very long idea, " * 8 + "with a fox"
    with phone(browser, url) as viewer:
        page = viewer.page
        page.fill("#idea", idea)
        page.reload()
        page.wait_for_selector("#prompts #ask")
        page.evaluate(WATCH_THE_FORM)
        page.route("**/api/prompts", lambda route: (route.fetch(), route.abort()), times=1)
        page.click("#send")
        shows(page.locator("#refusal"), "the channel did not answer; try again.")
        assert page.locator("#refusal").evaluate(IN_VIEW)
        page.click("#send")
        page.wait_for_selector("#yours")
        assert page.locator("#mine li").evaluate(IN_VIEW)
        page.click("#like")
        page.wait_for_selector("#mine button:text('Watch again')")
        assert (page.evaluate("tops.size"), "▶ Your clip is on air · streamd" in page.evaluate("[...titles]")) == (
            1,
            True,
        )
        (clip,) = (clip for clip in channel.clips().values() if clip["title"] == idea)
        assert clip["likes"] == 1

        page.reload()
        page.click("#mine button")
        viewer.wait("document.getElementById('replay').currentTime > 0.2")
        assert serious_findings(page) == {}
        channel.command("set", "--withhold", clip["id"])
        shows(page.locator("#replay-note"), "The channel no longer has this clip on offer.")
        assert (page.is_visible("#replay"), page.is_visible("#mine button")) == (False, False)


def test_an_embed_plays_names_its_channel_and_its_dialogs_work_in_a_small_frame(browser, site):
    _, url = site

    async def framing(request):
        frame = f'<iframe src="{url}/?embed=1" width="350" height="200" style="border: 0"></iframe>'
        return web.Response(text=frame, content_type="text/html")

    app = web.Application()
    app.add_routes([web.get("/", framing)])
    with BackgroundLoop() as loop, phone(browser, loop.serve(app)) as viewer:
        player = viewer.page.frame_locator("iframe")
        player.locator("#report").click()
        assert player.locator("#report-send").evaluate(IN_VIEW)
        player.locator("#report-send").click()
        shows(player.locator("#report-note"), "Thank you. The operator has your report.")
        player.locator("#report-close").click()
        player.locator("#share").click()
        expect(player.locator("#copy")).to_have_attribute("aria-disabled", "false", timeout=PATIENCE_MS)
        assert player.locator("#copy").evaluate(IN_VIEW)
        player.locator("#copy").click()
        shows(player.locator("#share-note"), "Copied.")
        assert player.locator(".home").evaluate("(link) => [link.href, link.innerText]") == [f"{url}/", "streamd"]
        viewer.page.goto(player.locator("#share-link").input_value())
        assert viewer.page.locator("a.signal").bounding_box()["width"] > 60
