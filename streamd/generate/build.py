"""Generators from their settings."""

from pathlib import Path

from streamd.config import PrepareSettings
from streamd.config_generators import FolderSettings, GeneratorSettings, OmniSettings, RehearsalSettings
from streamd.generate.hosted.generator import HostedGenerator
from streamd.generate.protocol import Generator
from streamd.generate.rehearsal import RehearsalGenerator
from streamd.generate.vllm_omni import OmniGenerator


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
            return HostedGenerator(name, section, spool, limits.max_clip_seconds)
