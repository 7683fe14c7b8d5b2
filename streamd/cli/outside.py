"""Tries the outside things that the settings name. Nothing here starts a job, pages anybody or goes on air."""

import asyncio
import ssl
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from streamd.control.mqtt.client import try_broker
from streamd.core.values.failures import JobFailed
from streamd.deliver.push.handshake import shake_hands
from streamd.generators.context import GeneratorContext
from streamd.generators.examining import examine
from streamd.generators.kinds import build_generator
from streamd.generators.remote import RemoteGenerator
from streamd.monitoring.alerts.apprise_route import AppriseRoute
from streamd.monitoring.alerts.outbox import Route
from streamd.monitoring.alerts.routes import PROCESSES_AT_ONCE, TEST, body_of
from streamd.monitoring.alerts.webhook import Webhook
from streamd.prompts.chat.twitch import try_twitch
from streamd.prompts.chat.youtube_api import ApiFailed, YouTubeApi
from streamd.prompts.endpoint import EndpointFailed, OpenAiEndpoint
from streamd.settings.chat import TwitchSettings, YouTubeSettings
from streamd.settings.generators.common import PromptedSettings
from streamd.settings.inputs import Inputs
from streamd.settings.model import Settings
from streamd.settings.network import PushSettings
from streamd.settings.notify_list import NotifyUrl
from streamd.settings.sections import EndpointSettings
from streamd.system.clock import Clock

CONNECT_SECONDS = 10
Result = tuple[bool | None, str]
Trials = Iterator[tuple[str, Awaitable[Result]]]


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool | None
    """None if it was not tried."""
    words: str


def try_generators(settings: Settings, inputs: Inputs) -> list[Finding]:
    return asyncio.run(_all_at_once(_generators(settings, inputs)))


def try_everything(settings: Settings, inputs: Inputs) -> list[Finding]:
    kinds = _generators, _endpoints, _alert_routes, _others
    return asyncio.run(_all_at_once(trial for kind in kinds for trial in kind(settings, inputs)))


async def faults_of(name: str, settings: Settings, inputs: Inputs) -> list[str]:
    """What that generator's server says is wrong, each with its fix. Raises JobFailed if it does not answer."""
    key, workflow = inputs.api_keys[name], inputs.workflows.get(name)
    context = GeneratorContext(Clock(), settings.state_dir, settings.prepare, key, workflow=workflow)
    generator = build_generator(name, settings.named_generators[name], context)
    assert isinstance(generator, RemoteGenerator)
    try:
        return await examine(generator)
    finally:
        await generator.close()


async def _all_at_once(trials: Trials) -> list[Finding]:
    async def find(subject: str, trial: Awaitable[Result]) -> Finding:
        try:
            return Finding(subject, *await trial)
        except (JobFailed, EndpointFailed, ApiFailed) as failure:
            return Finding(subject, False, str(failure))
        except ssl.SSLCertVerificationError as error:
            return Finding(subject, False, f"its certificate is not trusted ({error.verify_message})")
        except (OSError, ValueError) as error:  # Its own words could hold an address that is a secret.
            return Finding(subject, False, f"it cannot be reached ({type(error).__name__})")

    return await asyncio.gather(*(find(*each) for each in trials))


def _generators(settings: Settings, inputs: Inputs) -> Trials:
    async def ask(name: str) -> Result:
        section = settings.named_generators[name]
        if not (isinstance(section, PromptedSettings) and section.is_a_server):
            has_a_model = section.takes_prompts and not section.simulated
            return None, "it needs no server" + ("; streamd probe loads the model and tries it" if has_a_model else "")
        if faults := await faults_of(name, settings, inputs):
            return False, "; ".join(faults)
        return True, "it answers" + (", and has the workflow's nodes and files" if name in inputs.workflows else "")

    return ((f"generator {name}", ask(name)) for name in settings.named_generators)


def _endpoints(settings: Settings, inputs: Inputs) -> Trials:
    async def ask(section: EndpointSettings, key: str | None, route: str) -> Result:
        await OpenAiEndpoint(section, key).try_route(route)
        return True, "it answers; nothing was sent that it could bill"

    for name, section, key, route in (
        ("moderation", settings.prompts.moderation, inputs.moderation_key, "moderations"),
        ("expansion", settings.prompts.expansion, inputs.expansion_key, "chat/completions"),
        ("review", settings.review.endpoint, inputs.review_key, "moderations"),
    ):
        if section:
            yield name, ask(section, key, route)


def _alert_routes(settings: Settings, inputs: Inputs) -> Trials:
    places = asyncio.Semaphore(PROCESSES_AT_ONCE)

    async def send(route: Route) -> Result:
        problem = (await route.send(body_of(TEST, settings.channel.name, Clock().date()))).problem
        return not problem, problem or "it took a test message"

    async def send_if_harmless(address: NotifyUrl) -> Result:
        from streamd.monitoring.alerts.apprise_process import rings_or_costs  # Apprise takes a second to load.

        if address.least_severity == "page" or rings_or_costs(address.url):
            return None, "a test could wake somebody or cost money; streamd alert --test sends one"
        return await send(AppriseRoute(address, places))

    if inputs.webhook_url:
        yield "alerts to webhook", send(Webhook(inputs.webhook_url))
    yield from ((f"alerts to {address.name}", send_if_harmless(address)) for address in inputs.notify_urls)


def _others(settings: Settings, inputs: Inputs) -> Trials:
    async def broker() -> Result:
        assert settings.mqtt
        problem = await try_broker(settings.mqtt, inputs.mqtt_password)
        return not problem, problem or "it lets streamd in"

    if inputs.heartbeat_url:
        yield "heartbeat", _heartbeat(URL(inputs.heartbeat_url))
    if settings.mqtt:
        yield "MQTT", broker()
    yield from ((f"push to {target.name}", _push(target)) for target in settings.push)
    for chat in settings.chat:
        key = inputs.chat_keys[chat.name] or ""
        yield f"chat {chat.name}", _twitch(chat) if isinstance(chat, TwitchSettings) else _youtube(chat, key)


async def _heartbeat(url: URL) -> Result:
    async with asyncio.timeout(CONNECT_SECONDS):
        _, writer = await _connect(url, url.port, uses_tls=url.scheme == "https")
    writer.transport.abort()
    return True, "its server takes a connection; nothing was fetched, since that would say that the channel is up"


async def _push(target: PushSettings) -> Result:
    uses_tls = (url := URL(target.url)).scheme == "rtmps"
    async with asyncio.timeout(CONNECT_SECONDS):
        streams = await _connect(url, url.port or (443 if uses_tls else 1935), target.ca_file, uses_tls=uses_tls)
        if await shake_hands(*streams):
            return True, "it speaks RTMP; only going on air would try the stream key"
    return False, "it does not speak RTMP; check url"


async def _twitch(chat: TwitchSettings) -> Result:
    problem = await try_twitch(chat, Clock())
    return not problem, problem or "it can be read"


async def _youtube(chat: YouTubeSettings, key: str) -> Result:
    # A search for the channel's broadcast would cost 100 units of the quota. This costs one.
    is_open = await YouTubeApi(chat.url, key).chat_of(chat.video or "0" * 11)
    return True, "it can be read" if is_open else "it takes the key" + (", but has no broadcast now" * bool(chat.video))


async def _connect(
    url: URL, port: int | None, ca_file: Path | None = None, *, uses_tls: bool
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    tls = ssl.create_default_context(cafile=ca_file) if uses_tls else None
    return await asyncio.open_connection(url.raw_host, port, ssl=tls)
