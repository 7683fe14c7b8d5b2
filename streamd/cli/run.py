"""`streamd run`."""

import asyncio
import contextlib
import gc
import os
import random
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import click

from streamd.cli.options import SettingsRefused, channel_options, settings_from
from streamd.daemon.resources import StartupResources, acquire_resources
from streamd.settings.inputs import Inputs, read_inputs
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings
from streamd.store.database import StateError
from streamd.store.layout import TOKEN_FILE
from streamd.system.clock import Clock
from streamd.system.output import Output, open_closed_streams
from streamd.system.ports import CannotListen

THREADS = 32
"""For disk work. A folder on a mount that hangs takes a few, and reading ahead must still find one."""
SWITCH_SECONDS = 0.0002
"""The sound encoders take the GIL some 200 times a second. At Python's 5 ms, any busy thread would make air late."""
EXIT_SECONDS = 8
"""After a stop, the process ends by then even if a thread is stuck on a disk."""


@click.command()
@channel_options
@click.option("--verbose", "-v", is_flag=True, help="Log every clip and rerun.")
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="JSON lines have time, level and message.",
)
# For tests only: clips' ids are drawn from it, so two runs on one state directory must not share a seed.
@click.option("--seed", type=int, hidden=True, envvar="STREAMD_TEST_SEED")
def run(verbose: bool, log_format: str, seed: int | None, **options: Any) -> None:
    """Put the channel on air. With no generator, it airs a rehearsal."""
    open_closed_streams()
    random.seed(seed)  # The libraries' backoffs draw from it.
    forced_exit = threading.Timer(EXIT_SECONDS, os._exit, [1])
    try:
        settings = settings_from(**options)
        inputs = read_inputs(settings, quickly=True)
        clock = Clock()
        with acquire_resources(settings, clock) as resources, contextlib.ExitStack() as stack:
            # Loaded only now that the ports are taken: meanwhile players wait in their queues, and are not refused.
            # Stock hls.js gives up after three refusals in a row.
            gc.disable()
            stack.callback(gc.enable)
            from streamd.cli.loop import run_until_stopped
            from streamd.daemon.run import run_daemon
            from streamd.system import logs

            logs.set_up(verbose=verbose, as_json=log_format == "json")
            if log_format == "json" and options["config"]:
                logs.log.info("using %s", options["config"])
            if not options["config"] and all(each.simulated for each in settings.generators):
                logs.log.info("there is no ./streamd.toml, so this is a rehearsal; streamd init starts a channel")
            one_line = logs.log.info if log_format == "json" or logs.to_journal() else None
            announce = partial(_announce, settings, inputs, resources, one_line)
            read_again = partial(settings_from, **options)
            daemon = run_daemon(settings, inputs, resources, read_again, announce, clock, random.Random(seed))
            run_until_stopped(_host(daemon, forced_exit))
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    except (StateError, CannotListen) as error:
        raise click.ClickException(str(error)) from error
    finally:
        forced_exit.cancel()


async def _host(daemon: Awaitable[None], forced_exit: threading.Timer) -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    try:
        await daemon
    finally:
        forced_exit.start()


def _announce(settings: Settings, inputs: Inputs, resources: StartupResources, log: Callable[..., None] | None) -> None:
    gc.freeze()  # So that no collection need pause playout to look at the libraries' objects, or the stored clips.
    gc.enable()
    token = "the one you set" if inputs.admin_token else f"in {settings.state_dir / TOKEN_FILE}"
    if log:
        log("on air at %s, with the console at %s (token: %s)", resources.viewer_url, resources.admin_url, token)
        return
    Output(1).write(
        f"{settings.channel.name} is on air. Ctrl-C stops it.\n"
        f"  Watch    {resources.viewer_url}\n"
        f"  Console  {resources.admin_url}  (token: {token})\n"
        f"  Metrics  {resources.admin_url}metrics\n"
    )
