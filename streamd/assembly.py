"""Wiring, and nothing else: builds the parts from the settings, and puts back in them what was stored."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from random import Random
from typing import Any

from streamd.config import MEGABYTE, Settings
from streamd.config_generators import FolderSettings
from streamd.control import log
from streamd.control.chronicle import Chronicle
from streamd.control.desk import Desk
from streamd.control.durations import Durations
from streamd.control.station import Station
from streamd.control.tuning import Tuning
from streamd.control.webhook import Webhook
from streamd.core.events import Bus
from streamd.core.latency import Latency
from streamd.core.mind import Mind
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.push.output import PushOutput
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.generate.build import prompted_generator
from streamd.generate.filler import Filler
from streamd.generate.folder import FolderGenerator
from streamd.generate.pool import Pool
from streamd.generate.restore import Reencoder, restore
from streamd.inputs import Inputs
from streamd.playout.clock import Playout
from streamd.playout.feed import Feed
from streamd.playout.readahead import ReadAhead
from streamd.playout.slate import make_slate
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.prompts.advisers import Adviser
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.intake import Intake
from streamd.store.history import History
from streamd.store.library import Library
from streamd.store.notes import Notes
from streamd.store.open_jobs import OpenJobs
from streamd.store.prompts import PromptStore
from streamd.store.state import State

Part = Callable[[], Coroutine[Any, Any, None]]


async def assemble(file: Settings, inputs: Inputs, state: State, bus: Bus) -> tuple[Station, Desk, list[Part]]:
    """Also returns the coroutines that run the parts, in the order to start them."""
    notes, history = await Notes.load(state.database), History(state.database)
    tuning = Tuning(file, notes.get("settings", {}))
    settings, format, random, feed = tuning.current, file.format, Random(), Feed()
    slate = await asyncio.to_thread(make_slate, format, settings.channel.name)
    run_number, first_sequence = await state.begin_run()
    library, prompt_store = Library(state, slate.encoding), PromptStore(state.database)
    generators = [
        FolderGenerator(name, section, library, state.directory)
        if isinstance(section, FolderSettings)
        else prompted_generator(name, section, inputs.api_keys[name], state.spool_dir, settings.prepare)
        for name, section in settings.named_generators.items()
    ]
    takes_prompts = any(generator.spec.takes_prompts for generator in generators)
    preparer = Preparer(recipe_for(settings), settings.prepare.workers, takes_requests=takes_prompts)
    ambient = AmbientPrompts(inputs.ambient, random)

    bus.listen(log.on_event, prompt_store.on_event, history.on_event)
    mind = Mind(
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
    moderator = Adviser(asking.moderation, inputs.moderation_key) if asking.moderation else None
    expander = Adviser(asking.expansion, inputs.expansion_key) if asking.expansion else None
    block_list, filler = inputs.block_list, None
    if folder := settings.buffer.filler_dir:
        filler = Filler(folder, int(settings.buffer.filler_megabytes * MEGABYTE), mind.buffer, preparer, library)
    read_ahead = ReadAhead(mind.director, mind.buffer, library)
    unsent_alerts = notes.get("unsent_alerts", []), partial(notes.save_soon, "unsent_alerts")
    station = Station(
        tuning=tuning,
        mind=mind,
        state=state,
        notes=notes,
        history=history,
        library=library,
        ambient=ambient,
        intake=Intake(asking, mind.prompts, prompt_store, block_list, moderator, expander, has_generator=takes_prompts),
        pool=Pool(generators, mind, preparer, library, OpenJobs(state), settings),
        preparer=preparer,
        filler=filler,
        reencoder=Reencoder(library, mind.buffer, preparer, bus.emit),
        playout=Playout(format, mind, read_ahead, slate, feed, first_sequence, state.sequence_used, bus.emit),
        feed=feed,
        hls=HlsOutput(format, slate, run_number, first_sequence),
        webrtc=WebRtcOutput(settings.webrtc, format.fps) if settings.webrtc.enabled else None,
        pushes=[PushOutput(target, inputs.stream_keys[target.name], format) for target in settings.push],
        latency=Latency(mind.prompts, bus.emit),
        chronicle=Chronicle(mind, notes, history),
        durations=Durations(),
        webhook=Webhook(url, settings.channel.name, *unsent_alerts) if (url := inputs.webhook_url) else None,
    )
    listeners = (
        library,
        read_ahead,
        station.latency,
        station.pool,
        station.chronicle,
        station.durations,
        station.webhook,
    )
    bus.listen(*(listener.on_event for listener in listeners if listener))

    desk = Desk(station)
    desk.restore()
    station.chronicle.restore()
    kinds = {name: section.kind for name, section in settings.named_generators.items()}
    outdated = await restore(library, mind.buffer, filler, rehearsing="rehearsal" in kinds.values())
    notes.save_soon("generators", kinds)  # So that a plan leaves out the job times of generators that have gone.
    unaired = [cursor.clip for cursor in mind.buffer.fresh] + [old.clip for old in outdated if not old.has_aired]
    mind.prompts.restore(await prompt_store.load(), unaired)
    await station.pool.restore()
    await read_ahead.fill()

    # HLS first: it must be subscribed before the first GOP is committed.
    parts: list[Part] = [partial(station.hls.run, feed), station.playout.run, read_ahead.run, preparer.run]
    parts += [station.pool.run, station.intake.run]
    parts += [partial(output.run, feed) for output in (*station.pushes, station.webrtc) if output]
    parts += [partial(filler.run, state.directory)] if filler else []
    parts += [station.webhook.run] if station.webhook else []
    parts += [state.watch_space, partial(station.reencoder.run, outdated)]
    return station, desk, parts
