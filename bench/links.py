"""The frames that a WebRTC page shows each second once its link turns bad. It needs `tests/isolated.sh`."""

from statistics import mean

from bench.common import row, sample_clips, verdict
from bench.releases import release
from tests.support.link import Link
from tests.support.weak_links import LINKS, SMALLER, watch_on_each


def main() -> None:
    link = Link()
    with release(2) as old:
        for label, renditions, environment in (
            ("release 2, with a smaller rendition", SMALLER, {"PYTHONPATH": str(old)}),
            ("with a smaller rendition", SMALLER, None),
            ("with one rendition", "", None),
        ):
            row(label, "")
            for name, seen in watch_on_each(link, sample_clips(), renditions, LINKS, environment).items():
                frames = seen["frames"]
                row(f"  {name}: {mean(frames[5:]):.1f} a second after 5 s, on {seen['to']}", str(frames))
                if "kbps" in LINKS[name] and not environment:
                    verdict("    moved after", seen["moved"] or float("inf"), " s", at_most=5)
