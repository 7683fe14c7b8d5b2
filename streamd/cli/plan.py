"""`streamd plan`."""

import contextlib
import json
import math
import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from click.core import ParameterSource

from streamd.cli.filters import date_of
from streamd.cli.options import (
    Number,
    SettingsRefused,
    config_option,
    database_of,
    json_option,
    settings_from,
    sizes_from,
    state_dir_option,
)
from streamd.core.forecast.sizing import more_to_keep_up
from streamd.core.policy import MOST_STRETCH, Policy
from streamd.core.values.spec import Price
from streamd.h3.timings import TIMINGS
from streamd.plan import sources
from streamd.plan.plot import as_svg
from streamd.plan.prediction import (
    APPROVAL_SECONDS,
    DAY,
    PROMPTS_PER_HOUR,
    Prediction,
    Scenario,
    predict,
    recommended_target,
)
from streamd.plan.replay import Replay
from streamd.settings.inputs import read_shows, read_workflows
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import Settings
from streamd.settings.show_file import Show
from streamd.store.database import DatabaseFailed
from streamd.store.period import open_period
from streamd.system.durations import format_duration
from streamd.system.money import format_money

MOST_SERVERS = 256
MOST_VALUES = 12


def _targets(context: click.Context, option: click.Parameter, text: str) -> list[float | None]:
    seconds = Number(1, 3600)
    words = [word.strip() for word in text.split(",")]
    fixed = sorted({seconds(word, option, context) for word in words if word != "auto"})
    return _few([*fixed, *[None] * ("auto" in words)])


def _servers(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    count = click.IntRange(1, MOST_SERVERS)
    return _few(sorted({count(word, option, context) for word in text.split(",")})) if text else []


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, "auto") else Number(0, 1)(text, option, context)


def _few(values: list[Any]) -> list[Any]:
    if len(values) > MOST_VALUES:
        raise click.BadParameter(f"give at most {MOST_VALUES} values")
    return values


