"""Ten real minutes at supply 0.58 with slow motion, at 1344x768. The generator replays the sample clips."""

from pathlib import Path

from bench.common import cores_used, family, row, sample_clips, scratch, verdict
from tests.support.channel import Channel, generator

MEASURED_SECONDS = 600
REPLAYER = """
import itertools, time
from pathlib import Path
import av

numbers = itertools.count()

def make(request):
    clips = sorted(Path(request.options["folder"]).glob("*.mp4"))
    path = clips[next(numbers) % len(clips)]
    with av.open(path) as container:
        time.sleep(container.streams.video[0].frames / 24 / request.options["supply"])
    return path
"""


def replaying(directory: Path, supply: float) -> str:
    """A [[generators]] table that gives the sample clips in turn, at that supply."""
    (directory / "replayer.py").write_text(REPLAYER)
    options = f'options = {{ folder = "{sample_clips()}", supply = {supply} }}\n'
    return generator("python", function="replayer:make", frames=192) + options


def main() -> None:
    with (
        scratch() as directory,
        Channel(directory, "[buffer]\nmax_stretch = 2\n" + replaying(directory, 0.58)) as channel,
    ):
        before = channel.wait(lambda status: status["lead_seconds"] > 20, 600)
        cores = cores_used(family(channel.process), MEASURED_SECONDS)
        after = channel.status()
    aired = {kind: seconds - before["aired_seconds"][kind] for kind, seconds in after["aired_seconds"].items()}
    added = after["stretch"]["added_seconds"] - before["stretch"]["added_seconds"]
    row("warm-up, until the lead first passed 20 s", f"{before['uptime_seconds']:.0f} s")
    row("supply, and the mean stretch", f"{after['supply']:.2f}, {aired['fresh'] / (aired['fresh'] - added):.2f}x")
    row("all processes", f"{cores:.0%} of a core")
    verdict("fresh airtime", 100 * aired["fresh"] / sum(aired.values()), "%", at_least=100)
    verdict("GOPs that missed their air time", after["late_gops"], "", at_most=0)
