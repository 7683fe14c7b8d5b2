"""Wiring, and nothing else: builds the parts from the settings and runs them until cancelled."""

import asyncio
import contextlib
import resource
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from streamd.config import MEGABYTE, Settings
from streamd.config_generators import FolderSettings, RehearsalSettings
from streamd.control import log
from streamd.control.admin import admin_app
from streamd.control.listener import listen
from streamd.control.metrics import Metrics
from streamd.control.mqtt import Mqtt
from streamd.control.pages import page_routes
from streamd.control.station import Station
from streamd.control.viewer import viewer_app
from streamd.core.audience import Audience
from streamd.core.buffer import Buffer
from streamd.core.director import Director
from streamd.core.dispatcher import Dispatcher
from streamd.core.events import Bus
from streamd.core.latency import Latency
from streamd.core.prompt_queue import PromptQueue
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
from streamd.prompts.advisers import Adviser
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.intake import Intake
from streamd.store.library import Library
from streamd.store.prompts import PromptStore
from streamd.store.state import State


@dataclass(frozen=True)
class Addresses:
    viewer: str
    admin: str


Part = Callable[[], Coroutine[Any, Any, None]]


async def run(settings: Settings, inputs: Inputs, on_air: Callable[[Addresses], None]) -> None:
    _allow_many_sockets()
    async with contextlib.AsyncExitStack() as stack:
        state = await asyncio.to_thread(State, settings.state_dir)
        stack.push_async_callback(asyncio.to_thread, state.close)
        token = inputs.admin_token or await asyncio.to_thread(state.admin_token)
        pages = await asyncio.to_thread(page_routes, {"/": "viewer.html"})
        bus = Bus()
        station, parts = await _build(settings, inputs, state, bus)
        metrics = Metrics(station)
        bus.listen(metrics.on_event)
        if settings.mqtt:
            mqtt = Mqtt(settings.mqtt, inputs.mqtt_password, station)
            bus.listen(mqtt.on_event)
            parts.append(mqtt.run)

        http = settings.http
        viewer = listen(viewer_app(station, pages), http.host, http.port, "--port")
        admin = listen(admin_app(station, metrics, token), http.admin_host, http.admin_port, "--admin-port")
        addresses = Addresses(await stack.enter_async_context(viewer), await stack.enter_async_context(admin))

        async with asyncio.TaskGroup() as tasks:
            for part in parts:
                tasks.create_task(part())
            await station.hls.wait_until(lambda: station.hls.window.playable)
            if station.webrtc:
                with contextlib.suppress(TimeoutError):  # Else a page opened at once would fall back to HLS.
                    await asyncio.wait_for(station.webrtc.until_running(), ANSWER_SECONDS)
            on_air(addresses)


async def _build(settings: Settings, inputs: Inputs, state: State, bus: Bus) -> tuple[Station, list[Part]]:
    """The parts, with what was stored put back in them, and the coroutines that run them in the order to start."""
    format, asking, random, feed = settings.format, settings.prompts, Random(), Feed()
    slate = await asyncio.to_thread(make_slate, format, settings.channel.name)
    run_number, first_sequence = await state.begin_run()
    library, prompt_store = Library(state, encoding_of(slate)), PromptStore(state.database)

    generators = [
        FolderGenerator(name, section, library, state.directory)
        if isinstance(section, FolderSettings)
        else prompted_generator(name, section, inputs.api_keys[name], state.spool_dir, settings.prepare)
        for name, section in settings.named_generators.items()
    ]
    takes_prompts = any(generator.spec.takes_prompts for generator in generators)
    buffer = Buffer(int(settings.buffer.rerun_megabytes * MEGABYTE), bus.emit)
    director = Director(buffer, format.fps, bus.emit, asking.cut_after_seconds if asking.cut_in else None)
    scheduler = Scheduler(
        [generator.spec for generator in generators],
        target_seconds=settings.buffer.target_seconds,
        prepare_workers=settings.prepare.workers,
        next_ambient=AmbientPrompts(inputs.ambient, random).next,
        random=random,
        emit=bus.emit,
    )
    prompts = PromptQueue(asking.queue_limit, bus.emit)
    dispatcher = Dispatcher(prompts, scheduler, buffer, director, may_cancel=asking.cancel_ambient)
    latency = Latency(prompts, bus.emit)

    moderator = Adviser(asking.moderation, inputs.moderation_key) if asking.moderation else None
    expander = Adviser(asking.expansion, inputs.expansion_key) if asking.expansion else None
    intake = Intake(asking, prompts, prompt_store, inputs.block_list, moderator, expander, has_generator=takes_prompts)
    preparer = Preparer(recipe_for(settings), settings.prepare.workers, takes_requests=takes_prompts)
    pool = Pool(generators, scheduler, dispatcher, prompts, buffer, preparer, library, settings)
    filler = None
    if folder := settings.buffer.filler_dir:
        filler = Filler(folder, int(settings.buffer.filler_megabytes * MEGABYTE), buffer, preparer, library)

    read_ahead = ReadAhead(director, buffer, library)
    playout = Playout(format, director, read_ahead, slate, feed, first_sequence, state.sequence_used, bus.emit)
    hls = HlsOutput(format, slate, run_number, first_sequence)
    webrtc = WebRtcOutput(settings.webrtc, format.fps) if settings.webrtc.enabled else None
    pushes = [PushOutput(target, inputs.stream_keys[target.name], format) for target in settings.push]

    bus.listen(log.on_event, prompt_store.on_event, prompts.on_event, library.on_event, read_ahead.on_event)
    bus.listen(dispatcher.on_event, latency.on_event, pool.on_event)
    rehearsing = any(isinstance(section, RehearsalSettings) for section in settings.generators)
    outdated = await restore(library, buffer, filler, rehearsing=rehearsing)
    unaired = [cursor.clip for cursor in buffer.fresh] + [stored.clip for stored in outdated if not stored.has_aired]
    prompts.restore(await prompt_store.load(), unaired)
    await read_ahead.fill()

    # HLS first: it must be subscribed before the first GOP is committed.
    parts: list[Part] = [partial(hls.run, feed), playout.run, read_ahead.run, preparer.run, pool.run, intake.run]
    parts += [partial(push.run, feed) for push in pushes]
    parts += [partial(webrtc.run, feed)] if webrtc else []
    parts += [partial(filler.run, state.directory)] if filler else []
    parts.append(partial(prepare_again, outdated, library, buffer, preparer, bus.emit))
    station = Station(
        settings=settings,
        state=state,
        library=library,
        buffer=buffer,
        director=director,
        scheduler=scheduler,
        preparer=preparer,
        filler=filler,
        playout=playout,
        feed=feed,
        hls=hls,
        webrtc=webrtc,
        pushes=pushes,
        prompts=prompts,
        dispatcher=dispatcher,
        intake=intake,
        latency=latency,
        audience=Audience(),
    )
    return station, parts


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 descriptors is only a few hundred viewers."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
