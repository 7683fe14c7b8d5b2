"""The process of a `python` generator: imports the user's function once, and calls it for each clip."""

import io
import pkgutil
import sys
import time
import traceback
from collections.abc import Callable

import numpy as np
from PIL import Image

from streamd.api import Request
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.local.messages import Failed, HeldUp, Load, Loaded, Made, Make
from streamd.generators.local.output import describe, first_frame, hand_over
from streamd.settings.generators.local import PythonSettings
from streamd.system.connection import BlockingConnection


def call(
    function: Callable[[Request], object], make: Make, load: Load, connection: BlockingConnection
) -> Made | Failed:
    settings: PythonSettings = load.settings
    request, image = make.request, first_frame(make.request)
    size = request.size or settings.size
    argument = Request(
        prompt=request.script,
        idea=request.idea,
        seed=request.seed,
        width=size.width,
        height=size.height,
        frames=settings.frames,
        output_path=make.file,
        first_frame=None if image is None else np.array(image),
        options=settings.options,
        reference_images=[np.array(Image.open(io.BytesIO(f.data))) for f in request.references if f.kind == "image"],
        reference_audio=[file.data for file in request.references if file.kind == "audio"],
    )
    try:
        result = function(argument)
    except Exception as error:
        traceback.print_exc()
        return Failed(
            request.job_id, JobFailed(FailureReason.SERVER_ERROR, f"{settings.function} raised {describe(error)}")
        )
    while isinstance(reply := hand_over(result, make, load.max_seconds, _peak_gpu_megabytes()), HeldUp):
        connection.send(reply)
        time.sleep(reply.seconds)
    return reply


def _peak_gpu_megabytes() -> float | None:
    torch = sys.modules.get("torch")
    return torch.cuda.max_memory_reserved() / 2**20 if torch and torch.cuda.is_initialized() else None


def main() -> None:
    connection = BlockingConnection()
    load: Load = connection.receive()
    sys.path.insert(0, str(load.settings.path))
    try:
        function = pkgutil.resolve_name(load.settings.function)
    except Exception as error:
        traceback.print_exc()
        cause = f"cannot load {load.settings.function} ({describe(error)}); check function, path and python"
        connection.send(Failed(None, JobFailed(FailureReason.CRASHED, cause)))
        return
    connection.send(Loaded())
    while True:
        connection.send(call(function, connection.receive(), load, connection))


if __name__ == "__main__":
    main()
