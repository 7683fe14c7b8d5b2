"""`streamd check`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from streamd.cli.check_shows import missing_music, show_lines, show_notes
from streamd.cli.client import say
from streamd.cli.options import SETTINGS_FILE, SettingsRefused, channel_options, settings_from
from streamd.core.values.spec import Price
from streamd.generators.local import lookup
from streamd.h3.prompt_format import is_script
from streamd.settings.generators.common import PromptedSettings, RestartKeys
from streamd.settings.generators.fal import FalSettings
from streamd.settings.generators.kinds import GeneratorSettings
from streamd.settings.generators.local import INSTALL_DIFFUSERS, FunctionSettings, PythonSettings
from streamd.settings.inputs import Inputs, missing_folders, read_inputs
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import Settings
from streamd.settings.notes import notes_on, warnings_on
from streamd.settings.workflow import Workflow
from streamd.settings.workflow_file import node_name
from streamd.system.durations import format_duration
from streamd.system.money import format_money

LOOKUP_SECONDS = 30
_VERDICTS = {True: "ok", False: "FAILED", None: "not tried"}


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--live", is_flag=True, help="Also try each generator, endpoint, alert route, broker, push and chat.")
@channel_options
def check(file: Path | None, config: Path | None, live: bool, **options: Any) -> None:
    """Report every mistake in the settings, with its fix, and exit with 2 if there is one.

    It runs no model. Without --live it contacts only ComfyUI servers, for their nodes and model files.

    --live spends no money and puts nothing on air, so it is safe beside a running channel. It sends a test message on
    each alert route, except to pagers, phone numbers and page= URLs. It exits with 1 if anything fails.
    """
    mistakes: list[Mistake] = []
    notes: list[str] = []
    try:
        settings = settings_from(file or config, **options)
    except BadSettings as error:
        if error.remainder is None:
            raise SettingsRefused(error.mistakes) from error
        settings, mistakes = error.remainder, error.mistakes
    mistakes += [*missing_folders(settings), *_missing_functions(settings), *_missing_programs(settings)]
    try:
        inputs = read_inputs(settings)
        mistakes += [*_unusable_urls(settings, inputs), *missing_music(settings, inputs)]
        if inputs.workflows and not live:
            from streamd.cli.check_servers import check_servers  # The other checks need none of its libraries.

            missing, notes = check_servers(settings, inputs)
            mistakes += missing
    except BadSettings as error:
        mistakes += error.mistakes
    if mistakes:
        raise SettingsRefused(mistakes)
    if not (file or config):
        notes.append(f"there is no ./{SETTINGS_FILE}, so only the defaults and the flags were checked.")
    _summarise(settings, inputs, notes)
    if live:
        _try_live(settings, inputs)


def _try_live(settings: Settings, inputs: Inputs) -> None:
    from streamd.cli.outside import try_everything  # The other checks need none of its libraries.

    findings = try_everything(settings, inputs)
    click.echo()
    for each in findings:
        say(f"{_VERDICTS[each.ok]:<11}{each.subject}: {each.words}")
    if any(each.ok is False for each in findings):
        raise SystemExit(1)


def _summarise(settings: Settings, inputs: Inputs, notes: list[str]) -> None:
    channel = settings.channel
    click.echo("The settings are good.")
    click.echo(f"  channel     {channel.name}, {channel.width}x{channel.height} at {channel.fps} fps")
    target = settings.policy.target_seconds
    click.echo(f"  buffer      {f'{target:g} s' if target else 'auto'}")
    scripts = sum(map(is_script, inputs.ambient))
    click.echo(f"  prompts     {len(inputs.ambient)} ambient" + (f", {scripts} in H3's own format" if scripts else ""))
    if settings.prompts.block_file:
        click.echo(f"  block list  {len(inputs.blocked)} {'entry' if len(inputs.blocked) == 1 else 'entries'}")
    click.echo(f"  generators  {', '.join(settings.named_generators)}")
    for name, section in settings.named_generators.items():
        if section.listed_sizes:
            click.echo(f"  sizes       {name}: {', '.join(map(str, section.listed_sizes))}")
    for name, workflow in inputs.workflows.items():
        click.echo(f"  workflow    {name}: {_described(workflow)}")
        notes += [f"{name}: {note}" for note in workflow.notes]
    for line in show_lines(settings, inputs):
        click.echo(f"  show        {line}")
    for line in _spending(settings, inputs):
        click.echo(f"  budget      {line}")
    if (review := settings.review).is_on:
        steps = [f"a picture every {review.sample_seconds:g} s goes to {review.url}"] if review.url else []
        steps += ["a person approves each clip"] if review.approval else []
        click.echo(f"  review      {', and '.join(steps)}")
    for chat in settings.chat:
        click.echo(f"  chat        {chat.name}, with {chat.command} and {chat.vote_command}")
    if routes := ["webhook"] * bool(inputs.webhook_url) + [address.name for address in inputs.notify_urls]:
        click.echo(f"  alerts      {', '.join(routes)}")
    click.echo(f"  state       {settings.state_dir}")
    for note in [*notes, *show_notes(settings, inputs)]:
        click.echo(f"Note: {note}")
    for note in notes_on(settings):
        click.echo(f"Note: {note}.")
    if settings.audience.sharing and not channel.url:
        click.echo("Note: behind a proxy, the previews of shared clips need channel.url, the address that viewers use.")
    if settings.prompts.block_file and not inputs.blocked:
        click.echo(f"Note: {settings.prompts.block_file} holds no entries, so it blocks nothing.")
    if (expansion := settings.prompts.expansion) and not expansion.model:
        click.echo("Note: prompts.expansion.model is not set. OpenAI and most other servers refuse a chat without it.")
    for warning in warnings_on(settings):
        click.echo(f"Warning: {warning}.")


def _described(workflow: Workflow) -> str:
    prompt, output = (node_name(workflow.graph, node) for node in (workflow.prompt[0].node, workflow.output))
    shape = f"; {workflow.width}x{workflow.height}, {workflow.frames} frames" if workflow.shape_is_known else ""
    return f"the prompt goes to {prompt}, and {output} saves the clip{shape}"


def _spending(settings: Settings, inputs: Inputs) -> Iterator[str]:
    per_day = settings.budget.per_day
    prices = {name: price for name, each in settings.named_generators.items() if (price := _least_price(each))}
    if prices or per_day is not None:
        cap = "none, so nothing limits spending" if per_day is None else f"{format_money(per_day)} in any 24 hours"
        yield cap if prices else f"{cap}, but no generator has a price"
    for name, price in prices.items() if per_day else ():
        if price.per_clip:
            yield f"at most {int(round((per_day or 0) / price.per_clip, 6)):,} clips a day from {name}"
        else:
            yield f"at most {format_duration(3600 * min((per_day or 0) / price.per_hour, 24))} a day on {name}"
        section = settings.named_generators[name]
        scenes = [len(scene.clips) for show in inputs.shows.values() for scene in show.scenes]
        clips = max([section.chain_clips if isinstance(section, PromptedSettings) else 1, *scenes])
        if (least := price.least_budget(clips, settings.budget.kept_for_prompts)) > (per_day or 0):
            yield f"too little for a whole scene on {name}; raise budget.per_day to at least {format_money(least)}"


def _least_price(section: GeneratorSettings) -> Price | None:
    return section.least_price if isinstance(section, FalSettings) else section.price


def _missing_functions(settings: Settings) -> Iterator[Mistake]:
    for number, section in enumerate(settings.generators, 1):
        if not isinstance(section, FunctionSettings):
            continue
        wanted = (
            [str(section.path), section.function]
            if isinstance(section, PythonSettings)
            else ["/", "diffusers:__version__"]
        )
        command = [str(section.python or sys.executable), "-P", lookup.__file__, *wanted]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=LOOKUP_SECONDS, check=True)
        except (OSError, subprocess.SubprocessError):
            yield Mistake(f"generators[{number}].python", f"cannot run {command[0]}; give a Python of 3.11 or newer")
        else:
            if (found := done.stdout.strip()) and isinstance(section, PythonSettings):
                yield Mistake(f"generators[{number}].function", found)
            elif found:
                yield Mistake(f"generators[{number}].kind", f"diffusers is missing; {INSTALL_DIFFUSERS}")


def _missing_programs(settings: Settings) -> Iterator[Mistake]:
    for number, section in enumerate(settings.generators, 1):
        if (
            isinstance(section, RestartKeys)
            and section.restart_command
            and not shutil.which(section.restart_command[0])
        ):
            yield Mistake(f"generators[{number}].restart_command", "its program is not found; give its whole path")


def _unusable_urls(settings: Settings, inputs: Inputs) -> list[Mistake]:
    if not inputs.notify_urls:
        return []
    from streamd.monitoring.alerts.apprise_process import deliver  # Apprise takes a second to load.

    answers = ((address.name, deliver(address.url, None).problem) for address in inputs.notify_urls)
    return [Mistake(settings.alerts.notify_key, f"{name}: {problem}") for name, problem in answers if problem]
