"""Holes in the buffers of HLS pages on a slow CPU, as shipped and with hls.js's worker on."""

import contextlib
import os
import time

from bench.common import row, scratch, verdict
from tests.support.browser import SLOW_MACHINE, Viewer, chromium
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.cuts import cutting
from tests.support.paths import ROOT

SECONDS = int(os.environ.get("SECONDS_EACH", 150))
PAGES = 2
PLAYER = (ROOT / "streamd/web/viewer/hls-player.js").read_text()
PLAYERS = {"as shipped": PLAYER, "with the worker": PLAYER.replace("enableWorker: false", "enableWorker: true")}


def slow_page(stack: contextlib.ExitStack, browser, url: str, player: str) -> Viewer:
    viewer = stack.enter_context(Viewer(browser, "about:blank", 320, 300, bypass_csp=True))
    viewer.page.route("**/hls-player.js", lambda route: route.fulfill(body=player, content_type="text/javascript"))
    viewer.page.add_init_script(SLOW_MACHINE)
    viewer.page.goto(f"{url}/?transport=hls")
    return viewer


def main() -> None:
    with scratch() as directory, chromium() as browser, Channel(directory, SMALL + rehearsal()) as channel:
        for name, disturbance in (("no cuts", contextlib.nullcontext()), ("cuts", cutting(channel, (0.1, 0.5)))):
            with contextlib.ExitStack() as stack:
                pages = {
                    way: [slow_page(stack, browser, channel.url, player) for _ in range(PAGES)]
                    for way, player in PLAYERS.items()
                }
                with disturbance:
                    end = time.monotonic() + SECONDS
                    while time.monotonic() < end:
                        pages["as shipped"][0].page.wait_for_timeout(1000)
                holes = {way: sum(len(page.witness["holes"]) for page in each) for way, each in pages.items()}
                frames = {way: sum(page.witness["frames"] for page in each) for way, each in pages.items()}
            row(f"{name}: frames shown", str(frames))
            row(f"{name}: holes with the worker", str(holes["with the worker"]))
            verdict(f"{name}: holes as shipped", holes["as shipped"], "", at_most=0)
