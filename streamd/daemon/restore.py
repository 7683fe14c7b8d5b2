"""Puts back what the last run stored. This is the only place that does so, and the order matters."""

import contextlib
import hashlib
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.events import JobMeasured
from streamd.core.jobs.pace import JOBS_KEPT
from streamd.core.outlook.alerts import Incident
from streamd.core.prompts.requested import RequestedPrompt
from streamd.core.saved import SavedState
from streamd.core.spending.charge import Charge
from streamd.deliver.shared_clips import SharedClips
from streamd.ingest.admission import Admission, SortedClips
from streamd.ingest.filler import Filler
from streamd.ingest.recovery import Recovery
from streamd.ingest.reencoder import Reencoder
from streamd.ingest.runner import JobRunner
from streamd.monitoring.alerts.routes import AlertRoutes
from streamd.monitoring.alerts.watch import Watch
from streamd.playout.readahead import ReadAhead
from streamd.prompts.screening import Screener
from streamd.prompts.senders import Senders
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.live import LiveSettings
from streamd.settings.model import Settings
from streamd.settings.sections import MEGABYTE
from streamd.settings.workflow import Workflow
from streamd.store.charges import ChargeStore
from streamd.store.clip_records import StoredClip
from streamd.store.clips import ClipStore
from streamd.store.database import Database, DatabaseFailed
from streamd.store.history import History
from streamd.store.meta import Meta, MetaStore, Setup
from streamd.store.prompts import PromptStore
from streamd.store.sender_upgrade import key_senders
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
    reencoder: Reencoder,
    runner: JobRunner,
    alerts: AlertRoutes,
    watch: Watch,
    read_ahead: ReadAhead,
    shared: SharedClips,
    clock: Clock,
) -> Meta:
    """Returns the stored values, for parts that are built later. Raises DatabaseFailed."""
    stored = await meta.load()
    await _upgrade_senders(database, stored, senders)

    # Settings come first, because the rerun budget that applies to the clips may be a live change.
    live.restore(stored.get("settings", {}))

    # Clips come before prompts and jobs: a prompt or a job whose clip is stored must not be generated again.
    recorded, unrecorded = await clip_store.load(stored.get("clips_folder"))
    if clip_store.home is not None:
        meta.write(clips_folder=clip_store.home)
    if stored.keys().isdisjoint({"generators", "opened"}):
        _fit_the_budget(live, sum(entry.clip.size_bytes for entry in recorded) + sum(unrecorded.values()))
    clips = admission.sort(_keyed(entry, senders) for entry in [*recorded, *await recovery.restore(unrecorded)])
    setups = _setups(stored, live.current, workflows, clock.date())
    jobs = [job for name, setup in setups.items() for job in await history.job_times(name, setup["since"], JOBS_KEPT)]
    prompts, aired = await prompt_store.load(), await history.last_hour()
    core.restore(_saved_state(stored, clips, prompts, jobs, await charge_store.load(), aired, senders, clock))
    lineup.restore(stored.get("show_memories", {}), screener.blocks)
    core.follow_timetable(clock.now())
    if filler:
        filler.restore([*clips.usable, *clips.outdated], stored.get("removed_filler", []))
    reencoder.add(clips.outdated)
    shared.restore([*clips.usable, *clips.outdated])
    alerts.restore(stored.get("unsent_alerts", []))
    watch.restore(stored.get("open_alerts", []))

    # Jobs come after prompts, because a job is taken over only if its prompt is still queued.
    await runner.restore()
    kinds: dict[str, str] = {name: section.kind for name, section in live.current.named_generators.items()}
    meta.write(generators=kinds, generator_setups=setups)

    # Last, so that the first GOP can be footage and not the slate.
    await read_ahead.fill()
    return stored


async def _upgrade_senders(database: Database, stored: Meta, senders: Senders) -> None:
    if (key_hash := stored.get("sender_key_hash")) == senders.key_hash:
        return
    if key_hash and any(ban.sender for ban in stored.get("bans", [])):
        log.warning("sender-key has changed, so the bans of senders no longer match; put the old file back")
        return
    with contextlib.suppress(DatabaseFailed):  # They are keyed in memory all the same, and the next start tries again.
        await database.transact(partial(key_senders, senders.keyed, senders.key_hash))


def _keyed(entry: StoredClip, senders: Senders) -> StoredClip:
    if (sender := entry.clip.sender) and sender != (keyed := senders.keyed(sender)):
        return replace(entry, clip=replace(entry.clip, sender=keyed))
    return entry


def _fit_the_budget(live: LiveSettings, library_bytes: int) -> None:
    """A database that knows of no earlier run may have lost a live budget, and that must not cost footage."""
    if library_bytes > live.policy().rerun_bytes:
        live.change({"buffer.rerun_megabytes": (megabytes := math.ceil(library_bytes / MEGABYTE))})
        log.warning("the database has lost its settings; buffer.rerun_megabytes is now %d, so no clip goes", megabytes)


def _setups(stored: Meta, settings: Settings, workflows: Mapping[str, Workflow], date: float) -> dict[str, Setup]:
    """Since when each generator has had its present settings. Format 2 knows only its kind."""
    setups: dict[str, Setup] = {}
    for name, section in settings.named_generators.items():
        setup = section.model_dump_json(exclude={"price_per_hour", "price_per_second", "references"})
        setup += repr(workflows[name].graph) if name in workflows else ""
        digest = hashlib.sha256(setup.encode()).hexdigest()[:16]
        same_kind = stored.get("generators", {}).get(name) == section.kind
        last = stored.get("generator_setups", {}).get(name, Setup(digest=digest if same_kind else "", since=0))
        setups[name] = last if last["digest"] == digest else Setup(digest=digest, since=date)
    return setups


def _saved_state(
    stored: Meta,
    clips: SortedClips,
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
        bans=[replace(ban, sender=ban.sender and keyed(ban.sender)) for ban in stored.get("bans", [])],
        opened=stored.get("opened", False),
        learnt_supply=stored.get("learnt_supply"),
        dips=stored.get("dips", []),
        jobs=jobs,
        charges=charges,
        aired=aired,
        incident=Incident(incident["trouble"], clock.moment_of(incident["opened"])) if incident else None,
        clips=clips.usable,
        outdated_clips=clips.outdated,
        shelved_clips=clips.shelved,
        open_scenes=stored.get("open_scenes", []),
        chosen_show=stored.get("chosen_show"),
        show_on_air=stored.get("show_on_air"),
        prompts=[
            replace(prompt, sender=prompt.sender and keyed(prompt.sender), voters={*map(keyed, prompt.voters)})
            for prompt in prompts
        ],
    )
