"""The daemon's life: start, go on air, reload on SIGHUP, and run until cancelled."""

import asyncio
import contextlib
import logging
import resource
import secrets
import signal
import time
from collections.abc import Callable
from dataclasses import replace

from streamd.control.actions import OperatorActions
from streamd.control.http.admin import admin_app
from streamd.control.http.channel_routes import viewer_app
from streamd.control.http.listener import serve
from streamd.control.http.pages import page_routes
from streamd.control.station import Station
from streamd.core.events import Bus
from streamd.core.status import status, verdict
from streamd.daemon.build import assemble
from streamd.daemon.resources import StartupResources
from streamd.deliver.webrtc.output import ANSWER_SECONDS
from streamd.monitoring.metrics import Metrics
from streamd.settings.inputs import Inputs, read_inputs
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings
from streamd.store.directory import Contact
from streamd.system.systemd import Notifier

log = logging.getLogger(__name__)

ADMIN_CONNECTIONS = 256


async def run(
    settings: Settings,
    inputs: Inputs,
    resources: StartupResources,
    read_settings: Callable[[], Settings],
    on_air: Callable[[], None],
) -> None:
    _allow_many_sockets()
    notifier, hang_up, bus, state = Notifier(), asyncio.Event(), Bus(), resources.state
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hang_up.set)
    token, local_token = inputs.admin_token or await asyncio.to_thread(state.admin_token), secrets.token_urlsafe(32)
    await asyncio.to_thread(state.leave_contact, Contact(resources.admin_url, local_token))
    pages = asyncio.gather(*(asyncio.to_thread(page_routes, site) for site in ("viewer", "console")))
    station, actions, parts = await assemble(settings, inputs, state, bus)
    metrics, (viewer_pages, console_pages) = Metrics(station), await pages
    bus.listen(metrics.on_event)
    if settings.mqtt:
        from streamd.control.mqtt.client import Mqtt  # Its libraries would slow every other channel's restart.

        mqtt = Mqtt(settings.mqtt, inputs.mqtt_password, station, actions, lambda: status(station, time.monotonic()))
        bus.listen(mqtt.on_event)
        parts.append(mqtt.run)
    for_operators = admin_app(station, actions, metrics, console_pages, token, local_token)

    async with asyncio.TaskGroup() as tasks:
        for part in parts:
            tasks.create_task(part())
        tasks.create_task(notifier.keep_informed(lambda: station.playout.timeline.frame, lambda: _summary(station)))
        await station.playout.on_air.wait()
        await station.hls.wait_until(lambda: station.hls.window.playable)
        async with (
            serve(viewer_app(station, viewer_pages), resources.viewer, settings.http.max_connections),
            serve(for_operators, resources.admin, ADMIN_CONNECTIONS),
        ):
            if station.webrtc:
                with contextlib.suppress(TimeoutError):  # Else a page opened at once would fall back to HLS.
                    async with asyncio.timeout(ANSWER_SECONDS):
                        await station.webrtc.until_running()
            notifier.ready()
            on_air()
            try:
                while await hang_up.wait():
                    hang_up.clear()
                    notifier.reloading()
                    await _reload(station, actions, inputs, read_settings)
                    notifier.ready()
            finally:
                notifier.stopping()


async def _reload(
    station: Station, actions: OperatorActions, in_use: Inputs, read_settings: Callable[[], Settings]
) -> None:
    live = station.live
    try:
        settings = await asyncio.to_thread(read_settings)
        inputs = await asyncio.to_thread(read_inputs, settings)
        live.reload(settings)
    except BadSettings as error:
        live.problem = f"not reloaded, so the old settings hold: {'; '.join(map(str, error.mistakes))}"
        log.error("settings file: %s", live.problem)
        return
    live.problem, station.intake.block_list = None, inputs.block_list
    station.ambient.replace(inputs.ambient)
    actions.apply_settings()
    actions.record("SIGHUP", "reload", "the settings file")
    if replace(inputs, ambient=in_use.ambient, block_list=in_use.block_list) != in_use:
        live.awaiting_restart.append("a changed secret")
    if live.awaiting_restart:
        log.warning("these settings need a restart: %s", ", ".join(live.awaiting_restart))
    if overridden := [difference["key"] for difference in live.differences]:
        log.warning("these were changed live, and win over the file until reset: %s", ", ".join(overridden))


def _summary(station: Station) -> str:
    found = verdict(station, station.core.forecast.outlook(now := time.monotonic()), now)
    return f"{found.summary} {found.cause or ''}"


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 descriptors is only a few hundred viewers."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
