"""MQTT: prompts and commands in, status and events out. Nothing else ever waits for the broker."""

import asyncio
import contextlib
import hashlib
import json
import logging
import ssl
from collections import deque
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlsplit

import aiomqtt
from pydantic import BaseModel, ValidationError
from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from streamd.control.actions import OperatorActions, PromptAction
from streamd.control.mqtt.state import BrokerState
from streamd.core.events import (
    AlertRaised,
    ClipAdvanced,
    ClipChanged,
    Event,
    FreshResumed,
    GeneratorChanged,
    PromptChanged,
    Underrun,
)
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.alerts import Alert, AlertName
from streamd.core.values.entry import Hold
from streamd.monitoring.alerts.outbox import Answer
from streamd.prompts.intake import Intake, Submission
from streamd.settings.network import MqttSettings
from streamd.system.clock import Clock
from streamd.system.sliced_json import sliced_json

STATUS_SECONDS = 5
TIMEOUT_SECONDS = 5
DISCONNECT_SECONDS = 1.5
RECONNECT_SECONDS = 0.5
QUIET_SECONDS, MOST_CATCH_UP_SECONDS = 0.3, 10
"""What the broker has kept comes in one burst, which is over after so long a pause."""
MOST_PENDING = 1000
MAX_PAYLOAD_BYTES = 64 * 1024
_BACKOFF = wait_exponential(1, max=15)


class Command(BaseModel, strict=True):
    command: Literal["prompt", PromptAction, "ban", "withhold", "reinstate", "release", "remove", "skip"]
    text: str = ""
    id: str = ""


def _tls_for(settings: MqttSettings) -> ssl.SSLContext | None:
    """Blocks."""
    return ssl.create_default_context(cafile=settings.ca_file) if settings.url.startswith("mqtts") else None


def _client_for(
    settings: MqttSettings, password: str | None, tls: ssl.SSLContext | None, **session: Any
) -> aiomqtt.Client:
    address = urlsplit(settings.url)
    return aiomqtt.Client(
        address.hostname or "",
        address.port or (8883 if tls else 1883),
        username=settings.username,
        password=password,
        tls_context=tls,
        timeout=TIMEOUT_SECONDS,
        keepalive=15,
        max_queued_incoming_messages=MOST_PENDING,
        logger=logging.Logger("mqtt", logging.CRITICAL),  # It would log a line for each message of a flood.
        **session,
    )


async def try_broker(settings: MqttSettings, password: str | None) -> str | None:
    """What goes wrong. It has no id and no will, so that a running channel keeps its session and stays online."""
    try:
        async with _client_for(settings, password, _tls_for(settings)) as client:
            (granted,) = await client.subscribe(topic := f"{settings.prefix}/prompt")
    except aiomqtt.MqttError as error:
        return f"no connection to the broker: {error}"
    return None if granted == 0 else f"the broker refuses the subscription to {topic}; let this user read it"


