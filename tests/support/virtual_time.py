"""An event loop on a thread of its own, whose clock moves only when the test says so."""

import asyncio
import concurrent.futures
import selectors
import threading

from aiohttp import web

from streamd.system.clock import Clock

START, EPOCH = 1000.0, 1_900_000_000.0
PAUSE_EVERY_SECONDS = 4


class _Selector(selectors.DefaultSelector):
    """Where the loop would sleep until its next timer, this moves the clock there instead."""

    def __init__(self):
        super().__init__()
        self.now = self.horizon = START
        self.reached = None

    def select(self, timeout=None):
        if (ready := super().select(0)) or timeout == 0:
            return ready
        if self.now < self.horizon:
            self.now = self.horizon if timeout is None else min(self.now + timeout, self.horizon)
            return []
        if reached := self.reached:
            self.reached = None
            reached.set_result(None)
        return super().select(None)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, selector):
        super().__init__(selector)
        self.signal_handlers = {}

    def time(self):
        return self._selector.now

    def add_signal_handler(self, number, handler):
        self.signal_handlers[number] = handler

    def run_in_executor(self, executor, function, *arguments):
        """The loop waits for the work, so that no time passes while a thread is busy."""
        done = concurrent.futures.Future()
        try:
            done.set_result(executor.submit(function, *arguments).result() if executor else function(*arguments))
        except Exception as error:
            done.set_exception(error)
        return asyncio.wrap_future(done, loop=self)


class VirtualTime:
    def __init__(self):
        self._selector = _Selector()
        self.loop = _Loop(self._selector)
        self.clock = Clock(self.loop.time, lambda: self.loop.time() - START + EPOCH)
        self.meanwhile = None
        """Called every few simulated seconds, while the clock stands still."""
        self._next_pause = START
        self._servers = []
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def advance(self, seconds):
        """Returns once that time has passed and the loop has nothing left to do."""
        end = self.clock.now() + seconds
        while self.meanwhile and self._next_pause < end:
            self._advance(max(0, self._next_pause - self.clock.now()))
            self._next_pause = self.clock.now() + PAUSE_EVERY_SECONDS
            self.meanwhile()
            seconds = end - self.clock.now()
        self._advance(seconds)

    def _advance(self, seconds):
        selector, reached = self._selector, concurrent.futures.Future()

        def set_horizon():
            selector.horizon, selector.reached = selector.now + seconds, reached

        self.loop.call_soon_threadsafe(set_horizon)
        reached.result()

    def stall(self, seconds):
        """As if one callback had taken that long."""
        self.loop.call_soon_threadsafe(self.spend, seconds)
        self.advance(0)

    def spend(self, seconds):
        """As `stall`, from within a callback."""
        self._selector.now += seconds

    def wait_for(self, condition, seconds=120, describe=lambda: "", step=0.25):
        deadline = self.clock.now() + seconds
        self.advance(0)
        while not (result := condition()):
            assert self.clock.now() < deadline, f"not true after {seconds} simulated seconds\n{describe()}"
            self.advance(step)
        return result

    def run(self, coroutine):
        future = asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        self.wait_for(future.done)
        return future.result()

    def serve(self, app):
        """Serves it on this loop, so that its delays are simulated too. Returns its address."""
        self._servers.append(runner := web.AppRunner(app, shutdown_timeout=0.1, access_log=None))
        self.run(runner.setup())
        self.run(web.TCPSite(runner, "127.0.0.1", 0).start())
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    def stop_serving(self):
        while self._servers:
            self.run(self._servers.pop().cleanup())

    def close(self):
        async def cancel_the_rest():
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

        self.stop_serving()
        self.run(cancel_the_rest())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
