"""Standard output and error, which may be closed, or full because nobody reads them."""

import atexit
import contextlib
import os
import queue
import threading

MOST_PENDING = 10_000
LAST_WORDS_SECONDS = 1


def open_closed_streams() -> None:
    """Or the next file to be opened would take a stream's number, and children would print into it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class Output:
    """A thread writes the text, which is dropped while that is stuck. It holds no lock that the exit would wait for."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending: queue.Queue[str | None] = queue.Queue(MOST_PENDING)
        self._thread = threading.Thread(target=self._run, name="output", daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    def write(self, text: str | None) -> None:
        with contextlib.suppress(queue.Full):
            self._pending.put_nowait(text)

    def _finish(self) -> None:
        self.write(None)
        self._thread.join(LAST_WORDS_SECONDS)

    def _run(self) -> None:
        while (text := self._pending.get()) is not None:
            data = text.encode(errors="backslashreplace")
            with contextlib.suppress(OSError):
                while data:
                    data = data[os.write(self._descriptor, data) :]
