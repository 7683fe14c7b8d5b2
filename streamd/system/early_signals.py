"""Signals that come before the event loop is there to take them. It imports little, so that it is ready first."""

import signal
import sys

_hang_ups: list[int] = []


def catch() -> None:
    """SIGHUP is remembered, SIGTERM and SIGINT end the start cleanly, and a stray SIGUSR does nothing."""
    handlers = {
        signal.SIGHUP: lambda number, _: _hang_ups.append(number),
        signal.SIGTERM: lambda *_: sys.exit(),
        signal.SIGINT: lambda *_: sys.exit(),
        signal.SIGUSR1: lambda *_: None,
        signal.SIGUSR2: lambda *_: None,
    }
    for number, handler in handlers.items():
        signal.signal(number, handler)


def hung_up() -> bool:
    return bool(_hang_ups)
