"""Puts back what the last run stored. This is the only place that does so, and the order matters."""

import contextlib
import hashlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.events import JobMeasured
from streamd.core.pool.job_times import JOBS_KEPT
from streamd.core.saved import SavedState
from streamd.core.values.alerts import Incident
from streamd.core.values.charge import Charge
from streamd.core.values.entry import BlockReason, Entry
from streamd.core.values.requested import TAKEN_OFF_AIR, PromptState, RequestedPrompt
from streamd.ingest.admission import Admission
from streamd.ingest.copier import Copier
from streamd.ingest.filler import Filler
from streamd.ingest.healer import Healer
from streamd.ingest.recovery import Recovery
from streamd.ingest.runner import JobRunner
from streamd.media.size import Size
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.monitoring.alerts.watch import Watch
from streamd.playout.readahead import ReadAhead
from streamd.prompts.screening import Screener
from streamd.prompts.senders import Senders
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.generators.common import RestartKeys
from streamd.settings.live import LiveSettings
from streamd.settings.model import Settings
from streamd.settings.sections import MEGABYTE
from streamd.settings.workflow import Workflow
from streamd.store.charges import ChargeStore
from streamd.store.clips import ClipStore
from streamd.store.database import Database, DatabaseFailed
from streamd.store.history import History
from streamd.store.meta import Meta, MetaStore, Setup
from streamd.store.prompts import PromptStore
from streamd.store.sender_upgrade import key_senders
from streamd.store.standings import Standings
from streamd.system.clock import Clock

log = logging.getLogger(__name__)


async def restore(
    *,
    database: Database,
    meta: MetaStore,
    history: History,
    clip_store: ClipStore,
    prompt_store: PromptStore,
    charge_store: ChargeStore,
    workflows: Mapping[str, Workflow],
    senders: Senders,
    live: LiveSettings,
    core: ChannelCore,
    lineup: Lineup,
    screener: Screener,
    admission: Admission,
    recovery: Recovery,
    filler: Filler | None,
    copier: Copier,
    standings: Standings,
    runner: JobRunner,
    alerts: AlertRoutes,
    watch: Watch,
    healer: Healer,
    read_ahead: ReadAhead,
    clock: Clock,
) -> Meta:
    """Returns the stored values, for parts that are built later. Raises DatabaseFailed."""
    stored = await meta.load()
    if "sender_key_hash" not in stored:
        with contextlib.suppress(
            DatabaseFailed
        ):  # They are keyed in memory all the same, and the next start tries again.
            await database.transact(partial(key_senders, senders.keyed, senders.key_hash))

    # Settings come first, because the rerun budget that applies to the clips may be a live change.
    live.restore(stored.get("settings", {}), stored.get("replaced_settings", {}))

    # Clips come before prompts and jobs: a prompt or a job whose clip is stored must not be generated again.
    recorded, unrecorded = await clip_store.load(stored.get("clips_folder"))
    if clip_store.home is not None:
        meta.write(clips_folder=clip_store.home)
    await standings.load({*unrecorded, *(each.clip.id for each in recorded)})
    if stored.get("sender_key_hash", senders.key_hash) != senders.key_hash:
        if any(ban.sender for ban in standings.bans()):
            log.warning("sender-key has changed, so the bans of senders no longer match; put the old file back")
        else:
            meta.write(sender_key_hash=senders.key_hash)
    recovered = await recovery.restore(unrecorded)
    clips = [*admission.entries_of(recorded), *admission.entries_of(recovered, from_files=True)]
    setups = _setups(stored, live.current, workflows, clock.date())
    jobs = [job for name, setup in setups.items() for job in await history.job_times(name, setup["since"], JOBS_KEPT)]
    prompts, aired = await prompt_store.load(), await history.last_hour()
    core.restore(
        _saved_state(stored, standings, clips, prompts, jobs, await charge_store.load(), aired, senders, clock)
    )
    stopped = set(standings.marked("prompt"))
    for prompt in (prompt for prompt in core.prompts.having(*PromptState) if prompt.id in stopped):
        core.takedowns.stop_prompt(
            prompt, PromptState.CANCELLED, TAKEN_OFF_AIR
        )  # It was stopped after this database was backed up.
    if stored.get("ledger_lost") or ("generators" not in stored and recovered):
        for name in (
            name for name, each in live.current.named_generators.items() if each.price and live.policy().per_day
        ):
            core.scheduler.drain(name, True)
            log.error("the day's spending is not known, so %s gets no jobs until: streamd set --resume %s", name, name)
        meta.write(ledger_lost=False)
    lineup.restore(stored.get("show_memories", {}), screener.blocks)
    core.follow_timetable(clock.now())
    if filler:
        filler.restore([*recorded, *recovered], stored.get("removed_filler", []))
    copier.add(clips)
    if waiting := sum(BlockReason.COPY in entry.standing.blocks for entry in clips):
        log.info("%d stored clips need a copy for these settings; their masters stay as they are", waiting)
    if size_bytes := core.library.shelves.waiting_cut()[0]:
        log.warning(
            "the library is %.1f MB over its budget, and stays so until: streamd state trim", size_bytes / MEGABYTE
        )
    alerts.restore(stored.get("unsent_alerts", []))
    watch.restore(stored.get("open_alerts", []))
    healer.restore(stored.get("open_alerts", []))

    # Jobs come after prompts, because a job is taken over only if its prompt is still queued.
    await runner.restore()
    kinds: dict[str, str] = {name: section.kind for name, section in live.current.named_generators.items()}
    sizes = {g.name: [*map(str, g.spec.sizes)] for g in core.scheduler.prompted if g.ladder.has_choice}
    meta.write(generators=kinds, generator_setups=setups, generator_sizes=sizes)

    # Last, so that the first GOP can be footage and not the slate.
    await read_ahead.fill()
    return stored


