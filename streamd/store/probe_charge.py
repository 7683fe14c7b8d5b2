"""Puts a probe's cost in the ledger of a channel that is not running."""

import contextlib
from pathlib import Path

from streamd.core.values.charge import DAY
from streamd.store.directory import StateDirectory
from streamd.system.clock import Clock

_LAST_DEBT = "coalesce((SELECT debt FROM charges ORDER BY changed DESC LIMIT 1), 0)"


def record_probe(directory: Path, probe_id: str, generator: str, amount: float, date: float) -> None:
    """Blocks. Raises StateError. The newest charge carries the allowance's debt, so that is passed on."""
    with contextlib.closing(StateDirectory(directory, Clock())) as state:
        replace = f"REPLACE INTO charges VALUES (?, ?, ?, 0, ?, ?, {_LAST_DEBT})"
        state.database.write(replace, f"probe {probe_id}", generator, amount, date + DAY, date)
