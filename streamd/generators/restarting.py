"""The two ways to start a generator afresh: load its model again, or run the command that restarts its server."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from streamd.generators.local.generator import LocalGenerator
from streamd.generators.protocol import Generator
from streamd.settings.generators.common import GeneratorSection, RestartKeys
from streamd.system.printed import logged_output
from streamd.system.secrets import child_environment

RELOAD_WAIT_SECONDS = 10.0


class RestartFailed(Exception):
    """The message gives the cause, as a clause. It leaves out the arguments, which may hold a secret."""


@dataclass(frozen=True)
class Restart:
    way: Literal["reload", "restart"]
    run: Callable[[], Awaitable[None]]
    wait_seconds: float
    """How long it gets to help, the first time."""


def restart_for(generator: Generator, section: GeneratorSection) -> Restart | None:
    if isinstance(generator, LocalGenerator):
        return Restart("reload", generator.unload, RELOAD_WAIT_SECONDS)
    if isinstance(section, RestartKeys) and section.restart_command:
        return Restart("restart", partial(_run_command, generator.spec.name, section), section.restart_wait_seconds)
    return None


async def _run_command(name: str, keys: RestartKeys) -> None:
    try:
        async with logged_output(f"the restart_command of {name}", may_leave_a_server=True) as output:
            process = await asyncio.create_subprocess_exec(
                *keys.restart_command,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=child_environment(runs_a_model=True),
                start_new_session=True,
            )
            try:
                async with asyncio.timeout(keys.restart_timeout_seconds):
                    status = await process.wait()
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
    except TimeoutError:
        raise RestartFailed(f"its restart_command was stopped after {keys.restart_timeout_seconds:g} s") from None
    except OSError as error:
        raise RestartFailed(f"its restart_command cannot be run ({error.strerror})") from None
    if status:
        raise RestartFailed(f"its restart_command ended with status {status}")