def _setups(stored: Meta, settings: Settings, workflows: Mapping[str, Workflow], date: float) -> dict[str, Setup]:
    """Since when each generator has had its present settings. Format 2 knows only its kind."""
    setups: dict[str, Setup] = {}
    for name, section in settings.named_generators.items():
        unrelated = {"price_per_hour", "price_per_second", "references", "check_output", "keep_media", "sizes"}
        setup = section.model_dump_json(exclude=unrelated | RestartKeys.model_fields.keys())
        if workflow := workflows.get(name):
            setup += repr(workflow.graph_at(Size(0, 0)) if section.listed_sizes else workflow.graph)
        digest = hashlib.sha256(setup.encode()).hexdigest()[:16]
        same_kind = stored.get("generators", {}).get(name) == section.kind
        last = stored.get("generator_setups", {}).get(name, Setup(digest=digest if same_kind else "", since=0))
        setups[name] = last if last["digest"] == digest else Setup(digest=digest, since=date)
    return setups


def _saved_state(
    stored: Meta,
    standings: Standings,
    clips: list[Entry],
    prompts: list[RequestedPrompt],
    jobs: list[JobMeasured],
    charges: list[Charge],
    aired: list[tuple[float, bool]],
    senders: Senders,
    clock: Clock,
) -> SavedState:
    incident, keyed = stored.get("incident"), senders.keyed
    return SavedState(
        slate_held=stored.get("slate", False),
        drained=stored.get("drained", []),
        bans=[replace(ban, sender=ban.sender and keyed(ban.sender)) for ban in standings.bans()],
        opened=stored.get("opened", False),
        learnt_supply=stored.get("learnt_supply"),
        dips=stored.get("dips", []),
        jobs=jobs,
        charges=charges,
        aired=aired,
        incident=Incident(incident["trouble"], clock.moment_of(incident["opened"])) if incident else None,
        clips=clips,
        applied_block_list=standings.applied_block_list(),
        barred_content=standings.marked("content"),
        open_scenes=stored.get("open_scenes", []),
        chosen_show=stored.get("chosen_show"),
        show_on_air=stored.get("show_on_air"),
        prompts=[
            replace(prompt, sender=prompt.sender and keyed(prompt.sender), voters={*map(keyed, prompt.voters)})
            for prompt in prompts
        ],
    )
