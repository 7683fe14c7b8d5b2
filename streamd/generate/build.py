"""Generators from their settings."""

from pathlib import Path

from streamd.config import FolderSettings, OmniSettings, RehearsalSettings, Settings
from streamd.generate.folder import FolderGenerator
from streamd.generate.protocol import Generator
from streamd.generate.rehearsal import RehearsalGenerator
from streamd.generate.vllm_omni import OmniGenerator
from streamd.store.library import Library


def build_generator(name: str, settings: Settings, api_key: str | None, spool: Path, library: Library) -> Generator:
    match section := settings.named_generators[name]:
        case OmniSettings():
            return OmniGenerator(name, section, api_key, spool, settings.prepare.max_clip_bytes)
        case FolderSettings():
            return FolderGenerator(name, section, library, settings.state_dir)
        case RehearsalSettings():
            return RehearsalGenerator(name, section)
