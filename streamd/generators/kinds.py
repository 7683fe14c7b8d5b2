"""The one table of generator kinds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from streamd.generators.comfyui.backend import comfyui_generator
from streamd.generators.context import GeneratorContext
from streamd.generators.fal.backend import fal_generator
from streamd.generators.folder.generator import FolderGenerator
from streamd.generators.local.generator import function_generator, local_omni_generator
from streamd.generators.protocol import Generator
from streamd.generators.rehearsal.generator import RehearsalGenerator
from streamd.generators.sglang.backend import sglang_generator
from streamd.generators.vllm_omni.backend import omni_generator
from streamd.settings.generators.common import GeneratorSection
from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.kinds import GeneratorSettings
from streamd.settings.generators.local import (
    DiffusersSettings,
    FolderSettings,
    LocalOmniSettings,
    PythonSettings,
    RehearsalSettings,
)
from streamd.settings.generators.servers import ComfySettings, OmniSettings, SglangSettings


@dataclass(frozen=True)
class GeneratorKind:
    settings: type[GeneratorSection]
    build: Callable[[str, Any, GeneratorContext], Generator]
    """From a name, an instance of `settings`, and the context."""


GENERATOR_KINDS = {
    "vllm-omni": GeneratorKind(OmniSettings, omni_generator),
    "comfyui": GeneratorKind(ComfySettings, comfyui_generator),
    "sglang": GeneratorKind(SglangSettings, sglang_generator),
    "fal": GeneratorKind(FalSettings, fal_generator),
    "vllm-omni-local": GeneratorKind(LocalOmniSettings, local_omni_generator),
    "python": GeneratorKind(PythonSettings, function_generator),
    "diffusers": GeneratorKind(DiffusersSettings, function_generator),
    "folder": GeneratorKind(FolderSettings, FolderGenerator),
    "rehearsal": GeneratorKind(RehearsalSettings, RehearsalGenerator),
}


def build_generator(name: str, settings: GeneratorSettings, context: GeneratorContext) -> Generator:
    return GENERATOR_KINDS[settings.kind].build(name, settings, context)
