"""Builds the parts from the settings, and gives each the few others that it needs. Nothing here decides anything."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

from aiohttp import web

from streamd.control.actions import OperatorActions
from streamd.control.http.abuse_report_routes import AbuseReportRoutes
from streamd.control.http.action_routes import ActionRoutes
from streamd.control.http.alert_routes import AlertTestRoutes
from streamd.control.http.bot_routes import BotRoutes
from streamd.control.http.channel_routes import ChannelRoutes
from streamd.control.http.clients import Clients
from streamd.control.http.clip_routes import ClipRoutes
from streamd.control.http.connection_slots import ConnectionSlots
from streamd.control.http.health_routes import HealthRoutes, is_playing
from streamd.control.http.history_routes import HistoryRoutes
from streamd.control.http.player_routes import PlayerRoutes
from streamd.control.http.prompt_routes import OperatorPromptRoutes, ViewerPromptRoutes
from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.report_routes import ReportRoutes
from streamd.control.http.share_routes import ShareRoutes
from streamd.control.http.status_routes import StatusRoutes
from streamd.control.mqtt.state import BrokerState
from streamd.control.presence import Presence
from streamd.core.channel import ChannelCore
from streamd.daemon.long_shows import LongShows
from streamd.daemon.profile import settle_profile
from streamd.daemon.reload import Reloader
from streamd.daemon.restore import restore
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.hls.routes import HlsRoutes
from streamd.deliver.push.output import PushOutputs
from streamd.deliver.shared_clips import SharedClips
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.deliver.webrtc.routes import WhepRoutes
from streamd.generators.context import GeneratorContext
from streamd.generators.kinds import build_generator
from streamd.generators.restarting import restart_for
from streamd.h3.languages import language_tag
from streamd.ingest.admission import Admission
from streamd.ingest.copier import Copier
from streamd.ingest.eviction import evict_reruns
from streamd.ingest.filler import Filler
from streamd.ingest.healer import Healer
from streamd.ingest.job_clips import JobClips
from streamd.ingest.job_requests import JobRequests
from streamd.ingest.picture_checks import PictureChecks
from streamd.ingest.recovery import Recovery
from streamd.ingest.runner import JobRunner
from streamd.monitoring.alerts.crashes import Crashes
from streamd.monitoring.alerts.heartbeat import Heartbeat
from streamd.monitoring.alerts.rates import Rates
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.monitoring.alerts.viewing import Viewing
from streamd.monitoring.alerts.watch import Watch
from streamd.monitoring.bus import Bus
from streamd.monitoring.disk import DiskReport
from streamd.monitoring.event_log import log_event
from streamd.monitoring.journal_keeper import JournalKeeper
from streamd.monitoring.lead_sampler import LeadSampler
from streamd.monitoring.loop_lag import LoopLag
from streamd.monitoring.metrics import Metrics
from streamd.monitoring.stage_times import StageTimes
from streamd.monitoring.status import Status
from streamd.playout.air_loop import AirLoop
from streamd.playout.feed import Feed
from streamd.playout.music.bed import MusicBed
from streamd.playout.music.beds import MusicBeds
from streamd.playout.music.mixer import Mixer
from streamd.playout.readahead import ReadAhead
from streamd.playout.slate import make_slate
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.prepare.thumbnails import Thumbnails
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.blocklist import BlockList
from streamd.prompts.chat.state import ChatReport, ChatState
from streamd.prompts.endpoint import OpenAiEndpoint
from streamd.prompts.intake import Intake
from streamd.prompts.screening import Screener
from streamd.prompts.senders import Senders
from streamd.prompts.shows.lineup import Lineup
from streamd.prompts.writing_ahead import WritingAhead
from streamd.report.summary import make_report
from streamd.settings.inputs import Inputs, reference_takers
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks
from streamd.settings.model import Settings
from streamd.settings.sections import MEGABYTE
from streamd.store.charges import ChargeStore
from streamd.store.clip_folder import ClipFolder
from streamd.store.clips import ClipStore
from streamd.store.directory import StateDirectory
from streamd.store.history import History
from streamd.store.journal import Journal
from streamd.store.layout import DATABASE_FILE
from streamd.store.meta import MetaStore
from streamd.store.open_jobs import OpenJobs
from streamd.store.prompts import PromptStore
from streamd.store.sequences import Sequences
from streamd.store.standings import Standings
from streamd.system.clock import Clock
from streamd.system.helper import Helper
from streamd.system.supervisor import Loop, Supervisor

REPORT_SECONDS = 300
MakePreparer = Callable[..., Preparer]
"""Takes the arguments of `Preparer`."""


@dataclass(frozen=True)
class Daemon:
    """What `run_daemon` needs of the parts. No part is given this."""

    loops: list[Loop]
    """In the order in which to start them."""
    viewer_routes: list[web.RouteDef]
    admin_routes: list[web.RouteDef]
    viewer_slots: ConnectionSlots
    clients: Clients
    air_loop: AirLoop
    hls: HlsOutput
    webrtc: WebRtcOutput
    presence: Presence
    status: Status
    reloader: Reloader
    long_shows: LongShows
    crashes: Crashes
    supervisor: Supervisor


async def build(
    settings: Settings, inputs: Inputs, state: StateDirectory, clock: Clock, random: Random, make_preparer: MakePreparer
) -> Daemon:
    """Returns with the stored state restored, and nothing running yet. Raises DatabaseFailed."""
    bus, channel = Bus(), settings.channel
    live, supervisor = LiveSettings(settings, bus.emit), Supervisor(clock)

    # The store
    meta, history = MetaStore(state.database, clock), History(state.database, clock)
    profile = await settle_profile(settings.prepare.profile, meta, ClipFolder(state.directory))
    format = replace(settings.format, profile=profile)
    slate = await asyncio.to_thread(make_slate, format, channel.name, inputs.slate_picture, channel.accent)
    marks = Marks(lambda: live.current, inputs.workflows)
    meta.write(format=format, notices={name: marks.mark(name) for name in ("", *settings.named_generators)})
    clip_store, standings = ClipStore(state, slate.encoding, marks.is_missing_from), Standings(state)
    prompt_store = PromptStore(state.database, clock)
    open_jobs, charges = OpenJobs(state, clock), ChargeStore(state.database, clock)
    sequences = Sequences(meta, clock)
    start = await sequences.begin_run()

    # Core
    context = GeneratorContext(clock, state.spool_dir, settings.prepare, state=state)
    generators = [
        build_generator(
            name, section, replace(context, api_key=inputs.api_keys[name], workflow=inputs.workflows.get(name))
        )
        for name, section in settings.named_generators.items()
    ]
    recipe = replace(recipe_for(settings), format=format)
    preparer = make_preparer(recipe, settings.prepare.workers, takes_requests=settings.takes_prompts)
    ambient, disk = AmbientPrompts(inputs.ambient, random), DiskReport(state, preparer)
    lineup = Lineup(inputs.shows, settings.timetable, clock.date_of, bus.emit)
    core = ChannelCore(
        [generator.spec for generator in generators],
        live.policy,
        fps=format.fps,
        prepare_workers=settings.prepare.workers,
        next_ambient=ambient.next,
        random=random,
        emit=bus.emit,
        disk_problem=disk.write_problem,
        shows=lineup,
    )

    # Prompts
    moderation, expansion = settings.prompts.moderation, settings.prompts.expansion
    moderator = OpenAiEndpoint(moderation, inputs.moderation_key) if moderation else None
    expander = OpenAiEndpoint(expansion, inputs.expansion_key, expansion.instructions) if expansion else None
    screener = Screener(core, live, await asyncio.to_thread(BlockList, inputs.blocked), moderator, expander, lineup)
    writing = WritingAhead(lineup, ambient, expander, screener, live) if expander else None
    senders = Senders(await asyncio.to_thread(state.sender_key))
    intake = Intake(core, live, prompt_store, screener, senders, clock)
    chats = [ChatState(chat.name) for chat in settings.chat]

    # Ingest
    requests = JobRequests(live, lineup, reference_takers(settings, inputs.workflows))
    checks = None
    if endpoint := settings.review.endpoint:
        reviewer = OpenAiEndpoint(endpoint, inputs.review_key)
        checks = PictureChecks(reviewer, settings.review.sample_seconds, recipe, core, clip_store, clock)
        bus.observe(checks.on_event)
    job_clips = JobClips(core, preparer, checks, clip_store, live, marks, clock)
    restarts = {each.spec.name: restart_for(each, settings.named_generators[each.spec.name]) for each in generators}
    healer = Healer(core, {name: each for name, each in restarts.items() if each}, clock, bus.emit)
    runner = JobRunner(generators, requests, core, job_clips, open_jobs, charges, healer, supervisor, clock)
    admission, filler = Admission(settings, clip_store, standings, senders), None
    recovery = Recovery(clip_store, admission, core, clock)
    if folder := settings.buffer.filler_dir:
        max_bytes = int(settings.buffer.filler_megabytes * MEGABYTE)
        filler = Filler(folder, max_bytes, core, preparer, clip_store, marks, clock, bus.emit)
    copier = Copier(core, preparer, clip_store, marks, filler.original_of if filler else lambda clip: None)

    # Playout and outputs
    read_ahead, feed = ReadAhead(core, clip_store, clock), Feed()
    beds = _music(settings, core, lineup, state, clock)
    music = (beds, Mixer(format, settings.prepare.loudness_lufs)) if beds else None
    hls = HlsOutput(format, slate, start, language_tag(show.language for show in lineup.shows.values()))
    webrtc = WebRtcOutput(settings.webrtc, format, clock)
    pushes = PushOutputs(settings.push, inputs.stream_keys, format)
    shared = SharedClips(core, live, marks, recipe, clip_store, state.directory)

    def wants_opus() -> bool:
        return webrtc.sessions > 0 or any(target.sound == "opus" for target in settings.push)

    air_loop = AirLoop(
        format, core, read_ahead, slate, feed, start, sequences.used, supervisor, clock, music, wants_opus
    )

    # Monitoring. The verdict names the first problem, so the reporters go from the most to the least pressing.
    alerts = AlertRoutes(inputs.webhook_url, inputs.notify_urls, channel.name, clock, bus.emit)
    broker, stage_times, loop_lag = BrokerState(), StageTimes(), LoopLag(clock)
    clients = Clients(settings.http.trusted_proxies, settings.http.allowed_origins, lambda: live.current.channel.url)
    slots = ConnectionSlots(settings.http.max_connections, clients, clock)
    heartbeat = Heartbeat(
        inputs.heartbeat_url, settings.alerts.heartbeat_seconds, partial(is_playing, air_loop, hls), clock
    )
    crashes, viewing = Crashes(meta, clock, bus.emit), Viewing(core, chats, pushes.may_reach_youtube, clock)
    journal = Journal(state.database, clock)
    reporters = [
        healer,
        *core.reporters,
        copier,
        *filter(None, [filler]),
        webrtc,
        pushes,
        screener,
        broker,
        alerts,
        disk,
    ]
    reporters += [
        live,
        air_loop,
        feed,
        preparer,
        clip_store,
        standings,
        stage_times,
        bus,
        *filter(None, [beds, writing]),
    ]
    reporters += [ChatReport(chats), shared, slots, recovery, supervisor, loop_lag, rates := Rates(clock)]
    reporters += [heartbeat, crashes, viewing]
    reporters.append(watch := Watch([*reporters], clock, bus.emit))
    status, metrics = Status(reporters, core.health.verdict, clock), Metrics(reporters, clock)
    bus.observe(log_event, meta.on_event, prompt_store.on_event, history.on_event, clip_store.on_event)
    bus.observe(standings.on_event, copier.on_event, viewing.on_event, journal.on_event)
    bus.observe(JournalKeeper(core, live.policy, journal, meta, clock).on_event)
    bus.observe(open_jobs.on_event, read_ahead.on_event, runner.on_event, LeadSampler(core, bus.emit).on_event)
    bus.observe(
        stage_times.on_event, metrics.on_event, rates.on_event, alerts.on_event, charges.on_event, shared.on_event
    )

    stored = await restore(
        database=state.database,
        meta=meta,
        history=history,
        clip_store=clip_store,
        prompt_store=prompt_store,
        charge_store=charges,
        workflows=inputs.workflows,
        senders=senders,
        live=live,
        core=core,
        lineup=lineup,
        screener=screener,
        admission=admission,
        recovery=recovery,
        filler=filler,
        copier=copier,
        standings=standings,
        runner=runner,
        alerts=alerts,
        watch=watch,
        healer=healer,
        read_ahead=read_ahead,
        clock=clock,
    )

    crashes.begin_run(stored, watch)
    long_shows = LongShows(settings, inputs, lineup, screener, stored.get("show_memories", {}))

    thumbnails, reports = Thumbnails(clip_store), Helper(make_report, seconds=REPORT_SECONDS, most_waiting=4)
    parts: dict[str, Loop] = {
        "reading clips": read_ahead.run,
        "preparing": preparer.run,
        "making thumbnails": thumbnails.run,
        "sharing clips": shared.run,
        "taking prompts": intake.run,
        "screening": screener.run,
        "copying clips": copier.run,
        "saving standings": standings.run,
        "recovering clips": recovery.run,
        "evicting reruns": partial(evict_reruns, core),
        "removing clips": clip_store.run,
        "saving": state.database.retry_writes,
        "checking the database": state.database.watch_integrity,
        "watching the disk": state.watch_space,
        "timing the event loop": loop_lag.run,
        "healing": healer.run,
        "making reports": reports.run,
        "sending the heartbeat": heartbeat.run,
        "alerting": alerts.run,
        "watching for problems": watch.run,
        "pushing": partial(pushes.run, feed, clock),
        "WebRTC": partial(webrtc.run, feed),
    }
    parts |= {"filler": partial(filler.run, state.directory)} if filler else {}
    parts |= {"music": beds.run} if beds else {}
    parts |= {"writing ahead": writing.run} if writing else {}
    parts |= {"checking pictures": checks.run} if checks else {}
    if settings.chat:
        from streamd.prompts.chat.readers import chat_readers  # Other channels need not load it.

        spent, removals = stored.get("chat_quota", {}), stored.get("chat_removals", [])
        parts |= chat_readers(settings.chat, chats, inputs.chat_keys, spent, removals, core, intake, clock, bus.emit)

    # Control
    saved = standings.saved
    actions = OperatorActions(
        core,
        live,
        intake,
        screener,
        filler,
        preparer,
        clip_store,
        lambda: map(senders.of, clients.forwarders),
        saved,
        clock,
        bus.emit,
    )
    if settings.mqtt:
        from streamd.control.mqtt.client import MqttClient  # Its libraries would slow every other channel's restart.

        mqtt = MqttClient(settings.mqtt, inputs.mqtt_password, broker, intake, actions, status.read, clock)
        bus.observe(mqtt.on_event)
        alerts.add_trial("MQTT", mqtt.send_test)
        parts["MQTT"] = mqtt.run
    presence = Presence(core, webrtc, clients, clock)
    parts["counting viewers"] = presence.run
    views = PromptViews(core, clock)
    bus.observe(views.on_event)
    viewer_routes = [
        *ChannelRoutes(core, live, marks, intake, lineup, views, air_loop.programme, format, hls.token, clock).table(),
        *ViewerPromptRoutes(core, intake, clients, views, shared).table(),
        *PlayerRoutes(core, clients, clock).table(),
        *AbuseReportRoutes(core, live, clients, senders, clock).table(),
        *(await asyncio.to_thread(ShareRoutes, shared, live, marks)).table(),
        *(BotRoutes(inputs.bot_token, core, intake, views).table() if inputs.bot_token else []),
        *HealthRoutes(air_loop, hls).table(),
        *HlsRoutes(hls).table(),
        *(WhepRoutes(webrtc, clients.limited_address).table() if settings.webrtc.enabled else []),
    ]
    admin_routes = [
        *StatusRoutes(status, metrics).table(),
        *OperatorPromptRoutes(core, actions, views, lineup).table(),
        *ActionRoutes(core, live, actions).table(),
        *ClipRoutes(core, clip_store, thumbnails, recovery, actions).table(),
        *AlertTestRoutes(alerts, bus.emit).table(),
        *HistoryRoutes(history, core, clock).table(),
        *ReportRoutes(partial(reports.call, state.directory / DATABASE_FILE), clock).table(),
        *HlsRoutes(hls).table(),  # For the console's picture, since the viewer port may be out of its reach.
    ]
    reloader = Reloader(live, inputs, core, ambient, lineup, screener, bus.emit)
    # HLS is first, because it must be subscribed before the first GOP is committed. Neither of these two can be begun
    # again in the middle of a timeline, and the job runner guards its own steps.
    loops: list[Loop] = [partial(hls.run, feed, clock), air_loop.run, partial(long_shows.then, runner.run)]
    loops += [partial(supervisor.keep_running, name, loop) for name, loop in parts.items()]
    return Daemon(
        loops,
        viewer_routes,
        admin_routes,
        slots,
        clients,
        air_loop,
        hls,
        webrtc,
        presence,
        status,
        reloader,
        long_shows,
        crashes,
        supervisor,
    )


def _music(
    settings: Settings, core: ChannelCore, lineup: Lineup, state: StateDirectory, clock: Clock
) -> MusicBeds | None:
    def folder_of(show: str | None) -> Path | None:
        return lineup.shows[show].music_dir if show else settings.sound.music_dir

    make_bed = partial(MusicBed, lufs=settings.sound.music_lufs, state_dir=state.directory, clock=clock)
    return MusicBeds(core, folder_of, make_bed) if settings.sound.music_dir or settings.shows else None
