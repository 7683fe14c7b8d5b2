"""Puts back what the last run stored. This is the only place that does so, and the order matters."""

from collections.abc import Iterable

from streamd.core.channel import ChannelCore
from streamd.core.outlook.alerts import Incident, Trouble
from streamd.core.outlook.learnt_supply import LearntSupply
from streamd.core.prompts.ban import Ban
from streamd.core.saved import SavedState
from streamd.generators.kinds import GENERATOR_KINDS
from streamd.ingest.filler import Filler
from streamd.ingest.reencoder import Reencoder
from streamd.ingest.runner import JobRunner
from streamd.monitoring.webhook import Webhook
from streamd.playout.readahead import ReadAhead
from streamd.settings.live import LiveSettings
from streamd.settings.model import Settings
from streamd.store.clips import ClipStore, StoredClip
from streamd.store.meta import MetaStore
from streamd.store.prompts import PromptStore
from streamd.system.clock import Clock


async def restore(
    *,
    meta: MetaStore,
    clip_store: ClipStore,
    prompt_store: PromptStore,
    live: LiveSettings,
    core: ChannelCore,
    filler: Filler | None,
    reencoder: Reencoder,
    runner: JobRunner,
    webhook: Webhook,
    read_ahead: ReadAhead,
    clock: Clock,
) -> None:
    stored = await meta.load()

    # Settings come first, because the rerun budget that applies to the clips may be a live change.
    live.restore(stored.get("settings", {}))

    # Clips come before prompts and jobs: a prompt or a job whose clip is stored must not be generated again.
    simulated_kinds = {name for name, kind in GENERATOR_KINDS.items() if kind.settings.simulated}
    rehearsals = {name for name, kind in stored.get("generators", {}).items() if kind in simulated_kinds}
    usable, outdated = _sort_clips(await clip_store.load(rehearsals), clip_store, live.current)
    incident, learnt = stored.get("incident"), stored.get("learnt_supply")
    core.restore(
        SavedState(
            slate_held=stored.get("slate", False),
            drained=stored.get("drained", []),
            bans=[Ban(**ban) for ban in stored.get("bans", [])],
            opened=stored.get("opened", False),
            learnt_supply=LearntSupply(**learnt) if learnt else None,
            dips=stored.get("dips", []),
            incident=Incident(Trouble(incident["trouble"]), clock.moment_of(incident["opened"])) if incident else None,
            clips=usable,
            outdated_clips=outdated,
            shelved_clips=[],
            prompts=await prompt_store.load(),
        )
    )
    if filler:
        filler.restore(usable, stored.get("removed_filler", []))
    reencoder.restore(outdated)
    webhook.restore(stored.get("unsent_alerts", []))

    # Jobs come after prompts, because a job is taken over only if its prompt is still queued.
    await runner.restore()
    meta.write(generators={name: section.kind for name, section in live.current.named_generators.items()})

    # Last, so that the first GOP can be footage and not the slate.
    await read_ahead.fill()


def _sort_clips(
    clips: Iterable[StoredClip], clip_store: ClipStore, settings: Settings
) -> tuple[list[StoredClip], list[StoredClip]]:
    """Those that can air as they are, and those that must be prepared again."""
    usable: list[StoredClip] = []
    outdated: list[StoredClip] = []
    rehearsing = any(generator.simulated for generator in settings.generators)
    for stored in clips:
        clip, current = stored.clip, stored.encoding == clip_store.encoding
        if clip.filler and not (settings.buffer.filler_dir and current):
            clip_store.remove(clip.id)  # It is only a copy of a file in the operator's folder.
        elif rehearsing or not clip.rehearsal:  # A first try-out must not turn up later on the real channel.
            (usable if current else outdated).append(stored)
    return usable, outdated
