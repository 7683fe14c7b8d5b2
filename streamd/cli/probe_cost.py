"""What a probe costs: the operator agrees to it, and the channel's ledger counts it."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from streamd.cli.client import Client
from streamd.cli.options import rehearsal_state_dir, settings_from, state_dirs
from streamd.core.values.spec import COLD_DEADLINE_SECONDS
from streamd.media.size import parse_size
from streamd.plan.probe import ProbeSpec
from streamd.settings.generators.common import PromptedSettings
from streamd.settings.generators.fal import FalSettings
from streamd.settings.model import Settings
from streamd.store.database import StateError
from streamd.store.directory import is_in_use
from streamd.store.probe_charge import record_probe
from streamd.system.money import format_money


def agree_on_the_cost(settings: Settings, spec: ProbeSpec, *, yes: bool) -> float:
    """Returns the most that the probe can cost."""
    section, per_day = settings.generators[0], settings.budget.per_day
    if not (isinstance(section, PromptedSettings) and (price := section.price)):
        return 0
    most = spec.requests * price.of(section.deadline_seconds or COLD_DEADLINE_SECONDS)
    if spec.sizes and isinstance(section, FalSettings):
        most = (1 + spec.warm_runs) * sum(section.price_at(size).per_clip for size in spec.sizes)
    rate = f"{format_money(price.per_clip)} each" if price.per_clip else f"{format_money(price.per_hour)} an hour"
    hanging = "" if price.per_clip else ", if every one runs to its deadline"
    rate = f"up to {rate}" if spec.sizes and price.per_clip else rate
    click.echo(f"This probe sends {spec.requests} requests at {rate}: at most {format_money(most)}{hanging}.", err=True)
    if price.per_clip and per_day is not None and round(most, 6) > per_day:
        raise click.ClickException(f"that is more than budget.per_day, {per_day:g}; lower --runs, or raise the budget")
    if not (yes or sys.stdin.isatty()):
        raise click.ClickException("nothing was sent; add --yes to spend that")
    if not yes:
        click.confirm("Spend that?", abort=True, err=True)
    return most


def cost_of(settings: Settings, trace: Sequence[dict[str, Any]]) -> float:
    """A request that failed is charged in full, since nothing says that it was not billed."""
    section, total = settings.generators[0], 0.0
    assert isinstance(section, PromptedSettings) and section.price
    for trial in trace:
        price = (
            section.price_at(parse_size(trial["size"]))
            if isinstance(section, FalSettings) and trial["size"]
            else section.price
        )
        total += price.of(trial["rendered"] or section.deadline_seconds or COLD_DEADLINE_SECONDS)
    return total


def count_in_the_ledger(config: Path | None, probe_id: str, generator: str, amount: float) -> None:
    """In place of what this probe was last said to cost."""
    settings = settings_from(config)
    folder = next(each for each in state_dirs(settings) if each != rehearsal_state_dir())
    if is_in_use(folder):
        Client(config, folder, None, None).ask(
            "PUT", f"/api/probes/{probe_id}", {"generator": generator, "cost": amount}
        )
        return
    try:
        record_probe(settings.state_dir, probe_id, generator, amount, time.time())
    except StateError as error:
        raise click.ClickException(f"the probe's cost cannot be counted: {error}") from error
