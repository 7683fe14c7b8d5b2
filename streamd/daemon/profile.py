"""Which H.264 profile a run encodes in. Another one than the stored clips' would need a copy of each."""

import asyncio
import logging

from streamd.media.format import Profile
from streamd.store.clip_folder import ClipFolder
from streamd.store.meta import MetaStore

log = logging.getLogger(__name__)


async def settle_profile(setting: Profile | None, meta: MetaStore, folder: ClipFolder) -> Profile:
    """Call it before this run stores anything, which would look like an earlier run. Raises DatabaseFailed."""
    stored = await meta.load()
    profile = setting or stored.get("profile") or await asyncio.to_thread(folder.profile)
    profile = profile or ("baseline" if stored else "high")
    if profile != stored.get("profile"):
        meta.write(profile=profile)
        if profile == "baseline" and not setting:
            log.info('this channel keeps H.264 Baseline; prepare.profile = "high" would save bits in new clips')
    return profile
