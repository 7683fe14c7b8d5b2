"""The console in a browser, worked as an operator works it."""

import json
import re

from playwright.sync_api import expect

from tests.support.waiting import wait_for

expect.set_options(timeout=30_000)


def time_passes(page):
    """A second, which is enough to read a button. Only the clock that times presses moves, so nothing goes stale."""
    page.evaluate("() => { const now = performance.now.bind(performance); performance.now = () => now() + 1000; }")


def press(button):
    """Reads a button and presses it, again if the console found that it had only just moved."""

    def accepted():
        button.wait_for()
        time_passes(button.page)
        button.click()
        return button.page.locator("#notices .void").count() == 0

    wait_for(accepted)


def button(within, label):
    """By how its accessible name begins."""
    return within.get_by_role("button", name=re.compile(f"^{label}"))


class Console:
    """Tabs that share one browser's storage. The live picture costs CPU, so it plays only if asked for."""

    def __init__(self, browser, channel):
        self.channel = channel
        self.context = browser.new_context(viewport={"width": 1280, "height": 1500})
        self.errors = []
        self.context.on("weberror", lambda error: self.errors.append(str(error.error)))
        self.page = self.context.new_page()

    def open(self, page=None, *, picture=False):
        page = page or self.page
        if not picture:
            page.route("**/hls.min.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
        page.goto(self.channel.admin_url)
        if page is self.page:
            page.fill("#token", self.channel.token)
            page.press("#token", "Enter")
        expect(page.locator("#uptime")).to_contain_text("up")
        return page

    def close(self):
        for page in self.context.pages:
            page.unroute_all(behavior="ignoreErrors")
        self.context.close()
        assert self.errors == []

    def fix_status(self, **fields):
        """From now on the page reads the result: the present status with these fields, which a test may change."""
        status = self.channel.status() | fields
        self.page.route("**/api/status", lambda route: route.fulfill(body=json.dumps(status)))
        return status

    def row(self, rows, text):
        return self.page.locator(f"#{rows} li", has_text=text)

    def show(self, tab, search=None):
        button(self.page.locator(".tabs"), tab).click()
        if search is not None:
            with self.page.expect_response(re.compile(r"\?q=")):
                self.page.fill("#filter", search)

    def confirm(self):
        press(self.page.locator("#agree"))

    def point_at(self, target):
        """Rests the pointer there, and returns the place, for a later click on whatever is there by then."""
        target.hover()
        box = target.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def sent(self):
        """A list that fills with every request that would change something."""
        found = []
        self.page.on("request", lambda request: request.method != "GET" and found.append(request.url))
        return found