@click.command(context_settings={"show_default": True})
@click.option("--trace", type=click.Path(exists=True, path_type=Path), help="A probe's folder, or its probe.json.")
@click.option("--profile", type=click.Choice(list(TIMINGS)), metavar="NAME", help="A published timing.")
@click.option("--replay", metavar="TIME", help="Replay the channel's real jobs and prompts since then, such as 24h.")
@click.option("--targets", default="10,20,30,60,120,auto", callback=_targets, metavar="LIST", help="In seconds.")
@click.option("--servers", callback=_servers, metavar="LIST", help="Default: around the fewest that keep up.")
@click.option("--days", type=Number(0.01, 30), default=1.0, help="How long each simulation runs.")
@click.option("--prompts-per-hour", type=Number(0, 3600), default=PROMPTS_PER_HOUR, help="From viewers.")
@click.option("--jitter", type=Number(0, 1), default=0.1, help="How far a profile's job times vary.")
@click.option("--failure-rate", type=Number(0, 0.9), default=0.0, help="Failed jobs to add, as a share.")
@click.option(
    "--fresh-share", callback=_share, metavar="SHARE", help='"auto" or 0 to 1. Under 1, it paces the channel.'
)
@click.option("--max-stretch", type=Number(1, MOST_STRETCH), help="Allow slow motion up to this.")
@click.option(
    "--sizes", callback=sizes_from, metavar="LIST", help="Such as 1344x768,576x320. Default: the generator's."
)
@click.option("--price-per-hour", type=Number(0, 1e7), help="Of each server's GPU time.")
@click.option("--price-per-second", type=Number(0, 1e7), help="Of footage, as fal charges.")
@click.option("--budget", type=Number(0, 1e7), metavar="PER_DAY", help="In place of budget.per_day.")
@click.option("--seed", type=int, default=0)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="An SVG to write.")
@config_option
@state_dir_option
@json_option
def plan(as_json: bool, plot: Path | None, **options: Any) -> None:
    """Simulate the channel for a range of buffer targets and server counts.

    Job times come from --trace, from --profile, or else from the channel's own history.
    """
    if options["trace"] and options["profile"]:
        raise click.UsageError("give --trace or --profile, not both")
    if options["price_per_hour"] and options["price_per_second"]:
        raise click.UsageError("give --price-per-hour or --price-per-second, not both")
    if plot and plot.suffix.lower() != ".svg":
        raise click.UsageError("--plot: the plot is an SVG; give a name that ends in .svg")
    try:
        settings = settings_from(options["config"], state_dir=options["state_dir"])
        if options["replay"]:
            return _replay(database_of(settings), options, as_json=as_json)
        times, shows = sources.with_traits(_times(settings, options), settings, options["sizes"]), _shows(settings)
        times = _priced(times, settings, options)
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    except sources.NoTimes as error:
        raise click.ClickException(str(error)) from error
    supply = fmean(server.supply for server in times.servers) * (1 - options["failure_rate"])
    enough = min(more_to_keep_up(supply), MOST_SERVERS - 1)
    counts = options["servers"] or sorted({1, len(times.servers), enough, enough + 1})
    policy, is_priced = _policy(settings, options), any(server.price for server in times.servers)
    if options["budget"] is not None and not is_priced:
        raise click.UsageError("--budget needs a price; add --price-per-hour or --price-per-second")
    chance = options["prompts_per_hour"], options["failure_rate"], options["seed"]
    scenario = Scenario(
        times, policy, settings.prepare.workers, options["days"] * DAY, *chance, (shows, settings.timetable)
    )
    caption = f"Simulated: {options['days'] * 24:g} hours on {times.label}"
    caption += f", and {options['failure_rate']:.0%} failures added" if options["failure_rate"] else ""
    is_short = supply * min(counts) * policy.max_stretch < 1
    caption += ", paced" if is_short and policy.pacing and policy.expected_fresh_share not in (0, 1) else ""
    caption += ", choosing among sizes" if any(server.sizes for server in times.servers) else ""
    caption += ", with its shows" if shows else ""
    caption += f", each clip approved after {APPROVAL_SECONDS:g} s" if policy.approves_clips else ""
    caption += f", slowed up to {policy.max_stretch:g}x" if policy.max_stretch > 1 else ""
    caption += f", within {format_money(policy.per_day)} a day" if is_priced and policy.per_day is not None else ""
    click.echo(f"{caption}. One server's supply is {'up to ' * bool(times.servers[0].sizes)}{supply:.3g}.", err=True)
    # The workers ignore Ctrl-C, and leaving the block ends them.
    with multiprocessing.Pool(None, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        recommending = pool.apply_async(_recommended, (scenario, settings, options))
        lines = pool.starmap(predict, [(scenario, n, target) for n in counts for target in options["targets"]], 1)
        # Left to end by themselves, since a worker that has inherited a handler for SIGTERM would outlive that.
        pool.close()
        pool.join()
    report = {"simulated": True, "source": times.label, "supply": round(supply, 4), "plan": list(map(asdict, lines))}
    report["recommended_target_seconds"] = target = recommending.get()
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(_table(lines)))
    click.echo(f"\nThe recommended target is {target:g} s.", err=True)
    if not plot:
        return None
    try:
        plot.write_text(as_svg(lines, caption), encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"cannot write {plot}: {error.strerror}; choose another with --plot") from error
    click.echo(f"\nThe plot is in {plot}.", err=True)
    return None


def _recommended(scenario: Scenario, settings: Settings, options: dict[str, Any]) -> float:
    """From the channel's own history it is the report's, since only a replay has its outages."""
    if not (options["trace"] or options["profile"]):
        with (
            contextlib.suppress(sources.NoTimes, DatabaseFailed),
            open_period(database_of(settings), 0, math.inf) as period,
        ):
            return (replay := Replay(period)).recommend(replay.run())[0]
    return recommended_target(scenario, min(options["servers"] or [len(scenario.times.servers)]))


