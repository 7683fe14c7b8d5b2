"""One daemon serves all of the console's tests, and each test leaves it as it found it."""

import itertools

import pytest

from tests.support.channel import BEHIND_A_PROXY, SMALL, Channel, rehearsal
from tests.support.console import Console
from tests.support.receiver import receiver

SETTINGS = "[buffer]\ntarget_seconds = 20\n[prompts]\napproval = true\n"
_senders = itertools.count(1)


@pytest.fixture(scope="package")
def webhook():
    with receiver() as (url, bodies):
        yield url, bodies


@pytest.fixture(scope="package")
def daemon(tmp_path_factory, webhook):
    settings = SMALL + BEHIND_A_PROXY + SETTINGS + f'[alerts]\nwebhook_url = "{webhook[0]}"\n' + rehearsal(name="gpu")
    with Channel(tmp_path_factory.mktemp("console"), settings) as channel:
        channel.wait_for_kind("fresh")
        yield channel


@pytest.fixture
def channel(daemon):
    yield daemon
    for prompt in daemon.admin("GET", "/api/prompts")["prompts"]:
        daemon.post(f"/api/prompts/{prompt['id']}/reject", operator=True)
    daemon.admin("POST", "/api/slate", {"on": False})
    daemon.admin("POST", "/api/generators/gpu/resume")
    daemon.admin("DELETE", "/api/settings")


@pytest.fixture
def console(browser, channel):
    console = Console(browser, channel)
    yield console
    console.close()


@pytest.fixture
def ask(channel):
    """Sends a prompt from a viewer who has sent none before. It is held for approval."""
    return lambda text: channel.ask(text, client=f"192.0.2.{next(_senders)}")


@pytest.fixture
def make_clip(channel, ask):
    """Has a viewer's prompt made into a clip that waits behind the slate. Returns the clip's id."""

    def make(text):
        channel.admin("POST", "/api/slate", {"on": True})
        channel.admin("POST", f"/api/prompts/{(prompt := ask(text))}/approve")
        channel.wait_for_prompt(prompt, "ready")
        return channel.wait_for(lambda: next((c["id"] for c in channel.clips().values() if c["prompt"] == prompt), 0))

    return make
