"""The process of a `python` or `diffusers` generator: loads its function once, and calls it for each clip."""

import pkgutil
import sys
import traceback
from collections.abc import Callable

from streamd.api import Request
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.local.calls import Calls
from streamd.generators.local.messages import Failed, Load, Loaded, Loading
from streamd.generators.local.output import describe
from streamd.h3.rules import lora_scale
from streamd.h3_diffusers.errors import CannotLoad
from streamd.settings.generators.local import INSTALL_DIFFUSERS, DiffusersSettings, PythonSettings
from streamd.system.connection import BlockingConnection

Function = Callable[[Request], object]


def _import(settings: PythonSettings) -> Function:
    sys.path.insert(0, str(settings.path))
    function: Function = pkgutil.resolve_name(settings.function)
    return function


def _load_h3(settings: DiffusersSettings, report: Callable[[str], None]) -> Function:
    report("importing diffusers")
    try:
        from streamd.h3_diffusers.gpu import select_gpu

        if settings.device != "cpu":
            select_gpu(settings.device)
        from streamd.h3_diffusers.loading import load
    except (ImportError, RuntimeError) as error:
        cause: BaseException = error
        while cause.__cause__:  # These libraries import lazily, and wrap what goes wrong.
            cause = cause.__cause__
        matching = (
            "" if isinstance(cause, ModuleNotFoundError) else "give torch the torchvision that was built for it, "
        )
        raise CannotLoad(f"an import fails ({describe(cause)}); {matching}{INSTALL_DIFFUSERS}") from error
    return load(
        report,
        model=settings.model,
        steps=settings.steps or settings.rules.steps,
        clip_pixels=settings.size.area * settings.frames,
        device=settings.device,
        offload=None if settings.offload == "auto" else settings.offload,
        lora=(lora.path, lora_scale(lora.path.name, lora.scale)) if (lora := settings.lora) else None,
        flow_shift=settings.flow_shift or (settings.rules.flow_shift if settings.rules.fixed else None),
        attention=settings.attention,
        compile=settings.compile,
    )


def main() -> None:
    connection = BlockingConnection()
    load: Load = connection.receive()
    settings: PythonSettings | DiffusersSettings = load.settings
    try:
        if isinstance(settings, PythonSettings):
            function = _import(settings)
        else:
            function = _load_h3(settings, lambda step: connection.send(Loading(step)))
    except CannotLoad as error:
        cause = f"cannot load {settings.label}: {error}"
    except Exception as error:
        traceback.print_exc()
        keys = "function, path and python" if isinstance(settings, PythonSettings) else "model, attention and python"
        cause = f"cannot load {settings.label} ({describe(error)}); check {keys}"
    else:
        connection.send(Loaded())
        return Calls(function, settings, load.max_seconds, connection).serve()
    return connection.send(Failed(None, JobFailed(FailureReason.CRASHED, cause)))


if __name__ == "__main__":
    main()
