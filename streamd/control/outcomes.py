"""What an operator is told that an action on a clip has done."""

from streamd.core.review.clip_actions import ClipAction
from streamd.core.values.entry import BLOCK_WORDS, ClipState, Entry

_DONE = {
    "reinstate": "It is no longer withheld",
    "release": "It has passed review",
    "dismiss": "Its reports are dismissed",
}


def outcome(action: ClipAction, entry: Entry | None) -> str:
    if not entry:
        return "The clip is removed." if action == "remove" else "It is deleted, since another take has its place."
    if action in ("pin", "unpin"):
        return "Its scene is pinned." if action == "pin" else "Its scene is no longer pinned."
    if action in ("withhold", "remove"):
        return "Its job is stopped, and its clip will not air." if entry.state is ClipState.MAKING else "It is off air."
    reasons = [words for reason, words in BLOCK_WORDS.items() if reason in entry.standing.blocks]
    reasons += ["it has not passed review"] if entry.standing.hold else []
    return _DONE[action] + (f", but it stays off air: {', and '.join(reasons)}." if reasons else ", and it may air.")
