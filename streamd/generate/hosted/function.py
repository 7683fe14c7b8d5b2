"""The process of a `python` generator: imports the user's function once, and calls it for each clip."""

import pkgutil
import sys
import traceback
from collections.abc import Callable

import numpy as np

from streamd.api import Request
from streamd.children import BlockingLink
from streamd.config_generators import PythonSettings
from streamd.core.failures import JobFailed, Reason
from streamd.generate.hosted.messages import Failed, Load, Loaded, Made, Make
from streamd.generate.hosted.output import describe, first_frame, hand_over


def call(function: Callable[[Request], object], make: Make, load: Load) -> Made | Failed:
    settings: PythonSettings = load.settings
    brief, image = make.brief, first_frame(make.brief)
    request = Request(
        prompt=brief.script,
        idea=brief.idea,
        seed=brief.seed,
        width=settings.width,
        height=settings.height,
        frames=settings.frames,
        output_path=make.file,
        first_frame=None if image is None else np.array(image),
        options=settings.options,
    )
    try:
        result = function(request)
    except Exception as error:
        traceback.print_exc()
        return Failed(brief.job_id, JobFailed(Reason.SERVER_ERROR, f"{settings.function} raised {describe(error)}"))
    return hand_over(result, make, load.max_seconds, _peak_gpu_megabytes())


def _peak_gpu_megabytes() -> float | None:
    torch = sys.modules.get("torch")
    return torch.cuda.max_memory_reserved() / 2**20 if torch and torch.cuda.is_initialized() else None


def main() -> None:
    link = BlockingLink()
    load: Load = link.receive()
    sys.path.insert(0, str(load.settings.path))
    try:
        function = pkgutil.resolve_name(load.settings.function)
    except Exception as error:
        traceback.print_exc()
        cause = f"cannot load {load.settings.function} ({describe(error)}); check function, path and python"
        link.send(Failed(None, JobFailed(Reason.CRASHED, cause)))
        return
    link.send(Loaded())
    while True:
        link.send(call(function, link.receive(), load))


if __name__ == "__main__":
    main()
