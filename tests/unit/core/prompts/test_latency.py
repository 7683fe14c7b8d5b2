"""Players' reports."""

import contextlib

from streamd.core.events import PlayerStalled, PromptOnScreen
from streamd.core.prompts.latency import Latency
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import Refused
from streamd.core.values.requested import RequestedPrompt
from tests.support.simulation import policy


def test_one_client_cannot_skew_the_figures():
    events, queue = [], PromptQueue(policy, lambda event: None)
    latency = Latency(queue, events.append)
    queue.add(RequestedPrompt("p", "x", received=100))

    def shown(prompt, now):
        with contextlib.suppress(Refused):
            return latency.shown(prompt, "hls", "me", now)

    assert shown("p", 105) is None
    latency.first_frame_due("p", air_time=110)
    assert [shown("p", now) for now in (109.9, 111, 112, 121)] == [None, 11, 12, None]
    assert shown("other", 111) is None
    for tick in range(100):
        latency.player_stalled("hls", "me", 111 + tick / 100)
    assert events[1:] == [PromptOnScreen("hls", 11, 1, "p"), PlayerStalled("hls", "me")]
    for client in range(1000):
        latency.shown("p", "hls", str(client), 111)
    assert sum(isinstance(event, PromptOnScreen) for event in events) == 100