class MqttClient:
    def __init__(
        self,
        settings: MqttSettings,
        password: str | None,
        broker: BrokerState,
        intake: Intake,
        actions: OperatorActions,
        status: Callable[[], dict[str, Any]],
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._password = password
        self._broker = broker
        self._intake = intake
        self._actions = actions
        self._status = status
        self._clock = clock
        self._events: deque[dict[str, Any]] = deque(maxlen=MOST_PENDING)
        self._alerts: deque[dict[str, Any]] = deque(maxlen=MOST_PENDING)
        """Apart, so that the events of a long outage cannot push them out."""
        self._arrived = asyncio.Event()
        self._connection: aiomqtt.Client | None = None

    def on_event(self, event: Event) -> None:
        match event:
            case ClipAdvanced(clip, kind, 1):
                self._announce("clip_aired", clip=clip.id, kind=kind, title=clip.title, prompt=clip.prompt_id)
            case ClipChanged(entry, _, after) if event.new_hold in (Hold.APPROVAL, Hold.TRIAL, Hold.FLAGGED):
                self._announce(
                    "clip_held", clip=entry.clip.id, state=after.hold, flags=after.flags, prompt=entry.clip.prompt_id
                )
            case AlertRaised(alert):
                self._announce(alert.name, **alert.details)
            case Underrun(fell_to):
                self._announce("underrun", fell_to=fell_to)
            case FreshResumed(dry_seconds):
                self._announce("recovery", dry_seconds=round(dry_seconds, 1))
            case GeneratorChanged(generator, up, problem):
                self._announce("generator_up" if up else "generator_down", generator=generator, problem=problem)
            case PromptChanged(prompt, state):
                text, author = (prompt.text, prompt.author) if prompt.cleared else (None, None)
                self._announce("prompt", id=prompt.id, state=state, reason=prompt.reason, text=text, author=author)

    async def send_test(self, alert: Alert) -> Answer:
        with contextlib.suppress(aiomqtt.MqttError):
            if client := self._connection:
                await client.publish(self._topic("event"), json.dumps(self._event(alert.name, **alert.details)), qos=1)
                return Answer()
        return Answer("there is no connection to the broker")

    async def run(self) -> None:
        tls = await asyncio.to_thread(_tls_for, self._settings)
        while True:
            await AsyncRetrying(wait=_BACKOFF, retry=retry_if_result(bool))(self._never_connected, tls)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _never_connected(self, tls: ssl.SSLContext | None) -> bool:
        """Makes one attempt, which lasts as long as the connection does."""
        # A task of its own, because an error while disconnecting would otherwise swallow our cancellation.
        connection = asyncio.create_task(self._connect(tls))
        try:
            await asyncio.wait([connection])
        finally:
            if connection.cancel():
                await asyncio.wait([connection], timeout=DISCONNECT_SECONDS)
        was_up = self._broker.is_up
        self._broker.disconnected(connection.result())
        return not was_up

    async def _connect(self, tls: ssl.SSLContext | None) -> Exception | None:
        """Serves one connection, and returns what ended it."""
        try:
            async with self._client(tls) as client:
                self._broker.connected()
                await self._serve(client)
        except Exception as error:  # Nothing that a broker does may stop the channel.
            return error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        return None

    def _client(self, tls: ssl.SSLContext | None) -> aiomqtt.Client:
        return _client_for(
            self._settings,
            self._password,
            tls,
            # A broker need take no more than 23 letters and digits.
            identifier="streamd" + hashlib.sha256(self._settings.prefix.encode()).hexdigest()[:16],
            clean_session=False,
            will=aiomqtt.Will(self._topic("online"), "offline", qos=1, retain=True),
        )

    async def _serve(self, client: aiomqtt.Client) -> None:
        await self._subscribe(client)
        with contextlib.suppress(TimeoutError):
            until = self._clock.now() + MOST_CATCH_UP_SECONDS
            while self._clock.now() < until:
                async with asyncio.timeout(QUIET_SECONDS):
                    message = await anext(client.messages)
                await self._take(message, was_kept=True)
        await client.publish(self._topic("online"), "online", qos=1, retain=True)
        self._connection = client
        try:
            async with asyncio.TaskGroup() as tasks:
                for work in (self._listen(client), self._publish_status(client), self._publish_events(client)):
                    tasks.create_task(work)
        finally:
            self._connection = None
            # A clean disconnect does not send the will.
            with contextlib.suppress(aiomqtt.MqttError):
                await client.publish(self._topic("online"), "offline", qos=1, retain=True, timeout=1)

    async def _subscribe(self, client: aiomqtt.Client) -> None:
        if not self._settings.commands:
            await client.unsubscribe(self._topic("command"))  # The broker remembers an earlier run's.
        for topic in map(self._topic, ("prompt", "command") if self._settings.commands else ("prompt",)):
            (granted,) = await client.subscribe(topic, qos=1)
            if granted not in (0, 1):
                self._broker.refused(topic)

    async def _publish_status(self, client: aiomqtt.Client) -> None:
        while True:
            await client.publish(self._topic("status"), await sliced_json(self._status()), qos=1, retain=True)
            await asyncio.sleep(STATUS_SECONDS)

    async def _publish_events(self, client: aiomqtt.Client) -> None:
        while True:
            self._arrived.clear()
            # Each leaves its queue only once the broker has it, so a broken connection loses none.
            while queue := self._alerts or self._events:
                event = queue[0]
                await client.publish(self._topic("event"), json.dumps(event), qos=1)
                if queue[0] is event:
                    queue.popleft()
            await self._arrived.wait()

    async def _listen(self, client: aiomqtt.Client) -> None:
        async for message in client.messages:
            await self._take(message, was_kept=False)

    async def _take(self, message: aiomqtt.Message, *, was_kept: bool) -> None:
        topic = message.topic.value.rpartition("/")[2]
        # A retained message would be obeyed again at every reconnection.
        if message.retain or not message.payload or (topic == "command" and not self._settings.commands):
            return
        try:
            if len(message.payload) > MAX_PAYLOAD_BYTES:
                self._announce("refused", topic=topic, reason="the message is over 64 KiB")
            elif topic == "command":
                await self._run_command(message.payload.decode("utf-8-sig"), was_kept=was_kept)
            else:
                await self._take_prompt(message.payload.decode("utf-8-sig"))
        except Refused as refusal:
            wait = f"; try again in {refusal.retry_after} s" if refusal.retry_after else ""
            self._announce("refused", topic=topic, reason=f"{refusal}{wait}")
        except (UnicodeDecodeError, ValidationError):
            self._announce("refused", topic=topic, reason="the message is not UTF-8, or not the JSON that is expected")

    async def _take_prompt(self, payload: str) -> None:
        sent = Submission.model_validate_json(payload) if payload.lstrip().startswith("{") else Submission(text=payload)
        client = f"mqtt {sent.author[:100].casefold()}" if sent.author else None
        await self._intake.submit(sent.text, sent.author, client)

    async def _run_command(self, payload: str, *, was_kept: bool) -> None:
        sent = Command.model_validate_json(payload)
        actions, via = self._actions, "MQTT"
        match sent.command:
            case "prompt":
                await actions.submit_prompt(sent.text, None, via)
            case "ban":
                await actions.ban(via, prompt_id=sent.id)
            case "withhold":
                await actions.act_on_clip("withhold", sent.id, via)
            case "reinstate":
                await actions.act_on_clip("reinstate", sent.id, via)
            case "release":
                await actions.act_on_clip("release", sent.id, via)
            case "remove":
                await actions.act_on_clip("remove", sent.id, via)
            case "skip" if was_kept and not sent.id:
                raise Refused(RefusalReason.CONFLICT, "that skip came while streamd was away, and names no clip")
            case "skip":
                await actions.skip(sent.id or None, via)
            case action:
                await actions.act_on_prompt(action, sent.id, via)

    def _announce(self, name: str, **details: Any) -> None:
        queue = self._alerts if isinstance(name, AlertName) else self._events
        queue.append(self._event(name, **details))
        self._arrived.set()

    def _event(self, name: str, **details: Any) -> dict[str, Any]:
        return {"event": name, "time": round(self._clock.date(), 3), **details}

    def _topic(self, name: str) -> str:
        return f"{self._settings.prefix}/{name}"
