"""Checks that a generator's interpreter holds this version of streamd, since the two exchange pickled objects."""

import asyncio
import contextlib
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE

from streamd import __version__
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.system.secrets import child_environment

# It must work with every release, so it uses nothing but the public name.
_QUESTION = "import streamd; print('streamd-version', streamd.__version__)"


async def require_same_version(python: str) -> None:
    """Raises JobFailed if it does not, and OSError if the interpreter cannot be started."""
    process = await asyncio.create_subprocess_exec(
        python, "-P", "-c", _QUESTION, stdin=DEVNULL, stdout=PIPE, env=child_environment(runs_a_model=True)
    )
    try:
        output, _ = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    fix = f"install streamd {__version__} into it, which needs Python 3.11 or newer"
    if not (answer := re.search(r"streamd-version (\S{1,40})", output.decode(errors="replace"))):
        raise JobFailed(FailureReason.CRASHED, f"{python} cannot import streamd; {fix}")
    if answer[1] != __version__:
        fix = "restart streamd" if python == sys.executable else f"install streamd {__version__} into it"
        raise JobFailed(
            FailureReason.CRASHED, f"{python} has streamd {answer[1]} and the daemon is {__version__}; {fix}"
        )
