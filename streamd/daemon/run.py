"""The daemon's life: start, go on air, reload on SIGHUP, and run until cancelled."""

import asyncio
import contextlib
import logging
import resource
import secrets
import signal
from collections.abc import AsyncIterator, Callable
from functools import partial
from random import Random

from streamd.control.http.admin import admin_app
from streamd.control.http.clients import Clients
from streamd.control.http.connection_slots import ADMIN_CONNECTIONS, ConnectionSlots
from streamd.control.http.listener import serve
from streamd.control.http.pages import console_pages, viewer_pages
from streamd.control.http.viewer import viewer_app
from streamd.daemon.build import MakePreparer, build
from streamd.daemon.resources import StartupResources
from streamd.deliver.webrtc.output import ANSWER_SECONDS
from streamd.monitoring.alerts.crashes import Crashes
from streamd.prepare.preparer import Preparer
from streamd.settings.inputs import Inputs
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings
from streamd.settings.notes import warnings_on
from streamd.store.database import DatabaseFailed, StateError
from streamd.store.directory import Contact
from streamd.system import early_signals
from streamd.system.clock import Clock
from streamd.system.held_port import held_for_players
from streamd.system.systemd import Notifier

log = logging.getLogger(__name__)


async def run_daemon(
    settings: Settings,
    inputs: Inputs,
    resources: StartupResources,
    read_settings: Callable[[], Settings],
    on_air: Callable[[], None],
    clock: Clock,
    random: Random,
    make_preparer: MakePreparer = Preparer,
) -> None:
    _allow_many_sockets()
    for warning in warnings_on(settings):
        log.warning("%s", warning)
    for name, note in ((name, note) for name, workflow in inputs.workflows.items() for note in workflow.notes):
        log.warning("%s: %s", name, note)
    notifier, hang_up, state = Notifier(), asyncio.Event(), resources.state
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hang_up.set)
    if early_signals.hung_up():
        hang_up.set()
    token, local_token = inputs.admin_token or await asyncio.to_thread(state.admin_token), secrets.token_urlsafe(32)
    await asyncio.to_thread(state.leave_contact, Contact(resources.admin_url, local_token))
    pages = asyncio.ensure_future(asyncio.to_thread(lambda: (viewer_pages(settings, inputs.logo), console_pages())))
    try:
        daemon = await build(settings, inputs, state, clock, random, make_preparer)
    except DatabaseFailed as error:
        raise StateError(f"cannot use {state.directory}: {error}") from error
    of_viewers, of_console = await pages
    for_viewers = viewer_app(
        [*of_viewers, *daemon.viewer_routes], daemon.presence, daemon.clients, settings.http.allowed_origins
    )
    for_operators = admin_app(of_console, daemon.admin_routes, daemon.clients, token, local_token)

    async with _noting_a_stop(daemon.crashes), asyncio.TaskGroup() as tasks:
        for loop in daemon.loops:
            tasks.create_task(loop())
        inform = partial(notifier.keep_informed, lambda: daemon.air_loop.timeline.frame, daemon.status.summary)
        tasks.create_task(daemon.supervisor.keep_running("informing systemd", inform))
        await daemon.air_loop.on_air.wait()
        await daemon.hls.wait_until(lambda: daemon.hls.window.playable)
        async with (
            serve(for_viewers, resources.viewer, daemon.viewer_slots),
            serve(for_operators, resources.admin, ConnectionSlots(ADMIN_CONNECTIONS, Clients(()), clock, admin=True)),
            held_for_players(resources.viewer, daemon.hls.plain_players.present, settings.http.hold_port_seconds),
        ):
            with contextlib.suppress(TimeoutError):  # Else a page opened at once would fall back to HLS.
                async with asyncio.timeout(ANSWER_SECONDS):
                    await daemon.webrtc.until_running()
            notifier.ready()
            on_air()
            try:
                await daemon.long_shows.read()
                while await hang_up.wait():
                    hang_up.clear()
                    notifier.reloading()
                    with daemon.supervisor.guard("reloading"):
                        await daemon.reloader.reload(read_settings)
                    notifier.ready()
            finally:
                notifier.stopping()


@contextlib.asynccontextmanager
async def _noting_a_stop(crashes: Crashes) -> AsyncIterator[None]:
    """Any other end is a crash."""
    try:
        yield
    except asyncio.CancelledError:
        crashes.end_run()
        raise
    except ExceptionGroup as errors:
        if not isinstance(mistakes := errors.exceptions[0], BadSettings):
            raise
        crashes.end_run()
        raise mistakes from None


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 descriptors is only a few hundred viewers."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
