"""The reader that each [[chat]] table asks for."""

from collections.abc import Mapping, Sequence

from streamd.core.channel import ChannelCore
from streamd.core.events import Emit
from streamd.prompts.chat.quota import Quotas
from streamd.prompts.chat.removals import Removals
from streamd.prompts.chat.room import Room
from streamd.prompts.chat.state import ChatState
from streamd.prompts.chat.twitch import TwitchReader
from streamd.prompts.chat.youtube import YouTubeReader
from streamd.prompts.intake import Intake
from streamd.settings.chat import ChatSettings, TwitchSettings
from streamd.system.clock import Clock
from streamd.system.supervisor import Loop


def chat_readers(
    chats: Sequence[ChatSettings],
    states: Sequence[ChatState],
    keys: Mapping[str, str | None],
    spent: Mapping[str, tuple[str, int]],
    removed: Sequence[str],
    core: ChannelCore,
    intake: Intake,
    clock: Clock,
    emit: Emit,
) -> dict[str, Loop]:
    """By the name of each as a part of the daemon. Call it once core's prompts are restored."""
    quotas, removals, loops = Quotas(clock, emit, spent), Removals(emit, removed), dict[str, Loop]()
    for chat, state in zip(chats, states, strict=True):
        hear, name = Room(chat, state, core, intake, clock, emit).hear, f"reading chat {chat.name}"
        if isinstance(chat, TwitchSettings):
            loops[name] = TwitchReader(chat, state, hear, clock).run
        else:
            loops[name] = YouTubeReader(chat, keys[chat.name] or "", quotas, removals, state, hear, clock).run
    return loops
