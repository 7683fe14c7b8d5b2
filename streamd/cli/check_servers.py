"""The part of `streamd check` that asks ComfyUI servers for the nodes and files of their workflows."""

import asyncio

from streamd.cli.outside import faults_of
from streamd.core.values.failures import JobFailed
from streamd.settings.inputs import Inputs
from streamd.settings.loading import Mistake
from streamd.settings.model import Settings


def check_servers(settings: Settings, inputs: Inputs) -> tuple[list[Mistake], list[str]]:
    """Mistakes and notes. A server that is off is only a note, since the daemon waits for it."""
    mistakes, notes = list[Mistake](), list[str]()

    async def ask(number: int, name: str) -> None:
        try:
            mistakes.extend(
                [Mistake(f"generators[{number}]", each) for each in await faults_of(name, settings, inputs)]
            )
        except JobFailed as failure:
            notes.append(f"{name}: its nodes and model files are not checked: {failure}.")

    async def ask_all() -> None:
        numbered = enumerate(settings.named_generators, 1)
        await asyncio.gather(*(ask(number, name) for number, name in numbered if name in inputs.workflows))

    asyncio.run(ask_all())
    return mistakes, notes
