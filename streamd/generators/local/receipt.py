"""A note beside a spooled clip that says it is whole and how to read it, so that a restart need not make it again."""

import contextlib
import json
from dataclasses import asdict
from typing import Any

from streamd.generators.local.messages import Made, Make
from streamd.media.footage import MediaFile
from streamd.prepare.spool import SpooledVideo


def write_receipt(make: Make, made: Made) -> None:
    """Blocks."""
    layout = asdict(made.source) if isinstance(made.source, SpooledVideo) else {}
    with contextlib.suppress(OSError):
        make.receipt.write_text(json.dumps({key: value for key, value in layout.items() if key != "path"}))


def read_receipt(make: Make) -> Made | None:
    """Blocks."""
    try:
        layout = json.loads(make.receipt.read_text())
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in layout.items()}
        return Made(make.request.job_id, SpooledVideo(make.frames, **fields) if fields else MediaFile(make.file))
    except (OSError, ValueError, TypeError):
        return None
