"""Wiring, and nothing else: builds the parts from the settings, and puts back in them what was stored."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from random import Random
from typing import Any

from streamd.control.actions import OperatorActions
from streamd.control.station import Station
from streamd.core.channel import ChannelCore
from streamd.core.events import Bus
from streamd.core.prompts.latency import Latency
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.generators.folder.generator import FolderGenerator
from streamd.generators.kinds import prompted_generator
from streamd.ingest.filler import Filler
from streamd.ingest.reencoder import Reencoder, restore
from streamd.ingest.runner import JobRunner
from streamd.monitoring.durations import Durations
from streamd.monitoring.lead_sampler import LeadSampler
from streamd.monitoring.webhook import Webhook
from streamd.playout.air_loop import AirLoop
from streamd.playout.feed import Feed
from streamd.playout.readahead import ReadAhead
from streamd.playout.slate import make_slate
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.endpoint import OpenAiEndpoint
from streamd.prompts.intake import Intake
from streamd.settings.generators import FolderSettings
from streamd.settings.inputs import Inputs
from streamd.settings.live import LiveSettings
from streamd.settings.model import MEGABYTE, Settings
from streamd.store.clips import ClipStore
from streamd.store.directory import StateDirectory
from streamd.store.history import History
from streamd.store.meta import MetaStore
from streamd.store.open_jobs import OpenJobs
from streamd.store.prompts import PromptStore
from streamd.system import logs as log

Part = Callable[[], Coroutine[Any, Any, None]]


async def assemble(
    file: Settings, inputs: Inputs, state: StateDirectory, bus: Bus
) -> tuple[Station, OperatorActions, list[Part]]:
    """Also returns the coroutines that run the parts, in the order to start them."""
    notes, history = await MetaStore.load(state.database), History(state.database)
    live = LiveSettings(file, notes.get("settings", {}))
    settings, format, random, feed = live.current, file.format, Random(), Feed()
    slate = await asyncio.to_thread(make_slate, format, settings.channel.name)
    run_number, first_sequence = await state.begin_run()
    clip_store, prompt_store = ClipStore(state, slate.encoding), PromptStore(state.database)
    generators = [
        FolderGenerator(name, section, clip_store, state.directory)
        if isinstance(section, FolderSettings)
        else prompted_generator(name, section, inputs.api_keys[name], state.spool_dir, settings.prepare)
        for name, section in settings.named_generators.items()
    ]
    takes_prompts = any(generator.spec.takes_prompts for generator in generators)
    preparer = Preparer(recipe_for(settings), settings.prepare.workers, takes_requests=takes_prompts)
    ambient = AmbientPrompts(inputs.ambient, random)

    bus.listen(log.on_event, prompt_store.on_event, history.on_event)
    core = ChannelCore(
        [generator.spec for generator in generators],
        settings.policy,
        fps=format.fps,
        prepare_workers=settings.prepare.workers,
        next_ambient=ambient.next,
        random=random,
        bus=bus,
        disk_problem=lambda: preparer.disk_problem or state.database.problem,
    )
    asking = settings.prompts
    moderator = OpenAiEndpoint(asking.moderation, inputs.moderation_key) if asking.moderation else None
    expander = OpenAiEndpoint(asking.expansion, inputs.expansion_key) if asking.expansion else None
    block_list, filler = inputs.block_list, None
    if folder := settings.buffer.filler_dir:
        filler = Filler(folder, int(settings.buffer.filler_megabytes * MEGABYTE), core.buffer, preparer, clip_store)
    read_ahead = ReadAhead(core.director, core.buffer, clip_store)
    unsent_alerts = notes.get("unsent_alerts", []), partial(notes.save_soon, "unsent_alerts")
    station = Station(
        live=live,
        core=core,
        state=state,
        notes=notes,
        history=history,
        clip_store=clip_store,
        ambient=ambient,
        intake=Intake(asking, core.prompts, prompt_store, block_list, moderator, expander, has_generator=takes_prompts),
        pool=JobRunner(generators, core, preparer, clip_store, OpenJobs(state), settings),
        preparer=preparer,
        filler=filler,
        reencoder=Reencoder(clip_store, core.buffer, preparer, bus.emit),
        playout=AirLoop(format, core, read_ahead, slate, feed, first_sequence, state.sequence_used, bus.emit),
        feed=feed,
        hls=HlsOutput(format, slate, run_number, first_sequence),
        webrtc=WebRtcOutput(settings.webrtc, format.fps) if settings.webrtc.enabled else None,
        pushes=[PushOutput(target, inputs.stream_keys[target.name], format) for target in settings.push],
        latency=Latency(core.prompts, bus.emit),
        chronicle=LeadSampler(core, notes, history),
        durations=Durations(),
        webhook=Webhook(url, settings.channel.name, *unsent_alerts) if (url := inputs.webhook_url) else None,
    )
    listeners = (
        clip_store,
        read_ahead,
        station.latency,
        station.pool,
        station.chronicle,
        station.durations,
        station.webhook,
    )
    bus.listen(*(listener.on_event for listener in listeners if listener))

    actions = OperatorActions(station)
    actions.restore()
    station.chronicle.restore()
    kinds = {name: section.kind for name, section in settings.named_generators.items()}
    outdated = await restore(clip_store, core.buffer, filler, rehearsing="rehearsal" in kinds.values())
    notes.save_soon("generators", kinds)  # So that a plan leaves out the job times of generators that have gone.
    unaired = [cursor.clip for cursor in core.buffer.fresh] + [old.clip for old in outdated if not old.has_aired]
    core.prompts.restore(await prompt_store.load(), unaired)
    await station.pool.restore()
    await read_ahead.fill()

    # HLS first: it must be subscribed before the first GOP is committed.
    parts: list[Part] = [partial(station.hls.run, feed), station.playout.run, read_ahead.run, preparer.run]
    parts += [station.pool.run, station.intake.run]
    parts += [partial(output.run, feed) for output in (*station.pushes, station.webrtc) if output]
    parts += [partial(filler.run, state.directory)] if filler else []
    parts += [station.webhook.run] if station.webhook else []
    parts += [state.watch_space, partial(station.reencoder.run, outdated)]
    return station, actions, parts
