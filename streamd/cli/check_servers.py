"""The part of `streamd check` that asks ComfyUI servers for the nodes and files of their workflows."""

import asyncio

from streamd.core.values.failures import JobFailed
from streamd.generators.comfyui.backend import comfyui_generator
from streamd.generators.context import GeneratorContext
from streamd.generators.examining import examine
from streamd.settings.generators.servers import ComfySettings
from streamd.settings.inputs import Inputs
from streamd.settings.loading import Mistake
from streamd.settings.model import Settings
from streamd.system.clock import Clock


def check_servers(settings: Settings, inputs: Inputs) -> tuple[list[Mistake], list[str]]:
    """Mistakes and notes. A server that is off is only a note, since the daemon waits for it."""
    mistakes, notes = list[Mistake](), list[str]()

    async def ask(number: int, name: str, section: ComfySettings) -> None:
        key, workflow = inputs.api_keys[name], inputs.workflows[name]
        context = GeneratorContext(Clock(), settings.state_dir, settings.prepare, key, workflow=workflow)
        generator = comfyui_generator(name, section, context)
        try:
            mistakes.extend([Mistake(f"generators[{number}]", fault) for fault in await examine(generator)])
        except JobFailed as failure:
            notes.append(f"{name}: its nodes and model files are not checked: {failure}.")
        finally:
            await generator.close()

    async def ask_all() -> None:
        numbered = enumerate(settings.named_generators.items(), 1)
        await asyncio.gather(*(ask(n, name, each) for n, (name, each) in numbered if isinstance(each, ComfySettings)))

    asyncio.run(ask_all())
    return mistakes, notes