def _replay(database: Path, options: dict[str, Any], *, as_json: bool) -> None:
    context = click.get_current_context()
    given = (name for name in (*options, "plot") if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    if other := next((name for name in given if name not in ("replay", "targets", "config", "state_dir")), None):
        raise click.UsageError(f"--replay takes the channel as it was; leave out --{other.replace('_', '-')}")
    try:
        with open_period(database, date_of(options["replay"]), math.inf) as period:
            replay = Replay(period)
            really = len(replay.period.underruns())
    except DatabaseFailed as error:
        raise click.ClickException(f"cannot read {database}: {error}; give the channel's --state-dir") from error
    recommended, _ = replay.recommend(as_it_was := replay.run())
    lines = {"in force": as_it_was} | {
        f"{target:g} s": replay.run(target) for target in (each or recommended for each in options["targets"])
    }
    if as_json:
        rows = [
            {"target": name, "underruns": each.underruns, "fresh_share": each.fresh_share}
            for name, each in lines.items()
        ]
        report = {
            "simulated": True,
            "real_underruns": really,
            "recommended_target_seconds": recommended,
        }
        return click.echo(json.dumps(report | {"replay": rows}, indent=2))
    span = format_duration(replay.period.until - replay.period.since)
    click.echo(f"Simulated: the channel's last {span}, in which it really had {really} underruns.", err=True)
    click.echo(f"{'target':>9} {'underruns':>10} {'fresh':>7}")
    for name, each in lines.items():
        click.echo(f"{name:>9} {each.underruns:>10} {each.fresh_share:>7.1%}")
    return click.echo(f"\nThe recommended target is {recommended:g} s.", err=True)


def _policy(settings: Settings, options: dict[str, Any]) -> Policy:
    policy = replace(settings.policy, max_stretch=options["max_stretch"] or settings.buffer.max_stretch)
    policy = policy if options["budget"] is None else replace(policy, per_day=options["budget"])
    if (share := options["fresh_share"]) is None:
        return policy
    return replace(policy, expected_fresh_share=None if share == "auto" else share)


def _times(settings: Settings, options: dict[str, Any]) -> sources.Times:
    if options["profile"]:
        return sources.from_profile(options["profile"], options["jitter"])
    if options["trace"]:
        return sources.from_probe(options["trace"])
    prices = {name: section.price for name, section in settings.named_generators.items()}
    return sources.from_history(database_of(settings).parent, prices)


def _shows(settings: Settings) -> dict[str, Show]:
    mistakes: list[Mistake] = []
    shows = read_shows(settings, read_workflows(settings, []), mistakes)
    if mistakes:
        raise BadSettings(mistakes)
    return shows


def _priced(times: sources.Times, settings: Settings, options: dict[str, Any]) -> sources.Times:
    """The flags' price comes first, then the times' own, and then that of the file's only generator."""
    per_second, per_hour = options["price_per_second"], options["price_per_hour"]
    if per_second is None and per_hour is None:
        if len(settings.generators) > 1 or any(server.price for server in times.servers):
            return times
        price = (section := settings.generators[0]).price or Price()
        per_second, per_hour = price.per_clip / getattr(section, "seconds", 1), price.per_hour

    def price_of(server: sources.Server) -> Price | None:
        return Price((per_second or 0) * server.clip_seconds, per_hour or 0) if per_second or per_hour else None

    return replace(times, servers=[replace(server, price=price_of(server), size_prices={}) for server in times.servers])


def _table(lines: Sequence[Prediction]) -> Iterator[str]:
    is_priced = any(line.spend_per_day is not None for line in lines)
    row = ("{:>7} {:>7} {:>14} {:>7} {:>10} {:>26} {:>8}" + (" {:>10} {:>15}" if is_priced else "") + "  {mix}").format
    headings = "servers", "target", "underruns/day", "fresh", "mean lead", "input-to-air (median, p95)", "GPU use"
    yield row(*headings, "spend/day", "a fresh minute", mix="sizes" * any(line.sizes for line in lines)).rstrip()
    for line in lines:
        target, median = line.target_seconds, line.input_to_air_median_seconds
        yield row(
            line.servers,
            target if isinstance(target, str) else f"{target:g} s",
            f"{line.underruns_per_day:g}",
            f"{line.fresh_share:.1%}",
            f"{line.mean_lead_seconds:.0f} s",
            "no prompt aired" if median is None else f"{median:.1f} s, {line.input_to_air_p95_seconds:.1f} s",
            f"{line.gpu_use:.0%}",
            format_money(line.spend_per_day or 0),
            format_money(line.cost_per_fresh_minute or 0),
            mix=", ".join(f"{size} {share:.0%}" for size, share in (line.sizes or {}).items()),
        ).rstrip()
