"""Asks a generator's server whether it has what the settings need, without starting a job."""

import asyncio

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import Generator
from streamd.generators.remote import RemoteGenerator

ANSWER_SECONDS = 15


async def examine(generator: Generator) -> list[str]:
    """Each fault with its fix. Raises JobFailed if the server does not answer."""
    if not isinstance(generator, RemoteGenerator):
        return []
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await generator.examine()
    except TimeoutError:
        raise JobFailed(FailureReason.CONNECTION, f"the server did not answer in {ANSWER_SECONDS} s") from None
    except JobFailed as failure:
        if failure.reason.permanent:
            return [failure.message]
        raise
