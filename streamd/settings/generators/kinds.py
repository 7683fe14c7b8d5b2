"""Any one generator's settings, and its name."""

from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.local import (
    DiffusersSettings,
    FolderSettings,
    LocalOmniSettings,
    PythonSettings,
    RehearsalSettings,
)
from streamd.settings.generators.servers import ComfySettings, OmniSettings, SglangSettings

GeneratorSettings = (
    OmniSettings
    | ComfySettings
    | SglangSettings
    | FalSettings
    | LocalOmniSettings
    | PythonSettings
    | DiffusersSettings
    | FolderSettings
    | RehearsalSettings
)


def generator_names(generators: list[GeneratorSettings]) -> list[str]:
    """A generator without a name is called after its kind, and numbered if there are several."""
    kinds = [generator.kind for generator in generators]
    return [
        generator.name or (kind if kinds.count(kind) == 1 else f"{kind}-{kinds[: index + 1].count(kind)}")
        for index, (generator, kind) in enumerate(zip(generators, kinds, strict=True))
    ]
