"""Generators from their settings."""

from pathlib import Path

from streamd.generators.local.generator import LocalGenerator
from streamd.generators.protocol import Generator
from streamd.generators.rehearsal.generator import RehearsalGenerator
from streamd.generators.remote import OmniGenerator
from streamd.settings.generators import FolderSettings, GeneratorSettings, OmniSettings, RehearsalSettings
from streamd.settings.model import PrepareSettings


def prompted_generator(
    name: str, section: GeneratorSettings, api_key: str | None, spool: Path, limits: PrepareSettings
) -> Generator:
    """Any kind but `folder`, which alone needs the store."""
    assert not isinstance(section, FolderSettings)
    match section:
        case OmniSettings():
            return OmniGenerator(name, section, api_key, spool, limits.max_clip_bytes)
        case RehearsalSettings():
            return RehearsalGenerator(name, section)
        case _:
            return LocalGenerator(name, section, spool, limits.max_clip_seconds)
