"""Preparing each 1344x768 sample MP4 with the fast preset, sound and the clip file included, in either profile."""

from functools import partial
from pathlib import Path

from bench.common import race, sample_clips, scratch, verdict
from streamd.media.footage import MediaFile
from streamd.prepare.pipeline import prepare
from streamd.prepare.preparer import recipe_for
from streamd.settings.model import Settings
from streamd.store.clipfile import ClipWriter


def prepare_file(source: Path, destination: Path, stretch: float = 1, profile: str = "high") -> float:
    recipe = recipe_for(Settings(prepare={"profile": profile}))
    with ClipWriter(destination, recipe.format) as writer:
        for gop in prepare(MediaFile(source), recipe, stretch=stretch):
            writer.write(gop)
    return writer.frames / recipe.format.fps


def main() -> None:
    with scratch() as directory:
        jobs = {
            f"{path.name}, {profile}": partial(prepare_file, path, directory / "clip.mp4", profile=profile)
            for path in sorted(sample_clips().glob("*.mp4"))
            for profile in ("high", "baseline")
        }
        for name, seconds in race(jobs, rounds=3).items():
            verdict(f"{name}, against real time", jobs[name]() / seconds, "x", at_least=1.8)
