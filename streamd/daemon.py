"""Wiring, and nothing else: builds the parts from the settings and runs them until cancelled."""

import asyncio
import contextlib
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from streamd.config import MEGABYTE, FolderSettings, RehearsalSettings, Settings
from streamd.control import log
from streamd.control.admin import admin_app
from streamd.control.listener import listen
from streamd.control.metrics import Metrics
from streamd.control.pages import page_routes
from streamd.control.station import Station
from streamd.control.viewer import viewer_app
from streamd.core.audience import Audience
from streamd.core.buffer import Buffer
from streamd.core.director import Director
from streamd.core.events import Bus
from streamd.core.scheduler import Scheduler
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import ANSWER_SECONDS, WebRtcOutput
from streamd.generate.build import prompted_generator
from streamd.generate.filler import Filler
from streamd.generate.folder import FolderGenerator
from streamd.generate.pool import Pool
from streamd.generate.restore import prepare_again, restore
from streamd.inputs import Inputs
from streamd.playout.clock import Playout
from streamd.playout.feed import Feed
from streamd.playout.readahead import ReadAhead
from streamd.playout.slate import encoding_of, make_slate
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.prompts.ambient import AmbientPrompts
from streamd.store.library import Library
from streamd.store.state import State


@dataclass(frozen=True)
class Addresses:
    viewer: str
    admin: str


async def run(settings: Settings, inputs: Inputs, on_air: Callable[[Addresses], None]) -> None:
    _allow_many_sockets()
    async with contextlib.AsyncExitStack() as stack:
        state = await asyncio.to_thread(State, settings.state_dir)
        stack.push_async_callback(asyncio.to_thread, state.close)
        token = inputs.admin_token or await asyncio.to_thread(state.admin_token)
        pages = await asyncio.to_thread(page_routes, {"/": "viewer.html"})
        slate = await asyncio.to_thread(make_slate, settings.format, settings.channel.name)
        run_number, first_sequence = await state.begin_run()

        bus, random, feed = Bus(), Random(), Feed()
        library = Library(state, encoding_of(slate))
        buffer = Buffer(int(settings.buffer.rerun_megabytes * MEGABYTE), bus.emit)
        director = Director(buffer, settings.channel.fps, bus.emit)
        read_ahead = ReadAhead(director, buffer, library)
        preparer = Preparer(recipe_for(settings), settings.prepare.workers)
        filler = None
        if folder := settings.buffer.filler_dir:
            filler = Filler(folder, int(settings.buffer.filler_megabytes * MEGABYTE), buffer, preparer, library)
        for listener in (log.on_event, library.on_event, read_ahead.on_event):
            bus.listen(listener)
        rehearsing = any(isinstance(section, RehearsalSettings) for section in settings.generators)
        outdated = await restore(library, buffer, filler, rehearsing=rehearsing)
        await read_ahead.fill()

        generators = [
            FolderGenerator(name, section, library, state.directory)
            if isinstance(section, FolderSettings)
            else prompted_generator(name, section, inputs.api_keys.get(name), state.spool_dir, settings.prepare)
            for name, section in settings.named_generators.items()
        ]
        scheduler = Scheduler(
            [generator.spec for generator in generators],
            target_seconds=settings.buffer.target_seconds,
            prepare_workers=settings.prepare.workers,
            next_ambient=AmbientPrompts(inputs.ambient, random).next,
            random=random,
            emit=bus.emit,
        )
        pool = Pool(generators, scheduler, buffer, preparer, library, settings)
        hls = HlsOutput(settings.format, slate, run_number, first_sequence)
        playout = Playout(settings.format, director, read_ahead, slate, feed, first_sequence, state.sequence_used)
        webrtc = WebRtcOutput(settings.webrtc, settings.channel.fps) if settings.webrtc.enabled else None
        pushes = [PushOutput(target, inputs.stream_keys[target.name], settings.format) for target in settings.push]
        station = Station(
            *(settings, state, library, buffer, director, scheduler, preparer, filler),
            *(playout, feed, hls, webrtc, pushes, Audience(), time.monotonic()),
        )
        metrics = Metrics(station)
        bus.listen(metrics.on_event)

        http = settings.http
        viewer = listen(viewer_app(station, pages), http.host, http.port, "--port")
        admin = listen(admin_app(station, metrics, token), http.admin_host, http.admin_port, "--admin-port")
        addresses = Addresses(await stack.enter_async_context(viewer), await stack.enter_async_context(admin))

        async with asyncio.TaskGroup() as tasks:
            # Outputs first: they must be subscribed before the first GOP is committed.
            tasks.create_task(hls.run(feed))
            if webrtc:
                tasks.create_task(webrtc.run(feed))
            for push in pushes:
                tasks.create_task(push.run(feed))
            for part in (playout.run(), read_ahead.run(), preparer.run(), pool.run()):
                tasks.create_task(part)
            tasks.create_task(prepare_again(outdated, library, buffer, preparer))
            if filler:
                tasks.create_task(filler.run(state.directory))
            await hls.wait_until(lambda: hls.window.playable)
            if webrtc:
                with contextlib.suppress(TimeoutError):  # Else a page opened at once would fall back to HLS.
                    await asyncio.wait_for(webrtc.until_running(), ANSWER_SECONDS)
            on_air(addresses)


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 descriptors is only a few hundred viewers."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
